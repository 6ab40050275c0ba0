"""Carries new agents to the buckets of their parents, where they get their ids and are stored."""

import numpy as np

from dgsim_shared.records.tasks import ROW_BITS, SLOTS, Behave, Birth
from dgsim_stdb.state.pending_events import on_spawn
from dgsim_worker.engine import births
from dgsim_worker.kernels.hashing import buckets_of, slots_of
from dgsim_worker.patch.agents import taken
from dgsim_worker.patch.patch import Patch, borrowed
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.sorting import sorted_chunks

_PARENT, _ORDER = "@parent", "@order"


def announce(job: Job, patch: Patch, step: Behave) -> None:
    if not patch.world.births.used:
        return
    born = taken(patch.world.births, births.BIRTH_WORDS)
    for name, each in patch.newborn.items():
        if each.table.rows:
            own = born[born[:, births.ADDRESS] >> ROW_BITS == each.table.number]
            table = each.stored(list(each.kind.fields)[1:]) | {
                _PARENT: own[:, births.PARENT],
                _ORDER: own[:, births.ORDER],
            }
            job.send(f"birth:{name}", buckets_of(table[_PARENT], step.buckets), table)
            each.table.rows = 0
    job.result.counts = np.bincount(slots_of(born[:, births.PARENT]), minlength=SLOTS).tolist()


def ranks(job: Job, ids: np.ndarray, orders: np.ndarray | int, counts: list[int]) -> np.ndarray:
    """Places in the order of births among all rows anywhere, of which each slot has `counts`.

    The rows must be all those of a run of slots. So numbering a population needs no sort of the whole of it.
    """
    with borrowed(job.model, is_whole=False) as patch:
        return patch.ranks(ids, orders) + sum(counts[: slots_of(ids).min(initial=SLOTS)])


def birth(job: Job, step: Birth) -> None:
    tables = {channel.removeprefix("birth:"): job.received(channel) for channel in job.task.parcels}
    parents, orders = (np.concatenate([table[name] for table in tables.values()]) for name in (_PARENT, _ORDER))
    ids = job.state.manifest.next_id + ranks(job, parents, orders, step.born)
    for name, table in tables.items():
        table["id"], ids = np.split(ids, [len(table[_PARENT])])
        events = on_spawn(job.spec, name, table["id"], table[_PARENT], step.time)
        job.result.added[name] = sorted_chunks(job, job.spec.types[name], table, step.chunk_size, events)
