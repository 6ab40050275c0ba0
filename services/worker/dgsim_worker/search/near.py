"""`Near`: sorts agents into cells, and lists each caller's neighbours.

Cells lie on a lattice that the space and the radius fix, and a caller meets its neighbours in (cell, id) order. So the
order, and with it every floating-point sum, is the same whichever agents happen to share a task.
"""

import bisect
import functools
import math

import numpy as np

from dgsim_shared.records.geometry import SMALL_EARTH_RADIUS_M, extent, periods
from dgsim_shared.records.spec import Space
from dgsim_worker.kernels.jit import inlined, rare
from dgsim_worker.kernels.memory import Buffer, at, floats, ints, resized, subroutine
from dgsim_worker.kernels.ops import Op, op, share
from dgsim_worker.kernels.packed_arrays import Floats, Ints, Longs
from dgsim_worker.kernels.spaces import RADIAN, SHORT_CHORD_M, earth_distance, short_arc
from dgsim_worker.kernels.structs import copied
from dgsim_worker.search import simd_tests
from dgsim_worker.search.finders import Finder, passing, room_for
from dgsim_worker.search.indexes import Axis, Index, most_bins
from dgsim_worker.search.simd_tests import LANES
from dgsim_worker.tables.columns import FLOAT
from dgsim_worker.tables.sorting import start_of

_MOST_CELLS = 2**26
_COLUMNS_PER_RADIUS = 4  # a line of cells is one run of memory, so narrow columns trim candidates at no cost
_CIRCLE, _WRAPPED_CIRCLE, _SQUARE, _WRAPPED_SQUARE, _BALL, _ARC = range(6)

_Agents = tuple[Longs, Floats, Floats, Floats, float, float, float, int]
"""The sorted ids and points, then the limit, the two periods and `Finder.least_tested`."""
_Caller = tuple[int, float, float, float]


def lattice(space: Space, radius: float) -> tuple[Axis, Axis]:
    x0, y0, width, height = extent(space)
    reach = min(math.degrees(radius / SMALL_EARTH_RADIUS_M) if space.on_earth else radius, width + height)
    reach = math.floor(reach) if space.is_lattice else reach
    reach = reach * (1 + 1e-9) + (width + height) * 1e-12  # so that rounding never hides a cell

    def axis(origin: float, size: float, period: float, per_reach: int) -> Axis:
        cells = int(min(max(per_reach * size / reach, 1), _MOST_CELLS))
        if space.is_lattice:
            cells = min(int(per_reach * size / max(math.floor(reach), 1)) or 1, int(size), _MOST_CELLS)
        return Axis(origin=origin, per_unit=cells / size, cells=cells, wraps=bool(period), reach=reach)

    period_x, period_y = periods(space)
    return axis(x0, width, period_x, _COLUMNS_PER_RADIUS), axis(y0, height, period_y, 1)


@functools.lru_cache
def finding(space: Space, radius: float) -> tuple[Op, float]:
    """The op, and its limit: the radius, or the greatest square whose `other.distance` is within that."""
    kind = "chord" if space.on_earth and radius < SHORT_CHORD_M else space.kind
    if kind not in ("plane", "chord"):
        return _FINDERS[kind], radius
    distance = math.sqrt if kind == "plane" else short_arc
    squares = range(int(np.float64(math.inf).view(np.int64)) + 1)  # as bits, which rise with the number
    beyond = bisect.bisect(squares, radius, key=lambda bits: distance(np.int64(bits).view(np.float64).item()))
    return _FINDERS[kind], np.int64(beyond - 1).view(np.float64).item()


@inlined
def _cell(axis: Axis, values: Longs, is_float: bool, row: int) -> int:
    value = floats(values)[row] if is_float else float(values[row])
    return min(int((value - axis.origin) * axis.per_unit), axis.cells - 1)


@inlined
def _in_window(axis: Axis, cell: int) -> int:
    place = cell - axis.first
    return place + (axis.cells if place < 0 else 0) - (axis.cells if place >= axis.cells else 0)


@subroutine
def _narrow(original: Axis, values: Longs, is_float: bool, count: int) -> None:
    """To the cells that hold anyone. They may lie on both sides of a wrapping edge, so it is also tried turned."""
    axis, half = copied(original), original.cells // 2
    low = turned_low = axis.cells - 1
    high = turned_high = 0
    for row in range(count):
        cell = _cell(axis, values, is_float, row)
        turned = cell - half if cell >= half else cell - half + axis.cells
        low, high, turned_low, turned_high = (
            min(low, cell),
            max(high, cell),
            min(turned_low, turned),
            max(turned_high, turned),
        )
    if axis.wraps and turned_high - turned_low < high - low:
        low, high = turned_low + half, turned_high + half
    original.first, original.length = low % axis.cells, max(high - low + 1, 1)


