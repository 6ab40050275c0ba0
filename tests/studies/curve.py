"""A model whose one agent follows a formula, so that the right answer to any study of it is known."""

import enum
import math
import os
import time
from datetime import datetime

import dgsim as dg

DAY_S = 86_400


class Shape(enum.IntEnum):
    LINE = 0
    WAVE = 1
    RIDGE = 2
    ISHIGAMI = 3


class Params(dg.Params):
    a: float = dg.Param(1.0, ge=-10, le=10)
    b: float = 0.0
    c: float = 0.0
    steps: int = dg.Param(0, ge=0)
    flipped: bool = False
    shape: Shape = Shape.LINE
    noise: float = dg.Param(0.0, ge=0)
    fails_above: float = math.inf
    stops_at: float = math.inf
    gate: str = ""


class Pen(dg.Agent, spatial=False):
    y: float


model = dg.Model("curve", dt=DAY_S, start=datetime(2026, 1, 10), params=Params, intervals=6)
model.metric("y", dg.Mean(Pen, "y"))
model.metric("nobody", dg.Mean(Pen, "y", where="y > 1e9"))
model.metric("strokes", dg.Logged("stroke"))
model.metric("both", "y + strokes")
model.stop_when("y >= params.stops_at")


@model.setup
def setup(world, params):
    if params.gate:
        with open(f"{params.gate}.log", "a") as log:
            log.write(".")
        while os.path.getsize(log.name) > 40 and not os.path.exists(params.gate):
            time.sleep(0.02)
    world.spawn(Pen)


@model.behavior(Pen)
def draw(me, ctx):
    p, x = ctx.params, ctx.interval + 1
    if p.a > p.fails_above:
        raise ValueError("out of ink")
    if p.shape == Shape.LINE:
        y = p.a * (x - 3) + p.b
    elif p.shape == Shape.WAVE:
        y = p.a * math.sin(x) + p.b
    elif p.shape == Shape.RIDGE:
        y = p.a * p.b * x
    else:
        y = math.sin(p.a) + 7 * math.sin(p.b) ** 2 + 0.1 * p.c**4 * math.sin(p.a)
    me.y = y + p.steps * (x % 2) + (3 if p.flipped and x == 6 else 0) + p.noise * ctx.rng.normal(0, 1)
    ctx.log("stroke")
