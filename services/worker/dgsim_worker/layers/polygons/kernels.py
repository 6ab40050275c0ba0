"""Which polygon holds a point. `dgsim_stdb.layer_format.vectors` describes the parts and rings."""

from typing import NamedTuple

import numpy as np

from dgsim_worker.kernels.box_tree import LEAF, tree_at
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Bytes, Floats, Longs, Packed, new_stack, reader, widened


class Shapes(NamedTuple):
    on_earth: int
    part_tree: Packed
    part_boxes: Floats
    part_rows: Longs
    part_points: Longs
    """Where each part's points begin."""
    edge_tree: Packed
    """Over the edge from each point to the next, in their stored order."""
    points: Floats
    is_edge: Bytes
    """False for the last point of a ring."""


_shapes_at = reader(Shapes)
_NO_ROW = 2**62


@kernel
def find(layer: int, x: float, y: float) -> int:
    """The first row whose shape holds the point, its outline included, or -1."""
    on_earth = _shapes_at(layer).on_earth
    if on_earth and abs(x) > 180:
        x = (x + 180) % 360 - 180
    row = _first_row(layer, x, y)
    if on_earth and abs(x) == 180:
        row = min(row, _first_row(layer, -x, y))
    return -1 if row == _NO_ROW else row


@kernel
def _first_row(layer: int, x: float, y: float) -> int:
    shapes = _shapes_at(layer)
    boxes, leaves, items, size = tree_at(shapes.part_tree)
    row, waiting, depth = _NO_ROW, new_stack(), 1
    waiting[0] = 1
    while depth:
        depth -= 1
        box = waiting[depth]
        if not _in_box(boxes, box, x, y):
            continue
        if box < leaves:
            waiting[depth], waiting[depth + 1] = 2 * box, 2 * box + 1
            depth += 2
            continue
        for place in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, size)):
            part = widened(items[place])
            if shapes.part_rows[part] < row and _in_box(shapes.part_boxes, part, x, y) and holds(layer, part, x, y):
                row = shapes.part_rows[part]
    return row


@inlined
def _in_box(boxes: Floats, box: int, x: float, y: float) -> bool:
    return boxes[4 * box] <= x <= boxes[4 * box + 2] and boxes[4 * box + 1] <= y <= boxes[4 * box + 3]


@kernel
def holds(layer: int, part: int, x: float, y: float) -> bool:
    """Counts the part's edges that cross the ray going east from the point."""
    shapes = _shapes_at(layer)
    boxes, leaves, _, _ = tree_at(shapes.edge_tree)
    points, first, last = shapes.points, shapes.part_points[part], shapes.part_points[part + 1]
    inside, waiting, depth = False, new_stack(), 0
    low, high = leaves + first // LEAF, leaves + (last - 1) // LEAF + 1
    while low < high:  # the fewest boxes that cover the part's leaves
        waiting[depth] = low
        depth += low & 1
        waiting[depth] = high - 1
        depth += high & 1
        low, high = (low + 1) >> 1, high >> 1
    while depth:
        depth -= 1
        box = waiting[depth]
        if not (x <= boxes[4 * box + 2] and boxes[4 * box + 1] <= y <= boxes[4 * box + 3]):
            continue
        if box < leaves:
            waiting[depth], waiting[depth + 1] = 2 * box, 2 * box + 1
            depth += 2
            continue
        for at in range(max((box - leaves) * LEAF, first), min((box - leaves + 1) * LEAF, last)):
            if not shapes.is_edge[at]:
                continue
            ax, ay, bx, by = points[2 * at] - x, points[2 * at + 1] - y, points[2 * at + 2] - x, points[2 * at + 3] - y
            side = ax * by - ay * bx
            if side == 0 and ax * bx + ay * by <= 0:
                return True
            if (ay > 0) != (by > 0) and (side > 0) == (by > ay):
                inside = not inside
    return inside


@kernel
def holds_each(layer: int, parts: np.ndarray, x: np.ndarray, y: np.ndarray, answers: np.ndarray) -> None:
    for i in range(len(answers)):
        answers[i] = holds(layer, parts[i], x[i], y[i])
