"""Each agent's pending events as a skew heap, and the way between heaps and the calendars that are stored."""

import math

import numpy as np

from dgsim_stdb.state.pending_events import EVENT_WORDS, HANDLER, OWNER, SCHEDULED, SENDER, SERIAL, TALLY, TIME, VALUE
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import appended, as_word, at, copy, free, reallocate, subroutine, words
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.tables.columns import ROW_MASK, Table, touch

ROOT, DUE, HANDLED, HEAP_WORDS = range(4)
"""An agent's words: its first event's node and time, and how many it has ever handled."""
CANCELS = TALLY - 1
"""An arrival whose handler is this less `n` is no event, but drops its owner's events of handler `n`."""
_LEFT, _RIGHT, _NODE_WORDS = range(EVENT_WORDS, EVENT_WORDS + 3)
_NEVER = int(np.float64(math.inf).view(np.int64))


@inlined
def new_event() -> Longs:
    node = reallocate(0, 8 * _NODE_WORDS)
    if not node:
        raise MemoryError
    return words(node)


@subroutine
def _join(heap: Longs, a: int, b: int) -> None:
    """Make `heap` of two."""
    link = heap
    while a and b:
        word = TIME
        while word < SERIAL and words(a)[word] == words(b)[word]:
            word += 1
        if words(b)[word] < words(a)[word]:
            a, b = b, a
        node = words(a)
        link[0], link, a, node[_RIGHT] = a, at(node, _LEFT), node[_RIGHT], node[_LEFT]
    link[0] = a | b
    if heap[ROOT]:
        heap[DUE] = words(heap[ROOT])[TIME]


@inlined
def push(heap: Longs, event: Longs) -> None:
    event[_LEFT] = event[_RIGHT] = 0
    _join(heap, heap[ROOT], as_word(event))


@inlined
def pop(heap: Longs) -> Longs:
    """The caller frees it, or pushes it again."""
    event = words(heap[ROOT])
    _join(heap, event[_LEFT], event[_RIGHT])
    return event


@subroutine
def discard(heap: Longs) -> None:
    while heap[ROOT]:
        free(as_word(pop(heap)))


@subroutine
def cancel(heap: Longs, handler: int) -> None:
    """The events that stay are chained in their order, which makes a heap."""
    first = last = 0
    while heap[ROOT]:
        event = pop(heap)
        if event[HANDLER] == handler:
            free(as_word(event))
            continue
        event[_LEFT] = event[_RIGHT] = 0
        if last:
            words(last)[_LEFT] = as_word(event)
        else:
            first = as_word(event)
        last = as_word(event)
    _join(heap, first, 0)


@op
def receive_events(table: Table, part: int, parts: int) -> None:
    """Cancels come first, since they are for the events that were pending before these arrived."""
    for word in range(0, table.arrivals.used, EVENT_WORDS):
        event = at(table.arrivals.data, word)
        if event[HANDLER] <= CANCELS:
            cancel(at(table.heaps.values.data, (event[OWNER] & ROW_MASK) * HEAP_WORDS), CANCELS - event[HANDLER])
    for word in range(0, table.arrivals.used, EVENT_WORDS):
        event = at(table.arrivals.data, word)
        heap = at(table.heaps.values.data, (event[OWNER] & ROW_MASK) * HEAP_WORDS)
        if event[HANDLER] == TALLY:
            heap[HANDLED] = event[SERIAL]
        elif event[HANDLER] > TALLY:
            node = new_event()
            copy(node, event, EVENT_WORDS)
            push(heap, node)
        touch(table.heaps)
    table.arrivals.used = 0


@op
def list_events(table: Table, part: int, parts: int) -> None:
    """Put a calendar of all its events in `arrivals`. The list so far serves as the queue of a walk of each heap."""
    listed = table.arrivals
    for row in range(table.rows):
        heap, word = at(table.heaps.values.data, row * HEAP_WORDS), listed.used
        if heap[ROOT]:
            appended(listed, EVENT_WORDS)[OWNER] = heap[ROOT]
        while word < listed.used:
            node = words(listed.data[word + OWNER])
            copy(at(listed.data, word), node, EVENT_WORDS)
            listed.data[word + OWNER], word = row, word + EVENT_WORDS
            for side in range(_LEFT, _RIGHT + 1):
                if node[side]:
                    appended(listed, EVENT_WORDS)[OWNER] = node[side]
        if heap[HANDLED]:
            tally = appended(listed, EVENT_WORDS)
            tally[OWNER], tally[TIME], tally[SCHEDULED], tally[SENDER] = row, _NEVER, 0, 0
            tally[SERIAL], tally[HANDLER], tally[VALUE] = heap[HANDLED], TALLY, 0


@op
def discard_events(table: Table, part: int, parts: int) -> None:
    for word in range(0, table.heaps.values.used, HEAP_WORDS):
        discard(at(table.heaps.values.data, word))
    table.heaps.values.used = 0
