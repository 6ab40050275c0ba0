"""Each agent finds the closest other: evenly spread or all on one spot, and with or without a condition."""

import math

import dgsim as dg


class Params(dg.Params):
    people: int = dg.Param(20_000, ge=1)
    one_spot: bool = False
    where: str = dg.Param("", description="What the one found must meet")


class Person(dg.Agent):
    group: int
    energy: float
    closest: dg.Ref["Person"]


def side(params):
    return 1000 * math.sqrt(params.people / 400)


model = dg.Model("nearest", space=dg.Plane(side, side), params=Params, intervals=20)
model.metric("found", dg.Count(Person, where="closest != NOBODY"))


@model.setup
def setup(world, params):
    n, rng = params.people, world.rng
    x, y = (side(params) / 2,) * 2 if params.one_spot else rng.uniform(0, side(params), (2, n))
    world.spawn(Person, n, x=x, y=y, group=rng.integers(1000, size=n), energy=rng.random(n))


@model.behavior(Person, sees=dg.Nearest(Person, where=lambda p: p.where or None))
def look(me, closest, ctx):
    if closest:
        me.closest = closest[0].id
