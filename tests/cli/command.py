"""Runs the real `dgsim` command on a small model, in a test's own folder."""

import contextlib
import json
import subprocess
import time

import dgsim as dg
from cluster.harness import DGSIM

MODEL = '''\
"""Walkers on a torus."""
import os, pathlib, time, warnings
import dgsim as dg

class Params(dg.Params):
    walkers: int = dg.Param(20, ge=1, description="Population")
    fail_at: int = -1
    mood: str = "calm"

class Walker(dg.Agent):
    met: int = 0
    speed: float = 1.0

model = dg.Model("walk", space=dg.Plane(20, 20, wrap=True), dt=0.5, params=Params, intervals=6)
model.metric("met", dg.Sum(Walker, "met"))
model.metric("nobody", dg.Mean(Walker, "speed", where="speed < 0"))

@model.setup
def setup(world, params):
    if params.mood == "noisy":
        print("from print")
        os.write(1, b"from C")
        warnings.warn("Mind [bold]the\\n gap")
    if params.mood == "stuck":
        pathlib.Path("stuck").touch()
        time.sleep(600)
    n = params.walkers
    world.spawn(Walker, n, x=world.rng.uniform(0, 20, n), y=world.rng.uniform(0, 20, n))

@model.behavior(Walker, sees=dg.Near(Walker, 0.5))
def walk(me, near, ctx):
    if ctx.interval == ctx.params.fail_at and me.id == 7:
        raise ValueError("tripped")
    me.met += len(near)
    me.move(ctx.rng.uniform(-1, 1), ctx.rng.uniform(-1, 1))
    if me.id == 0:
        ctx.log("step", value=me.x)
'''


def line_of(text):
    return next(number for number, line in enumerate(MODEL.splitlines(), 1) if text in line)


def dgsim(folder, *arguments, status=0, **options):
    done = subprocess.run([*DGSIM, *map(str, arguments)], cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def summary(folder, *arguments, status=0):
    return json.loads(dgsim(folder, *arguments, "--json", status=status).stdout)


@contextlib.contextmanager
def started(folder, *arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    with subprocess.Popen([*DGSIM, *map(str, arguments)], cwd=folder, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def reached(path):
    try:
        return dg.open(path).intervals
    except dg.InputError:
        return -1
