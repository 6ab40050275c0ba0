"""Lays out a rule's calls on one table of a patch: the columns that they write to, and a frame for each thread."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dgsim_shared.modeling.dates import span_s
from dgsim_worker.engine import calls, events
from dgsim_worker.engine.world import TIME, Call, Draft, Flags, World, Write
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.frames import R_FORM, R_KIND, R_NAME, R_VALUE
from dgsim_worker.kernels.ops import CALLBACK, entry_of
from dgsim_worker.kernels.spaces import shape_of
from dgsim_worker.kernels.structs import address_of, place_of
from dgsim_worker.patch.agents import Agents, Needs
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.patch.links import LinkIndexed
from dgsim_worker.patch.program import Step
from dgsim_worker.patch.queries import Indexed
from dgsim_worker.profiling import meter
from dgsim_worker.rules.interpreter import Interpreter
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tables.admission import SINGLE, Fault


def texts_in(records: np.ndarray, is_compiled: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Where records have numbers of texts, which hold only in the patch that made them."""
    is_text = np.zeros(records.shape, bool)
    if not is_compiled:
        is_text[:, R_NAME] = records[:, R_KIND] == frames.LOG
        is_text[:, R_VALUE] = (records[:, R_KIND] <= frames.BORN_WITH) & (records[:, R_FORM] == frames.TEXT)
    rows, words = is_text.nonzero()
    return rows, words


def buffer_of(write: Write) -> Any:
    return write.column.spare if write.is_first else write.own


class Calling:
    """One `Call`, and all that Python keeps of it."""

    def __init__(self, drafting: "Drafting", rule: Rule, queries: Sequence[Indexed], inputs: Inputs) -> None:
        layout, agents, writes, needs = rule.layout, drafting.agents, drafting.writes, drafting.needs
        self.rule, self.words, self._inputs = rule, np.zeros(layout.words, np.int64), inputs
        self.errors: list[BaseException] = []
        """What the interpreter could not raise."""
        self._held: Mapping[str, Any] = {}
        self._floats = self.words.view(np.float64)
        finders = [
            each.finder(agents, needs, inputs.stream(rule, f"query {n}", each.search.query.kind == "sample"))
            for n, each in enumerate(queries)
        ]
        links, seeds = dict[int, int](), np.zeros(calls.MOST_CALLS, np.int64)
        for name, word in layout.me.words.items():
            write = writes.get(name)
            links[word] = address_of(buffer_of(write)) if write else place_of(agents.columns[name], "values")
            if write:
                links[layout.me.word + layout.me.flags(name)] = address_of(write.assigned.marks)
        if layout.aims:
            links[layout.me.word + calls.ADDRESSES] = place_of(agents.addresses(needs), "values")
        for place, column in enumerate(agents.points(needs) if layout.me.has_points and queries else ()):
            links[layout.me.word + calls.POINT_A + place] = place_of(column, "values")
        for block, each in zip(layout.seen, queries, strict=True):
            links |= {word: each.word_of(name) for name, word in block.words.items()}
            links |= dict(enumerate(each.point_words(), block.word + calls.POINT_A))
            links |= {block.word + calls.ADDRESSES: each.address_word()} if layout.aims else {}
            if block.link and isinstance(each, LinkIndexed):
                words = block.link.words | ({ADDRESS: block.link.word + calls.ADDRESSES} if layout.aims else {})
                links |= {word: each.link_word_of(name) for name, word in words.items()}
        links |= {placed.word: source for path, placed in layout.used if (source := inputs.word_of(path))}
        if layout.is_event:
            self.words[[frames.ROWS, frames.SEEDS]] = address_of(self.words) + 8 * frames.ROW, address_of(seeds)
        else:
            links |= {frames.ROWS: address_of(drafting.draft.rows), frames.NOW: inputs.address + 8 * TIME}
            self.words[frames.SERIAL] = rule.first_serial
        self._floats[frames.WIDTH : frames.WRAP + 1] = shape_of(layout.space)
        self.call = Call(
            is_interpreted=not rule.loop,
            frame=self.words,
            links=np.array([len(links), *(word for pair in links.items() for word in pair)], np.int64),
            finders=finders,
            rank=rule.rank,
            stage=rule.behavior.stage,
            first_order=0 if layout.is_event else rule.rank << 32,
            stream=inputs.stream(rule, "rng", layout.draws),
            seeds=seeds,
            claim_lots=inputs.stream(rule, "claim", "claim" in layout.effects),
            set_lots=inputs.stream(rule, "set", "set" in layout.effects),
            texts=np.array([len(layout.texts), *map(inputs.texts.number_of, layout.texts)], np.int64),
            saved=[writes[name] for name in layout.writable],
            rounded=[
                column
                for column in (agents.columns[name] for name in layout.writable)
                if column.is_position or column.check >= SINGLE
            ],
            fault=Fault(),
        )
        self.call.before.resize(sum(write.column.width for write in self.call.saved))
        self.words[frames.RECORDS] = address_of(self.call.records)
        self.interpreter = Interpreter(layout, self.words, inputs.texts)
        self._callback: Any = None if rule.loop else _callback(self.interpreter, rule, inputs, self.call, self.errors)
        self.call.loop = self.loop = ctypes.cast(self._callback or entry_of(rule.loop), ctypes.c_void_p).value or 0

    def set_values(self, values: Mapping[str, Any]) -> None:
        """The parameters and the layers."""
        self._held = values
        for path, placed in self.rule.layout.used:
            if isinstance(value := values.get(path, 0), np.ndarray):
                self.words[placed.word : placed.word + 1 + value.ndim] = address_of(value), *value.shape
            else:
                (self._floats if placed.kind is float else self.words)[placed.word] = (
                    span_s(value) if placed.stands_for else value
                )

    def account(self, part: str) -> None:
        call, name = self.call, self.rule.name
        if call.calls:
            meter.move(part, f"rule:{name}", call.rule_ns / 1e9)
            meter.move(part, f"search:{name}", call.search_ns / 1e9)
            meter.counts[f"calls:{name}"] += call.calls
            meter.counts[f"seen:{name}"] += call.seen
            call.calls = call.seen = call.rule_ns = call.search_ns = 0


