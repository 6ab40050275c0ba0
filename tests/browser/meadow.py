"""A model with a parameter of each kind, whose agents stand still, in whichever space a test asks for."""

POST, SHEEP = "#00ffff", "#ff00ff"
SOURCE = f"""\
import enum
import dgsim as dg

class Season(enum.IntEnum):
    SPRING = 0
    WINTER = 1

class Params(dg.Params):
    space: str = "none"
    growth: float = dg.Param(1.0, gt=0, le=10, description="Wool in an interval")
    season: Season = Season.SPRING
    grazing: bool = True
    sheep: int = 0
    bonus: tuple[int, int] = (0, 0)
    cap: float | None = None
    reach: float = float("inf")
    tag: int = 2**53 + 1

class Post(dg.Agent):
    pass

class Sheep(dg.Agent):
    wool: float
    born: Season
    name: str
    shy: bool
    serial: int
    taste: dg.Vector = dg.zeros(2)

SPACES = {{"none": None, "plane": dg.Plane(40, 20), "grid": dg.Grid(40, 20), "earth": dg.Earth()}}
POSTS = {{"none": {{}}, "earth": {{"lon": [10.004, 10.036], "lat": [0.002, 0.018]}}}}

model = dg.Model("meadow", space=lambda p: SPACES[p.space], params=Params, intervals=12)
model.metric("wool", dg.Sum(Sheep, "wool"))
model.gauge("wool", color="#00ff00")
model.show(Post, color="{POST}", size=14)
model.show(Sheep, color="{SHEEP}", size=14)

@model.setup
def setup(world, params):
    world.spawn(Post, 2, **POSTS.get(params.space, {{"x": [4, 36], "y": [2, 18]}}))
    if params.sheep:
        world.spawn(Sheep, params.sheep)

@model.behavior(Sheep)
def grow(me, ctx):
    if ctx.params.grazing:
        me.wool += ctx.params.growth
    ctx.log("fleece", value=me.wool)

@model.event(Sheep, label="Shear <b>")
def shear(me, ctx):
    me.wool = 0
"""
