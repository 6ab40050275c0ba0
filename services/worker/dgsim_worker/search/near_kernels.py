"""The cell list behind `Near`.

Cells lie on a lattice that the space and the radius fix, and a caller meets its neighbours in (cell, id) order. So the
order, and with it every floating-point sum, is the same whichever agents happen to share a task.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from dgsim_worker.kernels.jit import inlined, kernel, rare, tight
from dgsim_worker.kernels.spaces import RADIAN, RULES, Shape
from dgsim_worker.search import simd_tests
from dgsim_worker.search.simd_tests import LANES

_CROWDED = 24


class Axis(NamedTuple):
    """The lattice along x or y, and the window of it that a task's callers can reach."""

    origin: float
    per_unit: float
    cells: int
    wraps: bool
    reach: float
    """In the axis's own units. For longitude it is the reach on the equator."""
    first: int
    length: int


@inlined
def lon_reach(reach: float, lat: float) -> float:
    """At least the longitude that a circle of `reach` degrees spans to each side, at this latitude."""
    sine = reach * RADIAN / math.cos(lat * RADIAN)
    return sine / math.sqrt(1 - sine * sine) / RADIAN if sine < 0.9 else 360.0


@inlined
def covered(axis: Axis, centre: float, reach: float) -> tuple[int, int]:
    """The first cell within `reach` of `centre`, and how many follow from there, round the edge if need be."""
    first = math.floor((centre - reach - axis.origin) * axis.per_unit)
    last = math.floor((centre + reach - axis.origin) * axis.per_unit)
    if not rare((first < 0) | (last >= axis.cells - 1)):
        return first, last - first + 1
    if not axis.wraps:
        first, last = min(max(first, 0), axis.cells - 1), min(last, axis.cells - 1)
    if last - first >= axis.cells - 1:
        return 0, axis.cells
    return first + axis.cells if first < 0 else first, last - first + 1


@inlined
def _in_window(axis: Axis, cell: int) -> int:
    place = cell - axis.first
    return place + (axis.cells if place < 0 else 0) - (axis.cells if place >= axis.cells else 0)


@tight
def number_cells(x: np.ndarray, y: np.ndarray, across: Axis, up: Axis, cell_of: np.ndarray) -> None:
    """Each row's cell in the window, or -1 if it lies outside."""
    for row in range(len(x)):
        column = _in_window(across, min(int((x[row] - across.origin) * across.per_unit), across.cells - 1))
        line = _in_window(up, min(int((y[row] - up.origin) * up.per_unit), up.cells - 1))
        cell_of[row] = line * across.length + column if (column < across.length) & (line < up.length) else -1


