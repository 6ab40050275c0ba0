"""Cars shuttle between places along one-way streets, each following the one ahead, and learn which route is quickest.

The town is generated. `--set streets=FILE` runs it on any file of streets, and `--set places=FILE` gives the points
between which people drive. Each way of a street is one lane. Cars take turns where lanes merge, and pass freely where
they only cross. With `--set reroute=true`, drivers go by reports of jams instead of by their own experience.
"""

import math
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely

import dgsim as dg
from dgsim.behaviors import accelerate, idm, q_choose, q_learn


class Params(dg.Params):
    cars: int = dg.Param(500, ge=1, description="Cars on the streets")
    streets: Path | None = dg.Param(None, description="A file of streets; without one, a generated town")
    mode: Literal["drive"] | None = dg.Param("drive", description="None keeps every line, whatever its highway tag")
    oneway: bool = dg.Param(True, description="Whether to obey the column named oneway")
    places: Path | None = dg.Param(None, description="A file of points; without one, 60 at random")
    speed_limit: float = dg.Param(30.0, gt=0, description="Where a street has no maxspeed, km/h")
    headway: float = dg.Param(1.5, ge=1, description="Time that a driver keeps behind the car ahead, s")
    detour: float = dg.Param(1.5, ge=1, description="The longest route worth trying, as a multiple of the shortest")
    explore: float = dg.Param(0.05, ge=0, le=1, description="Chance of picking a route at random")
    learning: float = dg.Param(0.5, ge=0, le=1, description="Weight of the last trip in what a driver expects")
    patience: float = dg.Param(120.0, gt=0, description="Standstill after which a driver squeezes past the others, s")
    reroute: bool = dg.Param(False, description="Whether drivers take the way that is quickest now, at every junction")
    memory: float = dg.Param(200.0, ge=1, description="With reroute, the time over which jams are reported, s")
    error: float = dg.Param(0.2, ge=0, le=1, description="Share by which a report may be off, lest drivers herd")


ROUTES = 3  # that a driver knows each way. A route is the shortest path through one edge, its via
LENGTH = 5.0  # of a car, m
SIGHT = 80.0  # m
PROBE = 0.02  # a street's speed is that of its cars, and of so much of one that goes at the limit


class Car(dg.Agent):
    speed: float  # m/s
    edge: int
    offset: float  # of my front bumper, m along the edge
    turn: int = -1  # the edge that I take next
    tour: dg.Vector = dg.zeros(4)  # edges to pass, round and round: a via, a place, a via, the other place
    stop: int = 3  # the one of those that I am heading for
    vias: dg.Vector = dg.zeros(2 * ROUTES)  # out, and back
    q: dg.Vector = dg.zeros(2 * ROUTES)  # for each of them, minus the seconds that I expect it to take
    routes: dg.Vector = dg.zeros(2)  # the ones that I have chosen
    set_out: float = math.nan  # when, s
    trip_time: float  # of my last whole trip, s
    waited: float  # s


class Street(dg.Agent):
    edge: int
    cars: float  # on it, lately
    progress: float  # the sum of their speeds, m/s
    seconds: float  # that it is reported to take
    delay: float  # that traffic causes, s


class Place(dg.Agent):
    pass


def town(columns: int = 15, rows: int = 11) -> Any:
    """A warped grid of slow one-way streets. Every seventh or fifth is a fast two-way avenue."""
    import geopandas

    def street(east: Any, north: Any) -> Any:
        east, north = np.broadcast_arrays(east + 0.4 * np.sin(north / 2), north + 0.5 * np.sin(east / 3))
        return shapely.LineString(np.column_stack([east * 1.4, north]) * 0.0009 + (5.0, 45.0))

    lines = [(street(n, np.arange(rows)), n % 7 == 0, n % 2) for n in range(columns)]
    lines += [(street(np.arange(columns), n), n % 5 == 0, n % 2) for n in range(rows)]
    table = [
        ("primary", "no", 50, line) if fast else ("residential", "yes" if odd else "-1", 30, line)
        for line, fast, odd in lines
    ]
    return geopandas.GeoDataFrame(table, columns=["highway", "oneway", "maxspeed", "geometry"], crs=4326)


