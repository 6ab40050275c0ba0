"""A model in which one interval has every kind of thing that can happen to an agent, each by plain arithmetic."""

SOURCE = """\
import enum
import dgsim as dg

class Params(dg.Params):
    gain: float = 5.0

class Mood(enum.IntEnum):
    CALM = 0
    ANGRY = 1

class Wolf(dg.Agent):
    energy: float = 10.0
    rank: int
    mood: Mood
    foe: dg.Ref["Wolf"]

class Sheep(dg.Agent):
    wool: float
    name: str

model = dg.Model("pasture", space=dg.Plane(10, 10, wrap=True), params=Params, intervals=6)

@model.setup
def setup(world, params):
    world.spawn(Wolf, 3, x=[1, 2, 9.5], y=1, rank=[2, 1, 0], foe=[2, 2, 77])
    world.spawn(Sheep, 2, x=[1.5, 6], y=1, name=["<b>Dolly", "Shaun"])

@model.behavior(Wolf, sees=dg.Near(Sheep, 1))
def eat(me, sheep, ctx):
    if len(sheep):
        prey = sheep.pick()
        ctx.claim(prey, priority=me.rank)
        ctx.remove(prey)
        me.energy += ctx.params.gain + prey.wool

@model.behavior(Wolf, where="rank == 0")
def roam(me, ctx):
    me.move(1, 0)

@model.behavior(Wolf, stage=1)
def bite(me, ctx):
    ctx.add(me.foe, energy=-me.rank)
    ctx.set(me.foe, foe=me, mood=Mood.ANGRY)

@model.behavior(Sheep, stage=1, every=2)
def breed(me, ctx):
    if ctx.rng.random() < 2:
        ctx.spawn(Sheep, wool=0.5)
        ctx.log("lamb", value=3)

@model.event(Sheep, on_spawn=True, label="Grow")
def grow(me, ctx):
    me.wool += 1
    ctx.add(me, wool=0.25)
    ctx.schedule(grow, 0.75, value=ctx.rng.integers(1, 9))
"""


def written(folder):
    (path := folder / "pasture.py").write_text(SOURCE)
    return path
