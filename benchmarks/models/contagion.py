"""An endemic disease on a random graph with weights, in which about half are ill at any time."""

import dgsim as dg


class Params(dg.Params):
    people: int = dg.Param(1_000_000, ge=2)
    hub: int = dg.Param(0, ge=0, description="How many of the links end at the first person")
    risk: float = 0.08


class Person(dg.Agent):
    ill: bool


class Contact(dg.Link):
    source: dg.Ref["Person"]
    target: dg.Ref["Person"]
    strength: float


model = dg.Model("contagion", params=Params)
model.metric("ill", dg.Count(Person, where="ill"))


@model.setup
def setup(world, params):
    n, rng = params.people, world.rng
    world.spawn(Person, n, ill=rng.random(n) < 0.5)
    source, target = rng.integers(n, size=(2, 5 * n))  # so each has ten links, on average
    source[: params.hub] = 0
    world.spawn(Contact, 5 * n, source=source, target=target, strength=rng.random(5 * n))


@model.behavior(Person, sees=dg.Linked(Contact, where="ill"))
def catch(me, ill, ctx):
    exposure = sum(other.link.strength for other in ill)
    me.ill = ctx.rng.random() < (0.8 if me.ill else exposure * ctx.params.risk)
