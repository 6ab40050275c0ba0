"""Thirty hours in Helsinki, in which the clocks go forward and a month ends. Every rule reads the time in some way."""

from datetime import datetime, timedelta

import numpy as np

import dgsim as dg


class Params(dg.Params):
    folder: str = "."
    start: datetime = datetime(2024, 3, 30, 22)
    rush: tuple[int, ...] = (4, 7, 8)


class Walker(dg.Agent):
    depart: float
    home: int
    depth: float = 0.0
    level: float = 0.0
    rain: float = 0.0
    trips: float = 0.0
    clock: int = 0
    rushes: int = 0
    out_near: int = 0


model = dg.Model(
    "spring", dg.Plane(4, 2), timedelta(minutes=50), Params, lambda p: p.start, 36, timezone="Europe/Helsinki"
)
BAND_TIMES = [datetime(2024, 3, 30), timedelta(minutes=100), np.datetime64("2024-03-31T04:00"), 30_000, 108_000]
model.raster("flood", lambda p: f"{p.folder}/depth.tif", times=BAND_TIMES)
model.table("weather", lambda p: f"{p.folder}/weather.csv", time="when")
model.array("trips", lambda p: f"{p.folder}/trips.npy")


@model.setup
def setup(world, params):
    world.load(Walker, f"{params.folder}/walkers.csv")


@model.behavior(Walker)
def look(me, ctx):
    flood, weather, trips = ctx.layers.flood, ctx.layers.weather, ctx.layers.trips
    me.depth, me.level = flood.at(me.x, me.y), flood.interpolate(2.0, 1.0)
    me.rain = weather.now.rain + weather.rows.rain[len(weather.rows) - 1] * weather.now.gusts
    me.trips = trips[ctx.hour, me.home, 1] + trips[0, me.home].sum() * trips.shape[1] + len(trips)
    me.clock = (((ctx.year * 100 + ctx.month) * 100 + ctx.day) * 100 + ctx.hour) * 10 + ctx.weekday


@model.behavior(
    Walker,
    sees=dg.Near(Walker, 1.5, where="ctx.time >= depart and home != me.home + ctx.interval % 2"),
    where="ctx.hour in params.rush or ctx.day == 1",
)
def rush(me, others, ctx):
    me.rushes += 1
    me.out_near = len(others)


model.metric("out", dg.Count(Walker, where="ctx.time >= depart"))
model.metric("nightly", dg.Count(Walker, where="ctx.hour not in (4, 5) and ctx.interval > home"))
model.metric("depth", dg.Sum(Walker, "depth"))
model.metric("rain", dg.Max(Walker, "rain"))
model.metric("clock", dg.Max(Walker, "clock"))
model.metric("seen", dg.Sum(Walker, "out_near"))
model.metric("hour", "ctx.hour")
