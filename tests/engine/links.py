"""A ring of links that are cleared at interval 3, among births and deaths that a resumed run must go on from."""

import numpy as np

import dgsim as dg


class Node(dg.Agent):
    link: dg.Ref["Node"]
    heard: float


model = dg.Model("links", space=dg.Plane(50, 50, wrap=True))
model.metric("heard", dg.Sum(Node, "heard"))
model.metric("births", dg.Logged("birth"))


@model.setup
def setup(world, params):
    world.spawn(Node, 20, x=world.rng.uniform(0, 50, 20), link=np.roll(np.arange(20), 1))


@model.behavior(Node)
def live(me, ctx):
    me.move(ctx.rng.normal(0, 9), ctx.rng.normal(0, 9))
    me.heard += ctx.metrics.births
    ctx.add(me.link, heard=ctx.rng.random())
    if ctx.interval == 3:
        me.link = dg.NOBODY
    if ctx.rng.random() < 0.2:
        ctx.spawn(me)
        ctx.log("birth")
    if me.id >= 20 and ctx.rng.random() < 0.3:
        ctx.remove(me)
