"""`Near`: reads the chunks in reach, sorts them into cells, and lists each caller's neighbours."""

import bisect
import functools
import math
from collections.abc import Iterator

import numpy as np

from dgsim_shared.records import tasks
from dgsim_shared.records.geometry import SMALL_EARTH_RADIUS_M, box_around, extent, periods
from dgsim_shared.records.spec import Space
from dgsim_shared.records.tasks import Span
from dgsim_stdb.state.blobs import Table
from dgsim_worker.frozen_state import POINTS, State
from dgsim_worker.kernels.spaces import SHORT_CHORD_M, read_only, shape_of, short_arc
from dgsim_worker.search.cell_lists import CellList, cell_list, in_batches, most_bins
from dgsim_worker.search.found import Found, Search
from dgsim_worker.search.near_kernels import Axis, covered, lon_reach, neighbour_finder, number_cells

_MOST_CELLS = 2**26
_COLUMNS_PER_RADIUS = 4  # a line of cells is one run of memory, so narrow columns trim candidates at no cost


def find_near(search: Search, state: State, span: Span, callers: Table) -> Iterator[Found]:
    space, radius = state.spec.space, search.query.radius
    chunks, (my_x, my_y) = state.chunks_of(search.type), (_floats(callers[axis]) for axis in space.axes)
    across, up = _lattice(space, radius)
    if (rows := state.rows_in(chunks)) > tasks.SMALL_ROWS or across.cells * up.cells > most_bins(rows):
        across, up = _window(space, across, up, my_x, my_y)
    if rows > tasks.SMALL_ROWS:
        near = _sorted(space, search.read(state, chunks[state.gaps(span, chunks) <= radius]), across, up)
    else:
        near = search.index(state, lambda table: _sorted(space, table, across, up), (across, up))
    mine = (my_x, my_y, *(read_only(callers[name]) for name in POINTS)), read_only(callers["id"])
    theirs = tuple(near.table[name] for name in POINTS), near.table["id"], near.starts, near.cells, near.shift
    kind = "chord" if space.on_earth and radius < SHORT_CHORD_M else space.kind
    limit = _greatest_square(kind, radius) if kind in ("plane", "chord") else radius
    find = functools.partial(neighbour_finder(kind), *mine, *theirs, across, up, limit, shape_of(space))
    return in_batches(search, near.table, callers, find)


def _sorted(space: Space, table: Table, across: Axis, up: Axis) -> CellList:
    x, y = (_floats(table[axis]) for axis in space.axes)
    number_cells(x, y, across, up, cell_of := np.empty(len(x), np.int64))
    return cell_list(table, cell_of, across.length * up.length)


def _floats(values: np.ndarray) -> np.ndarray:
    return read_only(values.astype(np.float64, copy=False))


@functools.lru_cache
def _lattice(space: Space, radius: float) -> tuple[Axis, Axis]:
    x0, y0, width, height = extent(space)
    reach = min(math.degrees(radius / SMALL_EARTH_RADIUS_M) if space.on_earth else radius, width + height)
    reach = math.floor(reach) if space.is_lattice else reach
    reach = reach * (1 + 1e-9) + (width + height) * 1e-12  # so that rounding never hides a cell

    def axis(origin: float, size: float, period: float, per_reach: int) -> Axis:
        cells = int(min(max(per_reach * size / reach, 1), _MOST_CELLS))
        if space.is_lattice:
            cells = min(int(per_reach * size / max(math.floor(reach), 1)) or 1, int(size), _MOST_CELLS)
        return Axis(origin, cells / size, cells, bool(period), reach, 0, cells)

    period_x, period_y = periods(space)
    return axis(x0, width, period_x, _COLUMNS_PER_RADIUS), axis(y0, height, period_y, 1)


def _window(space: Space, across: Axis, up: Axis, x: np.ndarray, y: np.ndarray) -> tuple[Axis, Axis]:
    """The part of the lattice that callers at (x, y) can reach."""

    def part(whole: Axis, period: float, centre: float, half: float) -> Axis:
        centre = (centre - whole.origin) % (period or math.inf) + whole.origin
        first, length = covered(whole, centre, half + 1 / whole.per_unit)
        return whole._replace(first=first, length=length)

    (centre_x, centre_y, half_x, half_y), (period_x, period_y), reach = (
        box_around(space, x, y),
        periods(space),
        up.reach,
    )
    reach_x = lon_reach(reach, min(abs(centre_y) + half_y + 1e-9, 90.0)) if space.on_earth else reach
    return part(across, period_x, centre_x, half_x + reach_x), part(up, period_y, centre_y, half_y + reach)


@functools.lru_cache
def _greatest_square(kind: str, radius: float) -> float:
    """So that comparing squares agrees to the last bit with `other.distance <= radius`."""
    distance = math.sqrt if kind == "plane" else short_arc
    floats = range(int(np.float64(math.inf).view(np.int64)) + 1)  # as bits, which rise with the number
    beyond = bisect.bisect(floats, radius, key=lambda bits: distance(np.int64(bits).view(np.float64).item()))
    return np.int64(beyond - 1).view(np.float64).item()
