"""What OpenStreetMap's tags say of one street or barrier: who may use it, which way, and how fast.

The meanings are those of its wiki: Key:access, Key:barrier, Key:oneway, Key:maxspeed, and the worldwide defaults in
"OSM tags for routing/Access restrictions".
"""

import math
import re
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

MODES = {"walk": ("foot",), "bike": ("vehicle", "bicycle"), "drive": ("vehicle", "motor_vehicle", "motorcar")}
"""The keys below `access` that bind each, ever more particular."""
UNBUILT = ("proposed", "planned", "construction", "abandoned", "disused", "razed", "no")

_DIRECTIONS = ("forward", "backward")
_CYCLEWAYS = ("cycleway", "cycleway:left", "cycleway:right", "cycleway:both")
_USERS = ("access", "foot", "vehicle", "bicycle", "motor_vehicle", "motorcar")
BARRIER_KEYS = ("barrier", "locked", *_USERS)
ACCESS_KEYS = ("highway", "motorroad", *_USERS, *(f"{user}:{way}" for user in _USERS for way in _DIRECTIONS))
ONEWAY_KEYS = (
    *ACCESS_KEYS,
    *("oneway", "junction", "conveying", *_CYCLEWAYS),
    *(f"oneway:{user}" for user in _USERS[1:]),
    *(f"{side}:oneway" for side in _CYCLEWAYS),
)
SPEED_KEYS = ("maxspeed", "maxspeed:forward", "maxspeed:backward")
STREET_KEYS = (*ONEWAY_KEYS, *SPEED_KEYS)

_FAST = {"motorway", "motorway_link"}
_ROADS = {f"{road}{link}" for road in ("trunk", "primary", "secondary", "tertiary") for link in ("", "_link")}
_ROADS |= {"unclassified", "residential", "living_street", "service", "road"}
_CLASSES = {"drive": _ROADS | _FAST, "bike": _ROADS | {"cycleway", "path", "track"}}
_NOT_WALKED = _FAST | {"raceway", "bus_guideway", "busway"}
_ONLY_WALKED = {"footway", "steps", "corridor", "via_ferrata"}

_SHUT, _TOLERATED, _INVITED = range(3)
_ACCESS = (
    dict.fromkeys(("yes", "designated", "permissive", "official", "public"), _INVITED)
    | dict.fromkeys(("destination", "customers", "discouraged", "optional_sidepath"), _TOLERATED)
    | dict.fromkeys(("no", "private", "permit", "residents", "employees", "restricted", "delivery"), _SHUT)
    | dict.fromkeys(("agricultural", "forestry", "military", "emergency", "psv", "bus", "taxi", "hgv", "goods"), _SHUT)
    | dict.fromkeys(("use_sidepath", "dismount"), _SHUT)
)

BOTH, FORWARD, BACKWARD = (True, True), (True, False), (False, True)
WAYS = (
    dict.fromkeys(("yes", "y", "true", "1", "f", "ft"), FORWARD)
    | dict.fromkeys(("-1", "reverse", "t", "tf"), BACKWARD)
    | dict.fromkeys(("no", "n", "false", "0", "b", "reversible", "alternating"), BOTH)
)

_STOPS_NOBODY = "no entrance gate lift_gate swing_gate sliding_gate bump_gate hampshire_gate cattle_grid toll_booth"
_STOPS_NOBODY += " border_control checkpoint sally_port height_restrictor arch kerb spikes coupure sliding_beam"
_STOPS_CARS = "bollard block chain rope bar log planter jersey_barrier cycle_barrier motorcycle_barrier bus_trap"
_STOPS_CARS += " sump_buster tank_trap debris wicket_gate"
_STOPS_WHEELS = "stile horse_stile kissing_gate turnstile full-height_turnstile"
_STOPS_ALL = "yes wall fence hedge ditch city_wall retaining_wall guard_rail handrail cable_barrier"
_BARRIERS = {
    barrier: stopped
    for barriers, stopped in [
        (_STOPS_NOBODY, ()),
        (_STOPS_CARS, ("drive",)),
        (_STOPS_WHEELS, ("drive", "bike")),
        (_STOPS_ALL, tuple(MODES)),
    ]
    for barrier in barriers.split()
}

_SPEED = re.compile(r"(\d+(?:[.,]\d+)?) ?(km/h|kmh|kph|mph|knots)?")
_NO_NUMBER = re.compile(r"none|walk|signals|variable|national|unknown|[a-z]{2}(-\w+)?:.+")
_KMH = {"mph": 1.609344, "knots": 1.852}


class Tags:
    """The tags of one street, in lower case. It notes the keys whose values it could make nothing of."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values, self.odd = values, set[str]()

    def parts(self, key: str) -> list[list[str]]:
        """A value's alternatives, `a;b`, for each of the ways that OSMnx merged into this street, `['a', 'b']`."""
        text = self._values.get(key, "")
        merged = [text]
        if text.startswith("[") and text.endswith("]"):
            merged = [quoted or bare for quoted, bare in re.findall(r"'([^']*)'|([^\s,]+)", text[1:-1])]
        parts = ([word.strip() for word in part.split(";")] for part in merged)
        return [words for part in parts if (words := [word for word in part if word not in ("", "unknown", "nan")])]

    def words(self, key: str) -> set[str]:
        return {word for part in self.parts(key) for word in part}

    def meanings(self, key: str, known: Mapping[str, T]) -> list[list[T]]:
        """`parts`, without the words that have no meaning."""
        if not self.words(key) <= known.keys():
            self.odd.add(key)
        return [found for part in self.parts(key) if (found := [known[word] for word in part if word in known])]


