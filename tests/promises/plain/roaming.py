"""The rules that the Plane and the Grid share: the queries by distance, moves past the edges, and births in place."""

import math

import numpy as np

import dgsim as dg


class Params(dg.Params):
    wrap: bool = True
    reach: float = 2.0


class Animal(dg.Agent):
    energy: float = 3.0
    herd: int
    notes: int
    pull: float


class Fox(Animal):
    meals: int


def noted(me, others):
    for other in others:
        me.notes = (me.notes * 31 + other.id % 1_000_003 + 1) % 1_000_000_007
        me.pull = me.pull / 3 + other.dx - other.dy / 7 + math.sqrt(other.distance)
    me.notes += len(others)


def roam(me, near, kin, closest, within, around, beside, ctx):
    noted(me, near)
    noted(me, kin)
    noted(me, closest)
    noted(me, within)
    noted(me, around)
    noted(me, beside)
    if me.herd == 0 and me.move_toward(11, 1, 2):
        me.herd = 1
    elif me.herd == 1:
        me.move(ctx.rng.integers(-3, 4), ctx.rng.integers(-3, 4))
    elif me.herd == 2:
        me.x -= 2
    me.energy += me.distance_to(1, 8) / 10


def hunt(me, prey, ctx):
    if len(prey):
        caught = prey.pick()
        ctx.claim(caught, priority=-caught.distance)
        ctx.remove(caught)
        ctx.log("meal", to=caught, value=caught.energy)
        me.meals += 1
        ctx.spawn(Animal, herd=me.meals % 3, energy=caught.energy / 3)
        if me.meals == 2:
            ctx.spawn(me, meals=3, y=me.y + 5)


def declare(model, patch):
    """`patch` is the type that Adjacent finds."""
    model.metric("animals", dg.Count(Animal))
    model.metric("east", dg.Mean(Animal, "x", where="y > 2"))
    model.metric("pull", dg.Sum(Animal, "pull"))
    model.metric("meals", dg.Logged("meal"))
    queries = (
        dg.Near(Animal, lambda p: p.reach),
        dg.Near(Animal, 4, where="herd == me.herd and energy > 3"),
        dg.Nearest(Fox),
        dg.Nearest(Animal, k=3, within=3, where="energy >= me.energy"),
        dg.Adjacent(patch),
        dg.Adjacent(patch, diagonal=False, where="id != me.id + 1"),
    )
    model.behavior(Animal, sees=queries)(roam)
    model.behavior(Fox, where="meals < 4", sees=dg.Near(Animal, 3, where="energy < 5"), stage=1)(hunt)


def populate(world, steps):
    """Positions are multiples of 1 / `steps`, so that many distances are tied, or equal to a radius."""
    for kind, i in ((Animal, np.arange(26)), (Fox, np.arange(30, 34))):
        x, y = i * 7 % (12 * steps) / steps, i * i * 5 % 23 % (9 * steps) / steps
        world.spawn(kind, len(i), x=x, y=y, herd=i % 3, energy=2 + i % 5 * 0.7)
