"""The model that the cluster's tests run. It moves, looks, claims, spawns, removes and logs."""

import subprocess

import dgsim as dg
from cluster.harness import DGSIM, eventually
from dgsim_stdb.runfile.file import RunFile

INTERVALS = 8
HELD_AT = 3

SOURCE = """\
import os
import time

import dgsim as dg
from appetite import BITE


class Forager(dg.Agent):
    energy: float = 1.0


class Berry(dg.Agent):
    pass


model = dg.Model("foragers", space=dg.Plane(40, 40, wrap=True), intervals={intervals})
model.metric("energy", dg.Sum(Forager, "energy"))


@model.setup
def setup(world, params):
    world.spawn(Forager, 30, x=world.rng.uniform(0, 40, 30), y=world.rng.uniform(0, 40, 30))
    world.spawn(Berry, 40, x=world.rng.uniform(0, 40, 40), y=world.rng.uniform(0, 40, 40))


@model.behavior(Forager, sees=dg.Near(Berry, 3))
def forage(me, berries, ctx):
    me.move(ctx.rng.normal(), ctx.rng.normal())
    if len(berries):
        berry = berries.pick()
        ctx.claim(berry)
        ctx.remove(berry)
        ctx.log("meal", to=berry)
        me.energy += BITE
    elif ctx.rng.random() < 0.2:
        ctx.spawn(Berry)


@model.behavior(Forager, compiled=False)
def obey(me, ctx):
    if ctx.interval == {held_at} and me.id == 0:
        if os.path.exists({fault!r}):
            raise ValueError("a bad berry")
        if os.path.exists({poison!r}):
            exec(open({poison!r}).read(), {{"os": os}})
        while os.path.exists({gate!r}):
            open({arrivals!r} + str(os.getppid()), "w").close()
            time.sleep(0.02)
"""


class Foragers:
    def __init__(self, folder):
        self.folder, self.path, self.out = folder, folder / "foragers.py", folder / "run.dgsim"
        self.gate, self.fault, self.poison = folder / "gate", folder / "fault", folder / "poison"
        self._clients = []
        paths = {"gate": str(self.gate), "fault": str(self.fault), "arrivals": str(folder / "held-")}
        paths["poison"] = str(self.poison)
        self.path.write_text(SOURCE.format(intervals=INTERVALS, held_at=HELD_AT, **paths))
        (folder / "appetite.py").write_text("BITE = 0.1\n")

    def run(self, **options):
        return dg.run(self.path, out=self.out, **{"cluster": True, "compiled": False, **options})

    def command(self, *arguments):
        """Start `dgsim`, with its output in `said()`."""
        with (self.folder / "said").open("a") as said:
            self._clients.append(subprocess.Popen([*DGSIM, *arguments], cwd=self.folder, stdout=said, stderr=said))
        return self._clients[-1]

    def submit(self, *arguments):
        return self.command("run", self.path, "--out", self.out, "--cluster", "--no-compile", *arguments)

    def submit_and_hold(self, *arguments):
        """The client, and the id of the worker process that is held inside a task until `release`."""
        self.gate.touch()
        client = self.submit(*arguments)
        eventually(lambda: list(self.folder.glob("held-*")) or client.poll() is not None)
        assert client.poll() is None, self.said()
        return client, int(next(self.folder.glob("held-*")).name.removeprefix("held-"))

    def release(self):
        self.gate.unlink(missing_ok=True)

    def said(self):
        return (self.folder / "said").read_text()

    def record(self):
        with RunFile.open(self.out) as file:
            return file.record()

    def close(self):
        self.release()
        for client in self._clients:
            client.kill()
            client.wait()


def assert_same(path, embedded):
    run = dg.open(path)
    assert run.intervals == embedded.intervals
    assert run.digest() == embedded.digest()
    assert run.metrics().equals(embedded.metrics())
    assert run.log().equals(embedded.log())


def assert_ends_well(client, cluster, foragers, embedded):
    foragers.release()
    assert client.wait() == 0, foragers.said()
    assert_same(foragers.out, embedded)
    eventually(cluster.is_empty)
