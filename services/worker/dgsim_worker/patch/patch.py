"""A patch, and the pool of them that a loaded model keeps from one task to the next."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from dgsim_shared.records.spec import AgentType, Field
from dgsim_shared.records.tasks import Tally
from dgsim_worker.engine import births, claims, effects
from dgsim_worker.engine.world import Barrier, World
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels.frames import CALL
from dgsim_worker.patch.agents import Agents, Commons, Needs
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.faults import raise_for_call, raise_for_fault
from dgsim_worker.patch.gathering import Gathering
from dgsim_worker.patch.links import LinkIndexed, Links
from dgsim_worker.patch.measuring import Measuring
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.patch.queries import KEY, Indexed, copying_steps, index_of, sorting_steps
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.rules.rule import Rule, Search
from dgsim_worker.search import keyed
from dgsim_worker.tables.admission import Fault, FaultError
from dgsim_worker.tables.sorting import Sorter

_ADDRESS, _KEY = (Field(name, "int", "<i8") for name in (ADDRESS, KEY))
_PLACE = tuple(Field(name, "float", "<f8") for name in ("@x", "@y"))
_MOST_TEXTS = 2**20
"""A text keeps its number after it has gone out of use, so a patch that has many more than agents is made anew."""

BORROWED: set["Patch"] = set()
"""Those that are in use, for another thread to see which call is under way."""


class Patch:
    """With `is_whole`, its tables hold the whole world, and queries look into them.

    Otherwise they hold a task's span, and each query has a table of its own for what the task has read.
    """

    def __init__(self, model: LoadedModel, is_whole: bool, threads: int) -> None:
        spec, self.is_whole, self.threads = model.spec, is_whole, threads
        self.commons = commons = Commons(model)
        self.texts, self.inputs = commons.texts, commons.inputs
        self.agents = {name: Agents(commons, kind, has_events=True) for name, kind in spec.types.items()}
        self.newborn = {name: Agents(commons, kind) for name, kind in spec.types.items()}
        self.world = World(
            tables=[each.table for each in self.agents.values()],
            newborn=[each.table for each in self.newborn.values()],
            inputs=self.inputs.words,
            name_bits=len(commons.names).bit_length(),
            handlers=len(spec.events),
            sorter=Sorter(),
            fault=Fault(),
        )
        self._lay_out_directory(any("log" in rule.layout.effects for rule in model.rules))
        self.links = Links(spec, is_whole and any(rule.layout.effects & {"spawn", "remove"} for rule in model.rules))
        self.queries = {search: self._indexed(model, rule, search) for rule in model.rules for search in rule.searches}
        self.stages: dict[int, list[Drafting]] = {}
        for stage in sorted({rule.stage for rule in spec.rules}):
            self.stages[stage] = self._drafts([rule for rule in model.rules if rule.behavior.stage == stage])
        self.drafts = [each for stage in self.stages.values() for each in stage]
        for number, each in enumerate(self.drafts):
            each.draft.number = number
        self.gatherings = {
            rule.rank: Gathering(rule, self.agents, self.drafts, self.inputs)
            for rule in model.rules
            if rule.behavior.together
        }
        self.metrics = {
            metric.name: Measuring(metric, model.metrics.filters.get(metric.name), self._covered(spec.types[metric.of]))
            for metric in model.metrics.tallied
        }
        self.notes: dict[Any, Any] = {}
        """What its users remember about what it holds."""

    @property
    def rows(self) -> int:
        return sum(each.table.rows for each in self.agents.values())

    def set_values(self, part: int) -> None:
        """On the thread that will make that part's calls, since each has its own view of a network."""
        values = self.inputs.model.values()
        for drafting in self.drafts:
            for each in drafting.parts[part]:
                each.set_values(values)

    def run(self, steps: Iterable[Step]) -> None:
        self.texts.update_ranks()
        run_once(steps)

    def lodging(self, drafts: Sequence[Drafting]) -> list[Step]:
        return [Step(claims.lodge, each.draft) for each in drafts if each.effects]

    def settling(self, drafts: Sequence[Drafting]) -> list[Step]:
        """From knowing who lost, to own writes in place and all else on its way."""
        aiming = [each for each in drafts if any(rule.layout.aims for rule in each.rules)]
        steps = [*self._finding_refs * bool(aiming), *(Step(claims.undo_lost, each.draft) for each in aiming)]
        steps += [Step(effects.dispatch, each.draft) for each in drafts if each.effects]
        for first, second in combinations(drafts, 2):
            for group in sorted(first.flags.keys() & second.flags.keys()) if first.agents is second.agents else ():
                name = next(
                    write.column.name for write in first.writes.values() if write.assigned is first.flags[group]
                )
                flags = {"first_flags": first.flags[group], "second_flags": second.flags[group]}
                steps.append(
                    Step(
                        effects.refuse_conflicts,
                        effects.Rivals(first=first.draft, second=second.draft, name=name, **flags),
                    )
                )
        return steps + [Step(effects.apply_writes, each.draft) for each in drafts if each.writes]

    def ranks(self, ids: np.ndarray, orders: Any = 0) -> np.ndarray:
        """Places in the order of births, whose parents have these ids."""
        table, self.world.next_id = self.world.newborn[0], 0
        self.world.births.assign(np.column_stack(np.broadcast_arrays(0, orders, ids, np.arange(len(ids)))))
        table.rows = len(ids)
        run_once([Step(births.number_births, Barrier(world=self.world))])
        table.rows = self.world.births.used = 0
        return table.ids.values.view()[: len(ids)].copy()

    def measuring(self) -> list[Step]:
        return [step for each in self.metrics.values() for step in each.steps]

    def tallies(self) -> dict[str, Tally]:
        return {name: each.tally() for name, each in self.metrics.items()}

    def account(self) -> None:
        for each in self.drafts:
            each.account()

    def explain(self, error: Exception) -> None:
        """Raise it in words, if an op has raised it."""
        for gathering in self.gatherings.values():
            if gathering.call.is_running:  # with no error, a signal's handler raised just as Python was entered
                raise gathering.errors.pop() if gathering.errors else KeyboardInterrupt
        for drafting in self.drafts:
            callings = [each for part in drafting.parts for each in part]
            for calling in sorted(callings, key=lambda each: each.words[CALL]):  # the call that one thread would blame
                if calling.call.fault.code:
                    raise_for_fault(calling.call.fault, self.commons.names, self.inputs)
                if calling.call.is_running:
                    raise_for_call(drafting, calling, self.inputs, error)
        if isinstance(error, FaultError):
            raise_for_fault(self.world.fault, self.commons.names, self.inputs)

    def _lay_out_directory(self, has_places: bool) -> None:
        needs, sources, places = Needs(), list(self.agents.values()), list[Any]()
        if not self.is_whole and sources:
            self.listed = Agents(self.commons, sources[0].kind, extras=(_ADDRESS, *_PLACE))
            """Those whom the task's `Ref`s may name."""
            sources, places = [self.listed], [[self.listed.columns[field.name] for field in _PLACE]]
        elif has_places:
            places = [each.position(needs) if each.kind.spatial else [None, None] for each in sources]
        copies = [[each.addresses(needs) for each in sources], *zip(*places, strict=True)]
        self.world.directory = index = index_of(sources, None, [], copies)
        self._finding_refs = [
            *needs.values(),
            *sorting_steps(index, "lookups", keyed.key_by_field),
            *copying_steps(index, "lookups"),
        ]

    def _indexed(self, model: LoadedModel, rule: Rule, search: Search) -> Indexed:
        def sources(kind: AgentType) -> list[Agents]:
            return self._covered(kind) if self.is_whole else [Agents(self.commons, kind, extras=(_ADDRESS, _KEY))]

        if (link := search.block.link) is None:
            return Indexed(model.spec, model.layers, rule, search, sources(search.type))
        near = model.spec.types[link.type.ends[search.query.sides[0][0]]]
        tables = sources(near), sources(search.type), sources(link.type)
        return LinkIndexed(model.spec, rule, search, self.links, tables, model.layers)

    def _covered(self, kind: AgentType) -> list[Agents]:
        return [self.agents[name] for name in kind.covers]

    def _drafts(self, rules: list[Rule]) -> list[Drafting]:
        drafts, written = [], set[Any]()
        for name, agents in self.agents.items():
            mine = [rule for rule in rules if name in rule.layout.me.type.covers]
            for group in [mine] if mine and mine[0].layout.is_event else [[rule] for rule in mine]:
                queries = [self.queries[search] for search in group[0].searches]
                drafts.append(Drafting(self.world, agents, group, queries, self.inputs, written, self.threads))
        return drafts


@contextlib.contextmanager
def borrowed(model: LoadedModel, is_whole: bool, threads: int = 1) -> Iterator[Patch]:
    """A patch for this thread alone. One in which anything has failed is not used again."""
    if not is_whole:
        model.drop_large_patches(only_whole=True)
    idle = model.idle_patches.setdefault(
        (is_whole, threads, *model.spec.cells.items(), *model.spec.features.items()), []
    )
    try:
        patch = idle.pop()
    except IndexError:
        patch = Patch(model, is_whole, threads)
    with using(patch, model):
        yield patch
    if len(patch.texts.all) < _MOST_TEXTS + 2 * patch.rows * len(patch.commons.names):
        idle.append(patch)


@contextlib.contextmanager
def using(patch: Patch, model: LoadedModel) -> Iterator[None]:
    """For the length of a task."""
    patch.inputs.model = model
    patch.set_values(0)
    BORROWED.add(patch)
    try:
        yield
    except Exception as error:
        patch.explain(error)
        raise
    finally:
        BORROWED.remove(patch)
    patch.account()
    del patch.inputs.model
