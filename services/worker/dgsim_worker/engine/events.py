"""Handles the events that are due. Agents don't see each other meanwhile, so each takes all of its own in one go."""

from dgsim_stdb.state import pending_events as events
from dgsim_worker.engine.calls import open_draft, run
from dgsim_worker.engine.event_heaps import DUE, HANDLED, HEAP_WORDS, ROOT, cancel, discard, new_event, pop, push
from dgsim_worker.engine.merging import changed_column
from dgsim_worker.engine.world import DUE_BEFORE, Call, Draft, link
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_FORM, R_KIND, R_NAME, R_SEQUENCE, R_TO, R_VALUE, RECORD_WORDS
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.memory import (
    as_float,
    as_word,
    at,
    copy,
    flags,
    free,
    resized,
    subroutine,
    words,
    wrapped_sum,
)
from dgsim_worker.kernels.ops import now_ns, op, share
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.tables import admission
from dgsim_worker.tables.admission import admitted, carried, fail
from dgsim_worker.tables.columns import INT, touch

LONGEST_CHAIN = 10_000
"""Events that an agent may schedule for itself and handle without time passing."""
_TIMED_AT_FIRST, _TIMED_EVERY = 64, 16
"""Reading the clock costs as much as a light handler does, so after the first calls only some are timed."""


@op
def choose_due(draft: Draft, part: int, parts: int) -> None:
    """Handlers share one copy of each column that any of them may change."""
    table, end, count = draft.table, draft.world.inputs[DUE_BEFORE], 0
    rows, heaps = resized(draft.rows, table.rows), table.heaps.values.data
    for row in range(table.rows):
        rows[count] = row
        count += (heaps[row * HEAP_WORDS + ROOT] != 0) & (heaps[row * HEAP_WORDS + DUE] < end)
    draft.rows.used = count
    open_draft(draft)
    if count:
        touch(table.heaps)
        for write in draft.writes:
            copy(write.column.spare.data, write.column.values.data, table.rows * write.column.width)


@op
def handle_events(draft: Draft, part: int, parts: int) -> None:
    table, end, handlers = draft.table, draft.world.inputs[DUE_BEFORE], draft.world.handlers
    first, last = share(draft.rows.used, part, parts)
    for handler in range(handlers if first < last else 0):
        if draft.calls[part * handlers + handler]:
            link(draft.calls[part * handlers + handler])
    for place in range(first, last):
        row = draft.rows.data[place]
        heap, agent = at(table.heaps.values.data, row * HEAP_WORDS), table.ids.values.data[row]
        time = streak = effects = 0
        flags(draft.flags[0].marks.data)[row] = 1
        while heap[ROOT] and heap[DUE] < end:
            event = pop(heap)
            call = draft.calls[part * handlers + event[events.HANDLER]]
            frame, is_echo = (
                call.frame,
                (event[events.SCHEDULED] == event[events.TIME]) & (event[events.SENDER] == agent),
            )
            streak, time = streak + is_echo if time == event[events.TIME] else 0, event[events.TIME]
            heap[HANDLED] += 1
            frame[frames.ROW], frame[frames.NOW] = row, time
            # Both are the same whatever interval the event falls in.
            frame[frames.SERIAL] = (heap[HANDLED] << 24) - effects
            if as_word(call.stream):
                call.seeds[0] = keyed(keyed(call.stream[0], agent), heap[HANDLED])
            frame[frames.EFFECTS], frame[frames.VALUE] = effects, event[events.VALUE]
            frame[frames.SENDER], call.fault.agent, call.fault.rule = event[events.SENDER], agent, call.rank
            if call.spare_event:
                free(call.spare_event)
            call.spare_event = as_word(event)
            if streak > LONGEST_CHAIN:
                fail(call.fault, admission.ENDLESS, table.number, 0, time)
            begun = call.records.used
            _call(call, row, parts)
            if call.records.used > begun:
                effects = call.records.data[call.records.used - RECORD_WORDS + R_SEQUENCE]
                _absorb(draft, call, begun, heap, row)
    for handler in range(handlers):
        call = draft.calls[part * handlers + handler]
        if call:
            free(call.spare_event)
            call.spare_event = 0


