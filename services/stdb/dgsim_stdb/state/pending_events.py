"""Pending events. Each chunk has a calendar with those of its own agents: a matrix of 64-bit words, a row an event.

Times are never negative, so their bits are in the same order as they are.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dgsim_shared.records.spec import NOBODY, Spec
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import require
from dgsim_stdb.state.store_contract import Blobs

OWNER, TIME, SCHEDULED, SENDER, SERIAL, HANDLER, VALUE, EVENT_WORDS = range(8)
"""OWNER is a row, or an id while the event is on its way. TIME to SERIAL are the order in which events run."""

TALLY = -1
"""The handler of an entry that is never due, whose SERIAL counts the events that its owner has handled."""

SPAWN_SERIALS = -(2**63)
BEHAVIOR_SERIALS = -(2**62)
ACTION_SERIALS = 2**62
"""Where these senders' serials begin. Those of setup and of handlers begin at 0."""

NO_EVENTS = np.empty((0, EVENT_WORDS), np.int64)
_EVENT_BYTES = 8 * EVENT_WORDS


def events_of(owner: Any, time: Any, scheduled: Any, sender: Any, serial: Any, handler: Any, value: Any) -> np.ndarray:
    time, scheduled, value = (
        np.asarray(np.add(part, 0.0), np.float64).view(np.int64) for part in (time, scheduled, value)
    )
    return np.column_stack(np.broadcast_arrays(owner, time, scheduled, sender, serial, handler, value))


def on_spawn(spec: Spec, type_name: str, ids: np.ndarray, parents: Any = NOBODY, time: float = 0.0) -> np.ndarray:
    """The first events of new agents, by id."""
    handlers = [number for number in spec.handlers_of(type_name) if spec.events[number].on_spawn]
    return np.concatenate(
        [NO_EVENTS, *(events_of(ids, time, 0.0, parents, SPAWN_SERIALS + h, h, 0.0) for h in handlers)]
    )


def owned(events: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return np.column_stack((owners, events[:, OWNER + 1 :]))


def by_row(events: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Events by id, as events by their owner's place in `ids`."""
    if not len(events):
        return events
    order = ids.argsort()
    return owned(events, order[ids.searchsorted(events[:, OWNER], sorter=order)])


def split(events: np.ndarray, bounds: Sequence[int]) -> list[np.ndarray]:
    """The calendars of the chunks that begin at the rows `bounds`, which end with the end of the last."""
    if not len(events):
        return [events] * (len(bounds) - 1)
    if (events[1:, OWNER] < events[:-1, OWNER]).any():
        events = events[events[:, OWNER].argsort(kind="stable")]
    parts = np.split(events, events[:, OWNER].searchsorted(bounds[1:-1]))
    return [owned(part, part[:, OWNER] - first) for part, first in zip(parts, bounds, strict=False)]


def due_of(events: np.ndarray) -> float:
    return float(events[:, TIME].min().view(np.float64)) if len(events) else np.inf


def calendar_keys(chunks: Sequence[Chunk]) -> list[str]:
    return [chunk.calendar for chunk in chunks if chunk.calendar]


def read_calendar(store: Blobs, chunks: Sequence[Chunk]) -> np.ndarray:
    keys = calendar_keys(chunks)
    return calendar_of(chunks, dict(zip(keys, store.get(keys), strict=True)))


def checked_calendar(spec: Spec, chunk: Chunk, blobs: Mapping[str, bytes]) -> np.ndarray:
    """The events of one chunk, for whoever reads them from a run file."""
    events = calendar_of([chunk], blobs)
    owners, handlers = events[:, OWNER], events[:, HANDLER]
    is_sound = (owners >= 0) & (owners < chunk.rows) & (handlers >= TALLY) & (handlers < len(spec.events))
    is_timed = (events[:, TIME].view(np.float64) >= 0).all() and due_of(events) == chunk.due
    require(bool(is_sound.all() and is_timed), "a calendar has an event that can't happen")
    return events


def calendar_of(chunks: Sequence[Chunk], blobs: Mapping[str, bytes]) -> np.ndarray:
    """The events of a run of chunks, by their owner's row in it."""
    parts = [blobs[chunk.calendar] if chunk.calendar else b"" for chunk in chunks]
    require(not any(len(part) % _EVENT_BYTES for part in parts), "a calendar ends in the middle of an event")
    events = np.frombuffer(bytearray().join(parts), "<i8").reshape(-1, EVENT_WORDS)
    firsts = np.cumsum([0, *(chunk.rows for chunk in chunks)])[:-1]
    events[:, OWNER] += firsts.repeat([len(part) // _EVENT_BYTES for part in parts])
    return events