@kernel
def sort_into_cells(
    cell_of: np.ndarray, id_of: np.ndarray, shift: int, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have a cell, by (cell, id), with their cells and ids. `starts`, all 0, gets where each bin begins.

    A bin is 2**shift cells, so that a wide and empty window needs no large table. `LANES` spare rows come last.
    """
    for cell in cell_of:
        if cell >= 0:
            starts[uint64((cell >> shift) + 2)] += 1
    fullest = count = 0
    for place in range(2, len(starts)):
        fullest, count = max(fullest, starts[place]), count + starts[place]
        starts[place] = count
    room = count + LANES * (count > 0)
    rows, cells, ids = np.empty(room, np.int64), np.empty(count, np.int64), np.empty(room, np.int64)
    for place in range(count, room):
        rows[place], ids[place] = 0, id_of[0]
    for row in range(len(cell_of)):
        if cell_of[row] >= 0:
            following = uint64((cell_of[row] >> shift) + 1)
            at = uint64(starts[following])
            rows[at], cells[at], ids[at] = row, cell_of[row], id_of[row]
            starts[following] += 1
    # Shell sort, over all bins at once: they are already in order, so no row moves out of its own.
    step = fullest // 3 + 1 if fullest > _CROWDED else 1
    while True:
        for place in range(step, count):
            at = uint64(place)
            row, cell, agent = rows[at], cells[at], ids[at]
            while at >= uint64(step):
                before = at - uint64(step)
                if (cells[before] < cell) | ((cells[before] == cell) & (ids[before] < agent)):
                    break
                rows[at], cells[at], ids[at] = rows[before], cells[before], ids[before]
                rows[before], cells[before], ids[before] = row, cell, agent
                at = before
        if step == 1:
            return rows, cells, ids
        step = max(step * 5 // 11, 1)


@inlined
def start_of(starts: np.ndarray, cells: np.ndarray, shift: int, cell: int) -> int:
    """The place of the first sorted row whose cell is not below `cell`."""
    low = np.int64(starts[uint64(cell >> shift)])
    if shift:
        high = np.int64(starts[uint64((cell >> shift) + 1)])
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if cells[uint64(middle)] < cell else (low, middle)
    return low  # type: ignore[return-value]


@functools.cache
def neighbour_finder(kind: str) -> Callable[..., int]:
    """`kind` is a space's, or "chord" for a radius on Earth within which the chord alone decides."""
    earth, chord, grid = kind in ("earth", "chord"), kind == "chord", kind == "grid"
    is_slow, distance = kind not in ("chord", "grid", "plane"), RULES["earth" if chord else kind].distance

    def find(
        callers: tuple[np.ndarray, ...],
        my_ids: np.ndarray,
        points: tuple[np.ndarray, ...],
        ids: np.ndarray,
        starts: np.ndarray,
        cells: np.ndarray,
        shift: int,
        across: Axis,
        up: Axis,
        limit: float,
        shape: Shape,
        first: int,
        ends: np.ndarray,
        found: np.ndarray,
    ) -> int:
        """List neighbours in `found` for callers from `first` on, until it is full, and give the caller reached.

        `callers` is their position and their point. `points` and `ids` are in the sorted order, with `LANES` spare
        rows at the end. `limit` is the radius or, for a plane or a chord, the greatest square that is within it.
        """
        (xs, ys, my_as, my_bs, my_cs), (point_a, point_b, point_c) = callers, points
        width, height = (shape[0], shape[1]) if shape[2] else (math.inf, math.inf)
        used = 0
        for caller in range(first, len(my_ids)):
            row = uint64(caller)
            x, y, a, b, c, me = xs[row], ys[row], my_as[row], my_bs[row], my_cs[row], my_ids[row]
            reach = lon_reach(across.reach, y) if earth else across.reach
            (column, columns), (line, lines) = covered(across, x, reach), covered(up, y, up.reach)
            column = _in_window(across, column)
            beyond_edge = max(column + columns - across.cells, 0)
            for step in range(lines):
                base = _in_window(up, line + step) * across.length
                run, length = base + column, columns - beyond_edge
                while True:
                    low, high = start_of(starts, cells, shift, run), start_of(starts, cells, shift, run + length)
                    if used + high - low + LANES > len(found):
                        return caller
                    while low < high:
                        if chord:
                            hits = simd_tests.in_ball(point_a, point_b, point_c, low, a, b, c, limit)
                        elif is_slow:
                            hits = 0
                            for lane in range(LANES):
                                other = (point_a[low + lane], point_b[low + lane], point_c[low + lane])
                                hits |= (distance((a, b, c), other, shape) <= limit) << lane
                        elif grid:
                            hits = simd_tests.in_square(point_a, point_b, low, a, b, width, height, limit)
                        else:
                            hits = simd_tests.in_circle(point_a, point_b, low, a, b, width, height, limit)
                        hits &= simd_tests.differ(ids, low, me) & ((1 << min(high - low, LANES)) - 1)
                        used += simd_tests.append(found, used, low, hits)
                        low += LANES
                    if not rare(beyond_edge > 0) or run == base:
                        break
                    run, length = base, beyond_edge
            ends[uint64(caller - first + 1)] = used
        return len(my_ids)

    find.__qualname__ = f"find_on_{kind}"
    return tight(find)
