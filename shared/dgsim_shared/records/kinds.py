"""The kinds of space, query and effect, a table each. The checks, the planner and both ways of calling read these."""

import math
from typing import NamedTuple


class SpaceKind(NamedTuple):
    axes: tuple[str, ...] = ("x", "y")
    """The fields that distances are measured over."""
    is_sized: bool = True
    is_lattice: bool = False
    """Positions and offsets are whole numbers."""
    norm: float = 2
    """The p-norm that makes a distance of an offset."""


SPACES = {
    "none": SpaceKind((), is_sized=False),
    "earth": SpaceKind(("lon", "lat"), is_sized=False),
    "plane": SpaceKind(),
    "grid": SpaceKind(is_lattice=True, norm=math.inf),
}

FIELD, RANK, ZERO = "@field", "@rank", "@zero"
"""Keys other than `id`: the field that the query names, a random place in the population, and the same for all."""


class QueryKind(NamedTuple):
    """A caller finds those whose key `offered` equals its own key `wanted`. A query with no keys goes by place.

    For `Linked`, a link must join the two keys.
    """

    wanted: str | None = None
    offered: str | None = None
    field_is: tuple[str, tuple[str, ...]] = ("a dg.Ref", ("ref",))


QUERIES = {
    **dict.fromkeys(("near", "nearest", "adjacent", "under"), QueryKind()),
    "all": QueryKind(ZERO, ZERO),
    "sample": QueryKind(RANK, RANK),
    "via": QueryKind(FIELD, "id"),
    "members": QueryKind("id", FIELD),
    "linked": QueryKind("id", "id"),
    "same": QueryKind(FIELD, FIELD, ("an int or a dg.Ref", ("int", "ref", "enum", "bool"))),
}


class EffectKind(NamedTuple):
    has_target: bool = True
    changes_target: bool = True
    """It goes to its target's chunk, on a channel of its own name. A cancel goes with what is scheduled."""


EFFECTS = {
    **dict.fromkeys(("add", "set", "remove", "schedule"), EffectKind()),
    **dict.fromkeys(("claim", "log", "cancel"), EffectKind(changes_target=False)),
    "spawn": EffectKind(False, False),
}
