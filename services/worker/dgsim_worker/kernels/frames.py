"""The frame: an array of 64-bit words through which a behaviour's calls reach their data and emit their effects.

Compiled code gets the frame's address and nothing else, so it does no reference counting and its signature is the
same for every model. A word holds an integer, a float's bits, or an address.
"""

from dgsim_worker.kernels.jit import tight
from dgsim_worker.kernels.memory import appended, as_float, as_word, buffer_at, words

# The frame's first words. A layout adds the rest.
(
    CALL,  # the running call's place among ROWS
    ROW,  # and its agent's row
    RANDOM,  # its random state
    SEQUENCE,  # how many effects it has begun
    ROWS,
    SEEDS,  # each call's first random state
    RECORDS,  # a buffer
    WIDTH,
    HEIGHT,
    WRAP,
    NOW,  # the running call's time
    SERIAL,  # added to SEQUENCE, it orders the events that one agent schedules at one time
    EFFECTS,  # how many effects its earlier events have begun in this interval
    VALUE,  # of the event in hand
    SENDER,
    HEADER_WORDS,
) = range(16)

# The words of one record. An effect emits a record for each number that it carries.
R_ROW, R_SEQUENCE, R_KIND, R_NAME, R_FORM, R_TO, R_AT, R_VALUE, RECORD_WORDS = range(9)

# R_KIND. R_NAME is the place of a field, type or log kind in the layout's lists; for a claim it is `slots`.
ADD, SET, REMOVE, CLAIM, SPAWN, BORN_WITH, LOG, LOG_FROM, LOG_TOWARD, LOG_TIME, SCHEDULE, STAMP, CANCEL = range(13)

# R_FORM says how to read R_VALUE. A positive form marks an element of a vector of that length.
FLOAT, INTEGER, TEXT = 0, -1, -2

UNKNOWN = -1
"""The address of a target that was given as a `Ref`."""
COPY = -1
"""The type of an agent that is spawned as a copy of `me`."""


@tight
def begin(address: int, call: int) -> int:
    """Start a call, and give its agent's row."""
    frame = words(address)
    row = words(frame[ROWS])[call]
    frame[CALL], frame[ROW], frame[SEQUENCE] = call, row, frame[EFFECTS]
    frame[RANDOM] = words(frame[SEEDS])[call]
    return row


@tight
def emit(address: int, kind: int, name: int, form: int, to: int, at: int, value: int) -> None:
    frame = words(address)
    record = appended(buffer_at(frame[RECORDS]), RECORD_WORDS)
    record[R_ROW], record[R_SEQUENCE], record[R_KIND], record[R_NAME] = frame[ROW], frame[SEQUENCE], kind, name
    record[R_FORM], record[R_TO], record[R_AT], record[R_VALUE] = form, to, at, value


@tight
def now(address: int) -> float:
    return as_float(words(address)[NOW])


@tight
def value(address: int) -> float:
    return as_float(words(address)[VALUE])


@tight
def sender(address: int) -> int:
    return words(address)[SENDER]


@tight
def schedule(address: int, handler: int, handlers: int, to: int, at: int, after: float, value: float) -> None:
    """Emit an event as two records: when it is due with its value, and when it was scheduled with its serial."""
    if not after >= 0:
        raise ValueError("An event's delay must be 0 or more, and this one is negative or NaN.")
    if not 0 <= handler < handlers:
        raise ValueError("ctx.schedule takes a function that is decorated with @model.event.")
    frame = words(address)
    emit(address, SCHEDULE, handler, as_word(value + 0.0), to, at, as_word(now(address) + after))
    emit(address, STAMP, 0, frame[SERIAL] + frame[SEQUENCE], -1, -1, frame[NOW])
