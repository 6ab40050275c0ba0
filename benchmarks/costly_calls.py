"""A model of the shape of DGSimF's experiment: three types, seven behaviours, and about two costly calls an agent."""

import time

import dgsim as dg


class Params(dg.Params):
    agents: int = 1026
    sleep_s: float = 0.0
    spins: int = 0


class Unit(dg.Agent):
    health: float = 100.0


class Tank(Unit):
    pass


class Infantry(Unit):
    pass


class Truck(Unit):
    pass


def spin(spins: int) -> int:
    return sum(number * number % 7 for number in range(spins))


def toil(ctx: dg.Context) -> None:
    if ctx.params.sleep_s:
        time.sleep(ctx.params.sleep_s)
    spin(ctx.params.spins)
    ctx.log("call")


model = dg.Model("costly-calls", space=dg.Plane(1000, 1000), params=Params, intervals=3)
model.metric("calls", dg.Logged("call"))


@model.setup
def setup(world: dg.World, params: Params) -> None:
    for place, kind in enumerate((Tank, Infantry, Truck)):
        n = len(range(place, params.agents, 3))
        world.spawn(kind, n, x=world.rng.uniform(0, 1000, n), y=world.rng.uniform(0, 1000, n))


def move(me: Unit, ctx: dg.Context) -> None:
    toil(ctx)
    me.move(ctx.rng.normal(), ctx.rng.normal())


def engage(me: Unit, near: dg.Seen[Unit], ctx: dg.Context) -> None:
    toil(ctx)
    if len(near):
        ctx.add(near.pick(), health=-1)


for kind in (Tank, Infantry, Truck):
    model.behavior(kind, compiled=False)(move)
for kind, where in ((Tank, "id % 43 != 0"), (Infantry, None), (Truck, "id % 2 == 0"), (Truck, "id % 2 == 1")):
    model.behavior(kind, sees=dg.Near(Unit, 50), where=where, stage=1, compiled=False)(engage)
