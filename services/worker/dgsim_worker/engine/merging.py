"""Applies what was sent to a table in a stage: sets, then adds, then removals."""

from dgsim_worker.engine.event_heaps import discard
from dgsim_worker.engine.world import Barrier, World
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import as_float, as_word, at, clear, copy, flags, resized, shed, wrapped_sum
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.tables import admission
from dgsim_worker.tables.admission import Fault, admitted, fail
from dgsim_worker.tables.columns import INT, ROW_MASK, VECTOR, Column, Table, touch
from dgsim_worker.tables.sorting import group_entries, shed_sorted, sort_entries

CELL, TIE, ORDER, AMOUNT, ELEMENT, CHANGE_WORDS = range(6)
"""The words of a set or an add. They are applied in the order of the first three, so the set with the last lot wins."""


@inlined
def cell_of(world: World, record: Longs) -> int:
    """The row, then in `world.name_bits` the field, and then a bit that puts adds after sets."""
    field = ((record[frames.R_AT] & ROW_MASK) << world.name_bits) + record[frames.R_NAME]
    return 2 * field + (record[frames.R_KIND] == frames.ADD)


@inlined
def changed_column(fault: Fault, table: Table, record: Longs) -> Column:
    """A `Ref`'s type is known only now."""
    column = table.by_name[record[frames.R_NAME]]
    if not column or column.is_end or (record[frames.R_KIND] == frames.ADD and column.kind > VECTOR):
        fail(fault, admission.BAD_FIELD, table.number, record[frames.R_NAME], record[frames.R_KIND])
    return column


@op
def apply_changes(barrier: Barrier, part: int, parts: int) -> None:
    world, table = barrier.world, barrier.table
    changes, count, fault, carry = table.changes.data, table.changes.used // CHANGE_WORDS, world.fault, 0
    if not count:
        return
    table.changes.used = 0
    group_entries(world.sorter, changes, CHANGE_WORDS, count)
    order, cells = sort_entries(world.sorter, changes, CHANGE_WORDS, count), world.sorter.keys.data
    for place in range(count):
        change, cell = at(changes, order[place] * CHANGE_WORDS), cells[place]
        row, column = (
            (cell >> 1 >> world.name_bits) - table.first,
            table.by_name[(cell >> 1) & ((1 << world.name_bits) - 1)],
        )
        value, amount = at(column.values.data, row * column.width + max(change[ELEMENT], 0)), change[AMOUNT]
        touch(column)
        if not cell & 1:
            value[0] = amount
            continue
        if column.kind == INT:
            total = wrapped_sum(value[0], amount)
            carry += ((amount > 0) & (total < value[0])) + 0 - ((amount < 0) & (total > value[0]))
            value[0] = total
        else:
            value[0] = as_word(as_float(value[0]) + as_float(amount))
        if (column.check or carry) and (place + 1 == count or cells[place + 1] != cell):
            fault.rule, fault.agent, fault.extra = admission.BY_ADDING, table.ids.values.data[row], carry
            if carry:
                fail(fault, admission.BAD_VALUE, table.number, column.name, value[0])
            value[0] = admitted(fault, column, value[0])
    shed(table.changes)
    shed_sorted(world.sorter)


@op
def apply_removals(barrier: Barrier, part: int, parts: int) -> None:
    """The last rows fill the gaps."""
    table, count, rows = barrier.table, barrier.table.removals.used, barrier.table.rows
    if not count:
        return
    gone, is_gone, left = table.removals.data, flags(resized(barrier.world.scratch, rows // 8 + 1 + count)), rows
    movers, table.removals.used = at(barrier.world.scratch.data, rows // 8 + 1), 0
    clear(is_gone, rows)
    for place in range(count):
        row = gone[place] & ROW_MASK
        gone[rows - left] = row
        left, is_gone[row] = left - 1 + is_gone[row], 1
    gaps, mover = 0, left
    for place in range(rows - left):
        if table.heaps:
            discard(at(table.heaps.values.data, gone[place] * table.heaps.width))
        if gone[place] < left:
            while is_gone[mover]:
                mover += 1
            gone[gaps], movers[gaps], gaps, mover = gone[place], mover, gaps + 1, mover + 1
    for column in table.stored:
        values, width = column.values.data, column.width
        for place in range(gaps):
            if width == 1:
                values[gone[place]] = values[movers[place]]
            else:
                copy(at(values, gone[place] * width), at(values, movers[place] * width), width)
        column.values.used = left * width
        touch(column)
    table.rows = left
