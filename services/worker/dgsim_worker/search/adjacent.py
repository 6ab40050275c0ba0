"""`Adjacent`: the agents in the cells around the caller's, on the raster that their type was made from, or a Grid."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.records import tasks
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Span
from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_stdb.state.blobs import Table
from dgsim_worker.frozen_state import State
from dgsim_worker.search.adjacent_kernels import find_around
from dgsim_worker.search.cell_lists import CellList, cell_list, in_batches
from dgsim_worker.search.found import Found, Search


def find_adjacent(
    search: Search, state: State, span: Span, callers: Table, layers: Mapping[str, Any]
) -> Iterator[Found]:
    spec = state.spec
    made = spec.cells_of(search.type.name)
    raster = layers[made.layer] if made else None

    def by_cell(table: Table) -> tuple[CellList, int]:
        keys = _keys(spec, raster, table)
        highest = int(keys.max(initial=0))
        lowest = int(keys.min(initial=highest, where=keys >= 0))
        return cell_list(table, keys - lowest, highest - lowest + 1), lowest

    chunks = state.chunks_of(search.type)
    if state.rows_in(chunks) <= tasks.SMALL_ROWS:
        near, lowest = search.index(state, by_cell)
    else:
        near, lowest = by_cell(search.read(state, chunks[state.gaps(span, chunks) <= (made.reach if made else 1)]))
    if raster:
        shape = *raster.cells.shape[::-1], raster._grid[geo.COLUMNS_WRAP], raster._grid[geo.ROWS_WRAP]
    else:
        shape = spec.space.width, spec.space.height, spec.space.wrap, spec.space.wrap
    lattice, my_keys = tuple(map(int, (*shape, search.query.diagonal, lowest))), _keys(spec, raster, callers)
    find = partial(find_around, my_keys, near.starts, near.cells, near.shift, lattice)
    return in_batches(search, near.table, callers, find)


def _keys(spec: Spec, raster: Any, table: Table) -> np.ndarray:
    x, y = (table[axis] for axis in spec.space.axes)
    return raster._cell_numbers(x, y) if raster else y * int(spec.space.width) + x
