"""`Adjacent`: the agents in the cells around the caller's, on the raster that their type was made from, or a Grid."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dgsim_shared import tasks
from dgsim_shared.spec import Spec
from dgsim_shared.tasks import Span
from dgsim_stdb import georeference as geo
from dgsim_stdb.blobs import Table
from dgsim_stdb.tables import take
from dgsim_worker.native.adjacency import find_around
from dgsim_worker.search.found import BATCH_PAIRS, Found, Search
from dgsim_worker.state import State

_KEY = "@cell"


def find_adjacent(
    search: Search, state: State, span: Span, callers: Table, layers: Mapping[str, Any]
) -> Iterator[Found]:
    spec = state.spec
    made = spec.cells_of(search.type.name)
    raster = layers[made.layer] if made else None

    def by_cell(table: Table) -> Table:
        keys = _keys(spec, raster, table)
        order = np.argsort(keys)
        if (np.diff(keys[order]) == 0).any():
            order = np.lexsort((table["id"], keys))
        return take(table | {_KEY: keys}, order)

    chunks = state.chunks_of(search.type)
    if state.rows_in(chunks) <= tasks.SMALL_ROWS:
        table = state.shared((search, _KEY), lambda: by_cell(search.read_all(state)))
    else:
        table = by_cell(search.read(state, chunks[state.gaps(span, chunks) <= (made.reach if made else 1)]))
    if raster:
        shape = *raster.cells.shape[::-1], raster.grid[geo.COLUMNS_WRAP], raster.grid[geo.ROWS_WRAP]
    else:
        shape = spec.space.width, spec.space.height, spec.space.wrap, spec.space.wrap
    lattice, my_keys = tuple(map(int, (*shape, search.query.diagonal))), _keys(spec, raster, callers)
    first, found = 0, np.empty(BATCH_PAIRS, np.int32)
    while first < len(my_keys):
        ends = np.zeros(len(my_keys) - first + 1, np.int64)
        last = find_around(my_keys, table[_KEY], lattice, first, ends, found)
        if last == first:
            found = np.empty(4 * len(found), np.int32)
        else:
            yield search.personal(Found(table, first, ends[: last - first + 1], found), callers)
        first = last


def _keys(spec: Spec, raster: Any, table: Table) -> np.ndarray:
    x, y = (table[axis] for axis in spec.space.axes)
    return raster._cell_numbers(x, y) if raster else y * int(spec.space.width) + x
