"""A model for the random faults that is large enough for workers to keep it in tiles. Deer vie to groom each other."""

import dgsim as dg

SIDE, DEER = 600, 140_000


class Deer(dg.Agent):
    groomed: int = 0


model = dg.Model("herds", space=dg.Plane(SIDE, SIDE, wrap=True))
model.metric("groomed", dg.Sum(Deer, "groomed"))


@model.setup
def setup(world, params):
    world.spawn(Deer, DEER, x=world.rng.uniform(0, SIDE, DEER), y=world.rng.uniform(0, SIDE, DEER))


@model.behavior(Deer, sees=dg.Near(Deer, 0.5))
def roam(me, others, ctx):
    me.move(ctx.rng.random() - 0.5, ctx.rng.random() - 0.5)
    if len(others):
        other = others.pick()
        ctx.claim(other)
        ctx.add(other, groomed=1)
