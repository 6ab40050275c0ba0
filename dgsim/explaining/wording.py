"""Puts a story into words. Long lists are cut short here, and are whole in its JSON."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

from dgsim.explaining.outline import (
    ARROW,
    Line,
    Span,
    Words,
    digits_apart,
    faint,
    instant,
    joined,
    line,
    number,
    spelled,
)
from dgsim.terminal.printing import counted
from dgsim_shared.records.spec import EVENT_STAGE, Field, Query, Spec
from dgsim_shared.records.stories import (
    Change,
    Draw,
    Effect,
    Fields,
    Pending,
    Rival,
    Sight,
    Sighting,
    Step,
    Story,
    changes_between,
)

T = TypeVar("T")

_FEW, _SOME, _MANY = 5, 12, 40


def outline(story: Story, spec: Spec) -> list[Line]:
    return list(_Teller(story, spec).lines())


class _Teller:
    def __init__(self, story: Story, spec: Spec) -> None:
        self._story, self._spec, self._kind = story, spec, spec.types[story.type]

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
            yield from _some(story.pending, _FEW, self._pending, 1, "event", story.unlisted_pending)

    def _summary(self) -> Iterator[Line]:
        before, after = self._story.before, self._story.after
        if before is None or after is None:
            fate = "was removed" if before is not None else "was born" if after is not None else "was born and removed"
            known = before or after
            yield line(
                1,
                Span(fate, "value"),
                (known and faint(". It had " if before else ", and now has ", self._values(known))) or "",
            )
            return
        changes = changes_between(before, after)
        yield from (line(1, self._change(change)) for change in changes)
        if same := {name: value for name, value in before.items() if name not in {each.field for each in changes}}:
            yield line(1, faint("unchanged: " if changes else "nothing changed: ", self._values(same)))

    def _steps(self, kind: str, steps: list[Step]) -> Iterator[Line]:
        if kind == "received":
            steps.sort(key=lambda step: (step.is_undone, not any(each.kind == "remove" for each in step.effects)))
            return _some(steps, _SOME, self._received, 1, "call")
        return _some(steps, _MANY if kind == "event" else len(steps), getattr(self, f"_{kind}"), 1, "event")

    def _intervention(self, step: Step) -> Iterator[Line]:
        yield line(1, f"someone {step.action}")
        yield from (line(2, self._change(change)) for change in step.changes)

    def _not_due(self, step: Step) -> Iterator[Line]:
        rule = self._behavior(step)
        soon = self._story.interval + (rule.offset - self._story.interval) % rule.every
        yield line(
            1, _rule(step.rule), faint(f" was not due: it runs every {rule.every} intervals, and next in {soon}")
        )

    def _skipped(self, step: Step) -> Iterator[Line]:
        tested = [*self._pairs(step.fields), *_inputs(step.inputs)]
        facts = [", but ", joined(tested, " and ")] if tested else ""
        yield line(
            1, _rule(step.rule), faint(" was skipped: it needs ", Span(self._behavior(step).where, "code"), facts)
        )

    def _called(self, step: Step) -> Iterator[Line]:
        undone = [" ", Span("was undone, as it lost a claim", "bad")] if step.is_undone else ""
        together = faint(f" for {counted(step.together, 'agent')} together") if step.together else ""
        yield line(1, _rule(step.rule), together, undone, _with(step.inputs))
        yield from self._doings(step)

    def _event(self, step: Step) -> Iterator[Line]:
        event = self._event_words(Pending(step.time or 0.0, str(step.rule), int(step.by or 0), step.value or 0.0))
        if self._spec.has(str(step.rule)):
            yield line(1, event, _with(step.inputs))
            yield from self._doings(step)
        else:
            yield line(1, event, faint(", was dropped: the run's ", Span("only", "code"), " leaves it out"))

    def _doings(self, step: Step) -> Iterator[Line]:
        for sight in step.saw:
            yield from self._sight(sight, {effect.target for effect in step.effects})
        draws = [list(alike) for _, alike in groupby(step.draws, lambda draw: (draw.line, draw.code))]
        yield from _some(draws, _FEW, lambda alike: self._draws(alike, step.saw), 2, "line")
        yield from (line(2, self._claim(effect)) for effect in step.effects[:_SOME] if effect.kind == "claim")
        changes = [line(2, self._change(change)) for change in step.changes]
        # What a handler adds to its own agent, or sets there, is part of its changes.
        is_total = step.kind == "event" and any(e.target == self._story.agent and e.fields for e in step.effects)
        yield from changes * (not is_total)
        yield from (line(2, faint("would have changed ", self._change(change))) for change in step.undone)
        others = [each for place, each in enumerate(step.effects) if each.kind != "claim" or place >= _SOME]
        yield from _some(others, _SOME, lambda effect: [line(2, self._effect(effect))], 2, "effect", step.unlisted)
        yield from (line(2, "in all, ", each.spans) for each in changes * is_total)
        if not (step.effects or step.changes or step.undone):
            yield line(2, faint("did nothing to it" if step.together else "did nothing"))

    def _received(self, step: Step) -> Iterator[Line]:
        effects = joined([self._effect(effect) for effect in step.effects[:_FEW]], ", and ")
        more = f", and {counted(len(step.effects) - _FEW, 'more effect')}" * (len(step.effects) > _FEW)
        yield line(1, self._agent(step.by), ", in ", _rule(step.rule), ", ", effects, more)

    def _settled(self, step: Step) -> Iterator[Line]:
        if step.unlisted:
            yield line(1, faint(f"and {counted(step.unlisted, 'further call')} by others"))
        if step.changes:
            yield line(1, "when all sets and adds had arrived")
            yield from (line(2, self._change(change)) for change in step.changes)

    def _born(self, step: Step) -> Iterator[Line]:
        origin = (
            f"someone {step.action}" if step.action else [self._agent(step.by), " spawned it, in ", _rule(step.rule)]
        )
        yield line(1, origin)
        yield from [line(2, "with ", self._values(step.fields))] * bool(step.fields)

    def _removed(self, step: Step) -> Iterator[Line]:
        if step.action:
            yield line(1, f"someone {step.action}")
        elif step.by is None:
            yield line(1, Span("it was removed", "bad"))
        else:
            yield line(1, Span("it vanished", "bad"), " with ", self._agent(step.by, self._end_type(step.by)))

    def _pending(self, event: Pending) -> Iterator[Line]:
        yield line(1, self._event_words(event))

    def _event_words(self, event: Pending) -> Words:
        sender = [", from ", self._agent(event.sender)] if event.sender not in (-1, self._story.agent) else ""
        value = f", with the value {number(event.value)}" if event.value else ""
        return [_rule(event.handler), f" at {instant(self._spec, event.time)}", sender, value]

    def _sight(self, sight: Sight, targets: set[int | None]) -> Iterator[Line]:
        query, count = sight.query, len(sight.agents)
        where = [" where ", Span(query.where, "code")] if query.where else ""
        yield line(2, f"saw {f'{count:,}' if count else 'no'} {query.type}{self._reach(query)}", where)
        aimed_at = [each for each in sight.sightings if {each.agent, (each.link or each).agent} & targets]
        shown = [each for place, each in enumerate(sight.sightings) if place < _FEW or each in aimed_at][:_SOME]
        for each in shown:
            away = "" if each.distance is None else f", {self._length(each.distance)} away"
            link = [", by ", self._agent(each.link.agent), self._having(each.link, query.link)] if each.link else ""
            yield line(3, self._agent(each.agent), faint(self._having(each, query.type), away, link))
        if count > len(shown):
            yield line(3, faint(f"and {count - len(shown):,} more"))

    def _having(self, sighting: Sighting, owner: str | None) -> Words:
        return [" (", self._values(sighting.fields, owner), ")"] if sighting.fields else ""

    def _reach(self, query: Query) -> str:
        within = f" within {self._length(query.radius)}" if query.radius < math.inf else ""
        ways = {
            "near": within,
            "nearest": f", the nearest{within}",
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
            return self._agent(seen[0][draw.value]) if len(seen) == 1 else f"number {draw.value}"

        values = joined(map(drawn, draws[:_FEW]))
        verb, first = "picked" if all(each.method == "pick" for each in draws) else "drew", draws[0]
        more = f" and {len(draws) - _FEW:,} more" * (len(draws) > _FEW)
        code = [": ", Span(first.code, "code")] if first.code else ""
        yield line(2, f"{verb} ", values, more, faint(f" in line {first.line}", code))

    def _effect(self, effect: Effect) -> Words:
        if effect.kind == "claim":
            return self._claim(effect)
        done, rest = self._deed(effect)
        if effect.outcome == "undone":
            return faint(f"would have {done}", rest)
        if effect.outcome == "dropped":
            reason = "one of its ends does not live" if effect.kind == "spawn" else "no such agent lives"
            return [done, rest, ", ", Span(f"in vain: {reason}", "bad")]
        if effect.overruled:
            which = "" if effect.outcome == "overruled" else f" for {' and '.join(effect.overruled)}"
            winners = joined(map(self._rival, effect.rivals), " and ")
            return [done, rest, ", ", Span(f"but lost the draw{which}", "bad"), " to ", winners]
        return [done, rest]

    def _deed(self, effect: Effect) -> tuple[str, Words]:
        """Its verb, and the rest."""
        is_me, whom = effect.target == self._story.agent, self._agent(effect.target)
        owner = self._story.types.get(-1 if effect.target is None else effect.target, "")
        match effect.kind:
            case "add":
                amounts = [
                    [
                        Span(spelled(None, value), "value"),
                        " to ",
                        ["its " + name] if is_me else [f"the {name} of ", whom],
                    ]
                    for name, value in effect.fields.items()
                ]
                return "added ", joined(amounts, " and ")
            case "set":
                if not is_me:
                    return "set ", [self._values(effect.fields, owner), " for ", whom]
                values = [[f"its {n} to ", self._value(self._kind.fields[n], v)] for n, v in effect.fields.items()]
                return "set ", joined(values, " and ")
            case "remove":
                return "removed ", whom
            case "spawn":
                child = f"a {effect.name}" if effect.target is None else whom
                return "spawned ", [
                    child,
                    [" with ", self._values(effect.fields, str(effect.name))] * bool(effect.fields),
                ]
            case "log":
                about = [" about ", whom] * (effect.target is not None)
                return "logged ", [
                    repr(effect.name),
                    about,
                    f", with the value {number(effect.value)}" * bool(effect.value),
                ]
            case "cancel":
                times = [instant(self._spec, time) for time in effect.cancelled[:_FEW]]
                times += [f"{len(effect.cancelled) - _FEW:,} later"] * (len(effect.cancelled) > _FEW)
                return "cancelled ", [
                    _rule(effect.name),
                    [" at ", joined(times, " and ")] if times else ", but none was pending",
                ]
            case _:
                event = Pending(effect.time or 0.0, str(effect.name), -1, effect.value or 0.0)
                return "scheduled ", [self._event_words(event), ", for " * (not is_me), "" if is_me else whom]

    def _claim(self, effect: Effect) -> Words:
        terms = [f"priority {number(effect.priority)}"] * bool(effect.priority)
        terms += [counted(effect.slots or 0, "slot")] * (effect.slots != 1)
        claimed = ["claimed ", self._agent(effect.target), faint(f" ({', '.join(terms)})") if terms else ""]
        if effect.outcome == "won":
            return [claimed, " and won"]
        if effect.outcome == "dropped" or not effect.rivals:
            reason = "no such agent lives" if effect.outcome == "dropped" else "there was no slot"
            return [claimed, " and ", Span("lost", "bad"), f": {reason}"]
        rivals = [self._rival(rival, effect.priority) for rival in effect.rivals]
        if more := (effect.ahead or 0) - len(rivals):
            rivals.append(f"{more:,} more")
        return [claimed, " and ", Span("lost", "bad"), " to ", joined(rivals, " and ")]

    def _rival(self, rival: Rival, priority: float | None = None) -> Words:
        how = (
            []
            if priority is None
            else ["by lot" if rival.priority == priority else f"priority {number(rival.priority)}"]
        )
        notes = [f"in {rival.rule}"] * (priority is None) + how + ["itself undone"] * rival.is_undone
        return [self._agent(rival.agent), faint(f" ({', '.join(notes)})")]

    def _change(self, change: Change) -> Words:
        field, name, before, after = self._kind.fields[change.field], change.field, change.before, change.after
        if repr(before) == repr(after):
            return faint(f"{name} = ", self._value(field, after), ", as before")
        if isinstance(before, list) and len(before) > _FEW:
            places = [
                place for place, pair in enumerate(zip(before, after, strict=True)) if repr(pair[0]) != repr(pair[1])
            ]
            elements = [_arrow(f"{name}[{place}]", None, before[place], after[place]) for place in places[:3]]
            return joined([*elements, *[f"and {len(places) - 3:,} more"] * (len(places) > 3)])
        if field.kind == "ref":
            return [f"{name}: ", self._value(field, before), ARROW, self._value(field, after)]
        return _arrow(name, field, before, after)

    def _values(self, values: Fields, owner: str | None = None) -> Words:
        return joined(self._pairs(values, owner))

    def _pairs(self, values: Fields, owner: str | None = None) -> list[Words]:
        kind = self._kind if owner is None else self._spec.types.get(owner)
        return [[f"{name} = ", self._value(kind and kind.fields.get(name), value)] for name, value in values.items()]

    def _value(self, field: Field | None, value: Any) -> Words:
        return self._agent(value, field.to, False) if field and field.kind == "ref" else spelled(field, value)

    def _agent(self, agent: int | None, kind: str | None = None, may_be_it: bool = True) -> Words:
        if agent is None or agent < 0:
            return "nobody"
        if agent == self._story.agent and may_be_it:
            return "it"
        return Span(f"{self._story.types.get(agent, kind or 'agent')} {agent}", "agent", agent)

    def _end_type(self, agent: int) -> str | None:
        ends = self._story.before or {}
        return next((kind for name, kind in self._kind.ends.items() if ends.get(name) == agent), None)

    def _behavior(self, step: Step) -> Any:
        return next(each for each in self._spec.behaviors if each.name == step.rule)

    def _length(self, length: float) -> str:
        return number(length, 3) + " m" * self._spec.space.on_earth


def _some(
    items: Sequence[T], most: int, tell: Callable[[T], Any], depth: int, noun: str, unlisted: int = 0
) -> Iterator[Line]:
    for item in items[:most]:
        yield from tell(item)
    if more := len(items[most:]) + unlisted:
        yield line(depth, faint(f"and {counted(more, f'more {noun}')}"))


def _arrow(name: str, field: Field | None, before: Any, after: Any) -> Words:
    digits = digits_apart(field, before, after)
    return [f"{name}: {spelled(field, before, digits)}", ARROW, Span(spelled(field, after, digits), "value")]


def _rule(name: str | None) -> Span:
    return Span(str(name), "rule")


def _inputs(inputs: Fields) -> list[Words]:
    return [f"{name} = {spelled(None, value)}" for name, value in inputs.items()]


def _with(inputs: Fields) -> Words:
    return faint(" (", joined(_inputs(inputs)), ")") if inputs else ""
