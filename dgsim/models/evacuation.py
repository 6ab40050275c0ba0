"""People leave a hazard zone on foot for the nearest shelter, along streets, slowed by the crowd ahead of them.

The town is generated. `--set streets=FILE` runs it on any file of streets, with the zone in the middle of them or where
`--set hazard=FILE` puts it. `clearance_time` is when the last person left the zone, in seconds after the alarm.
"""

import enum
import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely

import dgsim as dg


class Params(dg.Params):
    people: int = dg.Param(5000, ge=1, description="People in the zone at the alarm")
    streets: Path | None = dg.Param(None, description="A file of streets; without one, a generated town")
    hazard: Path | None = dg.Param(None, description="A file of polygons; without one, a circle in the middle")
    shelters: int = dg.Param(8, ge=1, le=1000, description="Shelters around the zone")
    delay: float = dg.Param(60.0, ge=0, description="Mean time from the alarm to setting out, s")
    width: float = dg.Param(4.0, gt=0, description="Width of a street that people can walk on, m")


class State(enum.IntEnum):
    WAITING = 0
    WALKING = 1
    SHELTERED = 2


class Person(dg.Agent):
    state: State
    in_zone: bool = True
    exposure: float  # until when I was in the zone, s
    start: float  # when I set out, s
    pace: float  # m/s in an empty street
    edge: int
    offset: float  # m along the edge


class Shelter(dg.Agent):
    sheltered: int


LOOK_AHEAD = 12  # people
JAM_DENSITY = 5.4  # people to a square metre


def town(blocks: int = 20, block_degrees: float = 0.0008) -> Any:
    """A warped grid of streets, with some missing."""
    rng, (column, row) = np.random.default_rng(1), np.mgrid[: blocks + 1, : blocks + 1]
    east, north = column + 0.8 * np.sin(row / 3), row + 0.8 * np.sin(column / 4)
    corners = np.stack([east * 1.4, north], axis=-1) + rng.normal(0, 0.1, (*row.shape, 2))
    ends = [np.stack([side[:-1], side[1:]], axis=2).reshape(-1, 2, 2) for side in (corners, corners.swapaxes(0, 1))]
    streets = shapely.linestrings(np.concatenate(ends) * block_degrees + (5.0, 45.0))
    return streets[rng.random(len(streets)) < 0.85]


def middle(streets: Any) -> Any:
    """A circle around the nearest three fifths of the junctions."""
    lon, lat = streets.nodes.lon, streets.nodes.lat
    centre, squeeze = np.median([lon, lat], axis=1), math.cos(math.radians(np.median(lat)))
    radius = np.quantile(np.hypot((lon - centre[0]) * squeeze, lat - centre[1]), 0.6)
    angles = np.linspace(0, 2 * math.pi, 96, endpoint=False)
    return shapely.Polygon(centre + radius * np.column_stack([np.cos(angles) / squeeze, np.sin(angles)]))


def mode(params: Params) -> str | None:
    return "walk" if params.streets and params.streets.name.lower().endswith((".osm", ".pbf", ".gz", ".bz2")) else None


model = dg.Model("evacuation", space=dg.Earth(), dt=10, params=Params, intervals=2000)
model.network("streets", lambda p: p.streets or town(), mode=mode)
model.polygons("hazard", lambda p, layers: p.hazard or middle(layers.streets))
model.metric("in_zone", dg.Count(Person, where="in_zone"))
model.metric("on_the_way", dg.Count(Person, where="state != SHELTERED"))
model.metric("clearance_time", dg.Max(Person, "exposure"))
model.stop_when("on_the_way == 0")
model.show(Person, color="state", size=3)
model.show(Shelter, color="white", size=18, icon="house", label="sheltered")


@model.setup
def setup(world: dg.World, params: Params) -> None:
    streets, hazard, n = world.layers.streets, world.layers.hazard, params.people
    lon, lat, joined = streets.nodes.lon, streets.nodes.lat, streets.nodes.component == 0
    inside = hazard.find(lon, lat) >= 0
    homes = (joined & inside)[streets.edges.start] & (joined & inside)[streets.edges.end]
    safe = np.flatnonzero(joined & ~inside)
    if not (homes.any() and len(safe)):
        raise dg.InputError("The hazard zone must hold some streets, and leave some that join them outside.")

    # Each shelter is at the junction that is farthest on foot from the zone and from the shelters before it.
    apart = streets.distance(safe, streets.goal("zone", np.flatnonzero(joined & inside)))
    apart[apart > np.quantile(apart, 0.8)] = 0
    sites, room = [], np.full(len(safe), np.inf)
    for _ in range(min(params.shelters, np.count_nonzero(apart) or 1)):
        sites.append(safe[np.argmax(apart * np.minimum(room, 1e9) ** 2)])
        room = np.minimum(room, streets.distance(safe, sites[-1]))
    streets.goal("shelters", sites)
    world.spawn(Shelter, len(sites), lon=lon[sites], lat=lat[sites])

    edge = world.rng.choice(len(homes), n, p=(weights := streets.edges.length * homes) / weights.sum())
    offset = world.rng.random(n) * streets.edges.length[edge]
    start, pace = world.rng.gamma(2, params.delay / 2, n), world.rng.normal(1.34, 0.26, n).clip(0.6, 2.2)
    lon, lat = streets.point(edge, offset)
    world.spawn(Person, n, lon=lon, lat=lat, edge=edge, offset=offset, start=start, pace=pace)


@model.behavior(Person, where="state != SHELTERED", sees=dg.Same(Person, "edge", order_by="offset", k=LOOK_AHEAD))
def walk(me: Person, ahead: dg.Seen[Person], ctx: dg.Context) -> None:
    streets = ctx.layers.streets
    if me.in_zone:
        me.exposure = ctx.time + ctx.dt
    if ctx.time < me.start:
        return
    stretch = ahead[-1].offset if len(ahead) == LOOK_AHEAD else streets.edges.length[me.edge]
    density = (len(ahead) + 1e-9) / (max(stretch - me.offset, 0.5) * ctx.params.width)
    # Weidmann's relation of speed to density. Even a jam creeps on.
    speed = me.pace * max(1 - math.exp(-1.913 * (1 / density - 1 / JAM_DENSITY)), 0.1)
    me.edge, me.offset, arrived = streets.travel(me.edge, me.offset, "shelters", speed * ctx.dt)
    me.lon, me.lat = streets.point(me.edge, me.offset)
    me.in_zone = ctx.layers.hazard.find(me.lon, me.lat) >= 0
    me.state = State.SHELTERED if arrived else State.WALKING


@model.behavior(Person, where="state == SHELTERED and edge >= 0", sees=dg.Nearest(Shelter), stage=1)
def check_in(me: Person, shelter: dg.Seen[Shelter], ctx: dg.Context) -> None:
    ctx.add(shelter[0], sheltered=1)
    me.edge = -1  # off the street, and so in nobody's way
