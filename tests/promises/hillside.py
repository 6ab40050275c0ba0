"""The model of hillside.dgsim.gz, a run file of format 2 that every later dgsim must open. Never make that file again.

It holds one interval. Its ground is in feet, and its street's limit differs by direction.
"""

import pandas as pd

import dgsim as dg

STREET = {"WKT": ["LINESTRING (0.001 0, 0.002 0)"], "maxspeed:forward": "50", "maxspeed:backward": "30"}


class Car(dg.Agent):
    edge: int
    limit: float
    feet: float
    slope: float


model = dg.Model("hillside", space=dg.Earth())
model.raster("ground", ([[0, 100, 200]] * 3, (0, -0.0015, 0.003, 0.0015)), "EPSG:4326+8228")
model.network("streets", pd.DataFrame(STREET), "EPSG:4326")


@model.setup
def setup(world, params):
    world.spawn(Car, 2, lon=0.0015, lat=0, edge=[0, 1])


@model.behavior(Car, compiled=False)
def look(me, ctx):
    me.limit = ctx.layers.streets.edges.maxspeed[me.edge]
    me.feet = ctx.layers.ground.at(me.lon, me.lat)
    me.slope = ctx.layers.ground.slope(me.lon, me.lat)
    me.edge = 1 - me.edge
