"""Runs an interval's own steps one by one, and notes between them what concerns one agent."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dgsim_shared.errors import RunError
from dgsim_shared.records import stories
from dgsim_shared.records.spec import EVENT_STAGE
from dgsim_shared.records.stories import MOST_LISTED, Change, Story, changes_between
from dgsim_shared.records.tasks import ROW_BITS
from dgsim_stdb.state.agendas import agenda_of
from dgsim_worker.engine import births, calls, claims, effects, events, merging
from dgsim_worker.kernels import frames
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Step
from dgsim_worker.rules.populations import Columns
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tables.columns import ROW_MASK
from dgsim_worker.tracing import effect_records
from dgsim_worker.tracing.effect_records import Emitted, are_undone
from dgsim_worker.tracing.listening import Heard, Run, drafted, hear_behavior, hear_events, heard_of
from dgsim_worker.tracing.readings import inputs_of, sight_of, unmet_part
from dgsim_worker.tracing.roll import Roll, Spot


def trace(patch: Patch, steps: Iterable[Step], run: Run, agent: int) -> Story | None:
    """Compute the interval. There is no story of an agent that does not live in it."""
    tracer = _Tracer(patch, run, agent)
    for step in steps:
        tracer.take(step)
    return tracer.story()


class _Stage:
    """What is noted in one op of a stage, for another to complete."""

    def __init__(self, number: int | None, drafts: list[Drafting]) -> None:
        self.number, self.drafts = number, drafts
        self.own: list[tuple[Drafting, stories.Step]] = []
        self.emitted: list[Emitted] = []
        """The agent's own effects, and others' on it."""
        self.received: list[tuple[Emitted, stories.Step]] = []
        self.rivals: list[tuple[stories.Rival, Drafting, int]] = []
        self.spawners: list[tuple[str, np.ndarray, np.ndarray]] = []
        self.birth: stories.Step | None = None
        self.unlisted = 0
        self.is_judged = False


class _Tracer:
    def __init__(self, patch: Patch, run: Run, agent: int) -> None:
        self._patch, self._run, self._agent, self._roll = patch, run, agent, Roll(patch)
        self._spec, self._steps, self._stage = patch.inputs.model.spec, list[stories.Step](), _Stage(None, [])
        self._before = me.fields() if (me := self._roll.spot(agent)) else None
        self._told = me.fields() if me else None
        """Its fields as the story has them so far, or None while it does not live."""
        self._inputs_of = functools.cache(functools.partial(inputs_of, patch.inputs))
        self._around: dict[Any, Callable[[Step], None]] = {
            calls.choose_callers: self._choose,
            events.choose_due: self._choose,
            calls.call_behavior: self._call_behavior,
            calls.call_together: self._call_together,
            events.handle_events: self._handle_events,
            claims.arbitrate: self._arbitrate,
            effects.dispatch: self._dispatch,
            effects.apply_writes: self._apply_writes,
            merging.apply_changes: self._apply_changes,
            births.number_births: self._number_births,
        }

    def take(self, step: Step) -> None:
        self._around.get(step.op, self._run)(step)

    def story(self) -> Story | None:
        self._end_stage()
        if self._agent not in self._roll.types:
            return None
        me, interval = self._roll.spot(self._agent), self._patch.inputs.interval
        pending = agenda_of(self._spec, me.pending_events(), 0) if me else []
        self._roll.find(event.sender for event in pending[:MOST_LISTED])
        listed, unlisted, types = pending[:MOST_LISTED], len(pending[MOST_LISTED:]), self._roll.types
        return Story(
            self._agent, types[self._agent], interval, self._before, self._told, self._steps, listed, unlisted, types
        )

    def _choose(self, step: Step) -> None:
        number = self._patch.drafts[step.subject.number].rules[0].behavior.stage
        if number != self._stage.number:
            self._end_stage()
            self._stage = _Stage(number, self._patch.stages[number])
        self._run(step)

    def _call_behavior(self, step: Step) -> None:
        drafting, me = self._patch.drafts[step.subject.number], self._me_in(step.subject.table)
        if me and self._is_called(drafting.rules[0], me, me.row in step.subject.rows.view()):
            self._tell_behavior(drafting, me, hear_behavior(drafting, me, self._patch.inputs, self._run))
        else:
            self._run(step)

    def _call_together(self, step: Step) -> None:
        self._run(step)
        (gathering,) = (each for each in self._patch.gatherings.values() if each.call is step.subject)
        rule, interval = gathering.rule, self._patch.inputs.interval
        for drafting in gathering.drafts:
            if me := self._me_in(drafting.agents.table):
                callers, *seen = (
                    Columns(kind, *gathering.find(kind), where, interval).frozen("id")
                    for kind, where in [(rule.layout.me.type, rule.where), *rule.populations]
                )
                if self._is_called(rule, me, self._agent in callers):
                    heard = heard_of(drafting, me)._replace(seen=[[ids] for ids in seen])
                    self._tell_behavior(drafting, me, heard).together = len(callers)

    def _is_called(self, rule: Rule, me: Spot, is_chosen: bool) -> bool:
        """If not, this tells why."""
        if self._patch.inputs.interval % rule.behavior.every != rule.behavior.offset:
            self._tell("not_due", rule=rule.name)
            return False
        if not is_chosen:
            unmet, fields = unmet_part(self._patch.inputs, rule, me)
            inputs = inputs_of(self._patch.inputs, rule, unmet)
            self._tell("skipped", rule=rule.name, unmet=unmet, fields=fields, inputs=inputs)
        return is_chosen

    def _tell_behavior(self, drafting: Drafting, me: Spot, heard: Heard) -> stories.Step:
        """What it assigned counts as undone until it has been applied. The position has one flag for all its axes."""
        told, rule, space = self._tell_call("called", drafting, me, heard), drafting.rules[0], self._spec.space
        queries = zip(rule.behavior.queries, heard.seen, strict=True)
        told.saw = [sight_of(self._roll, me, rule, query, ids, told.effects) for query, ids in queries]
        moved = {change.field for change in changes_between(heard.before, heard.after)} & {*space.position}
        still = {*space.position} - (moved or {*space.axes})
        told.undone = [Change(name, heard.before[name], new) for name, new in heard.after.items() if name not in still]
        return told

    def _handle_events(self, step: Step) -> None:
        if not (me := self._me_in(step.subject.table)) or me.row not in step.subject.rows.view():
            return self._run(step)
        drafting = self._patch.drafts[step.subject.number]
        calls = hear_events(drafting, me, self._patch.inputs, self._run)
        # What a handler does to its own agent through `ctx` applies when it returns, so the next one sees it first.
        for heard, after in zip(calls, [*(each.before for each in calls[1:]), drafted(drafting, me)], strict=True):
            told, floats = self._tell_call("event", drafting, me, heard), heard.frame.view(np.float64)
            told.time, told.value = float(floats[frames.NOW]), float(floats[frames.VALUE])
            told.by = int(heard.frame[frames.SENDER])
            self._change(told, changes_between(heard.before, after))
        self._roll.find(told.by for _, told in self._stage.own if told.by is not None)
        return None

    def _tell_call(self, kind: str, drafting: Drafting, me: Spot, heard: Heard) -> stories.Step:
        rule, patch, mine = heard.calling.rule, self._patch, me.fields() | heard.after
        emitted = effect_records.read_effects(patch, drafting, heard.calling, heard.records)
        effect_records.find_targets(patch, self._roll, listed := emitted[:MOST_LISTED])
        told = self._tell(kind, rule=rule.name, inputs=self._inputs_of(rule), draws=heard.draws)
        told.effects, told.unlisted = [each.effect for each in listed], len(emitted) - len(listed)
        for effect in told.effects:
            if effect.kind == "spawn":  # what it passes on goes without saying
                passed_on = mine if effect.name == drafting.agents.kind.name else self._spec.space.position
                effect.fields = {n: v for n, v in effect.fields.items() if n not in passed_on or v != mine.get(n)}
            elif effect.kind == "cancel":
                effect.cancelled = [
                    e.time for e in agenda_of(self._spec, heard.calendar, 0) if e.handler == effect.name
                ]
        self._stage.own.append((drafting, told))
        self._stage.emitted += listed
        return told

    def _arbitrate(self, step: Step) -> None:
        stage, patch = self._stage, self._patch
        if self._told is not None:
            received, stage.unlisted = effect_records.aimed_at(patch, stage.drafts, self._agent)
            effect_records.find_targets(patch, self._roll, received)
            told: dict[tuple[int, int], stories.Step] = {}
            for each in sorted(received, key=lambda each: (each.agent, each.order)):
                if (call := (each.agent, each.calling.rule.rank)) not in told:
                    told[call] = self._tell("received", rule=each.calling.rule.name, by=each.agent, effects=[])
                told[call].effects.append(each.effect)
                stage.received.append((each, told[call]))
            stage.emitted += received
            stage.rivals = effect_records.rank_claims(patch, self._roll, stage.emitted)
        elif self._agent >= patch.world.next_id:
            stage.spawners = effect_records.spawners(stage.drafts)
        self._run(step)

    def _dispatch(self, step: Step) -> None:
        """By the first of these, every call that lost a claim has been marked, and no record is used up."""
        stage = self._stage
        if not stage.is_judged and (me := self._roll.spot(self._agent)):
            for drafting, told in stage.own:
                told.is_undone = bool(are_undone(drafting, me.row))
            for each, told in stage.received:
                told.is_undone = bool(are_undone(each.drafting, each.row))
            for rival, drafting, row in stage.rivals:
                rival.is_undone = bool(are_undone(drafting, row))
            for effect, drafting, _, row, *_ in stage.emitted:
                if effect.kind != "claim" and are_undone(drafting, row):
                    effect.outcome = "undone"
            effect_records.draw_sets(self._roll, stage.drafts, stage.emitted)
        stage.is_judged = True
        self._run(step)

    def _apply_writes(self, step: Step) -> None:
        """A value is told as it is stored: wrapped round an edge, or rounded to a narrow field."""
        self._run(step)
        for drafting, told in self._stage.own:
            if drafting.draft is step.subject and not (told.is_undone or drafting.is_events):
                me = self._me_in(step.subject.table)
                assert me is not None
                changes, told.undone = [Change(c.field, c.before, me.value(c.field)) for c in told.undone], []
                self._change(told, changes)

    def _apply_changes(self, step: Step) -> None:
        before = me.fields() if (me := self._me_in(step.subject.table)) else {}
        self._run(step)
        if me and ((changes := changes_between(before, me.fields())) or self._stage.unlisted):
            self._change(self._tell("settled", unlisted=self._stage.unlisted), changes)
            self._stage.unlisted = 0

    def _number_births(self, step: Step) -> None:
        self._run(step)
        stage, world = self._stage, self._patch.world
        born = world.births.view().reshape(-1, births.BIRTH_WORDS)
        ids = np.zeros(len(born), np.int64)
        for table in world.newborn:
            is_its = born[:, births.ADDRESS] >> ROW_BITS == table.number
            ids[is_its] = table.ids.values.view()[born[is_its, births.ADDRESS] & ROW_MASK]
        is_mine = born[:, births.PARENT] == self._agent
        children = dict(zip(born[is_mine, births.ORDER].tolist(), ids[is_mine].tolist(), strict=True))
        for effect, *_, agent, order in stage.emitted:
            if (effect.kind, effect.outcome, agent) == ("spawn", "done", self._agent):
                effect.target = children[order]
                self._roll.types[effect.target] = str(effect.name)
        for parent, order in born[ids == self._agent][:, [births.PARENT, births.ORDER]].tolist():
            (rule,) = (name for name, ids, orders in stage.spawners if ((ids == parent) & (orders == order)).any())
            stage.birth = stories.Step("born", stage.number, rule, parent)

    def _end_stage(self) -> None:
        """The story so far must give exactly what the patch holds."""
        stage, me = self._stage, self._roll.spot(self._agent)
        if stage.unlisted:
            self._tell("settled", unlisted=stage.unlisted)
        if me and stage.birth:
            stage.birth.fields, self._told = me.fields(), me.fields()
            self._steps.append(stage.birth)
            self._roll.find([stage.birth.by or 0])
        if not me and self._told is not None:
            ends = [self._told[end] for end in self._spec.types[self._roll.types[self._agent]].ends]
            self._tell("removed", by=next((end for end in ends if not self._roll.spot(end)), None))
            self._told = None
        children = [
            each.effect for each in stage.emitted if each.effect.kind == "spawn" and each.effect.outcome == "done"
        ]
        born = self._roll.find(each.target or 0 for each in children)
        for effect in (each for each in children if each.target not in born):  # a link, one of whose ends has gone
            effect.outcome = "dropped"
        if me and (self._told is None or changes_between(self._told, me.fields())):
            stage_name = "the events" if stage.number == EVENT_STAGE else f"stage {stage.number}"
            raise RunError(f"dgsim has a bug: it can't account for what {stage_name} did to agent {self._agent}.")

    def _me_in(self, table: Any) -> Spot | None:
        is_its = self._told is not None and self._patch.agents[self._roll.types[self._agent]].table is table
        return self._roll.spot(self._agent) if is_its else None

    def _tell(self, kind: Any, **parts: Any) -> stories.Step:
        self._steps.append(stories.Step(kind, self._stage.number, **parts))
        return self._steps[-1]

    def _change(self, told: stories.Step, changes: list[Change]) -> None:
        assert self._told is not None
        told.changes = changes
        self._told |= {change.field: change.after for change in changes}
