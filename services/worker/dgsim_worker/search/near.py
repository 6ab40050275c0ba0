"""`Near`: reads the chunks in reach, sorts them into cells, and lists each caller's neighbours."""

import bisect
import functools
import math
from collections.abc import Iterator

import numpy as np

from dgsim_shared import tasks
from dgsim_shared.geometry import SMALL_EARTH_RADIUS_M, box_around, extent, periods
from dgsim_shared.spec import Space
from dgsim_shared.tasks import Span
from dgsim_stdb.blobs import Table
from dgsim_worker.native.cells import Axis, covered, lon_reach, neighbour_finder, sort_into_cells
from dgsim_worker.native.lanes import LANES
from dgsim_worker.native.spaces import SHORT_CHORD_M, read_only, shape_of, short_arc
from dgsim_worker.search.found import BATCH_PAIRS, Found, Search
from dgsim_worker.state import POINTS, State

_MOST_CELLS = 2**26
_COLUMNS_PER_RADIUS = 4  # a line of cells is one run of memory, so narrow columns trim candidates at no cost


def find_near(search: Search, state: State, span: Span, callers: Table) -> Iterator[Found]:
    space, radius = state.spec.space, search.query.radius
    chunks = state.chunks_of(search.type)
    if state.rows_in(chunks) <= tasks.SMALL_ROWS:
        table = search.read_all(state)
    else:
        table = search.read(state, chunks[state.gaps(span, chunks) <= radius])
    x, y, my_x, my_y = (_floats(agents[axis]) for agents in (table, callers) for axis in space.axes)
    across, up = _lattice(space, radius, my_x, my_y)
    shift = (across.length * up.length // max(4 * len(x), 1024)).bit_length()
    starts = np.zeros((across.length * up.length >> shift) + 3, np.int32)
    rows, cells = sort_into_cells(x, y, read_only(table["id"]), across, up, shift, starts)
    table = _in_order(table, np.append(rows, np.zeros(LANES if len(rows) else 0, np.int64)))
    mine = (my_x, my_y, *(read_only(callers[name]) for name in POINTS)), read_only(callers["id"])
    theirs = tuple(table[name] for name in POINTS), table["id"], starts, cells, shift
    kind = "chord" if space.kind == "earth" and radius < SHORT_CHORD_M else space.kind
    limit = _greatest_square(kind, radius) if kind in ("plane", "chord") else radius
    first, found = 0, np.empty(BATCH_PAIRS, np.int32)
    while first < len(my_x):
        ends = np.empty(len(my_x) - first + 1, np.int64)
        ends[0] = 0
        last = neighbour_finder(kind)(*mine, *theirs, across, up, limit, shape_of(space), first, ends, found)
        if last == first:
            found = np.empty(4 * len(found), np.int32)
        else:
            yield search.personal(Found(table, first, ends[: last - first + 1], found), callers)
        first = last


def _in_order(table: Table, rows: np.ndarray) -> Table:
    """On a plane the points are the position's own columns, which are then taken once."""
    taken = {key: values.take(rows, axis=0) for key, values in {id(each): each for each in table.values()}.items()}
    return {name: taken[id(values)] for name, values in table.items()}


def _floats(values: np.ndarray) -> np.ndarray:
    return read_only(values.astype(np.float64, copy=False))


def _lattice(space: Space, radius: float, x: np.ndarray, y: np.ndarray) -> tuple[Axis, Axis]:
    """The lattice for this radius, with the window that callers at (x, y) can reach."""
    x0, y0, width, height = extent(space)
    reach = min(math.degrees(radius / SMALL_EARTH_RADIUS_M) if space.kind == "earth" else radius, width + height)
    reach = math.floor(reach) if space.kind == "grid" else reach
    reach = reach * (1 + 1e-9) + (width + height) * 1e-12  # so that rounding never hides a cell
    centre_x, centre_y, half_x, half_y = box_around(space, x, y)

    def axis(origin: float, size: float, period: float, per_reach: int, centre: float, half: float) -> Axis:
        cells = int(min(max(per_reach * size / reach, 1), _MOST_CELLS))
        if space.kind == "grid":
            cells = min(int(per_reach * size / max(math.floor(reach), 1)) or 1, int(size), _MOST_CELLS)
        whole = Axis(origin, cells / size, cells, bool(period), reach, 0, cells)
        first, length = covered(whole, (centre - origin) % (period or math.inf) + origin, half + 1 / whole.per_unit)
        return whole._replace(first=first, length=length)

    reach_x = lon_reach(reach, min(abs(centre_y) + half_y + 1e-9, 90.0)) if space.kind == "earth" else reach
    period_x, period_y = periods(space)
    return (
        axis(x0, width, period_x, _COLUMNS_PER_RADIUS, centre_x, half_x + reach_x),
        axis(y0, height, period_y, 1, centre_y, half_y + reach),
    )


@functools.lru_cache
def _greatest_square(kind: str, radius: float) -> float:
    """So that comparing squares agrees to the last bit with `other.distance <= radius`."""
    distance = math.sqrt if kind == "plane" else short_arc
    floats = range(int(np.float64(math.inf).view(np.int64)) + 1)  # as bits, which rise with the number
    beyond = bisect.bisect(floats, radius, key=lambda bits: distance(np.int64(bits).view(np.float64).item()))
    return np.int64(beyond - 1).view(np.float64).item()
