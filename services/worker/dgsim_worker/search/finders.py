"""A finder: what one thread needs to list, for a block of callers, the rows of an index that each of them sees.

Each kind of query has an op that takes a finder and the block's first and last call.
"""

from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import SLACK, Buffer, Buffered, at, ints, resized
from dgsim_worker.kernels.packed_arrays import Ints, Longs
from dgsim_worker.kernels.structs import Struct, struct
from dgsim_worker.search.indexes import Index
from dgsim_worker.tables.columns import Column
from dgsim_worker.tables.filters import Filter, keep_passing


@struct
class Bound(Struct):
    """A part of a `where` that compares a field with something of the caller's."""

    value: Filter
    outcomes: int


@struct
class Finder(Buffered):
    find: int
    index: Index
    word: int
    """Where its block begins in the frame."""
    callers: Longs
    mine: list[Column]
    """Of the callers: the ids, and then what the kind of query goes by."""
    test: Filter
    """The part of `where` that depends on the caller."""
    k: int
    limit: float
    width: float
    height: float
    wrap: float
    diagonal: int
    columns_wrap: int
    rows_wrap: int
    stream: Longs
    population: int
    """For `Sample`, if the index holds only those whom a shuffle has brought. Otherwise -1."""
    least_tested: int
    """Where runs are long, `Near` tests so many places even of a shorter one. A branch on that would be a toss-up."""
    sees_callers: int
    """The callers are of a type that the query finds, so each must be left out of its own list."""
    bounds: list[Bound]
    follower: Struct
    """For `Linked`, all else that it needs."""
    answers: Buffer
    """For a task that must know what to read: the ranks that `Sample` draws, or how far `Nearest` looked."""
    ends: Buffer
    found: Buffer
    """The block's caller `i` sees the rows `found[ends[i] : ends[i + 1]]`."""
    scratch: Buffer
    state: Buffer


@inlined
def room_for(finder: Finder, count: int) -> Ints:
    return ints(resized(finder.found, count // 2 + SLACK))


@inlined
def passing(finder: Finder, found: Ints, first: int, last: int, me: int) -> int:
    """Drop those of `found[first:last]` that fail the caller's test, and give the new end."""
    if finder.test and last > first:
        return first + keep_passing(finder.test, finder.scratch, at(found, first), last - first, me)
    return last
