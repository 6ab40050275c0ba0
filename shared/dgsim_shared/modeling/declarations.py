"""The spaces, queries and metrics that a model is declared with. They only record their arguments."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

from typing_extensions import TypeAliasType

from dgsim_shared.modeling.agents import Agent, Link

T = TypeVar("T")
Given = TypeAliasType("Given", T | Callable[[Any], T], type_params=(T,))
"""A value, or `lambda p:` of the parameters."""


@dataclass(frozen=True)
class Earth:
    """Positions are `lon` and `lat` in WGS84 degrees, and `alt` in metres above the ground.

    Distances are metres over the ground and ignore `alt`; `dx` is east and `dy` north.
    """


@dataclass(frozen=True)
class Plane:
    """Positions are floats `x` and `y` from 0 to the size. Distances are Euclidean, the short way round if wrapped."""

    width: Given[float]
    height: Given[float]
    wrap: Given[bool] = False


@dataclass(frozen=True)
class Grid:
    """Positions are integers `x` and `y` from 0, and agents may share one. Radius 1 is the Moore neighbourhood."""

    width: Given[int]
    height: Given[int]
    wrap: Given[bool] = False


AnySpace = Earth | Plane | Grid


@dataclass(frozen=True)
class Query:
    """What a behaviour sees. `where` applies before `k`, and no query yields `me`."""

    _: KW_ONLY
    where: Given[str | None] = None


@dataclass(frozen=True)
class Near(Query):
    """All at a distance of `radius` or less, each once, in a repeatable but arbitrary order."""

    type: type[Agent]
    radius: Given[float]


@dataclass(frozen=True)
class Nearest(Query):
    """The `k` closest, no farther than `within`: closest first, ties by id."""

    type: type[Agent]
    k: Given[int] = 1
    within: Given[float | None] = None


@dataclass(frozen=True)
class Adjacent(Query):
    """Those in the 8 cells around mine, or the 4 beside it: row by row, then by id.

    The cells are those of the raster that `world.cells` made the type from, or else a Grid's own.
    """

    type: type[Agent]
    diagonal: Given[bool] = True


@dataclass(frozen=True)
class Under(Query):
    """The agent of the cell or the polygon that I am in, of a type that `world.cells` or `world.areas` made."""

    type: type[Agent]


@dataclass(frozen=True)
class All(Query):
    """A whole small population, by id."""

    type: type[Agent]


@dataclass(frozen=True)
class Sample(Query):
    """Up to `k` distinct agents, at random from anywhere."""

    type: type[Agent]
    k: Given[int] = 1


@dataclass(frozen=True)
class Via(Query):
    """The agent that my `Ref` field names, if it lives."""

    field: str


@dataclass(frozen=True)
class Members(Query):
    """Those whose `Ref` field names me, by id."""

    type: type[Agent]
    field: str


@dataclass(frozen=True)
class Same(Query):
    """Those whose int or `Ref` field equals mine, by id. A negative value matches nobody.

    With `order_by`, they are the next `k` after me in (value, id) order, such as the car ahead.
    """

    type: type[Agent]
    field: str
    order_by: str | None = None
    k: Given[int | None] = None


@dataclass(frozen=True)
class Linked(Query):
    """The agents at the other end of my links: once for each link, by the link's id. Each has `.link`.

    `direction` is "out" for the links whose source I am, "in" for those whose target I am, or "both".
    """

    type: type[Link]
    direction: Given[str] = "both"


@dataclass(frozen=True)
class Count:
    """How many agents there are. Any tally with `by` is also taken for each value of that field."""

    type: type[Agent]
    where: Given[str | None] = None
    _: KW_ONLY
    by: Given[str | None] = None


@dataclass(frozen=True)
class Aggregate:
    type: type[Agent]
    field: str
    where: Given[str | None] = None
    _: KW_ONLY
    by: Given[str | None] = None


class Sum(Aggregate):
    """A field's exact sum, rounded once. Of nobody it is 0."""


class Mean(Aggregate):
    """A field's exact mean, rounded once. Of nobody it is NaN."""


class Min(Aggregate):
    """A field's least value. Of nobody it is NaN."""


class Max(Aggregate):
    """A field's greatest value. Of nobody it is NaN."""


@dataclass(frozen=True)
class Logged:
    """How many records of this kind the interval logged."""

    kind: str
