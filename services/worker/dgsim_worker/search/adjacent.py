"""`Adjacent`: the agents in the cells around the caller's, on the raster that their type was made from, or a Grid.

A cell's key is its row times the columns, plus its column; or -1 off the raster.
"""

from numba import carray
from numba.extending import register_jitable

from dgsim_worker.kernels.jit import inlined, rare
from dgsim_worker.kernels.memory import floats
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Floats, Ints
from dgsim_worker.kernels.structs import Struct, copied, struct
from dgsim_worker.layers.raster.kernels import cell_number
from dgsim_worker.search.finders import Finder, passing, room_for
from dgsim_worker.search.simd_tests import append_run
from dgsim_worker.tables.derived import Derived, renew
from dgsim_worker.tables.sorting import Sorter, range_of


@struct
class CellKeys(Struct):
    derived: Derived
    """From a position, which for a raster is in floats."""
    columns: int
    rows: int
    grid: Floats
    grid_size: int


@op
def derive_grid_cells(cells: CellKeys, part: int, parts: int) -> None:
    derived = cells.derived
    if renew(derived):
        keys, x, y = derived.made[0].values.data, derived.sources[0].values.data, derived.sources[1].values.data
        columns = cells.columns
        for row in range(derived.table.rows):
            keys[row] = y[row] * columns + x[row]


@op
def derive_raster_cells(cells: CellKeys, part: int, parts: int) -> None:
    if renew(cells.derived):
        _locate_all(cells)


@register_jitable(error_model="numpy", _nrt=True)  # without reference counts numba makes no view of memory
def _locate_all(cells: CellKeys) -> None:
    derived = cells.derived
    keys, x, y = derived.made[0].values.data, derived.sources[0].values.data, derived.sources[1].values.data
    grid, shaped = carray(cells.grid, cells.grid_size), carray(cells.grid, (cells.rows, cells.columns))
    for place in range(derived.table.rows):
        keys[place] = cell_number(shaped, grid, floats(x)[place], floats(y)[place])


@inlined
def _beside(place: int, step: int, size: int, wraps: int) -> int:
    """-1 beyond the edge. An axis of one or two cells does not wrap, which would only meet a cell again."""
    if 0 <= place + step < size:
        return place + step
    return place + step - step * size if wraps and size > 2 else -1


@inlined
def _append_cells(cells: Sorter, key: int, count: int, found: Ints, used: int) -> int:
    """List those in `count` cells side by side, and give the new end."""
    low, high = range_of(cells, key, count)
    return append_run(found, used, low, high)


@op
def find_adjacent(finder: Finder, first: int, last: int) -> None:
    cells, my_keys, diagonal = copied(finder.index.sorter), finder.mine[1].values.data, finder.diagonal
    columns, rows = int(finder.width), int(finder.height)
    per_column = 1 / finder.width  # if rounding gives the wrong row, the cell is only taken for one at an edge
    used, room, found = 0, 4096, room_for(finder, 4096)
    for call in range(first, last):
        me, begun = finder.callers[call], used
        if rare(used + cells.count > room):
            room = 2 * used + cells.count + 4096
            found = room_for(finder, room)
        key = my_keys[me]
        if (
            diagonal
            and columns < key < (rows - 1) * columns
            and 0 < key - int(key * per_column) * columns < columns - 1
        ):  # most cells: four runs of keys
            used = _append_cells(cells, key - columns - 1, 3, found, used)
            used = _append_cells(cells, key - 1, 1, found, used)
            used = _append_cells(cells, key + 1, 1, found, used)
            used = _append_cells(cells, key + columns - 1, 3, found, used)
        elif key >= 0:
            row, column = key // columns, key % columns
            for down in range(-1, 2):
                near_row = _beside(row, down, rows, finder.rows_wrap)
                for across in range(-1, 2 if near_row >= 0 else -1):
                    near_column = _beside(column, across, columns, finder.columns_wrap)
                    if near_column >= 0 and (down or across) and (diagonal or not (down and across)):
                        used = _append_cells(cells, near_row * columns + near_column, 1, found, used)
        finder.ends.data[call - first + 1] = used = passing(finder, found, begun, used, me)