model = dg.Model("traffic", space=dg.Earth(), dt=1, params=Params, intervals=1800)
model.network(
    "streets",
    lambda p: p.streets or town(),
    mode=lambda p: p.mode,
    oneway=lambda p: p.oneway,
    cost=lambda p: (Street, "seconds") if p.reroute else "length",
    every=lambda p: 5 if p.reroute else 1,
)
model.metric("speed", dg.Mean(Car, "speed"))
model.metric("queueing", dg.Count(Car, where="waited > 0"))
model.metric("trip_time", dg.Mean(Car, "trip_time", where="trip_time > 0"))
model.show(Car, color="speed", size=9, icon="arrow")
model.show(Street, color="delay")
model.show(Place, color="white", size=5, icon="square")


@model.setup
def setup(world: dg.World, params: Params) -> None:
    streets, n, rng = world.layers.streets, params.cars, world.rng
    edges = streets.edges
    joined = np.flatnonzero(streets.nodes.component[edges.start] + streets.nodes.component[edges.end] == 0)
    room = (edges.length[joined] // (2 * LENGTH)).astype(int)
    if n > room.sum():
        raise dg.InputError(f"The streets that can all reach each other have room for {room.sum():,} cars, not {n:,}.")
    spot = rng.choice(room.sum(), n, replace=False)
    edge, offset = joined.repeat(room)[spot], (spot - (room.cumsum() - room).repeat(room)[spot] + 0.9) * 2 * LENGTH

    if params.places:
        world.load(Place, params.places)
    else:
        lon, lat = streets.random_points(60, weight=np.isin(np.arange(len(edges)), joined))
        world.spawn(Place, 60, lon=lon, lat=lat)
    places = world.agents(Place)
    sites = streets.snap(places.lon, places.lat)[0]
    if not (usable := np.isin(sites, joined)).any():
        raise dg.InputError("Every place is by a street that is cut off from the rest. Move them, or set oneway=false.")
    if params.places and not usable.all():
        warnings.warn(f"Nobody drives to {sum(~usable):,} of the places, whose streets are cut off.", stacklevel=1)
    sites = np.unique(sites[usable])
    home = rng.integers(len(sites), size=n)
    home, work = sites[home], sites[(home + rng.integers(1, max(len(sites), 2), n)) % len(sites)]

    tried = rng.choice(rng.choice(joined, 400), (n, 100))  # few goals, shared by many, keep routing cheap
    out, out_m = routes(streets, home, work, tried, params)
    back, back_m = routes(streets, work, home, tried, params)
    hopes = -np.hstack([out_m, back_m]) / (np.fmax.reduce([params.speed_limit, *edges.maxspeed]) / 3.6)
    plans = {"tour": np.column_stack([out[:, 0], work, back[:, 0], home]), "vias": np.hstack([out, back]), "q": hopes}
    lon, lat = streets.point(edge, offset)
    world.spawn(Car, n, lon=lon, lat=lat, edge=edge, offset=offset, **plans)
    if params.reroute:
        limit = np.where(edges.maxspeed > 0, edges.maxspeed, params.speed_limit) / 3.6
        world.set(world.edges(Street, "streets"), seconds=edges.length / limit)


def routes(streets: Any, origin: Any, goal: Any, tried: Any, params: Params) -> tuple[Any, Any]:
    """For each driver, the vias and the lengths of the shortest route and of some fair detours among those `tried`."""
    edges = streets.edges
    start, end = edges.end[origin][:, None], edges.start[goal][:, None]
    first = streets.edge(start, end)
    via = np.hstack([np.where(first < 0, goal[:, None], first), tried])
    metres = streets.distance(start, edges.start[via]) + edges.length[via] + streets.distance(edges.end[via], end)
    back = edges.reverse[via]
    doubles_back = (back >= 0) & (streets.edge(edges.end[via], end) == back)
    fair = (metres > metres[:, :1] + 1) & (metres <= metres[:, :1] * params.detour) & ~doubles_back
    others = np.argsort(~fair, axis=1, kind="stable")[:, : ROUTES - 1]
    chosen = np.pad(others * np.take_along_axis(fair, others, 1), ((0, 0), (1, 0)))  # lacking a detour, the shortest
    return np.take_along_axis(via, chosen, 1), np.take_along_axis(metres, chosen, 1)


def limit_on(edge: int, ctx: dg.Context) -> float:
    limit = ctx.layers.streets.edges.maxspeed[edge]
    return (limit if limit > 0 else ctx.params.speed_limit) / 3.6


def onward(me: Car, edge: int, stop: int, ctx: dg.Context) -> tuple[int, int]:
    """The edge that follows `edge` on my way to a stop, and the stop that I am heading for once I am on it."""
    streets = ctx.layers.streets
    node, wanted = streets.edges.end[edge], int(me.tour[stop])
    if node == streets.edges.start[wanted]:
        return wanted, (stop + (2 if ctx.params.reroute else 1)) % 4  # who re-routes needs no via
    return streets.edge(node, streets.edges.start[wanted]), stop


def look_ahead(me: Car, near: dg.Seen[Car], desired: float, ctx: dg.Context) -> float:
    """The acceleration that suits every car on my way, and every car that will turn onto it before I do."""
    streets, headway = ctx.layers.streets, ctx.params.headway
    rate, edge, stop, begins = idm(me.speed, desired), me.edge, me.stop, -me.offset
    while begins < SIGHT:
        ends = begins + streets.edges.length[edge]
        turn, stop = onward(me, edge, stop, ctx)
        for other in near:
            if other.edge == edge and (begins + other.offset, other.id) > (0.0, me.id):
                rate = min(rate, idm(me.speed, desired, begins + other.offset - LENGTH, other.speed, headway))
            elif other.turn == turn and other.edge != edge and other.edge != me.edge:
                lead = ends - (streets.edges.length[other.edge] - other.offset)
                if (lead, other.id) > (0.0, me.id):  # fall in behind it, or at worst stop short of the junction
                    follow = idm(me.speed, desired, lead - LENGTH, other.speed, headway)
                    rate = min(rate, max(follow, idm(me.speed, desired, ends - LENGTH, 0.0, headway)))
        edge, begins = turn, ends
    return rate


def arrive(me: Car, way: int, ctx: dg.Context) -> None:
    """Learn from this trip, and choose the route of the next one that goes the same way."""
    q = me.q[way * ROUTES : (way + 1) * ROUTES]
    if not math.isnan(me.set_out):
        me.trip_time = ctx.time - me.set_out
        q_learn(q, int(me.routes[way]), -me.trip_time, ctx.params.learning)
        ctx.log("arrival", value=me.trip_time)
    route = q_choose(ctx, q, ctx.params.explore)
    me.routes[way], me.tour[2 * way], me.set_out = route, me.vias[way * ROUTES + route], ctx.time


@model.behavior(Car, sees=dg.Near(Car, SIGHT))
def drive(me: Car, near: dg.Seen[Car], ctx: dg.Context) -> None:
    streets, p = ctx.layers.streets, ctx.params
    desired, stuck = limit_on(me.edge, ctx), me.waited >= p.patience
    rate = idm(me.speed, desired) if stuck else look_ahead(me, near, desired, ctx)
    metres, me.speed = accelerate(me.speed, rate, ctx.dt)
    me.offset += metres
    me.waited = me.waited + ctx.dt if me.speed < 0.5 or stuck else 0.0
    while me.offset > streets.edges.length[me.edge]:
        me.offset, me.waited, passed = me.offset - streets.edges.length[me.edge], 0.0, me.stop
        me.edge, me.stop = onward(me, me.edge, me.stop, ctx)
        if me.stop != passed and passed % 2:
            arrive(me, passed // 2, ctx)
    if me.waited >= p.patience and not stuck:
        ctx.log("gridlock")
    me.turn = onward(me, me.edge, me.stop, ctx)[0]
    me.lon, me.lat = streets.point(me.edge, me.offset)


@model.behavior(Street, sees=dg.Same(Car, "edge"))
def report(me: Street, cars: dg.Seen[Car], ctx: dg.Context) -> None:
    """By Little's law, a street takes its length over the mean speed of the cars on it."""
    length, limit, weight = ctx.layers.streets.edges.length[me.edge], limit_on(me.edge, ctx), ctx.dt / ctx.params.memory
    me.cars += weight * (len(cars) - me.cars)
    me.progress += weight * (sum(car.speed for car in cars) - me.progress)
    seconds = length * (me.cars + PROBE) / (me.progress + PROBE * limit)
    me.seconds, me.delay = seconds * (1 + ctx.params.error * ctx.rng.uniform(-1, 1)), seconds - length / limit
