"""A rumour spreads through a crowd that strolls about Helsinki."""

import math

import dgsim as dg


class Params(dg.Params):  # change these with --set people=5000, or try many with `dgsim sweep`
    people: int = dg.Param(2000, ge=1, description="Size of the crowd")
    earshot: float = dg.Param(25.0, gt=0, description="How far a voice carries, m")
    chance: float = dg.Param(0.2, ge=0, le=1, description="Chance of hearing it from one neighbour")


class Person(dg.Agent):  # each also has an id, a lon and a lat
    knows: bool = False
    heading: float = 0.0


model = dg.Model("starter", space=dg.Earth(), dt=10, params=Params, intervals=200)  # an interval lasts dt seconds
model.metric("knowing", dg.Count(Person, where="knows"))  # a number for every interval, charted in the viewer
model.show(Person, color="knows")


@model.setup  # runs once, in plain Python, on whole arrays
def setup(world: dg.World, params: Params) -> None:
    n, rng = params.people, world.rng
    lon, lat = rng.normal(24.94, 0.008, n), rng.normal(60.17, 0.004, n)
    ids = world.spawn(Person, n, lon=lon, lat=lat, heading=rng.uniform(0, math.tau, n))
    world.set(ids[:5], knows=True)


@model.behavior(Person)  # compiled, and called for each person in each interval
def stroll(me: Person, ctx: dg.Context) -> None:
    me.heading += ctx.rng.normal(0, 0.5)  # draw from ctx.rng, so that a seed repeats the run
    me.move(math.cos(me.heading) * ctx.dt, math.sin(me.heading) * ctx.dt)  # metres east and north


# Everyone sees the world as it stood when the interval began, so the order of the calls does not matter.
@model.behavior(Person, where="not knows", sees=dg.Near(Person, lambda p: p.earshot, where="knows"))
def listen(me: Person, talkers: dg.Seen[Person], ctx: dg.Context) -> None:
    if ctx.rng.random() > (1 - ctx.params.chance) ** len(talkers):
        me.knows = True
        ctx.log("heard", to=talkers.pick())  # a line on the globe, and a row in the log