def _callback(interpreter: Interpreter, rule: Rule, inputs: Inputs, call: Call, errors: list[BaseException]) -> Any:
    def loop(first: int, last: int) -> None:
        try:
            interpreter.run(rule.function, inputs.for_interpreter(), first, last)
            call.is_running = False
        except BaseException as error:
            errors.append(error)

    return CALLBACK(loop)


class Drafting:
    """One `Draft`: of a behaviour, or of all of a type's handlers. `written` has the stage's earlier writes."""

    def __init__(
        self,
        world: World,
        agents: Agents,
        rules: Sequence[Rule],
        queries: Sequence[Indexed],
        inputs: Inputs,
        written: set[Any],
        threads: int,
    ) -> None:
        self.agents, self.rules, self.queries, self.needs = agents, rules, queries, Needs()
        layout, behavior, spec = rules[0].layout, rules[0].behavior, rules[0].layout.spec
        self.is_events, self.effects = layout.is_event, set[str]().union(*(rule.layout.effects for rule in rules))
        names = {name for rule in rules for name in rule.layout.writable}
        if self.is_events and self.effects & {"add", "set"}:
            names = agents.kind.fields.keys() - {"id"}
        self.is_together = behavior.together
        """Then `Gathering` makes the call, and puts the condition itself."""
        self.names = names.union(*(rule.names for rule in rules))
        """The fields that its calls need."""
        self.flags: dict[str, Flags] = {"": Flags()} if self.is_events else {}
        self.writes: dict[str, Write] = {}
        for name in sorted(names):
            flags, column = (
                self.flags.setdefault("" if self.is_events else layout.group_of(name), Flags()),
                agents.columns[name],
            )
            self.writes[name] = Write(column=column, assigned=flags, is_first=column not in written)
            written.add(column)
        self.draft = Draft(
            world=world,
            table=agents.table,
            every=behavior.every,
            offset=behavior.offset,
            test=agents.filter(rules[0].where.term if rules[0].where and not self.is_together else None),
            indexes=[each.index for each in queries],
            writes=list(self.writes.values()),
            flags=list(self.flags.values()),
            is_events=self.is_events,
            taken=np.zeros(1, np.int64),
        )
        self.draft.lost = Flags()
        self.parts = [[Calling(self, rule, queries, inputs) for rule in rules] for _ in range(threads)]
        ranks = range(len(spec.behaviors), len(spec.rules)) if self.is_events else [rules[0].rank]
        by_rank = [{each.rule.rank: each.call for each in part} for part in self.parts]
        self.draft.calls = [part.get(rank) for part in by_rank for rank in ranks]  # type: ignore[misc]
        self.part = "events" if self.is_events else "effects"
        self.choosing = Step(
            events.choose_due if self.is_events else calls.choose_callers,
            self.draft,
            "events" if self.is_events else f"rule:{rules[0].name}",
        )
        self.calling = Step(
            events.handle_events if self.is_events else calls.call_behavior, self.draft, self.part, True
        )

    def account(self) -> None:
        for part in self.parts:
            for each in part:
                each.account(self.part)
