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
from dgsim_worker.kernels.memory import Buffer, at, floats, resized, subroutine
from dgsim_worker.kernels.ops import Op, op, share
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.spaces import RADIAN, RULES, SHORT_CHORD_M, short_arc
from dgsim_worker.kernels.structs import copied
from dgsim_worker.search import simd_tests
from dgsim_worker.search.finders import Finder, passing, room_for
from dgsim_worker.search.indexes import Axis, Index, most_bins
from dgsim_worker.search.simd_tests import LANES
from dgsim_worker.tables.columns import FLOAT
from dgsim_worker.tables.sorting import start_of

_MOST_CELLS = 2**26
_COLUMNS_PER_RADIUS = 4  # a line of cells is one run of memory, so narrow columns trim candidates at no cost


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
        for row in range(first, last):
            base = _line_of(lines, across, _in_window(up, _cell(up, ys, is_float, row)))[0]
            keys[row] = base + _in_window(across, _cell(across, xs, is_float, row))


@inlined
def _lon_reach(reach: float, lat: float) -> float:
    """At least the longitude that a circle of `reach` degrees spans to each side, at this latitude."""
    sine = reach * RADIAN / math.cos(lat * RADIAN)
    return sine / math.sqrt(1 - sine * sine) / RADIAN if sine < 0.9 else 360.0


@inlined
def _covered(axis: Axis, centre: float, reach: float) -> tuple[int, int]:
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


def _finder(kind: str) -> Op:
    """`kind` is a space's, or "chord" for a radius on Earth within which the chord alone decides."""
    earth, chord, grid = kind in ("earth", "chord"), kind == "chord", kind == "grid"
    is_slow, distance = kind not in ("chord", "grid", "plane"), RULES["earth" if chord else kind].distance

    def find(finder: Finder, first: int, last: int) -> None:
        """`mine` has the ids, the position and the point. The index's copies begin with the ids and the point."""
        index, mine, limit, callers = finder.index, finder.mine, finder.limit, finder.callers
        across, up, cells, copies = copied(index.across), copied(index.up), copied(index.sorter), index.copies
        my_ids, xs, ys = mine[0].values.data, floats(mine[1].values.data), floats(mine[2].values.data)
        my_as, my_bs, my_cs = floats(mine[3].values.data), floats(mine[4].values.data), floats(mine[5].values.data)
        ids, all_a, all_b, all_c = (
            copies[0].data,
            floats(copies[1].data),
            floats(copies[2].data),
            floats(copies[2 + earth].data),
        )
        shape, windows = (finder.width, finder.height, finder.wrap), copied(index.lines)
        width, height = (shape[0], shape[1]) if shape[2] else (math.inf, math.inf)
        used, room, found, ends = 0, 4096, room_for(finder, 4096), finder.ends.data
        for call in range(first, last):
            row, begun = callers[call], used
            x, y, me = xs[row], ys[row], my_ids[row]
            a, b, c = (my_as[row], my_bs[row], my_cs[row]) if earth else (x, y, y)
            column, columns = _covered(across, x, _lon_reach(across.reach, y) if earth else across.reach)
            (line, lines), column = _covered(up, y, up.reach), _in_window(across, column)
            for step in range(lines):
                place, left, right = _in_window(up, line + step), column, column + columns
                while place < up.length:
                    base, least, most = _line_of(windows, across, place)
                    low = start_of(cells, base + min(max(left, least), most))
                    high = start_of(cells, base + min(max(right, least), most))
                    if rare(used + high - low > room):
                        room = 2 * (used + high - low)
                        found = room_for(finder, room)
                    while True:  # once even for none, which saves a branch that is a toss-up
                        if chord:
                            hits = simd_tests.in_ball(all_a, all_b, all_c, low, a, b, c, limit)
                        elif is_slow:
                            hits = 0
                            for lane in range(min(high - low, LANES)):
                                other = (all_a[low + lane], all_b[low + lane], all_c[low + lane])
                                hits |= (distance((a, b, c), other, shape) <= limit) << lane
                        elif grid:
                            hits = simd_tests.in_square(all_a, all_b, low, a, b, width, height, limit)
                        else:
                            hits = simd_tests.in_circle(all_a, all_b, low, a, b, width, height, limit)
                        hits &= simd_tests.others(ids, low, high - low, me)
                        used += simd_tests.append(found, used, low, hits)
                        low += LANES
                        if low >= high:
                            break
                    if not rare(right > across.cells):
                        break
                    left, right = 0, right - across.cells
            ends[call - first + 1] = used = passing(finder, found, begun, used, row)

    find.__qualname__ = f"find_near_on_{kind}"
    return op(find)


_FINDERS = {kind: _finder(kind) for kind in (*RULES, "chord")}