@subroutine
def _narrow_lines(index: Index, is_float: bool) -> None:
    across, up, xs, ys = copied(index.across), copied(index.up), index.inputs[1].data, index.inputs[2].data
    lines, keys = resized(index.lines, 3 * up.length), 0
    for line in range(up.length):
        lines[3 * line + 1], lines[3 * line + 2] = across.length, 0
    for row in range(index.count):
        line = at(lines, 3 * _in_window(up, _cell(up, ys, is_float, row)))
        column = _in_window(across, _cell(across, xs, is_float, row))
        line[1], line[2] = min(line[1], column), max(line[2], column + 1)
    for place in range(up.length):
        line = at(lines, 3 * place)
        line[1] = min(line[1], line[2])
        line[0], keys = keys - line[1], keys + line[2] - line[1]
    index.sorter.highest = keys


@inlined
def _line_of(lines: Buffer, across: Axis, line: int) -> tuple[int, int, int]:
    """The key that its column 0 would have, and from and up to which column it has keys."""
    if lines.used:
        return lines.data[3 * line], lines.data[3 * line + 1], lines.data[3 * line + 2]
    return line * across.length, 0, across.length


@op
def choose_window(index: Index, part: int, parts: int) -> None:
    if index.is_stale:
        across, up, is_float = index.across, index.up, index.inputs[1].origins[0].kind == FLOAT
        across.first, across.length, up.first, up.length = 0, across.cells, 0, up.cells
        if across.cells * up.cells >= most_bins(index.count):
            _narrow(across, index.inputs[1].data, is_float, index.count)
            _narrow(up, index.inputs[2].data, is_float, index.count)
        index.sorter.lowest, index.sorter.highest, index.lines.used = 0, across.length * up.length, 0
        if up.length <= index.count and index.sorter.highest >= most_bins(index.count):
            _narrow_lines(index, is_float)
        # Until the order is adopted, the table's spare columns are free.
        index.key_data = resized(index.inputs[1].origins[0].spare if index.may_adopt else index.keys, index.count)


@op
def key_by_cell(index: Index, part: int, parts: int) -> None:
    if index.is_stale:
        across, up, is_float = copied(index.across), copied(index.up), index.inputs[1].origins[0].kind == FLOAT
        keys, xs, ys, lines = index.key_data, index.inputs[1].data, index.inputs[2].data, copied(index.lines)
        first, last = share(index.count, part, parts)
        if is_float and not (lines.used or across.first or up.first) and across.length == across.cells:
            for row in range(first, last):
                keys[row] = _cell(up, ys, True, row) * across.cells + _cell(across, xs, True, row)
            return
        for row in range(first, last):
            base = _line_of(lines, across, _in_window(up, _cell(up, ys, is_float, row)))[0]
            keys[row] = base + _in_window(across, _cell(across, xs, is_float, row))


@inlined
def _lon_reach(reach: float, lat: float) -> float:
    """At least the longitude that a circle of `reach` degrees spans to each side, at this latitude."""
    sine = reach * RADIAN / math.cos(lat * RADIAN)
    return sine / math.sqrt(1 - sine * sine) / RADIAN if sine < 0.9 else 360.0


@inlined
def _ends(axis: Axis, centre: float, reach: float) -> tuple[int, int]:
    """The first and last cell within `reach` of `centre`, as if the lattice had no edge."""
    first = math.floor((centre - reach - axis.origin) * axis.per_unit)
    return first, math.floor((centre + reach - axis.origin) * axis.per_unit)


@inlined
def _covered(axis: Axis, first: int, last: int) -> tuple[int, int]:
    """From `_ends`: the first cell's place in the window, and how many follow, round the edge if need be."""
    if not axis.wraps:
        first, last = min(max(first, 0), axis.cells - 1), min(last, axis.cells - 1)
    if last - first >= axis.cells - 1:
        first, last = 0, axis.cells - 1
    return _in_window(axis, first + axis.cells if first < 0 else first), last - first + 1


