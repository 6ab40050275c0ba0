"""Each agent's pending events as a skew heap, and the waves in which they are handled.

In a wave every agent that has an event due handles its next one. Agents don't see each other, so this is as good as
taking them one by one, and each handler's calls go through the same loop as a behaviour's.

Heaps share a `pool` of nodes. Its row 0 is no node, and holds the head of the list of free ones.
"""

import math

import numpy as np

from dgsim_stdb.state.pending_events import EVENT_WORDS, HANDLER, OWNER, SCHEDULED, SENDER, SERIAL, TALLY, TIME, VALUE
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import D_COUNT, D_EFFECTS, D_ROOT, D_SENDER, D_STREAK, D_TIME, D_VALUE, words_at
from dgsim_worker.kernels.jit import inlined, tight

LEFT, RIGHT, NODE_WORDS = range(EVENT_WORDS, EVENT_WORDS + 3)
LONGEST_CHAIN = 10_000
"""Events that an agent may schedule for itself and handle without time passing."""

_NEVER = int(np.float64(math.inf).view(np.int64))


def larger_pool(pool: np.ndarray, more: int) -> np.ndarray:
    """`pool` with at least `more` nodes free."""
    if pool[0, OWNER] >= more:
        return pool
    larger = np.empty((2 * len(pool) + more, NODE_WORDS), np.int64)
    larger[: len(pool)] = pool
    larger[len(pool) :, LEFT] = np.arange(len(pool) + 1, len(larger) + 1)
    larger[-1, LEFT], larger[0, LEFT] = pool[0, LEFT], len(pool)
    larger[0, OWNER] += len(larger) - len(pool)
    return larger


@inlined
def _merged(pool: np.ndarray, a: int, b: int) -> int:
    """The root of two heaps made one."""
    root = parent = 0
    while a and b:
        word = TIME
        while word < SERIAL and pool[a, word] == pool[b, word]:
            word += 1
        if pool[b, word] < pool[a, word]:
            a, b = b, a
        if parent:
            pool[parent, LEFT] = a
        else:
            root = a
        parent, a = a, pool[a, RIGHT]
        pool[parent, RIGHT] = pool[parent, LEFT]
    if parent:
        pool[parent, LEFT] = a | b
    return root or a | b


@inlined
def _new_node(pool: np.ndarray) -> int:
    node = pool[0, LEFT]
    pool[0, LEFT], pool[0, OWNER] = pool[node, LEFT], pool[0, OWNER] - 1
    pool[node, LEFT] = pool[node, RIGHT] = 0
    return node


@inlined
def _pop(pool: np.ndarray, desks: np.ndarray, row: int) -> int:
    """The node that held the agent's next event. It is free, but whole until the next push."""
    node = desks[row, D_ROOT]
    desks[row, D_ROOT] = _merged(pool, pool[node, LEFT], pool[node, RIGHT])
    pool[node, LEFT], pool[0, LEFT], pool[0, OWNER] = pool[0, LEFT], node, pool[0, OWNER] + 1
    return node


@tight
def fill(events: np.ndarray, pool: np.ndarray, desks: np.ndarray) -> None:
    for place in range(len(events)):
        row = events[place, OWNER]
        if events[place, HANDLER] == TALLY:
            desks[row, D_COUNT] = events[place, SERIAL]
            continue
        node = _new_node(pool)
        for word in range(EVENT_WORDS):
            pool[node, word] = events[place, word]
        desks[row, D_ROOT] = _merged(pool, desks[row, D_ROOT], node)


@tight
def drain(pool: np.ndarray, desks: np.ndarray, events: np.ndarray) -> int:
    """Move the events to `events`, by row and in order, and count them."""
    used = 0
    for row in range(len(desks)):
        while desks[row, D_ROOT]:
            node = _pop(pool, desks, row)
            for word in range(EVENT_WORDS):
                events[used, word] = pool[node, word]
            used += 1
        if desks[row, D_COUNT]:
            events[used, OWNER], events[used, TIME], events[used, SCHEDULED], events[used, SENDER] = row, _NEVER, 0, 0
            events[used, SERIAL], events[used, HANDLER], events[used, VALUE] = desks[row, D_COUNT], TALLY, 0
            used += 1
    return used


