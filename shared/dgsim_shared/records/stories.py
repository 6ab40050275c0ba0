"""What happened to one agent in one interval. `dgsim explain --json` prints these, so users' programs read the names.

A field's value is as a run's tables have it: an enum is its number, a `Ref` an id, and a vector a list.
"""

from typing import Any, Literal

from msgspec import Struct

from dgsim_shared.records.spec import Query

MOST_LISTED = 1000
"""Of one call's draws and effects, of others' calls in a stage, and of pending events. The rest are only counted."""

Fields = dict[str, Any]


class Change(Struct, frozen=True):
    field: str
    before: Any
    after: Any


class Sighting(Struct):
    agent: int
    fields: Fields
    """Those that the rule or its query names."""
    distance: float | None = None
    link: "Sighting | None" = None
    """The one that `Linked` followed."""


class Sight(Struct):
    """What one query found."""

    query: Query
    agents: list[int]
    """In the order that the rule had them."""
    sightings: list[Sighting]
    """Of the first few, and of those that the call did something to."""


class Draw(Struct, frozen=True):
    method: str
    value: Any
    """For `pick`, the place among the agents."""
    line: int
    code: str


class Rival(Struct):
    """A call that came before another in a claim's queue, or whose `ctx.set` won the draw."""

    agent: int
    rule: str
    priority: float | None = None
    is_undone: bool = False


class Effect(Struct):
    kind: str
    """The method of `ctx`."""
    outcome: Literal["done", "undone", "dropped", "overruled", "won", "lost"]
    """It is dropped if its target does not live."""
    target: int | None = None
    """For a spawn, the new agent."""
    fields: Fields = {}
    name: str | None = None
    """Of the type that is spawned, the log's kind, or the handler."""
    value: float | None = None
    time: float | None = None
    priority: float | None = None
    slots: int | None = None
    ahead: int | None = None
    """How many calls were before it in a claim's queue."""
    cancelled: list[float] = []
    """The times of the events that a cancel dropped."""
    overruled: list[str] = []
    """The fields in which another set won."""
    rivals: list[Rival] = []


class Step(Struct):
    """`called` and `event` are the agent's own calls, and `received` another's. `settled` is all sets and adds."""

    kind: Literal["intervention", "not_due", "skipped", "called", "event", "received", "settled", "born", "removed"]
    stage: int | None = None
    """None before the first stage, and `EVENT_STAGE` for events."""
    rule: str | None = None
    by: int | None = None
    """The other agent: the caller, the event's sender, the parent, or the end that a link vanished with."""
    time: float | None = None
    value: float | None = None
    action: str | None = None
    """An intervention, in words."""
    unmet: str | None = None
    """The part of a behaviour's `where` that was false."""
    fields: Fields = {}
    """Those that it tested, or those that the agent was born with."""
    inputs: Fields = {}
    """The parameters, metrics and times of day that the rule or its `where` names, such as "params.risk"."""
    together: int | None = None
    """How many agents a `together` behaviour was called for."""
    saw: list[Sight] = []
    draws: list[Draw] = []
    effects: list[Effect] = []
    changes: list[Change] = []
    """Only those that took effect. Through all the steps, they lead from the state before to the state after."""
    is_undone: bool = False
    undone: list[Change] = []
    unlisted: int = 0
    """Effects beyond `MOST_LISTED`, or in `settled` the calls of others."""


class Pending(Struct, frozen=True):
    time: float
    handler: str
    sender: int
    value: float


class Story(Struct):
    agent: int
    type: str
    interval: int
    before: Fields | None
    """None if it was born in the interval."""
    after: Fields | None
    """None if it was removed."""
    steps: list[Step]
    pending: list[Pending]
    """Its events when the interval ended, in the order in which they will run."""
    unlisted_pending: int
    types: dict[int, str]
    """Of the living agents that it names."""


def changes_between(before: Fields, after: Fields) -> list[Change]:
    """As text, since a NaN does not equal itself."""
    return [Change(name, before[name], value) for name, value in after.items() if repr(value) != repr(before[name])]
