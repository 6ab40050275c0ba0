"""A model for the random faults: rabbits claim clover, which regrows by events, and send each other events."""

import dgsim as dg

SIDE = 120


class Rabbit(dg.Agent):
    energy: float = 2.0
    warnings: int = 0


class Clover(dg.Agent):
    pass


model = dg.Model("warren", space=dg.Plane(SIDE, SIDE, wrap=True))
model.metric("energy", dg.Sum(Rabbit, "energy"))


@model.setup
def setup(world, params):
    for kind, count in ((Rabbit, 300), (Clover, 900)):
        world.spawn(kind, count, x=world.rng.uniform(0, SIDE, count), y=world.rng.uniform(0, SIDE, count))


@model.event(Rabbit)
def warned(me, ctx):
    me.warnings += 1


@model.behavior(Rabbit, sees=dg.Near(Clover, 2))
def graze(me, clover, ctx):
    if len(clover):
        bite = clover.pick()
        ctx.claim(bite)
        ctx.remove(bite)
        ctx.log("meal", to=bite)
        ctx.add(me, energy=0.6)


@model.behavior(Rabbit, sees=dg.Near(Rabbit, 2))
def live(me, others, ctx):
    me.move(ctx.rng.normal(), ctx.rng.normal())
    ctx.add(me, energy=-0.15)
    if len(others):
        ctx.schedule(warned, ctx.rng.exponential(2.0), to=others.pick())
    if me.energy < 0:
        ctx.remove(me)
    elif me.energy > 4:
        ctx.add(me, energy=-2.0)
        ctx.spawn(Rabbit, x=me.x, y=me.y)


@model.event(Clover, on_spawn=True)
def seed(me, ctx):
    if ctx.value and ctx.rng.random() < 50 / (50 + ctx.time):
        ctx.spawn(Clover, x=ctx.rng.uniform(0, SIDE), y=ctx.rng.uniform(0, SIDE))
    ctx.schedule(seed, ctx.rng.exponential(6.0), value=1)
