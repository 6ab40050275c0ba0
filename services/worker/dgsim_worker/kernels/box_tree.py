"""A tree of boxes over points, segments or polygons, and the search in it for the closest.

Box 1 is the root, and box `n` holds `2n` and `2n + 1`. The last `leaves` boxes each hold `LEAF` of the items, in order.
"""

import math
from typing import NamedTuple

import numpy as np

from dgsim_worker.kernels.hilbert_curve import hilbert
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Floats, Ints, Packed, new_stack, reader, widened

LEAF = 8


class Tree(NamedTuple):
    boxes: Floats
    """For each, the lowest value on every axis, then the highest."""
    leaves: int
    items: Ints
    size: int


class Segments(NamedTuple):
    tree: Packed
    points: Floats
    """Three coordinates each. An item is the segment from its own point to the one `span` after."""
    span: int


tree_at, _segments_at = reader(Tree), reader(Segments)


def tree_of(lows: np.ndarray, highs: np.ndarray, items: np.ndarray) -> Packed:
    """`lows` and `highs` have a row for each of `items`, whose order should keep neighbours together."""
    firsts, axes = np.arange(0, len(items), LEAF), lows.shape[1]
    leaves = 1 << (len(firsts) - 1).bit_length()
    boxes = np.empty((2 * leaves, 2, axes))
    boxes[:, 0], boxes[:, 1] = np.inf, -np.inf
    for side, (fold, values) in enumerate(((np.minimum, lows), (np.maximum, highs))):
        boxes[leaves : leaves + len(firsts), side] = fold.reduceat(values, firsts)
        level = leaves
        while level > 1:
            boxes[level // 2 : level, side] = fold(*(boxes[level + odd : 2 * level : 2, side] for odd in (0, 1)))
            level //= 2
    return Packed(Tree(boxes, leaves, items, len(items)))


def curve_order(positions: np.ndarray) -> np.ndarray:
    x, y = np.array((positions - positions.min(axis=0)).T / (np.ptp(positions, axis=0).max() or 1), order="C")
    hilbert(x, y, places := np.empty(len(x), np.int64))
    return np.argsort(places, kind="stable")


def segments_of(points: np.ndarray, positions: np.ndarray, firsts: np.ndarray, span: int) -> Packed:
    items = firsts[curve_order(positions[firsts])]
    ends = points[items], points[items + span]
    return Packed(Segments(tree_of(np.minimum(*ends), np.maximum(*ends), items), points, span))


@kernel
def closest(segments: int, x: float, y: float, z: float) -> tuple[int, float]:
    """The closest item to a finite point, the lowest of equals, and how far along it the closest spot is, 0 to 1."""
    address, points, span = _segments_at(segments)
    boxes, leaves, items, size = tree_at(address)
    best, best_item, best_part = math.inf, widened(items[0]), 0.0
    waiting, depth = new_stack(), 1
    waiting[0] = 1
    while depth:
        depth -= 1
        box = waiting[depth]
        if _squared_gap(boxes, box, x, y, z) > best:
            continue
        if box < leaves:
            nearer = _squared_gap(boxes, 2 * box + 1, x, y, z) < _squared_gap(boxes, 2 * box, x, y, z)
            waiting[depth], waiting[depth + 1] = 2 * box + 1 - nearer, 2 * box + nearer
            depth += 2
            continue
        for place in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, size)):
            item = widened(items[place])
            a, b = 3 * item, 3 * (item + span)
            px, py, pz = x - points[a], y - points[a + 1], z - points[a + 2]
            dx, dy, dz = points[b] - points[a], points[b + 1] - points[a + 1], points[b + 2] - points[a + 2]
            ahead, squared_length = px * dx + py * dy + pz * dz, dx * dx + dy * dy + dz * dz
            part = 0.0 if ahead <= 0 else 1.0 if ahead >= squared_length else ahead / squared_length
            px, py, pz = px - part * dx, py - part * dy, pz - part * dz
            squared = px * px + py * py + pz * pz
            if squared < best or (squared == best and item < best_item):
                best, best_item, best_part = squared, item, part
    return best_item, best_part


@inlined
def _squared_gap(boxes: Floats, box: int, x: float, y: float, z: float) -> float:
    total, at = 0.0, 6 * box
    for value in (x, y, z):
        gap = boxes[at] - value if value < boxes[at] else value - boxes[at + 3] if value > boxes[at + 3] else 0.0
        total += gap * gap
        at += 1
    return total