@tight
def next_wave(
    pool: np.ndarray,
    desks: np.ndarray,
    ids: np.ndarray,
    awake: np.ndarray,
    end: int,
    rows: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Lay each `awake` agent's next event before `end` on its desk, and list it in its handler's `rows`.

    Those that have one are moved to the front of `awake`, and counted. For an endless chain it gives -1 - row.
    """
    for handler in range(len(counts)):
        counts[handler] = 0
    left = 0
    for row in awake:
        if desks[row, D_ROOT] == 0 or pool[desks[row, D_ROOT], TIME] >= end:
            continue
        node = _pop(pool, desks, row)
        time, handler = pool[node, TIME], pool[node, HANDLER]
        is_echo = pool[node, SCHEDULED] == time and pool[node, SENDER] == ids[row]
        desks[row, D_STREAK] = desks[row, D_STREAK] + is_echo if desks[row, D_TIME] == time else 0
        desks[row, D_TIME], desks[row, D_VALUE], desks[row, D_SENDER] = time, pool[node, VALUE], pool[node, SENDER]
        desks[row, D_COUNT] += 1
        rows[handler, counts[handler]], awake[left] = row, row
        counts[handler] += 1
        left += 1
        if desks[row, D_STREAK] > LONGEST_CHAIN:
            return -1 - row
    return left


@tight
def absorb(records: np.ndarray, pool: np.ndarray, desks: np.ndarray, ids: np.ndarray, is_mine: np.ndarray) -> int:
    """Queue what the calls scheduled for themselves. Move the other records to the front, and count them."""
    kept = place = 0
    while place < len(records):
        row, kind = records[place, frames.R_ROW], records[place, frames.R_KIND]
        desks[row, D_EFFECTS] = records[place, frames.R_SEQUENCE]
        is_own = records[place, frames.R_TO] == ids[row]
        if is_own and kind == frames.SCHEDULE and is_mine[records[place, frames.R_NAME]]:
            if desks[row, D_COUNT]:
                node = _new_node(pool)
                pool[node, OWNER], pool[node, SENDER], pool[node, HANDLER] = (
                    row,
                    ids[row],
                    records[place, frames.R_NAME],
                )
                pool[node, TIME], pool[node, VALUE] = records[place, frames.R_VALUE], records[place, frames.R_FORM]
                pool[node, SCHEDULED], pool[node, SERIAL] = (
                    records[place + 1, frames.R_VALUE],
                    records[place + 1, frames.R_FORM],
                )
                desks[row, D_ROOT] = _merged(pool, desks[row, D_ROOT], node)
            place += 2
            continue
        if is_own and kind == frames.REMOVE:
            desks[row, D_COUNT] = 0  # which no agent that is handling events has, and so marks the dead
            while desks[row, D_ROOT]:
                _pop(pool, desks, row)
        for word in range(frames.RECORD_WORDS):
            records[kept, word] = records[place, word]
        kept, place = kept + 1, place + 1
    return kept


@tight
def now(address: int) -> float:
    return np.int64(words_at(address)[frames.NOW]).view(np.float64)


@tight
def value(address: int) -> float:
    return np.int64(frames.desk_of(address)[D_VALUE]).view(np.float64)


@tight
def sender(address: int) -> int:
    return frames.desk_of(address)[D_SENDER]


@tight
def clock(address: int, start_s: float, unit_s: float, cycle: int) -> int:
    return math.floor((start_s + now(address)) / unit_s) % cycle


@tight
def schedule(address: int, handler: int, handlers: int, to: int, at: int, after: float, value: float) -> None:
    """Emit an event as two records: when it is due with its value, and when it was scheduled with its serial."""
    if not after >= 0:
        raise ValueError("An event's delay must be 0 or more, and this one is negative or NaN.")
    if not 0 <= handler < handlers:
        raise ValueError("ctx.schedule takes a function that is decorated with @model.event.")
    frame, due = words_at(address), np.float64(now(address) + after).view(np.int64)
    frames.emit(address, frames.SCHEDULE, handler, np.float64(value + 0.0).view(np.int64), to, at, due)  # type: ignore[arg-type]
    frames.emit(address, frames.STAMP, 0, frame[frames.SERIAL] + frame[frames.SEQUENCE], -1, -1, frame[frames.NOW])
