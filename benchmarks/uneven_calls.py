"""People whose calls sleep for longer the more neighbours they have, in five dense towns or spread evenly."""

import os
import time

import numpy as np

import dgsim as dg

SIDE = 10_000
TOWNS = np.array([(1200, 1500), (8300, 2100), (5200, 5600), (1900, 8700), (7700, 8100)])
SHARES = 0.4, 0.25, 0.15, 0.12, 0.08


class Params(dg.Params):
    people: int = 5000
    towns: bool = True
    sleep_s: float = 0.0005


class Person(dg.Agent):
    slept_s: float


model = dg.Model("uneven-calls", space=dg.Plane(SIDE, SIDE), params=Params, intervals=6)
model.metric("slept_s", dg.Sum(Person, "slept_s"))


@model.setup
def setup(world: dg.World, params: Params) -> None:
    n, rng = params.people, world.rng
    x, y = (
        (TOWNS[rng.choice(5, n, p=SHARES)] + rng.normal(0, 150, (n, 2))).T
        if params.towns
        else rng.uniform(0, SIDE, (2, n))
    )
    world.spawn(Person, n, x=x, y=y)


@model.behavior(Person, sees=dg.Near(Person, lambda p: 30 if p.towns else 290), compiled=False)
def meet(me: Person, others: dg.Seen[Person], ctx: dg.Context) -> None:
    me.slept_s += (seconds := ctx.params.sleep_s * (1 + len(others)))
    time.sleep(seconds * float(os.getenv("SLOWNESS", 1)))
    me.move(ctx.rng.normal(), ctx.rng.normal())
