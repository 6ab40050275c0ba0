"""A Plane, wrapped or not, with cells and each kind of layer."""

import geopandas
import numpy as np
import roaming
import shapely

import dgsim as dg


class Patch(dg.Agent):
    soil: float


class Cart(dg.Agent):
    edge: int
    offset: float
    found: dg.Vector = dg.zeros(3)


FIELDS = [shapely.box(0, 0, 6, 9) - shapely.box(2, 0.5, 3, 2), shapely.box(7, 0, 12, 2) | shapely.box(7, 3, 12, 9)]
LANES = [shapely.LineString(line) for line in ([(1, 1), (5, 1), (8, 5)], [(8, 5), (8, 8)], [(8, 5), (11, 1)])]

model = dg.Model("plane", dg.Plane(12, 9, wrap=lambda p: p.wrap), dt=0.5, params=roaming.Params, intervals=8)
model.raster("soil", np.array([[0.1, 2, 3, 4], [5, np.nan, 7, 8], [9, 10, 11, 12]]))
model.polygons("fields", geopandas.GeoDataFrame({"rent": [2.5, 4], "owner": ["Åsa", "Bo"]}, geometry=FIELDS))
model.network("lanes", geopandas.GeoDataFrame({"toll": [1.0, 2, 7]}, geometry=LANES), cost="toll")
roaming.declare(model, Patch)


@model.setup
def setup(world, params):
    roaming.populate(world, 2)
    world.cells(Patch, "soil")
    lanes = world.layers.lanes
    lanes.goal("ends", lanes.nearest([8, 11], [8, 1]))
    edge, offset = lanes.snap([1.0, 3.0], [1.0, 1.0])
    world.spawn(Cart, 2, x=[1, 3], y=1, edge=edge, offset=offset)


@model.behavior(Cart, compiled=False)
def haul(me, ctx):
    soil, fields, lanes = ctx.layers.soil, ctx.layers.fields, ctx.layers.lanes
    me.edge, me.offset, _ = lanes.travel(me.edge, me.offset, "ends", 1.25)
    me.x, me.y = lanes.point(me.edge, me.offset)
    row = fields.find(me.x, me.y)
    me.found = (soil.at(me.x, me.y), soil.interpolate(me.x, me.y), fields.rows.rent[row] if row >= 0 else -1)
