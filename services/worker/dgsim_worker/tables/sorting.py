"""The engine's one sort: rows by a key, then a tie, then a third word. It counts them into bins, and orders each."""

from typing import Any

from numba.core import types
from numba.extending import intrinsic

from dgsim_shared.records.tasks import SLOTS
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import Buffer, Buffered, as_word, at, clear, ints, prefetch, resized, shed, subroutine
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import copied, struct

_CROWDED, _BLOCK = 24, 1024
_GROUP, _MOST_GROUPS = 4096, 2048
_LARGEST = 2**63 - 1


@struct
class Sorter(Buffered):
    count: int
    lowest: int
    highest: int
    shift: int
    """A bin is 2**shift keys, so that keys far apart need no large table."""
    bins: int
    starts: Buffer
    keys: Buffer
    ties: Buffer
    rows: Buffer
    """These three are in sorted order."""
    given_keys: Longs
    given_ties: Longs
    thirds: Longs
    stride: int


@intrinsic
def _bin_of(_: Any, key: Any, lowest: Any, shift: Any) -> Any:
    """Keys may be farther apart than a signed word can say."""
    return types.int64(*[types.int64] * 3), lambda c, b, s, values: b.lshr(b.sub(values[0], values[1]), values[2])


@inlined
def ordered(value: float) -> int:
    """A word that sorts as the float does, with NaN last."""
    word = as_word(value + 0.0)
    return _LARGEST if value != value else word ^ ((word >> 63) & _LARGEST)


@subroutine
def bounds_of(keys: Longs, stride: int, count: int) -> tuple[int, int]:
    lowest = highest = keys[0] if count else 0
    for row in range(count):
        lowest, highest = min(lowest, keys[row * stride]), max(highest, keys[row * stride])
    return lowest, highest


