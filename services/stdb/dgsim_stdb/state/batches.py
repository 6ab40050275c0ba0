"""Cuts a state into batches of chunks, so that any state can be copied or read in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.pending_events import calendar_keys

BATCH_BYTES = 2**20


def batches(agent_type: AgentType, chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """Runs of chunks, each ending with the chunk that takes it to `BATCH_BYTES`."""
    row_bytes = sum(np.dtype(field.dtype).itemsize * max(field.width, 1) for field in agent_type.fields.values())
    batch: list[Chunk] = []
    rows = 0
    for chunk in chunks:
        batch.append(chunk)
        rows += chunk.rows
        if rows * row_bytes >= BATCH_BYTES:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def keys_of(agent_type: AgentType, chunks: list[Chunk]) -> list[str]:
    """Field by field, and then the calendars."""
    return [chunk.columns[name] for name in agent_type.fields for chunk in chunks] + calendar_keys(chunks)