@inlined
def _scan(test: int, theirs: _Agents, mine: _Caller, low: int, high: int, found: Ints, used: int) -> int:
    """List those of the sorted places from `low` to `high` that are within reach, and give the new end."""
    (ids, all_a, all_b, all_c, limit, width, height, least), (me, a, b, c) = theirs, mine
    end = max(high, low + least)
    while True:
        if test == _BALL:
            hits = simd_tests.in_ball(all_a, all_b, all_c, low, a, b, c, limit)
        elif test == _CIRCLE:
            hits = simd_tests.in_circle(all_a, all_b, low, a, b, limit)
        elif test == _SQUARE:
            hits = simd_tests.in_square(all_a, all_b, low, a, b, limit)
        elif test == _WRAPPED_CIRCLE:
            hits = simd_tests.in_circle(all_a, all_b, low, a, b, limit, width, height)
        elif test == _WRAPPED_SQUARE:
            hits = simd_tests.in_square(all_a, all_b, low, a, b, limit, width, height)
        else:
            hits = 0
            for lane in range(min(high - low, LANES)):
                other = (all_a[low + lane], all_b[low + lane], all_c[low + lane])
                hits |= (earth_distance((a, b, c), other, (0.0, 0.0, 0.0)) <= limit) << lane
        used += simd_tests.append(found, used, low, hits & simd_tests.others(ids, low, max(high - low, 0), me))
        low += LANES
        if low >= end:
            return used


def _finder(kind: str, inner_test: int, edge_test: int) -> Op:
    """Most callers are far from the edges of the space and of the window, and each line that they see is one run."""
    earth = edge_test in (_BALL, _ARC)

    def find(finder: Finder, first: int, last: int) -> None:
        """`mine` has the ids, the position and the point. The index's copies begin with the ids and the point."""
        index, mine, callers = finder.index, finder.mine, finder.callers
        across, up, cells, copies = copied(index.across), copied(index.up), copied(index.sorter), index.copies
        my_ids, xs, ys = mine[0].values.data, floats(mine[1].values.data), floats(mine[2].values.data)
        my_as, my_bs, my_cs = floats(mine[3].values.data), floats(mine[4].values.data), floats(mine[5].values.data)
        points = floats(copies[1].data), floats(copies[2].data), floats(copies[2 + earth].data)
        width, height = (finder.width, finder.height) if finder.wrap else (math.inf, math.inf)
        theirs = copies[0].data, points[0], points[1], points[2], finder.limit, width, height, finder.least_tested
        windows, starts, is_tested = copied(index.lines), ints(cells.starts.data), bool(finder.test)
        inner_right = 0 if cells.shift or windows.used else min(across.first + across.length, across.cells - 1)
        inner_top = min(up.first + up.length, up.cells - 1)
        used, room, found, ends = 0, 4096, room_for(finder, 4096), finder.ends.data
        for call in range(first, last):
            row, begun = callers[call], used
            x, y = xs[row], ys[row]
            me = (my_ids[row], my_as[row], my_bs[row], my_cs[row]) if earth else (my_ids[row], x, y, y)
            left, right = _ends(across, x, _lon_reach(across.reach, y) if earth else across.reach)
            bottom, top = _ends(up, y, up.reach)
            if not rare((left < across.first) | (right >= inner_right) | (bottom < up.first) | (top >= inner_top)):
                key = (bottom - up.first) * across.length - across.first
                for _ in range(bottom, top + 1):
                    low, high, key = starts[key + left] + 0, starts[key + right + 1] + 0, key + across.length
                    if rare(used + high - low > room):
                        room = 2 * (used + high - low)
                        found = room_for(finder, room)
                    used = _scan(inner_test, theirs, me, low, high, found, used)
            else:
                (column, columns), (line, lines) = _covered(across, left, right), _covered(up, bottom, top)
                for step in range(lines):
                    place = line + step - (up.cells if line + step >= up.cells else 0)
                    left, right = column, column + columns
                    while place < up.length:
                        base, least, most = _line_of(windows, across, place)
                        low = start_of(cells, base + min(max(left, least), most))
                        high = start_of(cells, base + min(max(right, least), most))
                        if rare(used + high - low > room):
                            room = 2 * (used + high - low)
                            found = room_for(finder, room)
                        used = _scan(edge_test, theirs, me, low, high, found, used)
                        if not rare(right > across.cells):
                            break
                        left, right = 0, right - across.cells
            ends[call - first + 1] = used = passing(finder, found, begun, used, row) if is_tested else used
        finder.least_tested = 2 * LANES if used > LANES * (last - first) else 0

    find.__qualname__ = f"find_near_on_{kind}"
    return op(find)


_FINDERS = {
    "plane": _finder("plane", _CIRCLE, _WRAPPED_CIRCLE),
    "grid": _finder("grid", _SQUARE, _WRAPPED_SQUARE),
    "earth": _finder("earth", _ARC, _ARC),
    "chord": _finder("chord", _BALL, _BALL),  # a radius on Earth within which the chord alone decides
}
