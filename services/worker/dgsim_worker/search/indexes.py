"""An index: the agents whom a query may find, sorted, with a copy of each column that is read of them.

It is sorted again only when a column that decides the order has changed, and each copy only when its column has. Its
ops come in this order: `open_index`, those that give each row its key, `bin_index`, `order_index`, perhaps the three
that adopt the order, `size_copies` and `fill_copies`.
"""

import math

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import Buffer, Buffered, as_word, at, copy, resized, shed, subroutine, swap
from dgsim_worker.kernels.ops import op, share
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, struct
from dgsim_worker.tables.columns import ROW_MASK, Column, Table, gather, touch
from dgsim_worker.tables.filters import Filter, select
from dgsim_worker.tables.sorting import Sorter, size_bins, sort_bins

CACHED_ROWS = 16_384
"""A table of up to so many rows fits the processor's cache, so its order hardly matters."""


@struct
class Source(Struct):
    table: Table
    test: Filter


@struct
class Copy(Buffered):
    data: Longs
    """Its own values, or the column itself where that is in the right order already."""
    origins: list[Column]
    """One for each source. None gives NaN."""
    width: int
    values: Buffer
    stamp: int
    is_due: int


@struct
class Axis(Struct):
    """The lattice of cells along x or y, and the window of it that holds agents."""

    origin: float
    per_unit: float
    cells: int
    wraps: int
    reach: float
    """In the axis's own units. For longitude it is the reach on the equator."""
    first: int
    length: int


@struct
class Index(Buffered):
    sources: list[Source]
    is_plain: int
    """It has all the rows of one table."""
    watched: list[Column]
    inputs: list[Copy]
    """What the order is made from, in the sources' order: the ids first."""
    copies: list[Copy]
    """In sorted order: the ids first."""
    is_wanted: int
    is_stale: int
    stamp: int
    count: int
    picks: Buffer
    """Each row's source and its row there."""
    scratch: Buffer
    keys: Buffer
    ties: Buffer
    key_data: Longs
    tie_data: Longs
    orders_as_floats: int
    sorter: Sorter
    is_ranked: int
    """Its finder goes by sorted places alone, and never by keys."""
    may_adopt: int
    is_adopted: int
    """The table itself has been put in this order, so callers go from cell to cell and nothing need be copied."""
    across: Axis
    up: Axis
    lines: Buffer
    """Where most of the window is empty: for each line, the key of its column 0, and the columns that have keys."""
    tree: Buffer
    equalities: int
    """How many inputs after the point a tree is split by first."""


@inlined
def most_bins(rows: int) -> int:
    return max(8 * rows, 2**14)


@subroutine
def _fill(each: Copy, picks: Longs, first: int, last: int) -> None:
    values, origins, width = each.data, each.origins, each.width
    if len(origins) == 1 and origins[0]:
        gather(values, origins[0].values.data, width, picks, first, last)
        return
    for place in range(first, last):
        origin, row = origins[picks[place] >> ROW_BITS], picks[place] & ROW_MASK
        if width == 1:
            values[place] = origin.values.data[row] if origin else as_word(math.nan)
        else:
            copy(at(values, place * width), at(origin.values.data, row * width), width)


@op
def open_index(index: Index, part: int, parts: int) -> None:
    index.is_stale = 0
    if not (index.is_wanted or index.may_adopt):
        return
    for column in index.watched:
        index.is_stale |= column.stamp > index.stamp
    if not index.is_stale:
        return
    index.stamp, index.is_adopted, index.picks.used = index.watched[0].clock[0], 0, 0
    for place in range(0 if index.is_plain else len(index.sources)):
        source = index.sources[place]
        select(source.test, index.scratch, source.table.rows, place << ROW_BITS, index.picks)
    index.count = index.sources[0].table.rows if index.is_plain else index.picks.used
    for each in index.inputs:
        if index.is_plain:
            each.data = each.origins[0].values.data
        else:
            each.data = resized(each.values, index.count * each.width)
            _fill(each, index.picks.data, 0, index.count)
    index.tie_data = index.inputs[0].data


@op
def bin_index(index: Index, part: int, parts: int) -> None:
    if index.is_stale:
        ids = index.inputs[0].data
        size_bins(index.sorter, index.key_data, index.tie_data, ids, 1, index.count, most_bins(index.count))


@inlined
def to_picks(index: Index, first: int, last: int) -> None:
    rows, picks = index.sorter.rows.data, index.picks.data
    for place in range(first, first if index.is_plain else last):
        rows[place] = picks[rows[place]]


@op
def order_index(index: Index, part: int, parts: int) -> None:
    if index.is_stale:
        first, last = share(index.sorter.bins, part, parts)
        low, high = sort_bins(index.sorter, first, last)
        to_picks(index, low, high)


@op
def begin_adopting(index: Index, part: int, parts: int) -> None:
    if index.is_stale and index.count > CACHED_ROWS:
        index.is_adopted = 1
        swap(index.sources[0].table.ids.values, index.sorter.ties)  # the ties are the ids, in order
        shed(index.sorter.ties)
        if not index.sorter.shift:
            shed(index.sorter.keys)
        for place in range(1, len(index.sources[0].table.stored)):
            column = index.sources[0].table.stored[place]
            resized(column.spare, index.count * column.width)


@op
def adopt(index: Index, part: int, parts: int) -> None:
    if index.is_stale and index.is_adopted:
        first, last = share(index.count, part, parts)
        for block in range(first, last, 2048):
            for place in range(1, len(index.sources[0].table.stored)):
                column, rows = index.sources[0].table.stored[place], index.sorter.rows.data
                gather(column.spare.data, column.values.data, column.width, rows, block, min(block + 2048, last))


@op
def end_adopting(index: Index, part: int, parts: int) -> None:
    if index.is_stale and index.is_adopted:
        for place in range(len(index.sources[0].table.stored)):
            column = index.sources[0].table.stored[place]
            if place:
                swap(column.values, column.spare)
                shed(column.spare)
            touch(column)
        shed(index.sorter.rows)
        index.stamp = index.watched[0].clock[0]


@op
def size_copies(index: Index, part: int, parts: int) -> None:
    is_wanted, index.is_wanted = index.is_wanted, 0
    if index.is_stale:
        shed(index.keys)
        shed(index.ties)
    if index.is_stale and index.is_ranked:
        shed(index.sorter.starts)
        shed(index.sorter.keys)
        shed(index.sorter.ties)
    for each in index.copies:
        each.is_due = 0
        if index.is_stale:
            each.stamp = -1
        if is_wanted and index.is_adopted:
            each.data = each.origins[0].values.data
        elif is_wanted:
            for origin in each.origins:
                each.is_due |= each.stamp < (origin.stamp if origin else 0)
            each.data, each.stamp = resized(each.values, index.count * each.width), index.watched[0].clock[0]


@op
def fill_copies(index: Index, part: int, parts: int) -> None:
    first, last = share(index.count, part, parts)
    for each in index.copies:
        if each.is_due:
            _fill(each, index.sorter.rows.data, first, last)