def allowed_ways(tags: Tags, mode: str) -> tuple[bool, bool]:
    """Whether the street's class and access tags let the mode go along it as drawn, and against that."""
    classes = [[each for each in part if each not in UNBUILT] for part in tags.parts("highway")]
    if not classes or not all(classes):
        return False, False
    if mode == "walk":
        is_usual = all(set(part) - _NOT_WALKED for part in classes)
    else:
        is_usual = all(set(part) & _CLASSES[mode] for part in classes)
    is_usual &= mode == "drive" or "yes" not in tags.words("motorroad")

    def is_allowed(direction: str) -> bool:
        user, level = _ruling(tags, ("access", *MODES[mode]), direction)
        return level != _SHUT if is_usual else level == _INVITED and user not in ("access", "vehicle")

    return is_allowed("forward"), is_allowed("backward")


def may_use(tags: Tags, mode: str) -> bool:
    return any(allowed_ways(tags, mode))


def may_pass(tags: Tags, mode: str) -> bool:
    """Of a barrier. One of an unknown kind stops everybody."""
    if not tags.parts("barrier"):
        return True
    stopped = {each for part in tags.meanings("barrier", _BARRIERS) for kind in part for each in kind}
    stopped = set(MODES) if "barrier" in tags.odd else stopped
    if "yes" in tags.words("locked") and not stopped:
        return False
    # `access=no` on a bollard repeats what it is there for, and does not keep out those that it is built to let by.
    is_let_by = bool(stopped) and mode not in stopped and "no" in tags.words("access")
    level = _ruling(tags, MODES[mode] if is_let_by else ("access", *MODES[mode]))[1]
    return mode not in stopped if level is None else level != _SHUT


def drawn_ways(tags: Tags, key: str) -> tuple[bool, bool]:
    """The directions that one column allows. If it is silent, roundabouts and motorways are one-way."""
    if tags.parts(key):
        return _said_ways(tags, key) or BOTH
    is_implied = tags.words("junction") & {"roundabout", "circular"} or "motorway" in tags.words("highway")
    return FORWARD if is_implied else BOTH


def mode_ways(tags: Tags, mode: str) -> tuple[bool, bool]:
    """The directions in which a mode may go."""
    ways = _walkers_ways(tags) if mode == "walk" else drawn_ways(tags, "oneway")
    if mode == "bike" and ways != BOTH and _has_contraflow(tags, ways):
        ways = BOTH
    for user in MODES[mode]:
        ways = _said_ways(tags, f"oneway:{user}") or ways
    forward, backward = (
        is_allowed and (is_its_way or _level(tags, f"{MODES[mode][-1]}:{direction}") == _INVITED)
        for direction, is_its_way, is_allowed in zip(_DIRECTIONS, ways, allowed_ways(tags, mode), strict=True)
    )
    return forward, backward


def speed_limits(tags: Tags) -> tuple[float, float]:
    """In km/h, as drawn and against that. Of several it is the lowest. "none", "FI:urban" and the like are NaN."""

    def limit(key: str) -> float:
        speeds = {word: _SPEED.fullmatch(word) for word in tags.words(key)}
        if not all(speed or _NO_NUMBER.fullmatch(word) for word, speed in speeds.items()):
            tags.odd.add(key)
        found = (float(speed[1].replace(",", ".")) * _KMH.get(speed[2], 1) for speed in speeds.values() if speed)
        return min(found, default=math.nan)

    forward, backward = (limit(key if tags.parts(key) else "maxspeed") for key in SPEED_KEYS[1:])
    return forward, backward


def _level(tags: Tags, key: str) -> int | None:
    """Any of a list's values may let a mode in, and any part of a merged street may keep it out."""
    return min(map(max, tags.meanings(key, _ACCESS)), default=None)


def _ruling(tags: Tags, users: tuple[str, ...], direction: str | None = None) -> tuple[str | None, int | None]:
    """The most particular of the users that the tags speak of, and what they say."""
    for user in reversed(users):
        for key in (f"{user}:{direction}", user) if direction else (user,):
            if (level := _level(tags, key)) is not None:
                return user, level
    return None, None


def _said_ways(tags: Tags, key: str) -> tuple[bool, bool] | None:
    parts = tags.meanings(key, WAYS)
    if any(len(set(part)) > 1 for part in parts):
        tags.odd.add(key)
    if not parts or key in tags.odd:
        return None
    return all(part[0][0] for part in parts), all(part[0][1] for part in parts)


def _walkers_ways(tags: Tags) -> tuple[bool, bool]:
    """`oneway` is for vehicles. Where none may go, it can only be meant for walkers."""
    if (conveying := tags.words("conveying")) in ({"forward"}, {"backward"}):
        return FORWARD if "forward" in conveying else BACKWARD
    if tags.words("highway") <= _ONLY_WALKED and not may_use(tags, "bike") and not may_use(tags, "drive"):
        return _said_ways(tags, "oneway") or BOTH
    return BOTH


def _has_contraflow(tags: Tags, ways: tuple[bool, bool]) -> bool:
    return any(
        any(word.startswith("opposite") for word in tags.words(side))
        or (_said_ways(tags, f"{side}:oneway") not in (None, ways) and not tags.words(side) & {"no", "separate"})
        for side in _CYCLEWAYS
    )
