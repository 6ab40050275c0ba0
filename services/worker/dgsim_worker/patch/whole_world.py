"""A patch that holds the whole world: its one program for an interval, and the way between it and a manifest."""

import math
import time
from collections.abc import Callable, Iterable
from itertools import accumulate

from msgspec.structs import replace

from dgsim_shared.records.spec import EVENT_STAGE
from dgsim_shared.records.versions import Chunk, Manifest
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.digest import costs_sum, digest_of
from dgsim_stdb.state.pending_events import split
from dgsim_stdb.state.tables import take
from dgsim_worker.engine import births, claims, event_heaps, merging
from dgsim_worker.engine.world import END, TIME, Barrier
from dgsim_worker.frozen_state import State
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.digesting import Digester
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Program, Step
from dgsim_worker.patch.stretch import Stretch

SAVED_ROWS = 16_384
"""No task reads these chunks by their boxes, so they can be large, and then cost less to keep."""
_FEW_CHUNKS = 8
"""More are loaded a field at a time, to save memory."""


class WholeWorld:
    """It is kept among its patch's notes, so it does not refer to the patch."""

    def __init__(self, patch: Patch) -> None:
        adopted: set[Agents] = set()
        stages = [stage_steps(patch, drafts, stage, adopted) for stage, drafts in patch.stages.items()]
        for gathering in patch.gatherings.values():
            behavior = gathering.rule.behavior
            for agents in (each.agents for each in gathering.drafts if behavior.every == 1):
                if agents not in adopted:
                    adopted.add(agents)
                    stages[list(patch.stages).index(behavior.stage)][:0] = gathering.ordering(agents)
        measuring = patch.measuring()
        self.measuring = Program(measuring)
        # Texts that an interpreted rule makes get their place in the alphabet only between two programs.
        is_apart = patch.texts.are_ordered and not patch.inputs.model.is_compiled
        pieces = [*stages, measuring] if is_apart else [[*(step for steps in stages for step in steps), *measuring]]
        self.programs = list(map(Program, pieces))
        self.stretch = Stretch(patch, self.programs[0])
        """Only for a model that is wholly compiled, which has one program."""
        self.holds: tuple[str, int, str] | None = None
        """The run, the generation and the key of `manifest`, while the tables are as that says."""
        self.manifest = Manifest({}, 0)
        self.new_costs: dict[str, bytes] = {}
        """Those that have come into force since `manifest` was saved."""
        self._saved_at, self.save_s = 0, 0.0
        self._digester, self._sums = Digester(), dict[str, int]()
        self._agents, self._world, self._clock = patch.agents, patch.world, patch.commons.clock

    def load(self, state: State, release: Callable[[Iterable[str]], None] = lambda keys: None) -> None:
        began_s = time.perf_counter()
        self._sums.clear()
        self.new_costs.clear()
        for name, agents in self._agents.items():
            chunks = state.own_chunks(name)
            fields = list(agents.kind.fields)
            for some in [fields] if len(chunks) <= _FEW_CHUNKS else [[field] for field in fields]:
                agents.load(state.stored(agents.kind, chunks, some))
                release(chunk.columns[field] for chunk in state.manifest.chunks[name] for field in some)
            if agents.table.heaps:
                agents.load_events(state.calendar(chunks))
        self.manifest, self._world.next_id, self._saved_at = state.manifest, state.manifest.next_id, int(self._clock[0])
        self.save_s = time.perf_counter() - began_s  # the best guess until there has been a save

    def save(self, writer: ChunkWriter) -> str:
        """Bring `manifest` up to date, and give its digest. What has not changed since it last was keeps its blobs."""
        began_s = time.perf_counter()
        chunks = {
            name: self._chunks(agents, self.manifest.chunks[name], writer) for name, agents in self._agents.items()
        }
        costs = self.manifest.costs
        costs = costs | {name: writer.blob(data, costs.get(name)) for name, data in self.new_costs.items()}
        self.new_costs.clear()
        self.manifest = replace(self.manifest, chunks=chunks, next_id=self._world.next_id, costs=costs)
        self._saved_at, self.save_s = int(self._clock[0]), time.perf_counter() - began_s
        return digest_of([*self._sums.values(), costs_sum(costs)])

    def _chunks(self, agents: Agents, old: list[Chunk], writer: ChunkWriter) -> list[Chunk]:
        kind, rows, heaps, axes = agents.kind, agents.table.rows, agents.table.heaps, agents.space.axes
        names = [name for name in kind.fields if agents.columns[name].stamp > self._saved_at]
        names += axes if not set(axes).isdisjoint(names) else ()
        bounds, olds = [0, *accumulate(chunk.rows for chunk in old)], list[Chunk | None](old)
        is_cut_anew = "id" in names or (bool(names) and len(old) > math.ceil(rows / SAVED_ROWS))
        if is_cut_anew:
            names, bounds = list(kind.fields), [*range(0, rows, SAVED_ROWS), rows]
            olds = [None] * (len(bounds) - 1)
        table, new = agents.stored(names), old
        if table:
            new = [
                writer.chunk(kind, take(table, slice(*span)), chunk)
                for *span, chunk in zip(bounds, bounds[1:], olds, strict=False)
            ]
        has_new_events = heaps and (is_cut_anew or heaps.stamp > self._saved_at)
        if names or has_new_events or kind.name not in self._sums:
            self._sums[kind.name] = self._digester.hash_sum(agents, events := agents.events())
            new = list(map(writer.with_events, new, split(events, bounds))) if has_new_events else new
        return new


def stage_steps(patch: Patch, drafts: list[Drafting], stage: int, adopted: set[Agents]) -> list[Step]:
    """The first `Near` that sorts a whole table may leave it in that order, so that comes before any row is named."""
    queries, steps = list(dict.fromkeys(query for each in drafts for query in each.queries)), list[Step]()
    leading = []
    for each in drafts:
        for query in each.queries:
            is_fit = query.way == "near" and query.index.is_plain and each.draft.every == 1
            if is_fit and query.sources[0] not in adopted:
                adopted.add(query.sources[0])
                leading.append(query)
                steps += query.sorting + query.adoption()
    steps += {
        key: step for needs in [q.needs for q in queries] + [d.needs for d in drafts] for key, step in needs.items()
    }.values()
    steps += [each.choosing for each in drafts]
    steps += [step for query in queries for step in (*(() if query in leading else query.sorting), *query.copying)]
    steps += [each.calling for each in drafts if not each.is_together]
    gatherings = [each for each in patch.gatherings.values() if each.rule.behavior.stage == stage]
    steps += [each.calling for each in gatherings]
    steps += patch.lodging(drafts)
    used, world = set[str]().union(*(each.effects for each in drafts)), patch.world
    steps += [Step(claims.arbitrate, world)] * bool(used) + patch.settling(drafts)
    steps += [step for each in gatherings for step in each.noting]
    barriers = [Barrier(world=world, table=table, time=END if stage == EVENT_STAGE else TIME) for table in world.tables]
    steps += [Step(merging.apply_changes, barrier) for barrier in barriers if used & {"add", "set"}]
    steps += [
        Step(event_heaps.receive_events, table, "events")
        for table in world.tables
        if table.heaps and used & {"schedule", "cancel"}
    ]
    before, after = patch.links.untying(world, patch.agents) if used & {"remove", "spawn"} else ([], [])
    steps += before + [Step(merging.apply_removals, barrier) for barrier in barriers if "remove" in used]
    steps += [Step(op, barriers[0]) for op in (births.number_births, births.add_births) if "spawn" in used]
    return steps + after
