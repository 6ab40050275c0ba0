"""Tallies a metric for each value of a field, as exactly as for everyone."""

from dgsim_shared.records.spec import MOST_GROUPS
from dgsim_worker.engine.tallies import SUM, Tallying, add_finite, beats, carry_through, extreme_of
from dgsim_worker.kernels.hashing import spread
from dgsim_worker.kernels.memory import Buffer, Buffered, appended, as_float, at, clear, floats, ints, resized
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.structs import struct
from dgsim_worker.tables.columns import FLOAT, Column
from dgsim_worker.tables.filters import BLOCK, results

KEY, COUNT, REST, EXACT = range(4)
"""The words of a group. From `EXACT` on it has its limbs, or a whole extreme."""
_SLOT_BITS = MOST_GROUPS.bit_length() + 1
_SLOTS = 1 << _SLOT_BITS


@struct
class Grouping(Buffered):
    tally: Tallying
    keys: list[Column]
    limbs: int
    slots: Buffer
    """A hash table of 32-bit entries, each the word at which a group ends."""
    groups: Buffer


@op
def tally_groups(grouping: Grouping, part: int, parts: int) -> None:
    """Whoever has a value makes it a group, even if they fail the test. It gives up at one group too many."""
    tally, groups, size = grouping.tally, grouping.groups, EXACT + grouping.limbs
    slots, fold, groups.used = ints(resized(grouping.slots, _SLOTS // 2)), tally.fold, 0
    clear(slots, _SLOTS)
    for place in range(len(tally.sources)):
        source, keys, values = tally.sources[place], grouping.keys[place].values.data, tally.columns[place].values.data
        is_float = tally.columns[place].kind == FLOAT
        for first in range(0, source.table.rows, BLOCK):
            last = min(first + BLOCK, source.table.rows)
            passes = results(source.test, tally.scratch, ints(0), first, last - first, first)
            for row in range(first, last):
                slot = (spread(keys[row]) >> (64 - _SLOT_BITS)) & (_SLOTS - 1)
                while slots[slot] and groups.data[slots[slot] - size + KEY] != keys[row]:
                    slot = (slot + 1) & (_SLOTS - 1)
                if not slots[slot]:
                    if groups.used > MOST_GROUPS * size:
                        return
                    group = appended(groups, size)
                    clear(group, size)
                    group[KEY], slots[slot] = keys[row], groups.used
                group, word, has_passed = at(groups.data, slots[slot] - size), values[row], passes[row - first]
                if fold == SUM:
                    if not add_finite(at(group, EXACT), word * has_passed, is_float):
                        floats(group)[REST] += as_float(word)
                elif fold > SUM and has_passed:
                    if not is_float:
                        group[EXACT] = extreme_of(fold, word, group[EXACT]) if group[COUNT] else word
                    elif not group[COUNT] or beats(fold, as_float(word), floats(group)[REST]):
                        floats(group)[REST] = as_float(word) + 0.0
                group[COUNT] += has_passed
    for word in range(0, groups.used if fold == SUM else 0, size):
        carry_through(at(groups.data, word + EXACT), grouping.limbs)
