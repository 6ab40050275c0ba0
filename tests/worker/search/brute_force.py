"""Spaces and queries the slow and obvious way. An agent is a dict of its fields, with its class under "type"."""

import functools
import math
from types import SimpleNamespace

import pyproj

import dgsim as dg

WGS84 = pyproj.Geod(ellps="WGS84")


def axes(space):
    return () if space is None else ("lon", "lat") if isinstance(space, dg.Earth) else ("x", "y")


def offset(space, start, end):
    """(dx, dy, distance) between two positions."""
    if isinstance(space, dg.Earth):
        azimuth, _, distance = WGS84.inv(*start, *end)
        return distance * math.sin(math.radians(azimuth)), distance * math.cos(math.radians(azimuth)), distance
    dx, dy = (
        min([b - a, b - a - size, b - a + size], key=abs) if space.wrap else b - a
        for a, b, size in zip(start, end, (space.width, space.height), strict=True)
    )
    return dx, dy, max(abs(dx), abs(dy)) if isinstance(space, dg.Grid) else math.sqrt(dx * dx + dy * dy)


def offset_between(space, me, other):
    return offset(space, [me[axis] for axis in axes(space)], [other[axis] for axis in axes(space)])


def moved(space, start, dx, dy):
    if isinstance(space, dg.Earth):
        return WGS84.fwd(*start, math.degrees(math.atan2(dx, dy)), math.hypot(dx, dy))[:2]
    last = -1 if isinstance(space, dg.Grid) else 0
    return tuple(
        value % size if space.wrap else min(max(value, 0), size + last)
        for value, size in ((start[0] + dx, space.width), (start[1] + dy, space.height))
    )


@functools.cache
def _code(condition):
    return compile(condition, "<condition>", "eval")


def holds(condition, values, words, me=None):
    """Python's own reading of a condition. `words` has the enum members and `params`."""
    return condition is None or bool(eval(_code(condition), {**words, "me": me and SimpleNamespace(**me)}, values))


def eligible(query, me, agents, words):
    """By id, all others of the query's type who meet its `where`."""
    kind = getattr(query, "type", dg.Agent)
    others = [other for other in agents if other["id"] != me["id"] and issubclass(other["type"], kind)]
    if isinstance(query, dg.Via):
        others = [other for other in others if other["id"] == me[query.field]]
    return sorted((other for other in others if holds(query.where, other, words, me)), key=lambda other: other["id"])


def linked(query, me, agents, words):
    by_id, found = {agent["id"]: agent for agent in agents}, []
    for _, link in sorted(by_id.items()):
        if issubclass(link["type"], query.type) and link["source"] != link["target"]:
            for way, mine, theirs in (("out", "source", "target"), ("in", "target", "source")):
                if query.direction in (way, "both") and link[mine] == me["id"]:
                    found.append(by_id[link[theirs]] | {"link": SimpleNamespace(**link)})
    return [other for other in found if holds(query.where, other, words, me)]


def find(query, me, agents, words, distance):
    """What `me` sees, in order. `Near`, whose order is arbitrary, is by id."""
    if isinstance(query, dg.Linked):
        return linked(query, me, agents, words)
    others = eligible(query, me, agents, words)
    match query:
        case dg.Near():
            return [other for other in others if distance(me, other) <= query.radius]
        case dg.Nearest():
            within = math.inf if query.within is None else query.within
            ranked = sorted(others, key=lambda other: distance(me, other))
            return [other for other in ranked if distance(me, other) <= within][: query.k]
        case dg.Members():
            return [other for other in others if other[query.field] == me["id"]]
        case dg.Same():
            alike = [other for other in others if other[query.field] == me[query.field] >= 0]
            if query.order_by:
                places = {agent["id"]: (agent[query.order_by], agent["id"]) for agent in (me, *alike)}
                alike = [other for other in alike if places[other["id"]] > places[me["id"]]]
                alike.sort(key=lambda other: places[other["id"]])
            return alike[: query.k]
        case dg.All() | dg.Via():
            return others


def agents_in(run, classes, at):
    """The run's agents by id. `classes` lists a base before those that extend it."""
    agents = {}
    for cls in classes:
        agents |= {row["id"]: {**row, "type": cls} for row in run.agents(cls, at=at).to_dict("records")}
    return dict(sorted(agents.items()))
