"""Reads into a patch what a task's queries can find: a small population whole, and of a large one what is in reach."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from dgsim_shared.records import tasks
from dgsim_shared.records.geometry import gap
from dgsim_shared.records.spec import ENDS
from dgsim_shared.records.tasks import Behave, Span, topic_of
from dgsim_shared.records.tiles import reach_of
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import concatenate, take
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.links import LinkIndexed
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.patch.queries import KEY, Indexed
from dgsim_worker.search import keyed, nearest
from dgsim_worker.search.finders import Finder
from dgsim_worker.steps.job import Job

_PROBED_PAIRS = 2**20


def load_span(job: Job, agents: Agents, span: Span, names: Iterable[str]) -> None:
    agents.table.first = span.first
    agents.load(job.state.span_table(span, names))


def load_found(patch: Patch, query: Indexed, table: Table) -> None:
    patch.notes.pop(query, None)
    query.sources[0].load(table if KEY in table else table | {KEY: table["id"]})


def read_for(job: Job, patch: Patch, step: Behave, query: Indexed, finder: Finder, callers: np.ndarray) -> None:
    state, search = job.state, query.search
    chunks, finder.population = state.chunks_of(search.type), step.offered.get(search.topic, -1)
    if isinstance(query, LinkIndexed):
        return _read_linked(job, patch, step, query)
    if search.topic in step.offered:
        load_found(patch, query, job.received(f"answer:{search.topic}") or _table(job, query, chunks[:0]))
    elif state.rows_in(chunks) > tasks.SMALL_ROWS and search.query.kind == "nearest":
        return _widen(job, patch, step.span, query, finder, callers)
    elif state.rows_in(chunks) <= tasks.SMALL_ROWS or (reach := reach_of(job.spec, search.query)) == np.inf:
        _read_whole(job, patch, query, chunks)
    else:
        load_found(patch, query, _table(job, query, chunks[state.gaps(step.span, chunks) <= reach]))
    _index(patch, query, search.topic in step.offered)


def _read_linked(job: Job, patch: Patch, step: Behave, query: LinkIndexed) -> None:
    """A shuffle brings a link once for each of its ends that is a caller, and an agent once for each link."""
    search, is_shuffled = query.search, query.search.topic in step.offered
    of_links = topic_of(replace(search.lookup, is_of_links=True))
    for (agents,), topic, names in (
        (query.sources, search.topic, search.names),
        (query.links, of_links, {*search.link_names, *ENDS}),
    ):
        chunks = job.state.chunks_of(agents.kind)[: 0 if is_shuffled else None]
        if table := job.received(f"answer:{topic}"):
            agents.load(take(table, np.unique(table["id"], return_index=True)[1]))
        else:
            agents.load(job.state.table(agents.kind, chunks, names))
    ids = patch.agents[step.span.type].read("id")
    query.near[0].load({"id": ids if step.span.type in query.near[0].kind.covers else ids[:0]})
    _index(patch, query)


def _table(job: Job, query: Indexed, chunks: np.ndarray) -> Table:
    return job.state.table(query.search.type, chunks, query.search.names)


def _index(patch: Patch, query: Indexed, is_shuffled: bool = False) -> None:
    """A shuffle has ranked the agents already, and brought the ranks as their keys."""
    ops = {keyed.key_by_rank: keyed.key_by_field} if is_shuffled else {}
    query.index.is_wanted = True
    sorting = [step._replace(op=ops.get(step.op, step.op)) for step in query.sorting]
    patch.run([*query.needs.values(), *sorting, *query.copying])


def _read_whole(job: Job, patch: Patch, query: Indexed, chunks: np.ndarray) -> None:
    """Only the columns that have changed since the patch last had them, so that the index may last."""
    state, numbers, held = job.state, chunks.tolist(), patch.notes.get(query, {})
    keys = {name: [state.chunks[number].columns[name] for number in numbers] for name in query.search.names}
    keys |= {ADDRESS: [keys["id"], [state.addresses[number] for number in numbers]], KEY: keys["id"]}
    if changed := {name for name in keys if keys[name] != held.get(name)}:
        table = state.table(query.search.type, chunks, changed - {ADDRESS, KEY})
        query.sources[0].load({name: table.get(name, table["id"]) for name in changed})
    patch.notes[query] = keys


def _widen(job: Job, patch: Patch, span: Span, query: Indexed, finder: Finder, callers: np.ndarray) -> None:
    """Reads the closest chunks, then more for as long as an unread one could hold someone closer."""
    state, space, within = job.state, job.spec.space, query.search.query.radius
    gaps = state.gaps(span, chunks := state.chunks_of(query.search.type))
    unread = chunks[np.argsort(gaps, kind="stable")][: np.count_nonzero(gaps <= within)]
    spots = np.zeros((len(callers), 4))
    spots[:, 0], spots[:, 1] = (patch.agents[span.type].read(axis)[callers] for axis in space.axes)
    tables, count = [], int(np.count_nonzero(gaps == 0)) or 1
    while True:
        tables.append(_table(job, query, unread[:count]))
        load_found(patch, query, concatenate(tables))
        _index(patch, query)
        if not len(unread := unread[count:]):
            return
        reach, count = _reaches(query, finder, callers, space.kind), 4 * count + 8
        wanted, doubts = np.zeros(len(unread), bool), np.zeros(len(callers), bool)
        for place in np.flatnonzero(state.gaps(span, unread) <= reach.max()):
            doubt = gap(space, spots, state.boxes[unread[place]]) <= reach
            doubts, wanted[place] = doubts | doubt, doubt.any()
            if wanted.sum() >= count:
                doubts[:], wanted[place:] = True, True
                break
        if not doubts.any():
            return
        unread, callers, spots = unread[wanted], callers[doubts], spots[doubts]


def _reaches(query: Indexed, finder: Finder, callers: np.ndarray, space: str) -> np.ndarray:
    reaches, batch = [], _PROBED_PAIRS // (min(finder.k, query.index.count) + 1) + 1
    for first in range(0, len(callers), batch):
        finder.callers = some = np.ascontiguousarray(callers[first : first + batch])
        finder.ends.resize(len(some) + 1)
        run_once([Step(nearest.FINDERS[space], finder, query.sorting[0].part)], 0, len(some))
        reaches.append(finder.answers.view(np.float64).copy())
    return np.concatenate(reaches)
