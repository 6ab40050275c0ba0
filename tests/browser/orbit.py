"""A model whose every position is known in advance, and the commands that show it."""

import contextlib
import math
import re
import signal
import subprocess

import numpy as np
import pytest

from cluster.harness import DGSIM, eventually

POST, MOON = "#00ffff", "#ff00ff"
SOURCE = f"""\
import math
import dgsim as dg

class Post(dg.Agent):
    pass

class Moon(dg.Agent):
    steps: int = 0

model = dg.Model("orbit", space=dg.Plane(100, 100))
model.metric("steps", dg.Sum(Moon, "steps"))
model.show(Post, color="{POST}", size=14)
model.show(Moon, color="{MOON}", size=14)

@model.setup
def setup(world, params):
    world.spawn(Post, 2, x=[10, 90], y=[10, 90])
    world.spawn(Moon, 1, x=80, y=50)

@model.behavior(Moon)
def circle(me, ctx):
    me.steps += 1
    me.x, me.y = 50 + 30 * math.cos(me.steps / 5), 50 + 30 * math.sin(me.steps / 5)
"""


def position(interval):
    return np.array([50 + 30 * math.cos(interval / 5), 50 + 30 * math.sin(interval / 5)])


def drawn_position(sight):
    """The moon's x and y, judged by the two posts."""
    first, last = sight.spots(POST)
    return 10 + 80 * (sight.spot(MOON) - first) / (last - first)


def assert_shows(tab, interval):
    tab.settle(interval)
    assert drawn_position(tab.look()) == pytest.approx(position(interval), abs=0.25)


@contextlib.contextmanager
def command(folder, *arguments):
    """Runs a `dgsim` command that serves the viewer, and gives the address that it prints."""
    (folder / "orbit.py").write_text(SOURCE)
    log = folder / f"{arguments[0]}.log"
    with (
        log.open("w") as output,
        subprocess.Popen([*DGSIM, *map(str, arguments)], cwd=folder, stderr=output) as process,
    ):

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r'http://[^\s"]+(?=[\s"])', log.read_text())

        try:
            yield eventually(address)[0]
        finally:
            process.send_signal(signal.SIGINT)
    assert "Traceback" not in log.read_text()
