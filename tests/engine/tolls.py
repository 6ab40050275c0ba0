"""Cars on a lattice whose streets change their tolls, close and vanish at random."""

import math

import geopandas as gpd
import numpy as np
import shapely

import dgsim as dg


class Params(dg.Params):
    every: int = 3
    closing: float = 0.1


class Street(dg.Agent):
    edge: int
    start: int
    end: int
    toll: float = 1.0


class Car(dg.Agent):
    edge: int
    offset: float
    goal: int
    left: float
    paid: float


def lattice(_, side=9):
    corners = np.stack(np.mgrid[:side, :side], axis=-1)
    ends = [np.stack([each[:-1], each[1:]], axis=2).reshape(-1, 2, 2) for each in (corners, corners.swapaxes(0, 1))]
    lines = shapely.linestrings(np.concatenate(ends))
    return gpd.GeoDataFrame({"oneway": np.where(np.arange(len(lines)) % 7, "no", "yes")}, geometry=lines)


model = dg.Model("tolls", space=dg.Plane(10, 10), params=Params, intervals=11)
model.network("roads", lattice, oneway=True, cost=(Street, "toll"), every=lambda p: p.every)


@model.setup
def setup(world, params):
    roads = world.layers.roads
    x, y = roads.random_points(40)
    edge, offset = roads.snap(x, y)
    goal = world.rng.choice([*range(len(roads.nodes)), *[roads.goal("depots", [3, 70])] * 40], 40)
    world.spawn(Car, 40, x=x, y=y, edge=edge, offset=offset, goal=goal)
    world.edges(Street, "roads")
    world.spawn(Street, 1, x=0, y=0, edge=-1, toll=-1)  # it stands for nothing


@model.behavior(Street, where="edge >= 0")
def change(me, ctx):
    me.toll = math.inf if ctx.rng.random() < ctx.params.closing else ctx.rng.integers(5) / 10
    if ctx.rng.random() < ctx.params.closing / 10:
        ctx.remove(me)


@model.behavior(Car)
def drive(me, ctx):
    roads = ctx.layers.roads
    me.edge, me.offset, _ = roads.travel(me.edge, me.offset, me.goal, 0.4)
    me.x, me.y = roads.point(me.edge, me.offset)
    node = roads.edges.end[me.edge]
    me.left, me.paid = roads.distance(node, me.goal), 0.0
    while roads.edge(node, me.goal) >= 0:
        edge = roads.edge(node, me.goal)
        node, me.paid = roads.edges.end[edge], me.paid + roads.edges.cost[edge]