@subroutine
def size_bins(s: Sorter, keys: Longs, ties: Longs, thirds: Longs, stride: int, count: int, most_bins: int) -> None:
    """The caller has set `lowest` and `highest`. `sort_bins` does the work."""
    shift = 0
    while not 0 <= _bin_of(s.highest, s.lowest, shift) < most_bins:
        shift += 1
    s.count, s.shift, s.bins = count, shift, _bin_of(s.highest, s.lowest, shift) + 1
    s.given_keys, s.given_ties, s.thirds, s.stride = keys, ties, thirds, stride
    ints(resized(s.starts, s.bins // 2 + 1))[s.bins] = count
    resized(s.keys, count)
    resized(s.ties, count)
    resized(s.rows, count)


@inlined
def _side_of(s: Sorter, begin: int, end: int, first: int, last: int) -> int:
    """-1 or 1 if these rows all lie before or after these bins. Most do for all threads but one, as few rows move."""
    if last - first == s.bins:
        return 0
    lowest, highest = bounds_of(at(s.given_keys, begin * s.stride), s.stride, end - begin)
    return (_bin_of(lowest, s.lowest, s.shift) >= last) - (_bin_of(highest, s.lowest, s.shift) < first)


@subroutine
def sort_bins(original: Sorter, first: int, last: int) -> tuple[int, int]:
    """Those from `first` to `last`, whatever is done to others meanwhile. Gives the sorted places that they fill."""
    s = copied(original)
    starts, keys, stride, low = ints(s.starts.data), s.given_keys, s.stride, 0
    clear(at(starts, first), last - first)
    for begin in range(0, s.count, _BLOCK):
        end = min(begin + _BLOCK, s.count)
        side = _side_of(s, begin, end, first, last)
        low += (end - begin) * (side < 0)
        for row in range(begin, begin if side else end):
            place = _bin_of(keys[row * stride], s.lowest, s.shift)
            low += place < first
            if first <= place < last:
                starts[place] += 1
    fullest, high = 0, low
    for place in range(first, last):
        fullest, high = max(fullest, starts[place]), high + starts[place]
        starts[place] = high
    for end in range(s.count, 0, -_BLOCK):
        begin = max(end - _BLOCK, 0)
        for row in range(end - 1, (end if _side_of(s, begin, end, first, last) else begin) - 1, -1):
            key = keys[row * stride]
            place = _bin_of(key, s.lowest, s.shift)
            if first <= place < last:
                to = starts[place] = starts[place] - 1
                s.keys.data[to], s.ties.data[to], s.rows.data[to] = key, s.given_ties[row * stride], row
    # Shell sort. Its last pass takes all the bins at once: they are already in order, so no row leaves its own.
    for place in range(first, last if fullest > _CROWDED else first):
        end = starts[place + 1] + 0 if place + 1 < last else high
        step = (end - starts[place]) // 3
        while step > 3:
            _insert(original, starts[place] + 0, end, step)
            step = step * 5 // 11
    if fullest > 1:
        _insert(original, low, high, 1)
    return low, high


@subroutine
def _insert(s: Sorter, low: int, high: int, step: int) -> None:
    keys, ties, rows, thirds, stride = s.keys.data, s.ties.data, s.rows.data, s.thirds, s.stride
    for place in range(low + step, high):
        key, tie = keys[place], ties[place]
        if (keys[place - step] < key) | (ties[place - step] < tie) & (keys[place - step] == key):
            continue
        row, to = rows[place], place
        while to - step >= low:
            before = to - step
            if (keys[before] < key) | (ties[before] < tie) & (keys[before] == key):
                break
            if keys[before] == key and ties[before] == tie and thirds[rows[before] * stride] <= thirds[row * stride]:
                break
            keys[to], ties[to], rows[to], to = keys[before], ties[before], rows[before], before
        keys[to], ties[to], rows[to] = key, tie, row


@subroutine
def group_entries(s: Sorter, entries: Longs, stride: int, count: int) -> None:
    """Move many entries into groups of nearby keys. Sorting and using them then stays in the processor's cache."""
    if count < 8 * _GROUP:
        return
    lowest, highest = bounds_of(entries, stride, count)
    shift = 0
    while not 0 <= _bin_of(highest, lowest, shift) < min(count // _GROUP, _MOST_GROUPS):
        shift += 1
    groups, total = _bin_of(highest, lowest, shift) + 1, 0
    heads = resized(s.starts, 2 * groups)
    ends = at(heads, groups)
    clear(ends, groups)
    for place in range(count):
        ends[_bin_of(entries[place * stride], lowest, shift)] += stride
    for group in range(groups):
        heads[group], total = total, total + ends[group]
        ends[group] = total
    # Each swap takes one entry to its group. What it brings back waits for the next pass, so no swap waits for another.
    while total:
        for group in range(groups):
            for word in range(heads[group], ends[group], stride):
                mine, home = at(entries, word), at(heads, _bin_of(entries[word], lowest, shift))
                theirs = at(entries, home[0])
                home[0], total = home[0] + stride, total - stride
                prefetch(at(theirs, 24))
                for place in range(stride):
                    mine[place], theirs[place] = theirs[place], mine[place]


@subroutine
def sort_entries(s: Sorter, entries: Longs, stride: int, count: int) -> Longs:
    """The order of entries whose first three words are the key, the tie and the third."""
    s.lowest, s.highest = bounds_of(entries, stride, count)
    size_bins(s, entries, at(entries, 1), at(entries, 2), stride, count, 2 * count + 2)
    sort_bins(s, 0, s.bins)
    return s.rows.data


@subroutine
def shed_sorted(s: Sorter) -> None:
    shed(s.starts)
    shed(s.keys)
    shed(s.ties)
    shed(s.rows)


@inlined
def start_of(s: Sorter, key: int) -> int:
    """The first sorted place whose key is not below `key`, which lies from `lowest` to `highest`."""
    starts, place = ints(s.starts.data), _bin_of(key, s.lowest, s.shift)
    low = starts[place] + 0
    if s.shift:
        high = starts[place + 1] + 0
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if s.keys.data[middle] < key else (low, middle)
    return low


@inlined
def range_of(s: Sorter, key: int, count: int = 1) -> tuple[int, int]:
    """The sorted places of `count` keys from `key` on."""
    first, last = max(key, s.lowest), min(key + (count - 1), s.highest)
    if first > last:
        return 0, 0
    if not s.shift:
        return ints(s.starts.data)[first - s.lowest] + 0, ints(s.starts.data)[last - s.lowest + 1] + 0
    return start_of(s, first), s.count if last == s.highest else start_of(s, last + 1)


@subroutine
def key_by_slot(to: Longs, ids: Longs, stride: int, count: int) -> None:
    """Keys that order ids by their slot, and then by themselves: the order of `Sample`'s ranks and of births."""
    lowest, highest = bounds_of(ids, stride, count)
    for row in range(count):
        agent = ids[row * stride]
        to[row * stride] = (keyed(0, agent) & (SLOTS - 1)) * (highest - lowest + 1) + agent - lowest
