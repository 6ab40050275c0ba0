"""Turns tables of agents into chunks of column blobs, and back."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from dgsim_shared.records.geometry import box_around
from dgsim_shared.records.spec import AgentType, Field, Space
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import Table, checksum_of, decode_column, encode_column, key_for
from dgsim_stdb.state.pending_events import NO_EVENTS, by_row, due_of, split
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.state.tables import take

_WIDE = np.dtype(np.float64), np.dtype(np.int64)


def read_columns(store: Blobs, chunks: Sequence[Chunk], fields: Iterable[Field]) -> Table:
    """The chunks' rows end to end, as read-only arrays of the stored types."""
    fields = list(fields)
    blobs = store.get([chunk.columns[field.name] for field in fields for chunk in chunks])
    n, rows = len(chunks), sum(chunk.rows for chunk in chunks)
    return {field.name: decode_column(blobs[i * n : (i + 1) * n], field, rows) for i, field in enumerate(fields)}


def widen(values: np.ndarray) -> np.ndarray:
    """Stored values as models read them: narrow numbers in 64 bits."""
    if values.dtype.kind in "iuf" and values.dtype not in _WIDE:
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
    return values


class ChunkWriter:
    """Collects new blobs in `blobs`, for one `Store.put`."""

    def __init__(self, space: Space, interval: int) -> None:
        self.blobs: dict[str, bytes] = {}
        self._space = space
        self._interval = interval

    def blob(self, data: bytes, old_key: str | None = None) -> str:
        """The key for `data`, which is `old_key` if that already holds the same bytes."""
        key = key_for(data, self._interval)
        if old_key is not None and old_key.endswith(checksum_of(key)):
            return old_key
        self.blobs[key] = data
        return key

    def chunk(self, agent_type: AgentType, table: Table, old: Chunk | None = None) -> Chunk:
        """A chunk with the columns of `table`, in their stored types, and the rest of `old`'s.

        A table that has one of the space's axes has both.
        """
        columns = dict(old.columns) if old else {}
        for name, values in table.items():
            columns[name] = self.blob(encode_column(values), columns.get(name))
        box = old.box if old else None
        if agent_type.spatial and self._space.axes[0] in table:
            box = box_around(self._space, *(table[axis] for axis in self._space.axes))
        rows = len(next(iter(table.values())))
        return Chunk(rows, columns, box, old.calendar, old.due) if old else Chunk(rows, columns, box)

    def with_events(self, chunk: Chunk, events: np.ndarray) -> Chunk:
        calendar = self.blob(events.tobytes(), chunk.calendar) if len(events) else None
        return replace(chunk, calendar=calendar, due=due_of(events))

    def cut(self, agent_type: AgentType, table: Table, chunk_size: int, events: np.ndarray = NO_EVENTS) -> list[Chunk]:
        """New chunks of at most `chunk_size` rows, from a table with every field and its agents' events by id."""
        bounds = range(0, len(table["id"]) + chunk_size, chunk_size)
        return [
            self.with_events(self.chunk(agent_type, take(table, slice(first, first + chunk_size))), calendar)
            for first, calendar in zip(bounds, split(by_row(events, table["id"]), bounds), strict=False)
        ]
