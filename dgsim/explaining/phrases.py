"""The phrases that a story's lines are made of: an agent, a value, a change, an effect."""

from typing import Any

from dgsim.explaining.outline import (
    ARROW,
    Span,
    Words,
    digits_apart,
    faint,
    instant,
    joined,
    number,
    spelled,
)
from dgsim.terminal.printing import counted
from dgsim_shared.records.spec import Field, Spec
from dgsim_shared.records.stories import (
    Change,
    Effect,
    Fields,
    Pending,
    Rival,
    Story,
)

FEW = 5
"""Of anything that one line lists."""


class Phrases:
    def __init__(self, story: Story, spec: Spec) -> None:
        self._story, self._spec, self._kind = story, spec, spec.types[story.type]

    def event(self, event: Pending) -> Words:
        sender = [", from ", self.agent(event.sender)] if event.sender not in (-1, self._story.agent) else ""
        value = f", with the value {number(event.value)}" if event.value else ""
        return [rule_name(event.handler), f" at {instant(self._spec, event.time)}", sender, value]

    def effect(self, effect: Effect) -> Words:
        if effect.kind == "claim":
            return self.claim(effect)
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
        is_me, whom = effect.target == self._story.agent, self.agent(effect.target)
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
                    return "set ", [self.values(effect.fields, owner), " for ", whom]
                values = [[f"its {n} to ", self._value(self._kind.fields[n], v)] for n, v in effect.fields.items()]
                return "set ", joined(values, " and ")
            case "remove":
                return "removed ", whom
            case "spawn":
                child = f"a {effect.name}" if effect.target is None else whom
                return "spawned ", [
                    child,
                    [" with ", self.values(effect.fields, str(effect.name))] * bool(effect.fields),
                ]
            case "log":
                about = [" about ", whom] * (effect.target is not None)
                return "logged ", [
                    repr(effect.name),
                    about,
                    f", with the value {number(effect.value)}" * bool(effect.value),
                ]
            case "cancel":
                times = [instant(self._spec, time) for time in effect.cancelled[:FEW]]
                times += [f"{len(effect.cancelled) - FEW:,} later"] * (len(effect.cancelled) > FEW)
                return "cancelled ", [
                    rule_name(effect.name),
                    [" at ", joined(times, " and ")] if times else ", but none was pending",
                ]
            case _:
                event = Pending(effect.time or 0.0, str(effect.name), -1, effect.value or 0.0)
                return "scheduled ", [self.event(event), ", for " * (not is_me), "" if is_me else whom]

    def claim(self, effect: Effect) -> Words:
        terms = [f"priority {number(effect.priority)}"] * bool(effect.priority)
        terms += [counted(effect.slots or 0, "slot")] * (effect.slots != 1)
        claimed = ["claimed ", self.agent(effect.target), faint(f" ({', '.join(terms)})") if terms else ""]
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
        return [self.agent(rival.agent), faint(f" ({', '.join(notes)})")]

    def change(self, change: Change) -> Words:
        field, name, before, after = self._kind.fields[change.field], change.field, change.before, change.after
        if isinstance(before, list) and len(before) > FEW:
            places = [
                place for place, pair in enumerate(zip(before, after, strict=True)) if repr(pair[0]) != repr(pair[1])
            ]
            elements = [_arrow(f"{name}[{place}]", None, before[place], after[place]) for place in places[:3]]
            return joined([*elements, *[f"and {len(places) - 3:,} more"] * (len(places) > 3)])
        if field.kind == "ref":
            return [f"{name}: ", self._value(field, before), ARROW, self._value(field, after)]
        return _arrow(name, field, before, after)

    def values(self, values: Fields, owner: str | None = None) -> Words:
        return joined(self.pairs(values, owner))

    def pairs(self, values: Fields, owner: str | None = None) -> list[Words]:
        kind = self._kind if owner is None else self._spec.types.get(owner)
        return [
            [f"{name} = ", self._value(kind.fields.get(name) if kind else None, value)]
            for name, value in values.items()
        ]

    def _value(self, field: Field | None, value: Any) -> Words:
        return self.agent(value, field.to, False) if field and field.kind == "ref" else spelled(field, value)

    def agent(self, agent: int | None, kind: str | None = None, may_be_it: bool = True) -> Words:
        if agent is None or agent < 0:
            return "nobody"
        if agent == self._story.agent and may_be_it:
            return "it"
        return Span(f"{self._story.types.get(agent, kind or 'agent')} {agent}", "agent", agent)

    def length(self, length: float) -> str:
        return number(length, 3) + " m" * self._spec.space.on_earth


def _arrow(name: str, field: Field | None, before: Any, after: Any) -> Words:
    digits = digits_apart(field, before, after)
    return [f"{name}: {spelled(field, before, digits)}", ARROW, Span(spelled(field, after, digits), "value")]


def rule_name(name: str | None) -> Span:
    return Span(str(name), "rule")
