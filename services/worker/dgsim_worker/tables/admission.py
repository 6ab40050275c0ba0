"""Brings a behaviour's values into the form that a field stores, and stops the run at one that it can't."""

import math

import numpy as np

from dgsim_worker.kernels import frames
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import as_float, as_word, subroutine
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, copied, struct
from dgsim_worker.tables.columns import BOOL, FLOAT, INT, LABEL, VECTOR, Column

# A column's check. Words from its `low` to its `high` need none. `allowed` holds an enum's members.
UNCHECKED, MEMBER, NARROW, GRID_EDGE, GRID_WRAP, SINGLE, HALF, EDGE, WRAP, LONGITUDE, WITHIN = range(11)

# What a fault is of.
NO_FAULT, BAD_VALUE, NOT_WHOLE, BAD_FORM, BAD_FIELD, BAD_HANDLER, CONFLICT, ENDLESS = range(8)
BY_ADDING, BY_EVENTS = -1, -2
"""In place of a rule's rank."""


class FaultError(Exception):
    """An op has filled in a `Fault`, which Python puts into words."""


@struct
class Fault(Struct):
    code: int
    rule: int
    agent: int
    table: int
    name: int
    value: int
    extra: int


@subroutine
def fail(fault: Fault, code: int, table: int, name: int, value: int) -> None:
    """The caller has set `rule` and `agent`."""
    fault.code, fault.table, fault.name, fault.value = code, table, name, value
    raise FaultError


@inlined
def carried(fault: Fault, column: Column, record: Longs) -> int:
    """The value of an effect's record, as the column holds it."""
    form, word, kind = record[frames.R_FORM], record[frames.R_VALUE], column.kind
    if kind == FLOAT if form == frames.FLOAT else form == frames.INTEGER and kind == INT:
        return word
    return _converted(fault, column, form, word)


@subroutine
def _converted(fault: Fault, column: Column, form: int, word: int) -> int:
    kind, is_number = column.kind, (form == frames.FLOAT) | (form == frames.INTEGER)
    if form != column.width if kind == VECTOR else form != frames.TEXT if kind == LABEL else not is_number:
        fail(fault, BAD_FORM, column.table, column.name, form)
    if kind == BOOL:
        return int(as_float(word) != 0 if form == frames.FLOAT else word != 0)
    if kind == FLOAT:
        return as_word(float(word))
    if form != frames.FLOAT:
        return word
    value = as_float(word)
    if not (-(2.0**63) <= value < 2.0**63 and value == np.floor(value)):
        fail(fault, NOT_WHOLE, column.table, column.name, word)
    return int(value)


@inlined
def is_plainly_fine(column: Column, word: int) -> bool:
    """A quick test for the checks that most values meet."""
    if column.check >= EDGE:
        value = abs(as_float(word)) if column.check >= LONGITUDE else as_float(word)
        return (value >= 0) & (value < column.limit)
    return (column.low <= word) & (word <= column.high)


@subroutine
def are_plainly_fine(column: Column, values: Longs, count: int) -> bool:
    checked, fine = copied(column), 0
    for row in range(count):
        fine += is_plainly_fine(checked, values[row])
    return fine == count


@inlined
def admitted(fault: Fault, column: Column, word: int) -> int:
    return word if is_plainly_fine(column, word) else _mended(fault, column, word)


@subroutine
def _mended(fault: Fault, column: Column, word: int) -> int:
    check, value, limit = column.check, as_float(word), column.limit
    if check == MEMBER:
        for place in range(column.count):
            if column.allowed[place] == word:
                return word
    elif check == GRID_EDGE:
        return min(max(word, 0), column.high)
    elif check == GRID_WRAP:
        return word % (column.high + 1)
    elif check == SINGLE:
        return as_word(np.float64(np.float32(value)))
    elif check == HALF:
        return as_word(_half(value))
    elif check >= EDGE and abs(value) < math.inf:
        if check == EDGE:
            return as_word(0.0 if value < 0 else limit)
        if check == WRAP:
            return as_word(
                value % limit % limit
            )  # the first remainder of a tiny negative number rounds up to the limit
        if abs(value) <= limit:
            return word
        if check == LONGITUDE:
            return as_word((value + 180) % 360 - 180)
    fail(fault, BAD_VALUE, column.table, column.name, word)
    return word


@inlined
def _half(value: float) -> float:
    """The nearest float16, which numba lacks on processors."""
    if abs(value) >= 65520:
        return value * math.inf
    step = as_float((max((as_word(value) >> 52) & 2047, 1023 - 14) - 10) << 52)
    return np.rint(value / step) * step
