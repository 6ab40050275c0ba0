"""`All`, `Via`, `Members`, `Same` and `Sample`: queries that match a caller's key with other agents' keys.

The index holds the whole population or, for a large one that is split among tasks, what a shuffle brought here.
"""

from dgsim_worker.kernels import frames
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.jit import inlined, rare
from dgsim_worker.kernels.memory import Buffer, as_float, as_word, at, clear, prefetch, resized
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.random_draws import integers
from dgsim_worker.kernels.structs import copied
from dgsim_worker.search import simd_tests
from dgsim_worker.search.finders import Finder, passing, room_for
from dgsim_worker.search.indexes import CACHED_ROWS, Index
from dgsim_worker.search.simd_tests import LANES
from dgsim_worker.tables.columns import FLOAT
from dgsim_worker.tables.sorting import bounds_of, key_by_slot, ordered, range_of

_TESTED_AT_ONCE = 32


@op
def key_by_field(index: Index, part: int, parts: int) -> None:
    """The second input is the key, or with only the ids they are. A third orders those of one key."""
    if not index.is_stale:
        return
    inputs = index.inputs
    index.key_data = inputs[min(len(inputs) - 1, 1)].data
    index.sorter.lowest, index.sorter.highest = bounds_of(index.key_data, 1, index.count)
    if len(inputs) > 2:
        index.tie_data = inputs[2].data
    if len(inputs) > 2 and index.orders_as_floats:
        index.tie_data, is_float = resized(index.ties, index.count), inputs[2].origins[0].kind == FLOAT
        for row in range(index.count):
            index.tie_data[row] = _as_ordered_float(inputs[2].data[row], is_float)


@op
def key_by_rank(index: Index, part: int, parts: int) -> None:
    if index.is_stale:
        index.key_data = resized(index.keys, index.count)
        key_by_slot(index.key_data, index.inputs[0].data, 1, index.count)
        index.sorter.lowest, index.sorter.highest = bounds_of(index.key_data, 1, index.count)


@inlined
def _as_ordered_float(word: int, is_float: bool) -> int:
    return ordered(as_float(word) if is_float else float(word))


@op
def find_by_key(finder: Finder, first: int, last: int) -> None:
    """`mine` has the ids, and then as the index's inputs do."""
    index, mine, k, callers, ends = finder.index, finder.mine, finder.k, finder.callers, finder.ends.data
    keys, ids, my_ids, inputs = copied(index.sorter), index.copies[0].data, mine[0].values.data, len(mine)
    my_keys, is_tested = mine[min(inputs - 1, 1)].values.data, bool(finder.test)
    used, room, found = 0, 4096, room_for(finder, 4096)
    if inputs == 2 and not (is_tested or finder.sees_callers):  # each sees a whole run, or its first k
        for call in range(first, last):
            key = my_keys[callers[call]]
            low, high = range_of(keys, key) if key >= 0 else (0, 0)
            high = low + min(k, high - low)
            if rare(used + high - low > room):
                room = 2 * (used + high - low)
                found = room_for(finder, room)
            ends[call - first + 1] = used = simd_tests.append_run(found, used, low, high)
        return
    for call in range(first, last):
        row = callers[call]
        me, low, high = my_ids[row], 0, keys.count
        if inputs > 1:
            low, high = range_of(keys, my_keys[row]) if my_keys[row] >= 0 else (0, 0)
        if inputs > 2:
            tie, ties, end = mine[2].values.data[row], keys.ties.data, high
            tie = _as_ordered_float(tie, mine[2].kind == FLOAT) if index.orders_as_floats else tie
            while low < end:
                middle = (low + end) >> 1
                is_after = (ties[middle] > tie) | (ties[middle] == tie) & (ids[middle] > me)
                low, end = (low, middle) if is_after else (middle + 1, end)
        full = used + min(k, high - low)
        while True:
            count, begun = min(high - low, max(full - used + 1, _TESTED_AT_ONCE * is_tested)), used
            if rare(used + count > room):
                room = 2 * (used + count)
                found = room_for(finder, room)
            used += simd_tests.append(found, used, low, simd_tests.others(ids, low, count, me))
            for place in range(LANES, count, LANES):
                used += simd_tests.append(
                    found, used, low + place, simd_tests.others(ids, low + place, count - place, me)
                )
            low, used = low + count, min(passing(finder, found, begun, used, row) if is_tested else used, full)
            if not rare((low < high) & (used < full)):
                break
        ends[call - first + 1] = used


@inlined
def _draw(state: Buffer, stream: int, agent: int, count: int, population: int) -> Longs:
    """`count` different numbers below `population`, every sequence as likely as another. More begin as fewer do."""
    size = 4
    while size < 2 * count:
        size *= 2
    frame = resized(state, frames.RANDOM + 1 + count + size)
    drawn, taken, place = at(frame, frames.RANDOM + 1), at(frame, frames.RANDOM + 1 + count), 0
    frame[frames.RANDOM] = keyed(stream, agent)
    if count > 1:
        clear(taken, size)
    while place < count:
        number = integers(as_word(frame), 0, population, 0)
        slot = number & (size - 1)
        while place and taken[slot] and taken[slot] != number + 1:
            slot = (slot + 1) & (size - 1)
        if not (place and taken[slot]):
            taken[slot], drawn[place], place = number + 1, number, place + 1
    return drawn


@inlined
def _row_of_rank(finder: Finder, rank: int) -> int:
    return rank if finder.population < 0 else range_of(finder.index.sorter, rank)[0]


@op
def find_sample(finder: Finder, first: int, last: int) -> None:
    """A caller who draws itself draws one more."""
    index, stream, callers = finder.index, finder.stream[0], finder.callers
    population = index.count if finder.population < 0 else finder.population
    count, ids, used = min(finder.k, population), index.copies[0].data, 0
    found, my_ids = room_for(finder, (last - first) * count), finder.mine[0].values.data
    for call in range(first, last):
        drawn = _draw(finder.state, stream, my_ids[callers[call]], count, population)
        for place in range(count):
            found[(call - first) * count + place] = _row_of_rank(finder, drawn[place])
    for each in index.copies:
        for place in range((last - first) * count if index.count > CACHED_ROWS else 0):
            prefetch(at(each.data, found[place] * each.width))
    for call in range(first, last):
        me, full = my_ids[callers[call]], used + count
        for place in range((call - first) * count, (call - first + 1) * count):
            found[used] = found[place]
            used += ids[found[place]] != me
        if rare(used < full) and count < population:
            found[used] = _row_of_rank(finder, _draw(finder.state, stream, me, count + 1, population)[count])
            used += 1
        finder.ends.data[call - first + 1] = used


@op
def list_draws(finder: Finder, first: int, last: int) -> None:
    """The ranks that `find_sample` may want, in `answers`."""
    count = min(finder.k + 1, finder.population)
    ranks = resized(finder.answers, (last - first) * count)
    for call in range(first, last):
        drawn = _draw(
            finder.state, finder.stream[0], finder.mine[0].values.data[finder.callers[call]], count, finder.population
        )
        for place in range(count):
            ranks[(call - first) * count + place] = drawn[place]


@op
def spare_sorted(index: Index, part: int, parts: int) -> None:
    """For an index that only puts a large table in the order of its ids, which it may be in already."""
    if index.is_stale:
        ids, falls = index.inputs[0].data, 0
        for row in range(1, index.count if index.count > CACHED_ROWS else 0):
            falls += ids[row] < ids[row - 1]
        index.is_stale = falls > 0
