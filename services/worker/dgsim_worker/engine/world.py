"""What all of an interval's ops share, and what they hold of one rule's calls on one table."""

from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import Buffer, Buffered, at, copy, flags, subroutine, words
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, struct
from dgsim_worker.search.finders import Finder
from dgsim_worker.search.indexes import Index
from dgsim_worker.tables.admission import Fault
from dgsim_worker.tables.columns import Column, Table
from dgsim_worker.tables.filters import Filter
from dgsim_worker.tables.sorting import Sorter

INTERVAL, TIME, END, DUE_BEFORE, CLOCK_WORDS = range(5)
"""The first of a world's inputs."""


@struct
class World(Buffered):
    tables: list[Table]
    newborn: list[Table]
    inputs: Longs
    """What Python sets for each interval: the clock, the metrics and the keys of random streams."""
    name_bits: int
    handlers: int
    next_id: int
    directory: Index
    """Everyone by id, with the address and, if anything is logged, the position."""
    claims: Buffer
    lost: Buffer
    births: Buffer
    log: Buffer
    sorter: Sorter
    scratch: Buffer
    fault: Fault


@struct
class Flags(Buffered):
    """A byte for each row."""

    marks: Buffer
    is_any: int


@struct
class Write(Buffered):
    """A column that a rule may assign. Its calls work on a copy, so that all see the frozen state."""

    column: Column
    assigned: Flags
    is_first: int
    """Of the stage's writes to the column. Its copy is the column's spare, and is swapped in whole."""
    own: Buffer
    is_doubtful: int
    """Some value of the copy must be looked at before it is stored."""


@struct
class Call(Buffered):
    """One thread's means of calling one rule."""

    loop: int
    is_interpreted: int
    frame: Longs
    links: Longs
    """A count, and then pairs of a word of the frame and the address that it is copied from before calls are made."""
    finders: list[Finder]
    records: Buffer
    rank: int
    stage: int
    first_order: int
    """Added to an effect's place in its call, it orders the effects of one agent. Handlers count as one rule."""
    stream: Longs
    """The key of (seed, rule, interval). There is none for a rule that never draws."""
    seeds: Longs
    """For a block of calls. They are worked out together, so that no call's first draw waits for its own."""
    claim_lots: Longs
    set_lots: Longs
    texts: Longs
    """A count, and then the number of each text that the compiled rule has."""
    saved: list[Write]
    before: Buffer
    """For a handler: what it may assign, and what that held before the running call."""
    rounded: list[Column]
    """Of those, the positions and the narrow floats."""
    spare_event: int
    """The node of the event in hand, which the next that it schedules can have."""
    fault: Fault
    is_running: int
    """The interpreter clears it as its last act, so nothing that cuts it short can pass for success."""
    calls: int
    seen: int
    rule_ns: int
    search_ns: int


@struct
class Draft(Buffered):
    """What a behaviour's calls, or those of all handlers, have done to a table, before any of it is applied."""

    world: World
    table: Table
    number: int
    every: int
    offset: int
    test: Filter
    indexes: list[Index]
    rows: Buffer
    """Those that are called."""
    known_rows: int
    taken: Longs
    """How many of those calls threads have taken on."""
    writes: list[Write]
    flags: list[Flags]
    calls: list[Call]
    """For each thread: the behaviour's, or one for each handler, which is None if it is not this type's."""
    is_events: int
    is_unsure: int
    """Some record's target is yet to be found."""
    spawns: int
    lost: Flags
    scratch: Buffer


@struct
class Barrier(Struct):
    """The end of a stage, for one table or all."""

    world: World
    table: Table
    time: int
    """Which input tells when new agents' first events are due."""


@inlined
def copy_of(write: Write) -> Buffer:
    return write.column.spare if write.is_first else write.own


@subroutine
def link(call: Call) -> None:
    for place in range(call.links[0]):
        call.frame[call.links[2 * place + 1]] = words(call.links[2 * place + 2])[0]


@subroutine
def take_back(draft: Draft, row: int) -> None:
    """All that one call assigned."""
    for write in draft.writes:
        width = write.column.width
        copy(at(copy_of(write).data, row * width), at(write.column.values.data, row * width), width)
        flags(write.assigned.marks.data)[row] = 0
