"""Turns the records of standing calls into what each leaves for the end of the stage, and applies own writes."""

import math

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_stdb.state import pending_events as events
from dgsim_stdb.state.log_records import COLUMNS
from dgsim_worker.engine.births import bear
from dgsim_worker.engine.claims import listing_of
from dgsim_worker.engine.event_heaps import CANCELS
from dgsim_worker.engine.merging import AMOUNT, CELL, CHANGE_WORDS, ELEMENT, ORDER, TIE, cell_of, changed_column
from dgsim_worker.engine.world import END, Call, Draft, Flags, copy_of
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_AT, R_FORM, R_KIND, R_NAME, R_ROW, R_SEQUENCE, R_TO, R_VALUE, RECORD_WORDS
from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.memory import appended, as_word, at, clear, copy, flags, shed, subroutine, swap
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, copied, struct
from dgsim_worker.tables import admission
from dgsim_worker.tables.admission import admitted, carried, fail, is_plainly_fine
from dgsim_worker.tables.columns import INT, LABEL, touch

STAGE, AGENT, LOG_ORDER, KIND, TO, VALUE, FROM_X, _, TO_X, _, TIME, LOG_WORDS = range(len(COLUMNS) + 1)
OF_TEXT = -1
"""The element of a change whose amount is a text's number."""


