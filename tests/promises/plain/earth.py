"""Earth, across the antimeridian, with cells and each kind of layer.

Distances here come from the maths library. So whatever follows from one is rounded coarsely before it is stored, and
no two agents that are ranked by distance stand equally far from a third, unless they stand together.
"""

import math

import geopandas
import numpy as np
import shapely

import dgsim as dg


class Reef(dg.Agent):
    depth: float


class Ship(dg.Agent):
    flag: int
    notes: int
    zone: int
    sounding: float


ZONES = [shapely.box(179.9, -17.1, 180.01, -16.98) - shapely.box(179.98, -17.01, 179.99, -17), None]
ZONES[1] = shapely.box(-179.98, -17.1, -179.9, -17) | shapely.box(179.9, -16.97, 179.99, -16.9)
LANES = [[(179.97, -17), (179.99, -17), (179.99, -16.98)], [(179.99, -17), (179.995, -17.02)]]
UTM = (np.arange(12.0).reshape(3, 4), (812_000, 8_113_000, 828_000, 8_125_000))

model = dg.Model("earth", dg.Earth(), dt=60, intervals=8)
model.raster("depth", ([[1, 2, 3, 4], [5, 6, np.nan, 8]], (179.9375, -17.03125, 180.0625, -16.96875)), credit="Made up")
model.raster("survey", UTM, crs="EPSG:32760")
model.raster("calm", (np.zeros((200, 200)), (179, -18, 181, -16)))  # packs so well that its frame is padded
model.polygons("zones", geopandas.GeoDataFrame({"code": [7, 9]}, geometry=ZONES, crs=4326))
model.network(
    "lanes",
    geopandas.GeoDataFrame({"oneway": ["no", "yes"]}, geometry=[shapely.LineString(line) for line in LANES], crs=4326),
    oneway=True,
)
model.metric("ships", dg.Count(Ship))
model.metric("east", dg.Count(Ship, where="lon < 0"))
model.metric("north", dg.Max(Ship, "lat"))
model.show(Ship, color="flag", size=8)


@model.setup
def setup(world, params):
    i = np.arange(20)
    lon, lat = 179.9613 + i * i * 37 % 101 / 1300, -17.0291 + i * i * i * 11 % 103 / 1700
    world.spawn(Ship, len(i), lon=np.where(lon > 180, lon - 360, lon), lat=lat, alt=i / 3, flag=i % 3)
    world.cells(Reef, "depth")
    world.layers.lanes.goal("port", [world.layers.lanes.nearest(179.995, -17.02)])


def noted(me, others):
    for other in others:
        rounded = math.floor(other.distance / 10 + 0.5) + math.floor(other.dx / 10 + 0.5) * 3
        me.notes = (me.notes * 31 + other.id % 1_000_003 + rounded + math.floor(other.dy / 10 + 0.5)) % 1_000_000_007
    me.notes += len(others)


@model.behavior(
    Ship,
    sees=(
        dg.Near(Ship, 2500, where="flag != me.flag"),
        dg.Nearest(Ship, k=2, within=3000),
        dg.Nearest(Ship, where="flag == 0"),
        dg.Adjacent(Reef, where="depth > 1"),
    ),
)
def sail(me, near, closest, leader, reefs, ctx):
    noted(me, near)
    noted(me, closest)
    noted(me, leader)
    noted(me, reefs)
    if me.flag == 1:
        me.move_toward(-179.9, -17.05, 400)
    else:
        me.move(ctx.rng.uniform(-600, 600), ctx.rng.uniform(-300, 300))
    me.lon, me.lat = (math.floor(me.lon * 2**18) + 0.5) / 2**18, (math.floor(me.lat * 2**18) + 0.5) / 2**18
    if len(closest) and me.id % 5 == ctx.interval:
        ctx.log("hail", to=closest[0], value=int(me.distance_to(180, -17) / 10))


@model.behavior(Ship, stage=1, compiled=False)
def sound(me, ctx):
    layers = ctx.layers
    row = layers.zones.find(me.lon, me.lat)
    me.zone = layers.zones.rows.code[row] if row >= 0 else -1
    me.sounding = layers.survey.at(me.lon, me.lat) + layers.depth.at(me.lon, me.lat) + layers.calm.at(me.lon, me.lat)
    me.notes += int(layers.lanes.distance(layers.lanes.nearest(me.lon, me.lat), "port") / 10)
