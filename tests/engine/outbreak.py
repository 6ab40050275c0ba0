import enum
import math

import dgsim as dg


class Params(dg.Params):
    people: int = dg.Param(10_000, ge=1, description="Population")
    reach: float = dg.Param(30.0, gt=0, description="Contact distance, m")
    risk: float = dg.Param(0.05, ge=0, le=1)


class Health(enum.IntEnum):
    WELL = 0
    ILL = 1


class Person(dg.Agent):
    health: Health = Health.WELL
    infected: int = 0


model = dg.Model("outbreak", space=dg.Earth(), dt=60, params=Params)
model.metric("ill", dg.Count(Person, where="health == ILL"))
model.show(Person, color="health")


@model.setup
def setup(world, params):
    n, rng = params.people, world.rng
    world.spawn(Person, n, lon=rng.uniform(24.9, 25.0, n), lat=rng.uniform(60.15, 60.2, n), health=rng.random(n) < 0.01)


@model.behavior(Person)
def wander(me, ctx):
    angle = ctx.rng.uniform(0, 2 * math.pi)
    me.move(math.cos(angle) * ctx.dt, math.sin(angle) * ctx.dt)


@model.behavior(Person, where="health == WELL", sees=dg.Near(Person, lambda p: p.reach, where="health == ILL"))
def catch(me, ill, ctx):
    if ctx.rng.random() > (1 - ctx.params.risk) ** len(ill):
        source = ill.pick()
        me.health = Health.ILL
        ctx.add(source, infected=1)
        ctx.log("infection", to=source)
