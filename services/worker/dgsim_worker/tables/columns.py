"""A table of agents as compiled code holds it. Every value is one word: a float, a whole number, or a text's number."""

from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import Buffer, Buffered, at, copy, subroutine
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import struct

ROW_MASK = (1 << ROW_BITS) - 1

KINDS = FLOAT, INT, VECTOR, BOOL, ENUM, REF, LABEL = range(7)
"""Those up to `VECTOR` can be added to."""
LOADED = 1
"""The word of a clock that has its reading when agents were last put in from outside."""


@struct
class Column(Buffered):
    values: Buffer
    spare: Buffer
    """Where the next values are made, to be swapped in."""
    width: int
    kind: int
    name: int
    """Its place among the fields of all types."""
    table: int
    default: Longs
    is_position: int
    is_end: int
    check: int
    """With the next five, what `admission` holds its values to."""
    low: int
    high: int
    allowed: Longs
    count: int
    limit: float
    stamp: int
    """The reading of `clock` when it last changed. What is worked out from columns is kept until they are newer."""
    clock: Longs


@struct
class Table(Buffered):
    number: int
    rows: int
    first: int
    """Which of its type's rows is its row 0. It is 0 unless the table holds only a span."""
    ids: Column
    fields: list[Column]
    """All but `id`."""
    by_name: list[Column]
    """None for a field that the type lacks."""
    heaps: Column
    """Each agent's pending events, if the type has handlers."""
    stored: list[Column]
    """All the above."""
    handles: Longs
    """For each handler: 0 if it is not this type's, 1 if it is, and 2 if it also runs on spawning."""
    changes: Buffer
    removals: Buffer
    arrivals: Buffer
    """These three wait for the stage to end."""


@inlined
def touch(column: Column) -> None:
    column.clock[0] += 1
    column.stamp = column.clock[0]


@subroutine
def gather(to: Longs, source: Longs, width: int, rows: Longs, first: int, last: int) -> None:
    if width == 1:
        for place in range(first, last):
            to[place] = source[rows[place]]
    else:
        for place in range(first, last):
            copy(at(to, place * width), at(source, rows[place] * width), width)