@subroutine
def _call(call: Call, row: int, parts: int) -> None:
    before = call.before.data
    for write in call.saved:
        width, values = write.column.width, write.column.spare.data
        before[0] = values[row * width]
        if width > 1:
            copy(before, at(values, row * width), width)
        before = at(before, width)
    weight = 1 if call.calls < _TIMED_AT_FIRST else _TIMED_EVERY * (call.calls % _TIMED_EVERY == 0)
    call.calls, began_ns = call.calls + 1, now_ns() if weight else 0
    run(call, 0, 1)
    if weight:
        call.rule_ns += (now_ns() - began_ns) * weight // parts
    for column in call.rounded:  # so that the next event sees what it would see in another interval
        call.fault.rule = admission.BY_EVENTS
        column.spare.data[row] = admitted(call.fault, column, column.spare.data[row])


@subroutine
def _absorb(draft: Draft, call: Call, begun: int, heap: Longs, row: int) -> None:
    """Do what the latest call did to its own agent, and keep its other records for the end of the stage."""
    records, used, agent = call.records.data, call.records.used, call.fault.agent
    kept = word = begun
    is_changed = False
    for place in range(begun, used, RECORD_WORDS):
        is_changed |= (records[place + R_KIND] <= frames.SET) & (records[place + R_TO] == agent)
        if records[place + R_KIND] == frames.CANCEL:
            cancel(heap, records[place + R_NAME])
    if is_changed:
        _change_self(draft, call, begun, row, frames.SET)
        _change_self(draft, call, begun, row, frames.ADD)
    while word < used:
        record, word = at(records, word), word + RECORD_WORDS
        kind = record[R_KIND] if record[R_TO] == agent else frames.LOG
        if kind == frames.SCHEDULE and draft.table.handles[record[R_NAME]]:
            stamp, word = at(records, word), word + RECORD_WORDS
            if heap[HANDLED]:
                event = words(call.spare_event) if call.spare_event else new_event()
                call.spare_event = 0
                event[events.TIME], event[events.SCHEDULED], event[events.SENDER] = (
                    record[R_VALUE],
                    stamp[R_VALUE],
                    agent,
                )
                event[events.SERIAL], event[events.HANDLER] = stamp[R_FORM], record[R_NAME]
                event[events.VALUE] = record[R_FORM]
                push(heap, event)
        elif kind > frames.SET and not (kind == frames.CANCEL and draft.table.handles[record[R_NAME]]):
            if kind == frames.REMOVE:
                heap[HANDLED] = 0  # which no agent that is handling events has, and so marks the dead
                discard(heap)
            copy(at(records, kept), record, RECORD_WORDS)
            kept += RECORD_WORDS
    call.records.used = kept


@subroutine
def _change_self(draft: Draft, call: Call, begun: int, row: int, kind: int) -> None:
    """A first pass applies the records of one kind, and a second checks what has come of them."""
    fault, size = call.fault, call.records.used - begun
    word = 0
    while word < 2 * size:
        record, width = at(call.records.data, begun + word % size), 1
        if record[R_KIND] == kind and record[R_TO] == fault.agent:
            fault.rule = call.rank if word < size else admission.BY_EVENTS
            column = changed_column(fault, draft.table, record)
            width, values = column.width, at(column.spare.data, row * column.width)
            for element in range(width if word < size else 0):
                value = carried(fault, column, at(record, element * RECORD_WORDS))
                if kind == frames.ADD:
                    old = values[element]
                    value = wrapped_sum(old, value) if column.kind == INT else as_word(as_float(old) + as_float(value))
                values[element] = value
            if word >= size:
                values[0] = admitted(fault, column, values[0])
        word += width * RECORD_WORDS
