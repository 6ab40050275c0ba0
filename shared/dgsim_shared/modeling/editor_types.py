"""What a behaviour's arguments offer, for editors: `def hunt(me: Wolf, prey: Seen[Sheep], ctx: Context)`."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, Protocol, TypeVar

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.model import Handler

A = TypeVar("A", bound=Agent, covariant=True)

Target = Agent | int
"""`me`, a seen agent, or a `Ref`."""


class Seen(Protocol[A]):
    """What a query found. Each agent is read-only, and has `dx`, `dy` and `distance` from where `me` stood."""

    def __iter__(self) -> Iterator[A]: ...

    def __len__(self) -> int: ...

    def __contains__(self, agent: Target, /) -> bool: ...

    def __getitem__(self, index: int) -> A: ...

    def pick(self) -> A:
        """One of them, each as likely as the others."""


class Random(Protocol):
    """A call's own stream of random numbers, keyed by seed, agent, behaviour and interval. With `size`, an array."""

    def random(self, size: int | None = None) -> Any: ...

    def uniform(self, low: float = 0.0, high: float = 1.0, size: int | None = None) -> Any: ...

    def integers(
        self, low: int, high: int | None = None, size: int | None = None, *, endpoint: bool = False
    ) -> Any: ...

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: int | None = None) -> Any: ...

    def exponential(self, scale: float = 1.0, size: int | None = None) -> Any: ...

    def gamma(self, shape: float, scale: float = 1.0, size: int | None = None) -> Any: ...

    def poisson(self, lam: float = 1.0, size: int | None = None) -> Any: ...


class Context(Protocol):
    """The clock, the run's inputs, and the effects. An effect returns nothing, and happens when the stage ends."""

    interval: int
    dt: float
    time: float
    hour: int
    weekday: int
    year: int
    """With `month` and `day`, only in a model that has a `start`."""
    month: int
    day: int
    params: Any
    layers: Any
    metrics: Any
    rng: Random
    value: float
    """In a handler: the event's value."""
    sender: int
    """In a handler: who scheduled the event, or `NOBODY`."""

    def add(self, target: Target, /, **amounts: Any) -> None:
        """Add to the target's fields. Amounts from everyone add up."""

    def set(self, target: Target, /, **values: Any) -> None:
        """Override the target's own writes. Between setters, a seeded lot decides."""

    def spawn(self, what: type[Agent] | Agent, /, **values: Any) -> None:
        """Make an agent at my position: of a type, or as a copy of `me`."""

    def remove(self, target: Target, /) -> None:
        """Remove the target. Its own calls in this stage still stand."""

    def claim(self, *targets: Target, priority: float = 0.0, slots: int = 1) -> None:
        """Undo all that this call does, unless on every target fewer than `slots` calls rank ahead of it."""

    def log(self, kind: str, to: Target | None = None, value: float = 0.0) -> None:
        """Record that something happened."""

    def schedule(
        self, handler: Handler, after: float | timedelta, to: Target | None = None, value: float = 0.0
    ) -> None:
        """Have a handler run at `time + after`, for me unless `to` names another."""

    def cancel(self, handler: Handler) -> None:
        """Drop my pending events of that handler, as they stood before this call."""
