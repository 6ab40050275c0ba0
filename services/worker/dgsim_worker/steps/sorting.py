"""Puts a type's agents back into full chunks of neighbours, by a sample sort along the Hilbert curve."""

import numpy as np

from dgsim_shared.records.geometry import extent
from dgsim_shared.records.spec import AgentType, Space
from dgsim_shared.records.tasks import Gather, Scatter, Survey
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.pending_events import NO_EVENTS, OWNER, owned
from dgsim_stdb.state.tables import take
from dgsim_worker.kernels.hilbert_curve import hilbert
from dgsim_worker.steps.job import Job

_SURVEYED_ROWS = 128
_PLACE = "@place"


def survey(job: Job, step: Survey) -> None:
    kind, space = job.spec.types[step.span.type], job.spec.space
    table = job.state.span_table(step.span, space.axes if kind.spatial else ())
    rows = np.linspace(0, len(table["id"]) - 1, _SURVEYED_ROWS).astype(np.int64)
    job.result.counts = _places(space, kind, take(table, rows)).tolist()


def scatter(job: Job, step: Scatter) -> None:
    kind = job.spec.types[step.span.type]
    table = job.state.stored(kind, job.state.chunks_in(step.span), kind.fields)
    table[_PLACE] = _places(job.spec.space, kind, table)
    job.send(f"sort:{kind.name}", stretches := np.searchsorted(step.splits, table[_PLACE], "right"), table)
    events = job.state.calendar(job.state.chunks_in(step.span))
    rows = events[:, OWNER]
    job.send(f"calendar:{kind.name}", stretches[rows], {"events": owned(events, table["id"][rows])})


def gather(job: Job, step: Gather) -> None:
    kind = job.spec.types[step.type_name]
    table, events = job.received(f"sort:{kind.name}"), job.received(f"calendar:{kind.name}").get("events", NO_EVENTS)
    job.result.added[kind.name] = sorted_chunks(job, kind, table, step.chunk_size, events)


def sorted_chunks(job: Job, kind: AgentType, table: Table, chunk_size: int, events: np.ndarray) -> list[Chunk]:
    order = (table[_PLACE] if _PLACE in table else _places(job.spec.space, kind, table)).argsort(kind="stable")
    return job.writer.cut(kind, {name: table[name][order] for name in kind.fields}, chunk_size, events)


def _places(space: Space, kind: AgentType, table: Table) -> np.ndarray:
    """Agents without a position go by id."""
    if not kind.spatial:
        return table["id"]
    left, bottom, width, height = extent(space)
    places, side = np.empty(len(table["id"]), np.int64), max(width, height)
    hilbert((table[space.axes[0]] - left) / side, (table[space.axes[1]] - bottom) / side, places)
    return places
