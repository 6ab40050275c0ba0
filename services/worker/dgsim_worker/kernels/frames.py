"""The frame: an array of 64-bit words through which a behaviour's calls reach their data and emit their effects.

Compiled code gets the frame's address and nothing else, so it does no reference counting and its signature is the
same for every model. A word holds an integer, a float's bits, or the address of an array that Python keeps alive.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from dgsim_worker.kernels.hashing import keyed
from dgsim_worker.kernels.jit import inlined, tight

# The frame's first words. A layout adds the rest.
(
    CALL,  # the running call's place among ROWS
    ROW,  # and its agent's row
    RANDOM,  # its random state
    SEQUENCE,  # how many effects it has begun
    STREAM,  # the key of (seed, behaviour, interval)
    ROWS,
    IDS,
    RECORDS,
    USED,
    CAPACITY,
    WIDTH,
    HEIGHT,
    WRAP,
    NOW,  # the running call's time
    SERIAL,  # added to SEQUENCE, it orders the events that one agent schedules at one time
    DESKS,  # 0 for a behaviour
    HEADER_WORDS,
) = range(17)

# The words of an agent's desk, while its events are handled.
(
    D_ROOT,  # of the heap of those that are pending
    D_COUNT,  # how many it has ever handled
    D_EFFECTS,  # how many effects it has begun in this interval
    D_STREAK,  # how many it has scheduled and handled at the present time
    D_TIME,  # of the one in hand
    D_VALUE,
    D_SENDER,
    DESK_WORDS,
) = range(8)

# The words of one record. An effect emits a record for each number that it carries.
R_ROW, R_SEQUENCE, R_KIND, R_NAME, R_FORM, R_TO, R_AT, R_VALUE, RECORD_WORDS = range(9)

# R_KIND. R_NAME is the place of a field, type or log kind in the layout's lists; for a claim it is `slots`.
ADD, SET, REMOVE, CLAIM, SPAWN, BORN_WITH, LOG, LOG_FROM, LOG_TOWARD, LOG_TIME, SCHEDULE, STAMP = range(12)

# R_FORM says how to read R_VALUE. A positive form marks an element of a vector of that length.
FLOAT, INTEGER, TEXT = 0, -1, -2

UNKNOWN = -1
"""The address of a target that was given as a `Ref`."""
COPY = -1
"""The type of an agent that is spawned as a copy of `me`."""


@intrinsic
def words_at(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.int64)
    return pointer(types.int64), lambda context, builder, _, args: builder.inttoptr(
        args[0], context.get_value_type(pointer)
    )


@inlined
def desk_of(address: int) -> Any:
    frame = words_at(address)
    return words_at(frame[DESKS] + frame[ROW] * DESK_WORDS * 8)


@tight
def begin(address: int, call: int) -> int:
    """Start a call, and give its agent's row."""
    frame = words_at(address)
    row = words_at(frame[ROWS])[call]
    frame[CALL], frame[ROW], frame[SEQUENCE] = call, row, 0
    frame[RANDOM] = keyed(frame[STREAM], words_at(frame[IDS])[row])
    if frame[DESKS]:
        desk = desk_of(address)
        frame[RANDOM] = keyed(frame[RANDOM], desk[D_COUNT])
        frame[NOW], frame[SEQUENCE] = desk[D_TIME], desk[D_EFFECTS]
        frame[SERIAL] = (desk[D_COUNT] << 24) - desk[D_EFFECTS]  # the same whatever interval the event falls in
    return row


@tight
def emit(address: int, kind: int, name: int, form: int, to: int, at: int, value: int) -> None:
    """Add a record. Past the capacity it is only counted, and the call is repeated with more room."""
    frame = words_at(address)
    if frame[USED] < frame[CAPACITY]:
        record = words_at(frame[RECORDS] + frame[USED] * RECORD_WORDS * 8)
        record[R_ROW], record[R_SEQUENCE], record[R_KIND], record[R_NAME] = frame[ROW], frame[SEQUENCE], kind, name
        record[R_FORM], record[R_TO], record[R_AT], record[R_VALUE] = form, to, at, value
    frame[USED] += 1


@inlined
def overflowed(address: int) -> bool:
    frame = words_at(address)
    return frame[USED] > frame[CAPACITY]
