"""`Linked`: lists the entries of each caller's run in an adjacency, less those that fail the query's `where`."""

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.kernels.jit import rare
from dgsim_worker.kernels.memory import Buffer, Buffered, as_word, at, clear, copy, ints, prefetch, resized, subroutine
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, caster, copied, struct
from dgsim_worker.search.adjacency import Adjacency, bit, place_among
from dgsim_worker.search.finders import Finder
from dgsim_worker.search.indexes import CACHED_ROWS, Copy, Index
from dgsim_worker.tables.columns import ROW_MASK
from dgsim_worker.tables.filters import BLOCK, Filter, results


@struct
class Following(Buffered):
    """What all the threads of one query share."""

    adjacency: Adjacency
    others: Index
    """The far agents by id, with what is read of them."""
    links: Index
    """Its inputs are what is read of the links."""
    is_wanted: int
    test: Filter
    """The part of `where` that reads only the far agent."""
    passes: Buffer
    """A bit for each of those."""
    read: list[Copy]
    """Of the links, what the rule itself reads."""


@struct
class Operand(Buffered):
    """A field that the rest of `where` reads, gathered for some entries."""

    origin: Copy
    is_of_link: int
    values: Buffer


@struct
class Follower(Struct):
    """One thread's part of a query."""

    following: Following
    operands: list[Operand]


_follower_at = caster(Follower)


@op
def open_following(following: Following, part: int, parts: int) -> None:
    following.is_wanted = following.links.is_wanted = following.others.is_wanted
    following.adjacency.is_wanted |= following.is_wanted


@op
def sift_others(following: Following, part: int, parts: int) -> None:
    count = following.others.count if following.is_wanted and following.test else 0
    clear(resized(following.passes, count // 64 + BLOCK // 64), count // 64 + BLOCK // 64)
    for first in range(0, count, BLOCK):
        size = min(count - first, BLOCK)
        passes = results(following.test, following.others.scratch, ints(0), first, size, first)
        for low in range(0, size, 64):
            word = 0
            for place in range(min(size - low, 64)):
                word |= passes[low + place] << place
            following.passes.data[(first + low) >> 6] = word


@op
def find_linked(finder: Finder, first: int, last: int) -> None:
    """What it finds are whole entries, of 64 bits."""
    follower = _follower_at(as_word(finder.follower))
    following, adjacency = follower.following, follower.following.adjacency
    near, starts, entries = copied(adjacency.near.sorter), adjacency.starts.data, adjacency.entries.data
    my_ids, callers, ends, passes = finder.mine[0].values.data, finder.callers, finder.ends.data, following.passes.data
    runs, total, used = resized(finder.state, 2 * (last - first)), 0, 0
    for call in range(last - first):
        place = place_among(near, my_ids[callers[first + call]])
        low, high = (starts[place], starts[place + 1]) if place >= 0 else (0, 0)
        runs[2 * call], runs[2 * call + 1], total = low, high, total + high - low
        prefetch(at(entries, low))
        prefetch(at(entries, high))
    found, is_sifted, is_tested = resized(finder.found, total + 1), bool(following.test), bool(finder.test)
    for call in range(last - first):
        low, high, begun = runs[2 * call], runs[2 * call + 1], used
        if is_sifted:
            for word in range(low, high):
                found[used] = entry = entries[word]
                used += bit(passes, entry & ROW_MASK)
        else:
            copy(at(found, used), at(entries, low), high - low)
            used += high - low
        if rare(is_tested):
            used = begun + _keep_passing(follower, finder, at(found, begun), used - begun, callers[first + call])
        ends[call + 1] = used
    for each in following.read:  # into the cache, by loads that can all wait at once. Prefetches get dropped
        values, width, total = each.data, each.width, 0
        for place in range(used if following.links.count > CACHED_ROWS else 0):
            total ^= values[(found[place] >> ROW_BITS) * width]
        runs[0] = total


@subroutine
def _keep_passing(follower: Follower, finder: Finder, found: Longs, count: int, me: int) -> int:
    kept = 0
    for first in range(0, count, BLOCK):
        size = min(count - first, BLOCK)
        for operand in follower.operands:
            values, origin, shift = resized(operand.values, size), operand.origin.data, operand.is_of_link * ROW_BITS
            for place in range(size):
                values[place] = origin[(found[first + place] >> shift) & ROW_MASK]
        passes = results(finder.test, finder.scratch, ints(0), 0, size, me)
        for place in range(size):
            found[kept] = found[first + place]
            kept += passes[place]
    return kept
