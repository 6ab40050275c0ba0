"""New agents. They are numbered by who spawned them, so their ids do not depend on how the work was divided."""

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_stdb.state import pending_events as events
from dgsim_worker.engine.event_heaps import new_event, push
from dgsim_worker.engine.world import Barrier, Draft
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_KIND, R_NAME, R_ROW, R_SEQUENCE, RECORD_WORDS
from dgsim_worker.kernels.memory import appended, at, clear, copy, resized, subroutine
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.tables.admission import admitted, carried
from dgsim_worker.tables.columns import ROW_MASK, touch
from dgsim_worker.tables.sorting import key_by_slot, sort_entries

KEY, ORDER, PARENT, ADDRESS, BIRTH_WORDS = range(5)
"""The words of a birth. The address is among the newborn."""
ON_SPAWN = 2


@subroutine
def bear(draft: Draft, record: Longs, left: int, first_order: int) -> int:
    """Make the agent of a spawn's record and of those that follow it, and count them."""
    world, parents, parent, is_copy = draft.world, draft.table, record[R_ROW], record[R_NAME] == frames.COPY
    table = world.newborn[parents.number if is_copy else record[R_NAME]]
    row, birth, count = table.rows, appended(world.births, BIRTH_WORDS), 1
    birth[ORDER], birth[PARENT] = first_order + record[R_SEQUENCE], parents.ids.values.data[parent]
    birth[ADDRESS], table.rows = (table.number << ROW_BITS) + row, row + 1
    for column in table.fields:
        width, source = column.width, column.default
        if (is_copy or column.is_position) and parents.by_name[column.name]:
            source = at(parents.by_name[column.name].values.data, parent * width)
        values = at(resized(column.values, (row + 1) * width), row * width)
        values[0] = source[0]
        if width > 1:
            copy(values, source, width)
    while count < left and record[count * RECORD_WORDS + R_KIND] == frames.BORN_WITH:
        column = table.by_name[record[count * RECORD_WORDS + R_NAME]]
        for word in range(row * column.width, (row + 1) * column.width):
            value = carried(world.fault, column, at(record, count * RECORD_WORDS))
            column.values.data[word], count = admitted(world.fault, column, value), count + 1
    return count


@op
def number_births(barrier: Barrier, part: int, parts: int) -> None:
    world = barrier.world
    births, count = world.births.data, world.births.used // BIRTH_WORDS
    if not count:
        return
    for table in world.newborn:
        resized(table.ids.values, table.rows)
    for place in range(count):
        births[place * BIRTH_WORDS + KEY] = births[place * BIRTH_WORDS + PARENT]
    key_by_slot(births, births, BIRTH_WORDS, count)
    order = sort_entries(world.sorter, births, BIRTH_WORDS, count)
    for place in range(count):
        address = births[order[place] * BIRTH_WORDS + ADDRESS]
        world.newborn[address >> ROW_BITS].ids.values.data[address & ROW_MASK] = world.next_id + place
    world.next_id += count


@op
def add_births(barrier: Barrier, part: int, parts: int) -> None:
    """Append the newborn to their tables, with their first events."""
    world = barrier.world
    for table in world.tables:
        born = world.newborn[table.number]
        for place in range(len(table.stored) if born.rows else 0):
            column = table.stored[place]
            size = born.rows * column.width
            if place < len(born.stored):
                copy(appended(column.values, size), born.stored[place].values.data, size)
            else:
                clear(appended(column.values, size), size)
            touch(column)
    for word in range(0, world.births.used if world.handlers else 0, BIRTH_WORDS):
        birth = at(world.births.data, word)
        table = world.tables[birth[ADDRESS] >> ROW_BITS]
        for handler in range(world.handlers):
            if table.handles[handler] == ON_SPAWN:
                event = new_event()
                event[events.TIME], event[events.SCHEDULED] = world.inputs[barrier.time], 0
                event[events.SENDER], event[events.SERIAL] = birth[PARENT], events.SPAWN_SERIALS + handler
                event[events.HANDLER], event[events.VALUE] = handler, 0
                row = table.rows + (birth[ADDRESS] & ROW_MASK)
                push(at(table.heaps.values.data, row * table.heaps.width), event)
    world.births.used = 0
    for table in world.tables:
        table.rows, world.newborn[table.number].rows = table.rows + world.newborn[table.number].rows, 0
