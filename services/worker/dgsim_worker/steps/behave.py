"""Calls a stage's behaviours for a span of agents, against the frozen state."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dgsim_shared.records.tasks import Behave
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.pending_events import BEHAVIOR_SERIALS
from dgsim_stdb.state.tables import take
from dgsim_worker.frozen_state import POINTS
from dgsim_worker.kernels import frames
from dgsim_worker.profiling import meter, metered_search
from dgsim_worker.rules.frame import Frame
from dgsim_worker.rules.rule import Rule
from dgsim_worker.search.adjacent import find_adjacent
from dgsim_worker.search.found import Found, Search
from dgsim_worker.search.near import find_near
from dgsim_worker.search.nearest import find_nearest
from dgsim_worker.steps.call_results import CallResults
from dgsim_worker.steps.calling import caller
from dgsim_worker.steps.effects import settle
from dgsim_worker.steps.events import handle_events
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.lookups import find_by_key


def behave(job: Job, step: Behave) -> None:
    meter.switch("store")
    rules = [job.model.rules[rank] for rank in step.behaviors]
    if rules[0].layout.is_event:
        return handle_events(job, step)
    names = frozenset().union(*(rule.names for rule in rules))
    frozen = job.state.span_table(step.span, names, any(rule.layout.aims for rule in rules))
    if any(rule.has_points for rule in rules):
        frozen = job.state.with_points(frozen)
    settle(job, step, [_call(job, step, rule, frozen, rows) for rule in rules if len(rows := rule.callers(frozen))])


def _call(job: Job, step: Behave, rule: Rule, frozen: Table, rows: np.ndarray) -> CallResults:
    meter.switch(f"rule:{rule.name}")
    interval = job.task.interval
    frame = Frame(rule.layout, frozen, rows, rule.stream(interval, "rng"), job.model.values(interval, job.task.metrics))
    frame.words[frames.SERIAL] = BEHAVIOR_SERIALS + (rule.turn << 32)
    run = caller(job, rule, frame)
    meter.switch(f"{'search' if rule.searches else 'rule'}:{rule.name}")
    searches = [metered_search(rule.name, _search(job, step, rule, each, frozen, rows)) for each in rule.searches]
    batches, first = [next(search) for search in searches], 0
    while first < len(rows):
        batches = [batch if batch.last > first else next(more) for batch, more in zip(batches, searches, strict=True)]
        frame.see(batches)
        last = min((batch.last for batch in batches), default=len(rows))
        run(first, last)
        first = last
    meter.switch("effects")
    assigned = {}
    for name, flags in frame.flags.items():
        if frozen[name].ndim == 2:  # a vector's elements are written in place, with no flag raised
            flags = flags | (frame.callers[name].view(np.int64) != frozen[name].view(np.int64)).any(axis=1)
        if flags[flags.argmax()]:
            assigned[name] = flags
    values = {name: frame.callers[name] for name in assigned}
    return CallResults(rule, interval, frozen["id"], assigned, values, frame.records, np.array([*frame.texts], object))


def _search(job: Job, step: Behave, rule: Rule, search: Search, frozen: Table, rows: np.ndarray) -> Iterator[Found]:
    callers = {name: frozen[name] for name in (*search.my_names, *(POINTS if search.query.is_spatial else ()))}
    if len(rows) < len(frozen["id"]):
        callers = take(callers, rows)
    if search.query.is_spatial:
        finders = {
            "near": find_near,
            "nearest": find_nearest,
            "adjacent": partial(find_adjacent, layers=job.model.layers),
        }
        return finders[search.query.kind](search, job.state, step.span, callers)  # type: ignore[operator]
    return find_by_key(job, step, rule, search, callers)
