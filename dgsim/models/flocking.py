"""Birds on a torus that steer toward their neighbours and match their heading.

The sky grows with the flock, so that there are always 400 birds to each 150 by 150.
"""

import math

import dgsim as dg


class Params(dg.Params):
    birds: int = dg.Param(400, ge=1, description="Number of birds")
    vision: float = dg.Param(15.0, gt=0, description="How far a bird sees")
    cohesion: float = dg.Param(0.03, ge=0, le=1, description="Pull toward each neighbour")
    separation: float = dg.Param(0.015, ge=0, le=1, description="Push away from a neighbour closer than 1")
    alignment: float = dg.Param(0.05, ge=0, le=1, description="Pull toward each neighbour's heading")


class Bird(dg.Agent):
    vx: float
    vy: float


def side(params: Params) -> float:
    return 150 * math.sqrt(params.birds / 400)


model = dg.Model("flocking", space=dg.Plane(side, side, wrap=True), params=Params)
model.show(Bird, color="vx", icon="arrow")


@model.setup
def setup(world: dg.World, params: Params) -> None:
    x, y = world.rng.uniform(0, side(params), (2, params.birds))
    vx, vy = world.rng.uniform(-1, 1, (2, params.birds))
    world.spawn(Bird, params.birds, x=x, y=y, vx=vx, vy=vy)


@model.behavior(Bird, sees=dg.Near(Bird, lambda p: p.vision))
def fly(me: Bird, flock: dg.Seen[Bird], ctx: dg.Context) -> None:
    cohesion, separation, alignment = ctx.params.cohesion, ctx.params.separation, ctx.params.alignment
    ax = ay = 0.0
    for other in flock:
        pull = cohesion - separation if other.dx**2 + other.dy**2 < 1 else cohesion
        ax += pull * other.dx + alignment * other.vx
        ay += pull * other.dy + alignment * other.vy
    seen = max(len(flock), 1)
    vx, vy = me.vx + ax / seen, me.vy + ay / seen
    speed = math.sqrt(vx**2 + vy**2)
    me.vx, me.vy = vx / speed, vy / speed
    me.move(me.vx, me.vy)
