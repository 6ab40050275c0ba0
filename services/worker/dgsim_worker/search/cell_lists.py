"""A table sorted into cells, and the batches in which a kernel lists each caller's neighbours from it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels.spaces import read_only
from dgsim_worker.search.found import BATCH_PAIRS, Found, Search
from dgsim_worker.search.near_kernels import sort_into_cells


class CellList(NamedTuple):
    table: Table
    starts: np.ndarray
    cells: np.ndarray
    shift: int


def most_bins(rows: int) -> int:
    return max(8 * rows, 2**14)


def cell_list(table: Table, cell_of: np.ndarray, cells: int) -> CellList:
    """`cell_of` numbers each row's cell, below `cells`, or is negative for a row to leave out."""
    shift = (cells // most_bins(len(cell_of))).bit_length()
    starts = np.zeros((cells >> shift) + 3, np.int32)
    rows, in_order, ids = sort_into_cells(cell_of, read_only(table["id"]), shift, starts)
    # On a plane the points are the position's own columns, which are then taken once.
    taken = {id(table["id"]): ids}
    for values in table.values():
        if id(values) not in taken:
            taken[id(values)] = values.take(rows, axis=0)
    return CellList({name: taken[id(values)] for name, values in table.items()}, starts, in_order, shift)


def in_batches(
    search: Search, table: Table, callers: Table, find: Callable[[int, np.ndarray, np.ndarray], int]
) -> Iterator[Found]:
    """`find(first, ends, found)` lists neighbours from the caller `first` until `found` is full, and says how far."""
    first, found, count = 0, np.empty(BATCH_PAIRS, np.int32), len(callers["id"])
    ends = np.empty(count + 1, np.int64)
    while first < count:
        ends[0] = 0
        if (last := find(first, ends, found)) == first:
            found = np.empty(4 * len(found), np.int32)
        else:
            yield search.personal(Found(table, first, ends[: last - first + 1], found), callers)
        first = last
