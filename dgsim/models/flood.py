"""A river rises through a town. Streets close under it, and cars find another way to shelter, or are cut off."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely

import dgsim as dg


class Params(dg.Params):
    cars: int = dg.Param(1500, ge=1, description="Cars at the alarm")
    streets: Path | None = dg.Param(None, description="A file of OpenStreetMap's streets; without one, a town")
    delay: float = dg.Param(480.0, ge=0, description="Mean time from the alarm to setting out, s")
    wading: float = dg.Param(0.3, ge=0, description="Depth of water that closes a street, m")


class Street(dg.Agent):
    cost: float  # its length, until it closes
    closed: bool


class Car(dg.Agent):
    start: float  # when I set out, s
    edge: int
    offset: float  # m along the edge
    safe: bool
    cut_off: bool


def town(blocks: int = 16) -> Any:
    corners = np.moveaxis(np.mgrid[: blocks + 1, : blocks + 1], 0, -1) * (2.0, 1.0)
    corners = (5.0, 45.0) + 0.0012 * np.random.default_rng(1).normal(corners, 0.15)
    return shapely.linestrings([*corners, *corners.swapaxes(0, 1)])


def river(streets: Any) -> Any:
    """The depth at each minute, in a winding valley whose floor has fords."""
    north, east = np.mgrid[1:-1:120j, -1:1:160j]
    ground = 5 * np.abs(north - 0.3 * np.sin(3 * east)) + 0.5 * np.sin(7 * east) + 0.4 * east
    depth = np.linspace(-0.3, 2.2, 21)[:, None, None] - ground
    return np.where(depth > 0, depth, np.nan).astype(np.float32), streets.bounds


model = dg.Model("flood", space=dg.Earth(), dt=10, params=Params, intervals=150)
model.network("streets", lambda p: p.streets or town(), mode=lambda p: p.streets and "drive",
              oneway=lambda p: bool(p.streets), connected=True, cost=(Street, "cost"), every=3)  # fmt: skip
model.raster("flood", lambda p, layers: river(layers.streets), times=np.arange(21) * 75)
model.metric("safe", dg.Count(Car, where="safe"))
model.metric("cut_off", dg.Count(Car, where="cut_off"))
model.show(Street, color="closed", palette=["#66738a", "red"])
model.show(Car, color="cut_off", size=5, palette=["white", "orange"])


@model.setup
def setup(world: dg.World, params: Params) -> None:
    streets, n = world.layers.streets, params.cars
    world.edges(Street, "streets")
    west, _, east, north = streets.bounds
    streets.goal("shelters", streets.nearest(np.linspace(west, east, 5)[1:-1], north))
    edge, offset = streets.snap(*(spots := streets.random_points(n)))
    start = world.rng.gamma(2, params.delay / 2, n)
    world.spawn(Car, n, lon=spots[0], lat=spots[1], edge=edge, offset=offset, start=start)


@model.behavior(Street)
def submerge(me: Street, ctx: dg.Context) -> None:
    me.cost = math.inf if ctx.layers.flood.at(me.lon, me.lat) > ctx.params.wading else me.cost
    me.closed = me.cost == math.inf


@model.behavior(Car, where="not safe and start <= ctx.time")
def drive(me: Car, ctx: dg.Context) -> None:
    edge, offset, me.safe = ctx.layers.streets.travel(me.edge, me.offset, "shelters", 8 * ctx.dt)
    me.cut_off = not me.safe and edge == me.edge and offset == me.offset
    me.edge, me.offset = edge, offset
    me.lon, me.lat = ctx.layers.streets.point(edge, offset)
