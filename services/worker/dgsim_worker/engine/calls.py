"""Calls a behaviour for the agents that meet its `where`, against the frozen state."""

from typing import Any

from numba.core import types
from numba.extending import intrinsic

from dgsim_worker.engine.world import INTERVAL, Call, Draft, copy_of, link
from dgsim_worker.kernels.frames import SEEDS
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.jit import inlined, rare
from dgsim_worker.kernels.memory import as_word, at, clear, copy, flags, resized, subroutine
from dgsim_worker.kernels.ops import call_back, invoke, now_ns, op
from dgsim_worker.tables.admission import FaultError, are_plainly_fine
from dgsim_worker.tables.columns import VECTOR
from dgsim_worker.tables.filters import select

ADDRESSES, POINT_A, POINT_B, POINT_C, ENDS, FOUND, BLOCK_WORDS = range(7)
"""A block of a frame describes one table: the callers', or what a query found. The columns' addresses follow these."""

_SPANS_PER_THREAD, _LONGEST_SPAN = 8, 8192
MOST_CALLS = 256
_BLOCK_PAIRS = 1 << 15
"""So many calls, and so many agents seen by them, stay in the processor's cache from the search to the rule."""


@subroutine
def open_draft(draft: Draft) -> None:
    """`rows` has been chosen."""
    rows = draft.table.rows if draft.rows.used else 0
    draft.is_unsure = draft.spawns = draft.lost.is_any = draft.taken[0] = 0
    for call in draft.calls:
        if call:
            call.records.used = 0
    for write in draft.writes:
        write.is_doubtful = 1 if draft.is_events else 0
        if rows or not write.is_first:
            resized(copy_of(write), rows * write.column.width)
    for each in draft.flags:
        clear(resized(each.marks, (rows + 7) // 8), (rows + 7) // 8)


@op
def choose_callers(draft: Draft, part: int, parts: int) -> None:
    count = draft.table.rows if draft.world.inputs[INTERVAL] % draft.every == draft.offset else 0
    if draft.test or count > draft.known_rows:
        draft.rows.used, draft.known_rows = 0, count
        select(draft.test, draft.scratch, count, 0, draft.rows)
    else:
        draft.rows.used = count
    open_draft(draft)
    for index in draft.indexes:
        index.is_wanted |= draft.rows.used > 0


@inlined
def run(call: Call, first: int, last: int) -> None:
    call.is_running = 1
    if rare(call.is_interpreted != 0):
        call_back(call.loop, first, last)
        if call.is_running:
            raise FaultError
    else:
        invoke(call.loop, as_word(call.frame), first, last)
        call.is_running = 0


@intrinsic
def _take(_: Any, counter: Any, amount: Any) -> Any:
    """Add to a word that threads share, and give what it held."""
    return types.int64(counter, types.int64), lambda c, b, s, values: b.atomic_rmw("add", *values, "monotonic")


@op
def call_behavior(draft: Draft, part: int, parts: int) -> None:
    """Threads take a span of calls at a time, so that a slow core or a crowded region holds nobody up."""
    count = draft.rows.used
    span = min(count // (_SPANS_PER_THREAD * parts) + 1, _LONGEST_SPAN) if parts > 1 else count
    first = _take(draft.taken, span) if parts > 1 else 0
    while first < count:
        _call_span(draft, draft.calls[part], first, min(first + span, count), parts)
        first = _take(draft.taken, span) if parts > 1 else count


@inlined
def _call_span(draft: Draft, call: Call, first: int, end: int, parts: int) -> None:
    rows, count, size = draft.rows.data, draft.rows.used, 16
    link(call)
    call.calls, began_ns = call.calls + end - first, now_ns()
    while first < end:
        last, pairs = min(first + size, end), 0
        for finder in call.finders:
            finder.callers = rows
            ends = resized(finder.ends, last - first + 1)
            ends[0] = 0
            invoke(finder.find, as_word(finder), first, last)
            call.frame[finder.word + ENDS] = as_word(at(ends, -first))
            call.frame[finder.word + FOUND] = as_word(finder.found.data)
            pairs += ends[last - first]
        found_ns = now_ns() if len(call.finders) else began_ns
        low, high = rows[first] if first else 0, rows[last] if last < count else draft.table.rows
        for write in draft.writes:
            width = write.column.width
            copy(at(copy_of(write).data, low * width), at(write.column.values.data, low * width), (high - low) * width)
        if as_word(call.stream):
            seeds, stream, ids = call.seeds, call.stream[0], draft.table.ids.values.data
            for place in range(first, last):
                seeds[place - first] = keyed(stream, ids[rows[place]])
        call.frame[SEEDS] = as_word(at(call.seeds, -first))
        run(call, first, last)
        for write in draft.writes:
            if write.column.check and not are_plainly_fine(write.column, at(copy_of(write).data, low), high - low):
                write.is_doubtful = 1
            if write.column.kind == VECTOR:  # its elements are written in place, with no flag raised
                width, new, old = write.column.width, copy_of(write).data, write.column.values.data
                for place in range(first, last):
                    for word in range(rows[place] * width, (rows[place] + 1) * width):
                        flags(write.assigned.marks.data)[rows[place]] |= new[word] != old[word]
        call.search_ns += (found_ns - began_ns) // parts
        began_ns = now_ns()
        call.rule_ns, call.seen = call.rule_ns + (began_ns - found_ns) // parts, call.seen + pairs
        first, size = last, min(max((last - first) * _BLOCK_PAIRS // max(pairs, 1), 1), MOST_CALLS)


@op
def call_together(call: Call, part: int, parts: int) -> None:
    """Python makes one call for the whole population, and fills in the drafts."""
    run(call, 0, 0)
