"""New agents. They are numbered by who spawned them, so their ids do not depend on how the work was divided."""

import numpy as np

from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.tasks import SLOTS, Behave, Birth
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.pending_events import on_spawn
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_NAME, R_ROW
from dgsim_worker.kernels.hashing import buckets_of, ranks, slots_of
from dgsim_worker.steps.call_results import CallResults, effect_of
from dgsim_worker.steps.job import Job, groups
from dgsim_worker.steps.merge import admitted
from dgsim_worker.steps.sorting import sorted_chunks

_PARENT, _ORDER = "@parent", "@order"


def announce(job: Job, step: Behave, results: CallResults) -> None:
    """Send the agents that standing calls spawned to their parents' buckets."""
    spawns, parent = results.of_kind(frames.SPAWN), job.spec.types[step.span.type]
    if not len(spawns):
        return
    for type_number, rows in groups(spawns[:, R_NAME]):
        copied, some = type_number == frames.COPY, spawns[rows]
        kind = parent if copied else job.spec.types[results.rule.layout.type_names[type_number]]
        inherited = (
            list(kind.fields)[1:] if copied else job.spec.space.position if kind.spatial and parent.spatial else ()
        )
        table = {
            name: np.full((len(some), *field.shape), field.default, field.dtype)
            for name, field in list(kind.fields.items())[1:]
        }
        for name, values in job.state.span_table(step.span, inherited).items():
            if name in inherited:
                table[name][:] = values[some[:, R_ROW]]
        _override(job, results, kind, some, table)
        table |= {_PARENT: results.sources(some), _ORDER: results.orders(some)}
        job.send(f"birth:{kind.name}", buckets_of(table[_PARENT], step.buckets), table)
    born = np.bincount(slots_of(results.sources(spawns)), minlength=SLOTS)
    job.result.counts = (born + (job.result.counts or 0)).tolist()


def _override(job: Job, results: CallResults, kind: AgentType, spawns: np.ndarray, table: Table) -> None:
    records, effects = results.of_kind(frames.BORN_WITH), effect_of(spawns)
    records = records[np.isin(effect_of(records), effects)]
    for name, rows in groups(records[:, R_NAME]):
        field = kind.fields[results.rule.layout.field_names[name]]
        values, some = results.carried(field, records[rows])
        values = admitted(job.spec.space, field, values, results.who(some[:, R_ROW]))
        table[field.name][effects.searchsorted(effect_of(some))] = values


def birth(job: Job, step: Birth) -> None:
    tables = {channel.removeprefix("birth:"): job.received(channel) for channel in job.task.parcels}
    parents, orders = (np.concatenate([table[name] for table in tables.values()]) for name in (_PARENT, _ORDER))
    ids = job.state.manifest.next_id + ranks(slots_of(parents), [parents, orders], step.born)
    for name, table in tables.items():
        table["id"], ids = np.split(ids, [len(table[_PARENT])])
        events = on_spawn(job.spec, name, table["id"], table[_PARENT], step.time)
        job.result.added[name] = sorted_chunks(job, job.spec.types[name], table, step.chunk_size, events)
