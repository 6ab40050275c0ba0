"""An epidemic on a network of contacts, whose people drop their links to the ill and make new ones.

An interval is a day. The best connected people are drawn nearest the middle, but where anyone stands changes nothing.
"""

import enum

import numpy as np

import dgsim as dg


class Params(dg.Params):
    people: int = dg.Param(1000, ge=2, description="Population")
    contacts: float = dg.Param(4, gt=0, description="Mean number of links that a person has")
    unevenness: float = dg.Param(0.5, gt=0, description="How much sociability varies, as a share of its mean")
    first_cases: int = dg.Param(10, ge=0, description="People who are ill at the start")
    risk: float = dg.Param(0.07, ge=0, le=1, description="Chance a day that a link passes the infection on")
    days_ill: int = dg.Param(10, ge=1, description="Days for which a case is infectious")
    caution: float = dg.Param(0.05, ge=0, le=1, description="Chance a day of dropping a link to someone ill")
    replacing: float = dg.Param(0.5, ge=0, le=1, description="Chance of a new link, on a day when one was dropped")


class Health(enum.IntEnum):
    WELL = 0
    ILL = 1
    IMMUNE = 2


class Person(dg.Agent):
    health: Health
    days: int  # for which I have been ill


class Contact(dg.Link):
    source: dg.Ref["Person"]
    target: dg.Ref["Person"]
    new: bool  # made during the run


model = dg.Model("contacts", space=dg.Plane(100, 100), params=Params, intervals=365)
model.metric("ill", dg.Count(Person, where="health == ILL"))
model.metric("immune", dg.Count(Person, where="health == IMMUNE"))
model.metric("links", dg.Count(Contact))
model.stop_when("ill == 0")
model.show(Person, color="health")
model.show(Contact, color="new", palette=["#2b3848", "#ffd166"])


@model.setup
def setup(world: dg.World, params: Params) -> None:
    n, rng, variance = params.people, world.rng, params.unevenness**2
    links = np.sort(rng.poisson(params.contacts * rng.gamma(1 / variance, variance, n)))[::-1]
    spiral = 48 * np.sqrt(np.arange(n) / n) * np.exp(2.39996j * np.arange(n))
    people = world.spawn(Person, n, x=50 + spiral.real, y=50 + spiral.imag)
    world.set(rng.permutation(people)[: params.first_cases], health=Health.ILL)
    ends, count = rng.permutation(people.repeat(links)), links.sum() // 2  # paired at random
    world.spawn(Contact, count, source=ends[:count], target=ends[count : 2 * count])


@model.behavior(
    Person,
    where="health == WELL",
    sees=(dg.Linked(Contact, where="health == ILL"), dg.Sample(Person, where="health != ILL")),
)
def meet(me: Person, ill: dg.Seen[Person], strangers: dg.Seen[Person], ctx: dg.Context) -> None:
    has_dropped = False
    for other in ill:
        if ctx.rng.random() < ctx.params.caution:
            ctx.remove(other.link)
            has_dropped = True
        elif ctx.rng.random() < ctx.params.risk:
            me.health = Health.ILL
    if has_dropped and strangers and ctx.rng.random() < ctx.params.replacing:
        ctx.spawn(Contact, source=me, target=strangers[0], new=True)


@model.behavior(Person, where="health == ILL")
def recover(me: Person, ctx: dg.Context) -> None:
    me.days += 1
    if me.days >= ctx.params.days_ill:
        me.health = Health.IMMUNE
