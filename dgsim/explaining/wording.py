"""Puts a story into words. Long lists are cut short here, and are whole in its JSON."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

from dgsim.explaining.outline import Line, Span, Words, faint, instant, joined, line, spelled
from dgsim.explaining.phrases import FEW, Phrases, rule_name
from dgsim.terminal.printing import counted
from dgsim_shared.records.spec import EVENT_STAGE, Query, Spec
from dgsim_shared.records.stories import Draw, Fields, Pending, Sight, Sighting, Step, Story, changes_between

T = TypeVar("T")

_SOME, _MANY = 12, 40


def outline(story: Story, spec: Spec) -> list[Line]:
    return list(_Teller(story, spec).lines())


class _Teller:
    def __init__(self, story: Story, spec: Spec) -> None:
        self._story, self._spec, self._kind = story, spec, spec.types[story.type]
        self._say = Phrases(story, spec)

    def lines(self) -> Iterator[Line]:
        story, spec, at = self._story, self._spec, self._story.interval
        when = f" ({instant(spec, at * spec.dt)})" if spec.start or spec.dt != 1 else ""
        yield line(0, Span(f"{story.type} {story.agent}, from interval {at} to {at + 1}", "title"), faint(when))
        yield from self._summary()
        for stage, steps in groupby(story.steps, lambda step: step.stage):
            name = "Interventions" if stage is None else "Events" if stage == EVENT_STAGE else f"Stage {stage}"
            yield line(0, Span(name, "heading"), is_apart=True)
            for kind, alike in groupby(steps, lambda step: step.kind):
                yield from self._steps(kind, list(alike))
        if not story.steps:
            yield line(0, "No rule was called for it, and nobody did anything to it.", is_apart=True)
        if story.pending:
            yield line(0, Span("Still to come", "heading"), is_apart=True)
            yield from _some(story.pending, FEW, self._pending, 1, "event", story.unlisted_pending)

    def _summary(self) -> Iterator[Line]:
        before, after = self._story.before, self._story.after
        if before is None or after is None:
            fate = "was removed" if before is not None else "was born" if after is not None else "was born and removed"
            known = self._say.values(before or after or {})
            yield line(
                1, Span(fate, "value"), faint(". It had " if before else ", and now has ", known) if known else ""
            )
            return
        changes = changes_between(before, after)
        yield from (line(1, self._say.change(change)) for change in changes)
        if same := {name: value for name, value in before.items() if name not in {each.field for each in changes}}:
            yield line(1, faint("unchanged: " if changes else "nothing changed: ", self._say.values(same)))

    def _steps(self, kind: str, steps: list[Step]) -> Iterator[Line]:
        if kind != "received":
            yield from _some(steps, _MANY if kind == "event" else len(steps), getattr(self, f"_{kind}"), 1, "event")
            return
        steps.sort(key=lambda step: (step.is_undone, not any(each.kind == "remove" for each in step.effects)))
        yield from map(self._received, steps[:_SOME])
        unlisted = sum(
            each.unlisted for each in self._story.steps if (each.kind, each.stage) == ("settled", steps[0].stage)
        )
        if more := len(steps[_SOME:]) + unlisted:
            undone = 0 if unlisted else sum(step.is_undone for step in steps[_SOME:])
            yield line(
                1, faint(f"and {counted(more, 'more call')} by others", f", {undone:,} of them undone" * bool(undone))
            )

    def _intervention(self, step: Step) -> Iterator[Line]:
        yield line(1, f"someone {step.action}")
        yield from (line(2, self._say.change(change)) for change in step.changes)

    def _not_due(self, step: Step) -> Iterator[Line]:
        rule = self._behavior(step)
        soon = self._story.interval + (rule.offset - self._story.interval) % rule.every
        yield line(
            1, rule_name(step.rule), faint(f" was not due: it runs every {rule.every} intervals, and next in {soon}")
        )

    def _skipped(self, step: Step) -> Iterator[Line]:
        tested = [*self._say.pairs(step.fields), *_inputs(step.inputs)]
        facts: Words = [", but ", joined(tested, " and ")] if tested else ""
        yield line(1, rule_name(step.rule), faint(" was skipped: it needs ", Span(str(step.unmet), "code"), facts))

    def _called(self, step: Step) -> Iterator[Line]:
        undone: Words = [" ", Span("was undone, as it lost a claim", "bad")] if step.is_undone else ""
        together = faint(f" for {counted(step.together, 'agent')} together") if step.together else ""
        yield line(1, rule_name(step.rule), together, undone)
        yield from self._doings(step)

    def _event(self, step: Step) -> Iterator[Line]:
        event = self._say.event(Pending(step.time or 0.0, str(step.rule), int(step.by or 0), step.value or 0.0))
        if self._spec.has(str(step.rule)):
            yield line(1, event)
            yield from self._doings(step)
        else:
            yield line(1, event, faint(", was dropped: the run's ", Span("only", "code"), " leaves it out"))

    def _doings(self, step: Step) -> Iterator[Line]:
        if step.inputs:
            yield line(2, faint("with ", joined(_inputs(step.inputs))))
        for sight in step.saw:
            yield from self._sight(sight, {effect.target for effect in step.effects})
        draws = [list(alike) for _, alike in groupby(step.draws, lambda draw: (draw.line, draw.code))]
        yield from _some(draws, FEW, lambda alike: self._draws(alike, step.saw), 2, "line")
        yield from (line(2, self._say.claim(effect)) for effect in step.effects[:_SOME] if effect.kind == "claim")
        kept = {change.field: change.after for change in step.changes if repr(change.before) == repr(change.after)}
        changes = [line(2, self._say.change(change)) for change in step.changes if change.field not in kept]
        if kept:
            changes.append(line(2, faint("kept ", self._say.values(kept))))
        # What a handler adds to its own agent, or sets there, is part of its changes.
        is_total = step.kind == "event" and any(e.target == self._story.agent and e.fields for e in step.effects)
        yield from changes * (not is_total)
        yield from (
            line(2, faint("would have changed ", self._say.change(c)))
            for c in step.undone
            if repr(c.before) != repr(c.after)
        )
        others = [each for place, each in enumerate(step.effects) if each.kind != "claim" or place >= _SOME]
        yield from _some(others, _SOME, lambda effect: [line(2, self._say.effect(effect))], 2, "effect", step.unlisted)
        yield from (line(2, "in all, ", each.spans) for each in changes * is_total)
        if not (step.effects or step.changes or step.undone):
            yield line(2, faint("did nothing to it" if step.together else "did nothing"))

    def _received(self, step: Step) -> Line:
        effects = joined([self._say.effect(effect) for effect in step.effects[:FEW]], ", and ")
        more = f", and {counted(len(step.effects) - FEW, 'more effect')}" * (len(step.effects) > FEW)
        return line(1, self._say.agent(step.by), ", in ", rule_name(step.rule), ", ", effects, more)

    def _settled(self, step: Step) -> Iterator[Line]:
        if step.changes:
            yield line(1, "when all sets and adds had arrived")
            yield from (line(2, self._say.change(change)) for change in step.changes)

    def _born(self, step: Step) -> Iterator[Line]:
        origin: Words = (
            f"someone {step.action}"
            if step.action
            else [self._say.agent(step.by), " spawned it, in ", rule_name(step.rule)]
        )
        yield line(1, origin)
        yield from [line(2, "with ", self._say.values(step.fields))] * bool(step.fields)

    def _removed(self, step: Step) -> Iterator[Line]:
        if step.action:
            yield line(1, f"someone {step.action}")
        elif step.by is None:
            yield line(1, Span("it was removed", "bad"))
        else:
            yield line(1, Span("it vanished", "bad"), " with ", self._say.agent(step.by, self._end_type(step.by)))

    def _pending(self, event: Pending) -> Iterator[Line]:
        yield line(1, self._say.event(event))

    def _sight(self, sight: Sight, targets: set[int | None]) -> Iterator[Line]:
        query, count = sight.query, len(sight.agents)
        where: Words = [" where ", Span(query.where, "code")] if query.where else ""
        many = "no" if not count else f"{count:,}" if query.kind != "nearest" else f"the {count:,} nearest"
        yield line(2, f"saw {many.replace('the 1 ', 'the ')} {query.type}{self._reach(query)}", where)
        aimed_at = [each for each in sight.sightings if {each.agent, (each.link or each).agent} & targets]
        shown = [each for place, each in enumerate(sight.sightings) if place < FEW or each in aimed_at][:_SOME]
        for each in shown:
            away = "" if each.distance is None else f", {self._say.length(each.distance)} away"
            link: Words = (
                [", by ", self._say.agent(each.link.agent), self._having(each.link, query.link)] if each.link else ""
            )
            yield line(3, self._say.agent(each.agent), faint(self._having(each, query.type), away, link))
        if count > len(shown):
            yield line(3, faint(f"and {count - len(shown):,} more"))

    def _having(self, sighting: Sighting, owner: str | None) -> Words:
        return [" (", self._say.values(sighting.fields, owner), ")"] if sighting.fields else ""

    def _reach(self, query: Query) -> str:
        within = f" within {self._say.length(query.radius)}" if query.radius < math.inf else ""
        ways = {
            "near": within if query.radius else " at its own position",
            "nearest": within,
            "adjacent": " in the cells around",
            "linked": f" through {query.link}" + {"out": ", outward", "in": ", inward"}.get(query.direction, ""),
            "under": " under it",
            "all": " in all",
            "sample": " at random",
            "via": f" through its {query.field}",
            "members": f" whose {query.field} it is",
            "same": f" with the same {query.field}" + f", next by {query.order_by}" * bool(query.order_by),
        }
        return ways[query.kind]

    def _draws(self, draws: list[Draw], saw: list[Sight]) -> Iterator[Line]:
        def drawn(draw: Draw) -> Words:
            if draw.method != "pick":
                return Span(spelled(None, draw.value), "value")
            seen = [sight.agents for sight in saw if len(sight.agents) > draw.value]
            return self._say.agent(seen[0][draw.value]) if len(seen) == 1 else f"number {draw.value}"

        values = joined(map(drawn, draws[:FEW]))
        verb, first = "picked" if all(each.method == "pick" for each in draws) else "drew", draws[0]
        more = f" and {len(draws) - FEW:,} more" * (len(draws) > FEW)
        code: Words = [": ", Span(first.code, "code")] if first.code else ""
        yield line(2, f"{verb} ", values, more, faint(f" in line {first.line}", code))

    def _end_type(self, agent: int) -> str | None:
        ends = self._story.before or {}
        return next((kind for name, kind in self._kind.ends.items() if ends.get(name) == agent), None)

    def _behavior(self, step: Step) -> Any:
        return next(each for each in self._spec.behaviors if each.name == step.rule)


def _some(
    items: Sequence[T], most: int, tell: Callable[[T], Any], depth: int, noun: str, unlisted: int = 0
) -> Iterator[Line]:
    for item in items[:most]:
        yield from tell(item)
    if more := len(items[most:]) + unlisted:
        yield line(depth, faint(f"and {counted(more, f'more {noun}')}"))


def _inputs(inputs: Fields) -> list[Words]:
    return [f"{name} = {spelled(None, value)}" for name, value in inputs.items()]
