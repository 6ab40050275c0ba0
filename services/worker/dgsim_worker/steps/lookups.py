"""Brings agents to the tasks that look for them by key or by id, if there are too many for each to read them all.

In such a shuffle every agent is offered to the bucket of its key, every task asks for the keys that it wants, and each
bucket answers. So the cost is linear, and no task holds the whole population.
"""

import numpy as np

from dgsim_shared.records import tasks
from dgsim_shared.records.kinds import RANK
from dgsim_shared.records.spec import ENDS, AgentType, Spec
from dgsim_shared.records.tasks import SLOTS, Answer, Ask, Behave, Lookup, Offer, Untie, topic_of
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import concatenate, take
from dgsim_worker.frozen_state import ADDRESS, State
from dgsim_worker.kernels.hashing import buckets_of, slots_of
from dgsim_worker.patch.patch import borrowed
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.patch.queries import KEY
from dgsim_worker.rules.rule import Search
from dgsim_worker.search import keyed
from dgsim_worker.steps.births import ranks
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.reading import load_found, load_span

_IDS, _NEAR, _FAR = topic_of(None), "@near", "@far"
_NOBODY = dict.fromkeys(("id", ADDRESS, "@x", "@y"), np.empty(0, np.int64))


def offer(job: Job, step: Offer) -> None:
    if step.lookup is None:
        kind = job.spec.types[step.span.type]
        table = _entries(job.spec, kind, job.state.span_table(step.span, _axes(job.spec, kind), addresses=True))
    elif step.lookup.is_of_links:
        search = _search(job, step.lookup)
        links = job.state.span_table(step.span, {*search.link_names, *ENDS}, addresses=True)
        table = concatenate([links | {_NEAR: links[near], _FAR: links[far]} for near, far in search.query.sides])
    else:
        search = _search(job, step.lookup)
        table = job.state.span_table(step.span, search.names, addresses=True)
        if search.where and not search.query.link:
            with borrowed(job.model, is_whole=False) as patch:
                load_found(patch, query := patch.queries[search], table)
                patch.inputs.set(job.task.interval, job.task.metrics)
                table = take(table, query.eligible(patch.run))
    if (keys := _offered_keys(job, step.lookup, table)).min(initial=0) < 0:
        table, keys = take(table, keys >= 0), keys[keys >= 0]
    job.result.counts = np.bincount(slots_of(keys), minlength=SLOTS).tolist()
    job.send(f"offer:{topic_of(step.lookup)}", buckets_of(keys, step.buckets), table)


def ask(job: Job, step: Ask) -> None:
    rule, search = job.model.rules[step.lookup.behavior], _search(job, step.lookup)
    with borrowed(job.model, is_whole=False) as patch:
        agents = patch.agents[step.span.type]
        drafting = next(each for each in patch.drafts if each.agents is agents and each.rules[0] is rule)
        load_span(job, agents, step.span, rule.names)
        patch.inputs.set(job.task.interval, job.task.metrics)
        patch.run([drafting.choosing])
        callers = drafting.draft.rows.view()
        if RANK in search.query.keys:
            finder = drafting.parts[0][0].call.finders[step.lookup.query]
            finder.callers, finder.population = callers, sum(step.offered)
            run_once([Step(keyed.list_draws, finder, "lookups")], 0, len(callers))
            keys = _distinct(finder.answers.view())
        else:
            keys = _distinct(agents.read(str(search.query.keys[0]))[callers])
    slots = np.cumsum(step.offered).searchsorted(keys, "right") if RANK in search.query.keys else slots_of(keys)
    job.send(
        f"ask:{topic_of(step.lookup)}",
        slots * step.buckets // SLOTS,
        {KEY: keys, "asker": np.full(len(keys), step.asker)},
    )


def answer(job: Job, step: Answer) -> None:
    topic = topic_of(step.lookup)
    table, asks = job.received(f"offer:{topic}"), job.received(f"ask:{topic}")
    keys = _offered_keys(job, step.lookup, table)
    if step.lookup and RANK in _search(job, step.lookup).query.keys:
        table[KEY] = keys = ranks(job, keys, 0, step.offered)
    keys = keys[order := keys.argsort()]
    lows = keys.searchsorted(asks[KEY])
    sizes = keys.searchsorted(asks[KEY], "right") - lows
    rows = np.repeat(lows - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    table, askers = take(table, order[rows]), asks["asker"].repeat(sizes)
    if step.lookup and step.lookup.is_of_links:  # it asks on the callers' behalf for the agents at the far ends
        far, _ = table.pop(_FAR), table.pop(_NEAR)
        job.send(f"ask:{_search(job, step.lookup).topic}", buckets_of(far, step.buckets), {KEY: far, "asker": askers})
    job.send(f"answer:{topic}", askers, table)


def ask_for_ids(job: Job, step: Behave | Untie, ids: np.ndarray) -> None:
    """Have a later round tell where these agents are, unless `directory` can tell at once."""
    if not _is_small(job.state):
        ids = _distinct(ids[ids >= 0])
        job.send(f"ask:{_IDS}", buckets_of(ids, step.buckets), {KEY: ids, "asker": np.full(len(ids), step.number)})


def directory(job: Job) -> Table:
    """The address and the position of at least those whom the task's `Ref`s name."""
    state, spec = job.state, job.spec
    if not _is_small(state):
        return job.received(f"answer:{_IDS}") or _NOBODY
    tables = ((kind, state.table(kind, state.own_chunks(name), _axes(spec, kind))) for name, kind in spec.types.items())
    return state.shared(_IDS, lambda: concatenate([_entries(spec, *each) for each in tables]))


def _search(job: Job, lookup: Lookup) -> Search:
    return job.model.rules[lookup.behavior].searches[lookup.query]


def _offered_keys(job: Job, lookup: Lookup | None, table: Table) -> np.ndarray:
    key = "id" if lookup is None else _NEAR if lookup.is_of_links else _search(job, lookup).query.keys[1]
    return table["id" if key == RANK else str(key)].astype(np.int64, copy=False)


def _distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique`, which hashes, takes several times as long as this sort."""
    keys = np.sort(keys, axis=None)
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _is_small(state: State) -> bool:
    return bool(state.starts[-1] <= tasks.SMALL_ROWS)


def _axes(spec: Spec, kind: AgentType) -> tuple[str, ...]:
    return spec.space.axes if kind.spatial else ()


def _entries(spec: Spec, kind: AgentType, table: Table) -> Table:
    x, y = [table[axis].astype(np.float64) for axis in _axes(spec, kind)] or [np.full(len(table["id"]), np.nan)] * 2
    return {"id": table["id"], ADDRESS: table[ADDRESS], "@x": x, "@y": y}
