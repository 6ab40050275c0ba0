"""Lays out a `together` behaviour in a patch: one call on several tables, whose outcome fills in their drafts."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.error_lines import explain, place_of
from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.engine import calls
from dgsim_worker.engine.world import Call
from dgsim_worker.kernels.ops import CALLBACK
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.drafts import Drafting, buffer_of, texts_in
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.patch.program import Step
from dgsim_worker.patch.queries import index_of, sorting_steps
from dgsim_worker.profiling import meter
from dgsim_worker.rules.populations import Part, Rows, order_by_id
from dgsim_worker.rules.rule import Rule
from dgsim_worker.rules.spare_memory import SpareMemory
from dgsim_worker.rules.together import Finding, Outcome, Rooms, call_together
from dgsim_worker.search import indexes, keyed
from dgsim_worker.tables.texts import Texts


class Gathering:
    def __init__(self, rule: Rule, agents: Mapping[str, Agents], drafts: Sequence[Drafting], inputs: Inputs) -> None:
        self.rule, self._inputs, self.errors = rule, inputs, list[BaseException]()
        self.drafts = [each for each in drafts if each.rules[0] is rule]
        self.call = Call(is_interpreted=True)
        mirrors = _Mirrors(
            self.drafts, [each for each in drafts if each.rules[0].behavior.stage == rule.behavior.stage]
        )
        self.noting = [Step(indexes.open_index, each, f"rule:{rule.name}") for each in mirrors.watchers]
        """Steps for when the stage's own writes are in place, and nothing else is."""
        self.find = _Tables(agents).find
        on_tables = partial(_on_tables, rule, self.find, self.drafts, inputs, mirrors)
        self._callback = _callback(on_tables, self.call, self.errors)
        self.call.loop = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.calling = Step(calls.call_together, self.call, f"rule:{rule.name}")
        """For a patch that holds the whole world."""

    def outcomes(self, find: Finding) -> dict[str, Outcome]:
        """For agents that the patch does not hold."""
        self.call.is_running = True
        try:
            return _outcomes(self.rule, find, self._inputs, SpareMemory(), None)
        finally:
            self.call.is_running = False

    def ordering(self, agents: Agents) -> list[Step]:
        """Steps that keep a large table in the order of its ids, so that its columns need only be copied."""
        index, part = index_of([agents], None, [], []), self.calling.part
        index.may_adopt = True
        adopting = indexes.begin_adopting, indexes.adopt, indexes.end_adopting
        return [
            *sorting_steps(index, part, keyed.spare_sorted, keyed.key_by_field),
            *(Step(op, index, part, op is indexes.adopt) for op in adopting),
        ]


def deliver(outcome: Outcome, drafting: Drafting, texts: Texts) -> None:
    """Leave the draft as each agent's own call would have."""
    agents, layout, records = drafting.agents, drafting.rules[0].layout, outcome.records
    for name, marks in outcome.assigned.items():
        flags = drafting.writes[name].assigned.marks.view(np.bool_)[: len(marks)]
        flags |= marks
    groups = set(map(layout.group_of, outcome.assigned))
    for name, write in drafting.writes.items():
        if layout.group_of(name) in groups:
            agents.fill(buffer_of(write), name, outcome.values[name] if name in outcome.values else agents.read(name))
            write.is_doubtful = True
    drafting.parts[0][0].call.records.assign(records)
    if len(outcome.texts):
        held, places = drafting.parts[0][0].call.records.view().reshape(records.shape), texts_in(records)
        held[places] = texts.numbered(outcome.texts)[records[places]]


class _Tables:
    def __init__(self, agents: Mapping[str, Agents]) -> None:
        self._agents, self._orders = agents, dict[str, tuple[list[int], Rows]]()

    def find(self, kind: AgentType) -> tuple[list[Part], Rows]:
        covered = [self._agents[name] for name in kind.covers]
        parts = [
            Part(each.kind.name, each.table.number << ROW_BITS, each.table.rows, partial(_read, each))
            for each in covered
        ]
        stamps = [each.table.ids.stamp for each in covered]
        if kind.name not in self._orders or self._orders[kind.name][0] != stamps:
            self._orders[kind.name] = stamps, order_by_id(parts)
        return parts, self._orders[kind.name][1]


class _Mirrors:
    """Tells for which fields the arrays that the last call left are still the columns' values."""

    def __init__(self, own: Sequence[Drafting], stage: Sequence[Drafting]) -> None:
        self.memory, self._agents = SpareMemory(), [each.agents for each in own]
        rivals = (each for each in stage if each.agents in self._agents and each not in own)
        self._contested = {name for each in rivals for name in each.writes}
        self.watchers = [index_of([each], None, [[c] for c in each.columns.values()], []) for each in self._agents]
        """Opening one sets its stamp to that of the newest column, or later."""
        for watcher in self.watchers:
            watcher.may_adopt = True

    def is_current(self, name: str) -> bool:
        """A column with a check may have had its values mended."""
        return name not in self._contested and all(
            not each.columns[name].check and each.columns[name].stamp <= watcher.stamp
            for each, watcher in zip(self._agents, self.watchers, strict=True)
        )


def _read(agents: Agents, name: str) -> np.ndarray:
    return agents.read(name) != 0 if agents.kind.fields[name].kind == "bool" else agents.read(name)


def _room(drafts: Sequence[Drafting], type_name: str, name: str) -> np.ndarray | None:
    drafting = next(each for each in drafts if each.agents.kind.name == type_name)
    is_float = drafting.agents.kind.fields[name].kind in ("float", "vector")
    return drafting.agents.read(name, buffer_of(drafting.writes[name])) if is_float else None


def _on_tables(rule: Rule, find: Finding, drafts: Sequence[Drafting], inputs: Inputs, mirrors: _Mirrors) -> None:
    mirrors.memory.forget(mirrors.is_current)
    if inputs.interval % rule.behavior.every == rule.behavior.offset:
        outcomes = _outcomes(rule, find, inputs, mirrors.memory, partial(_room, drafts))
        for each in drafts:
            if each.agents.kind.name in outcomes:
                deliver(outcomes.pop(each.agents.kind.name), each, inputs.texts)
        mirrors.memory.forget()


def _outcomes(
    rule: Rule, find: Finding, inputs: Inputs, memory: SpareMemory, rooms: Rooms | None
) -> dict[str, Outcome]:
    try:
        outcomes = call_together(rule, find, inputs.model.spec.seed, inputs.for_interpreter()[1], memory, rooms)
    except (Exception, SystemExit) as error:
        heading = f"{rule.title} failed in interval {inputs.interval}: "
        raise RunError(explain(error, heading, place_of(rule.function))) from error
    meter.counts[f"calls:{rule.name}"] += bool(outcomes)
    return outcomes


def _callback(work: Callable[[], None], call: Call, errors: list[BaseException]) -> Any:
    def loop(first: int, last: int) -> None:
        try:
            work()
            call.is_running = False
        except BaseException as error:
            errors.append(error)

    return CALLBACK(loop)
