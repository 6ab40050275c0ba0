"""Applies what was sent to a span of whole chunks: own writes, then sets, then adds, then removals."""

from collections.abc import Sequence

import numpy as np

from dgsim_shared.records.tasks import Merge, Span
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.pending_events import HANDLER, OWNER, owned, split
from dgsim_stdb.state.tables import take
from dgsim_worker.engine.event_heaps import CANCELS
from dgsim_worker.engine.merging import AMOUNT, CELL, CHANGE_WORDS, apply_changes
from dgsim_worker.engine.world import Barrier
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.patch.patch import borrowed
from dgsim_worker.patch.program import Step
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.reading import load_span


def merge(job: Job, step: Merge) -> None:
    state, span, channels = job.state, step.span, [channel.split(":") for channel in job.task.parcels]
    kind, chunks, first = job.spec.types[span.type], state.chunks_in(span), state.first_address(span)
    written = [channel[1] for channel in channels if channel[0] == "write"]
    columns = {name: values.copy() for name, values in state.stored(kind, chunks, written).items()}
    for name, column in columns.items():
        writes = job.received(f"write:{name}")
        column[writes[ADDRESS] - first] = writes["value"]
    if parcels := [job.received(":".join(channel)) for channel in channels if channel[0] in ("add", "set")]:
        columns |= _changed(job, span, columns, parcels)
    staying = np.ones(span.last - span.first, bool)
    if removals := job.received("remove"):
        staying[removals[ADDRESS] - first] = False
    events = None
    if scheduled := job.received("schedule"):
        events = _events(job, span, state.calendar(chunks), owned(scheduled["events"], scheduled[ADDRESS] - first))
    rewrite(job, span, columns, staying, events)


def _events(job: Job, span: Span, pending: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
    """Only a cancel needs the events in their heaps."""
    if arrivals[:, HANDLER].min() > CANCELS:
        return np.concatenate((pending, arrivals))
    with borrowed(job.model, is_whole=False) as patch:
        load_span(job, agents := patch.agents[span.type], span, ())
        agents.load_events(pending)
        agents.receive_events(arrivals)
        return agents.events()


def _changed(job: Job, span: Span, written: Table, parcels: list[Table]) -> Table:
    """The columns that sets and adds change."""
    with borrowed(job.model, is_whole=False) as patch:
        agents, used = patch.agents[span.type], 0
        agents.table.changes.resize(
            CHANGE_WORDS * sum(len(each.get("bare", each.get("changes", ()))) for each in parcels)
        )
        changes = agents.table.changes.view().reshape(-1, CHANGE_WORDS)
        for parcel in parcels:
            given = parcel["bare"] if "bare" in parcel else parcel["changes"]
            some, used = changes[used : used + len(given)], used + len(given)
            some[:] = 0
            some[:, [CELL, AMOUNT] if "bare" in parcel else slice(None)] = given
            if "texts" in parcel:
                some[:, AMOUNT] = patch.texts.numbered(parcel["texts"])
        numbers = np.flatnonzero(np.bincount(changes[:, CELL] >> 1 & (1 << patch.world.name_bits) - 1))
        names = {patch.commons.names[number] for number in numbers}
        load_span(job, agents, span, names - written.keys())
        agents.load({name: written[name] for name in names & written.keys()})
        patch.inputs.set(job.task.interval, job.task.metrics)
        patch.run([Step(apply_changes, Barrier(world=patch.world, table=agents.table))])
        return {name: values.copy() for name, values in agents.stored(names).items()}


def rewrite(
    job: Job, span: Span, columns: Table, staying: np.ndarray | None = None, events: np.ndarray | None = None
) -> None:
    """Replace some columns of a span of whole chunks and perhaps its events, and drop the rows not `staying`."""
    state, kind, axes = job.state, job.spec.types[span.type], job.spec.space.axes
    chunks = state.chunks_in(span)
    if len(unchanged := [axis for axis in axes if axis not in columns]) == 1:
        columns = columns | state.stored(kind, chunks, unchanged)
    starts = state.starts[chunks[0] : chunks[-1] + 2]
    bounds = [start - starts[0] for start in starts]
    calendars: Sequence[np.ndarray | None] = [None] * len(chunks) if events is None else split(events, bounds)
    for number, rows, calendar in zip(chunks.tolist(), map(slice, bounds, bounds[1:]), calendars, strict=True):
        old, table = state.chunks[number], take(columns, rows)
        new: Chunk | None = None
        if staying is not None and not (stays := staying[rows]).all():
            table = take(table | state.stored(kind, np.array([number]), kind.fields.keys() - table), stays)
            calendar = state.calendar(np.array([number])) if calendar is None else calendar
            calendar = owned(calendar, (stays.cumsum() - 1)[calendar[:, OWNER]])[stays[calendar[:, OWNER]]]
        if staying is None or stays.any():
            new = job.writer.chunk(kind, table, old) if table else old
            new = new if calendar is None else job.writer.with_events(new, calendar)
        if new != old:
            job.result.changed[number - state.first_chunk(span.type)] = new
