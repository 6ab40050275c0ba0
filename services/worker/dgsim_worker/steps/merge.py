"""Applies what was sent to a span of whole chunks: own writes, then sets, then adds, then removals."""

from collections.abc import Sequence

import numpy as np

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.value_checks import Who, confined, stored
from dgsim_shared.records.spec import Field, Space
from dgsim_shared.records.tasks import Merge, Span
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import widen
from dgsim_stdb.state.pending_events import OWNER, owned, split
from dgsim_stdb.state.tables import take
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.steps.job import Job


def admitted(space: Space, field: Field, values: np.ndarray, who: Who) -> np.ndarray:
    """A behaviour's values as they are stored."""
    values = stored(field, values, who, RunError)
    return confined(space, field.name, values, who, RunError) if field.name in space.position else values


def merge(job: Job, step: Merge) -> None:
    state, span = job.state, step.span
    kind, chunks, first = job.spec.types[span.type], state.chunks_in(span), state.first_address(span.type) + span.first
    names = {channel.partition(":")[2] for channel in job.task.parcels if ":" in channel}
    columns = {name: values.copy() for name, values in state.stored(kind, chunks, names).items()}

    def who(row: int) -> str:
        return f"ctx.add failed for agent {state.span_table(span, ())['id'][row]} in interval {job.task.interval}"

    for name, column in columns.items():
        if writes := job.received(f"write:{name}"):
            column[writes[ADDRESS] - first] = writes["value"]
        if sets := job.received(f"set:{name}"):
            order = np.lexsort((sets["order"], sets["source"], sets["lot"], sets[ADDRESS]))
            winners = order[np.diff(sets[ADDRESS][order], append=-1) != 0]
            column[sets[ADDRESS][winners] - first] = sets["value"][winners]
        if adds := job.received(f"add:{name}"):
            if "source" in adds:
                adds = take(adds, np.lexsort((adds["order"], adds["source"])))
            totals = _added(widen(column), adds[ADDRESS] - first, adds["value"])
            columns[name] = admitted(job.spec.space, kind.fields[name], totals, who)
    staying = np.ones(span.last - span.first, bool)
    if removals := job.received("remove"):
        staying[removals[ADDRESS] - first] = False
    events = None
    if scheduled := job.received("schedule"):
        events = np.concatenate((state.calendar(chunks), owned(scheduled["events"], scheduled[ADDRESS] - first)))
    rewrite(job, span, columns, staying, events)


def _added(totals: np.ndarray, rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Whole numbers that could wrap are added as Python's, so that a total that does not fit is refused."""
    if totals.dtype.kind == "i" and np.abs(totals, dtype=float).max() + np.abs(amounts, dtype=float).sum() > 2.0**62:
        totals, amounts = totals.astype(object), amounts.astype(object)
    with np.errstate(all="ignore"):
        np.add.at(totals, rows, amounts)
    return totals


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