@op
def dispatch(draft: Draft, part: int, parts: int) -> None:
    world, ids, lost = draft.world, draft.table.ids.values.data, flags(draft.lost.marks.data)
    fault, has_losers = world.fault, draft.lost.is_any
    for call in draft.calls:
        word, used = 0, call.records.used if call else 0
        while word < used:
            record, count = at(call.records.data, word), 1
            kind, row = record[R_KIND], record[R_ROW]
            if kind != frames.CLAIM and not (has_losers and lost[row]):
                fault.rule, fault.agent = call.rank, ids[row]
                if kind == frames.SPAWN:
                    count = bear(draft, record, (used - word) // RECORD_WORDS, call.first_order)
                elif kind == frames.LOG:
                    _log(draft, call, record, (used - word) // RECORD_WORDS)
                elif record[R_AT] >= 0:
                    if kind == frames.REMOVE:
                        appended(world.tables[record[R_AT] >> ROW_BITS].removals, 1)[0] = record[R_AT]
                    elif kind in (frames.SCHEDULE, frames.CANCEL):
                        _send_event(draft, record, ids[row])
                    else:
                        count = _send_change(draft, call, record, ids[row])
            word += count * RECORD_WORDS
        if call:
            shed(call.records)


@subroutine
def _send_change(draft: Draft, call: Call, record: Longs, source: int) -> int:
    """Gives how many records it took."""
    world, is_set = draft.world, record[R_KIND] == frames.SET
    table = world.tables[record[R_AT] >> ROW_BITS]
    column = changed_column(world.fault, table, record)
    is_ordered = is_set or column.kind != INT  # whole numbers add up alike in any order
    for element in range(column.width):
        value = carried(world.fault, column, at(record, element * RECORD_WORDS))
        change = appended(table.changes, CHANGE_WORDS)
        change[CELL], change[ELEMENT] = cell_of(world, record), OF_TEXT if column.kind == LABEL else element
        change[TIE] = keyed(call.set_lots[0], source) if is_set else source * is_ordered
        change[ORDER] = (call.first_order + record[R_SEQUENCE]) * is_ordered
        change[AMOUNT] = admitted(world.fault, column, value) if is_set else value
    return column.width


@subroutine
def _send_event(draft: Draft, record: Longs, sender: int) -> None:
    world, stamp = draft.world, at(record, RECORD_WORDS)
    table = world.tables[record[R_AT] >> ROW_BITS]
    if not table.handles[record[R_NAME]]:
        fail(world.fault, admission.BAD_HANDLER, table.number, record[R_NAME], 0)
    event = appended(table.arrivals, events.EVENT_WORDS)
    if record[R_KIND] == frames.CANCEL:
        clear(event, events.EVENT_WORDS)
        event[events.OWNER], event[events.HANDLER] = record[R_AT], CANCELS - record[R_NAME]
        return
    event[events.TIME] = record[R_VALUE] if record[R_TO] == sender else max(record[R_VALUE], world.inputs[END])
    event[events.OWNER], event[events.SCHEDULED], event[events.SENDER] = record[R_AT], stamp[R_VALUE], sender
    event[events.SERIAL], event[events.HANDLER], event[events.VALUE] = stamp[R_FORM], record[R_NAME], record[R_FORM]


@subroutine
def _log(draft: Draft, call: Call, record: Longs, left: int) -> None:
    world, name = draft.world, record[R_NAME]
    entry = appended(world.log, LOG_WORDS)
    entry[STAGE], entry[AGENT] = call.stage, draft.table.ids.values.data[record[R_ROW]]
    entry[LOG_ORDER], entry[TO], entry[VALUE] = call.first_order + record[R_SEQUENCE], record[R_TO], record[R_VALUE]
    entry[KIND] = call.texts[name + 1] if name < call.texts[0] else name - call.texts[0]
    for word in range(FROM_X, LOG_WORDS):
        entry[word] = as_word(math.nan)
    listing = listing_of(world, record[R_TO]) if draft.is_unsure else -1
    if listing >= 0:
        entry[TO_X], entry[TO_X + 1] = world.directory.copies[2].data[listing], world.directory.copies[3].data[listing]
    for place in range(1, left):
        detail = at(record, place * RECORD_WORDS)
        if not frames.LOG_FROM <= detail[R_KIND] <= frames.LOG_TIME:
            break
        entry[FROM_X + 2 * (detail[R_KIND] - frames.LOG_FROM) + detail[R_NAME]] = detail[R_VALUE]


@struct
class Rivals(Struct):
    """Two behaviours of one stage that may both assign a field."""

    first: Draft
    second: Draft
    first_flags: Flags
    second_flags: Flags
    name: int


@op
def refuse_conflicts(rivals: Rivals, part: int, parts: int) -> None:
    first, second, table = rivals.first_flags.marks, rivals.second_flags.marks, rivals.first.table
    both = 0
    for word in range(min(first.used, second.used)):
        both |= first.data[word] & second.data[word]
    if both:
        fault = rivals.first.world.fault
        fault.rule, fault.extra, fault.agent = rivals.first.calls[0].rank, rivals.second.calls[0].rank, 2**62
        for row in range(table.rows):
            if flags(first.data)[row] and flags(second.data)[row]:
                fault.agent = min(fault.agent, table.ids.values.data[row])
        fail(fault, admission.CONFLICT, table.number, rivals.name, 0)


@op
def apply_writes(draft: Draft, part: int, parts: int) -> None:
    fault, rows = draft.world.fault, draft.table.rows
    for each in draft.flags:
        marks, is_any = each.marks.data, 0
        for word in range(each.marks.used):
            is_any |= marks[word]
        each.is_any = is_any != 0
    for write in draft.writes:
        if not write.assigned.is_any:
            continue
        column, assigned, values = write.column, flags(write.assigned.marks.data), copy_of(write).data
        checked = copied(column)
        for row in range(rows if column.check and write.is_doubtful else 0):
            if not is_plainly_fine(checked, values[row]) and assigned[row]:
                fault.rule = admission.BY_EVENTS if draft.is_events else draft.calls[0].rank
                fault.agent = draft.table.ids.values.data[row]
                values[row] = admitted(fault, column, values[row])
        if write.is_first:
            swap(column.values, column.spare)
        else:
            width = column.width
            for place in range(draft.rows.used):
                row = draft.rows.data[place]
                if assigned[row]:
                    copy(at(column.values.data, row * width), at(values, row * width), width)
        touch(column)
        shed(copy_of(write))
    shed(draft.rows)
    draft.known_rows *= draft.rows.capacity > 0
