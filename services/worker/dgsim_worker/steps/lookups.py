"""Finds agents by key or by id. A small population is read whole; a large one is shuffled through buckets.

In a shuffle every agent is offered to the bucket of its key, every task asks for the keys that it wants, and each
bucket answers. So the cost is linear, and no task holds the whole population.
"""

from collections.abc import Iterator

import numpy as np

from dgsim_shared.records import tasks
from dgsim_shared.records.kinds import RANK
from dgsim_shared.records.spec import AgentType, Spec
from dgsim_shared.records.tasks import SLOTS, Answer, Ask, Behave, Offer, topic_of
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import concatenate, take
from dgsim_worker.frozen_state import ADDRESS, State
from dgsim_worker.kernels.hashing import buckets_of, slots_of
from dgsim_worker.rules.rule import Rule
from dgsim_worker.search.found import Found, Search
from dgsim_worker.search.key_ranges import ranges_of
from dgsim_worker.search.keyed import KEY, find_keyed, offered_keys, sorted_by_key, wanted_keys
from dgsim_worker.steps.job import Job

_IDS = topic_of(None)
_NO_ENTRY = {KEY: np.array([np.iinfo(np.int64).max]), ADDRESS: np.array([-1])} | dict.fromkeys("xy", np.array([np.nan]))


def offer(job: Job, step: Offer) -> None:
    if step.lookup is None:
        kind = job.spec.types[step.span.type]
        table = _entries(job.spec, kind, job.state.span_table(step.span, _axes(job.spec, kind), addresses=True))
        keys = table[KEY]
    else:
        search = job.model.rules[step.lookup.behavior].searches[step.lookup.query]
        table = search.eligible(job.state.span_table(step.span, search.names, addresses=True))
        keys = offered_keys(search, table)
        table, keys = take(table, keys >= 0), keys[keys >= 0]
    job.result.counts = np.bincount(slots_of(keys), minlength=SLOTS).tolist()
    job.send(f"offer:{topic_of(step.lookup)}", buckets_of(keys, step.buckets), table)


def ask(job: Job, step: Ask) -> None:
    rule = job.model.rules[step.lookup.behavior]
    search = rule.searches[step.lookup.query]
    table = job.state.span_table(step.span, rule.names)
    callers, stream = take(table, rule.callers(table)), _stream(job, rule, search)
    keys = _distinct(wanted_keys(search, callers, stream, sum(step.offered)))
    slots = np.cumsum(step.offered).searchsorted(keys, "right") if RANK in search.query.keys else slots_of(keys)
    job.send(f"ask:{search.topic}", slots * step.buckets // SLOTS, {KEY: keys, "asker": np.full(len(keys), step.asker)})


def answer(job: Job, step: Answer) -> None:
    topic = topic_of(step.lookup)
    table, asks = job.received(f"offer:{topic}"), job.received(f"ask:{topic}")
    if step.lookup is None:
        table = take(table, table[KEY].argsort())
    else:
        table = sorted_by_key(job.model.rules[step.lookup.behavior].searches[step.lookup.query], table, step.offered)
    lows, highs = ranges_of(table[KEY], asks[KEY])
    sizes = highs - lows
    rows = np.repeat(lows - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    job.send(f"answer:{topic}", asks["asker"].repeat(sizes), take(table, rows))


def find_by_key(job: Job, step: Behave, rule: Rule, search: Search, callers: Table) -> Iterator[Found]:
    state = job.state
    if search.topic in step.offered:
        if answers := job.received(f"answer:{search.topic}"):  # all of a key's rows come from one bucket, in order
            answers = take(answers, answers[KEY].argsort(kind="stable"))
        else:
            answers = sorted_by_key(search, state.table(search.type, np.arange(0), search.names), None)
        table, population = search.located(state, answers), step.offered[search.topic]
    else:
        table = search.index(state, lambda everyone: sorted_by_key(search, everyone, None))
        population = len(table["id"])
    return find_keyed(search, table, callers, _stream(job, rule, search), population)


def ask_for_ids(job: Job, step: Behave, ids: np.ndarray) -> None:
    """Have a later round tell where these agents are, unless `locate` can tell at once."""
    if not _is_small(job.state):
        ids = _distinct(ids[ids >= 0])
        job.send(f"ask:{_IDS}", buckets_of(ids, step.buckets), {KEY: ids, "asker": np.full(len(ids), step.number)})


def locate(job: Job, ids: np.ndarray) -> Table:
    """Each agent's address, and its position as `x` and `y`. For one that does not live they are -1 and NaN."""
    state = job.state
    if _is_small(state):
        directory = state.shared(_IDS, lambda: _directory(_all_entries(state)))
    else:
        directory = _directory([job.received(f"answer:{_IDS}")])
    rows = directory[KEY].searchsorted(ids)
    return take(directory, np.where(directory[KEY][rows] == ids, rows, -1))


def _distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique`, which hashes, takes several times as long as this sort."""
    keys = np.sort(keys, axis=None)
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _is_small(state: State) -> bool:
    return bool(state.starts[-1] <= tasks.SMALL_ROWS)


def _stream(job: Job, rule: Rule, search: Search) -> int:
    return rule.stream(job.task.interval, f"query {rule.searches.index(search)}")


def _axes(spec: Spec, kind: AgentType) -> tuple[str, ...]:
    return spec.space.axes if kind.spatial else ()


def _entries(spec: Spec, kind: AgentType, table: Table) -> Table:
    x, y = [table[axis].astype(np.float64) for axis in _axes(spec, kind)] or [np.full(len(table["id"]), np.nan)] * 2
    return {KEY: table["id"], ADDRESS: table[ADDRESS], "x": x, "y": y}


def _all_entries(state: State) -> list[Table]:
    spec = state.spec
    return [
        _entries(spec, kind, state.table(kind, state.own_chunks(name), _axes(spec, kind)))
        for name, kind in spec.types.items()
    ]


def _directory(entries: list[Table]) -> Table:
    table = concatenate([*filter(None, entries), _NO_ENTRY])
    return take(table, table[KEY].argsort())
