"""Members and their friendships, which come and go. It has every kind of change that an adjacency is mended for."""

import dgsim as dg


class Params(dg.Params):
    members: int = 30


class Member(dg.Agent):
    heard: int


class Hall(dg.Agent, spatial=False):
    size: int


class Friend(dg.Link):
    source: dg.Ref["Member"]
    target: dg.Ref["Member"]
    strength: float = 1.0


model = dg.Model("club", space=dg.Plane(100, 100, wrap=True), params=Params)
model.metric("friends", dg.Count(Friend))
model.metric("members", dg.Count(Member))


@model.setup
def setup(world, params):
    n, rng = params.members, world.rng
    members = world.spawn(Member, n, x=rng.uniform(0, 100, n), y=rng.uniform(0, 100, n))
    world.spawn(Hall)
    world.spawn(Friend, 3 * n, source=rng.choice(members, 3 * n), target=members[rng.zipf(1.3, 3 * n) % n])


@model.behavior(Member, sees=(dg.Linked(Friend, where="link.strength > 0.2"), dg.Near(Member, 0.5)))
def mingle(me, friends, near, ctx):
    for other in friends:
        me.heard = (me.heard * 31 + other.id + other.link.id + int(other.dx)) % 1_000_003
        if ctx.rng.random() < 0.03:
            ctx.remove(other.link)
    me.move(ctx.rng.normal(), ctx.rng.normal())
    if friends and ctx.rng.random() < 0.2:
        ctx.spawn(Friend, source=me, target=near.pick().id if near else friends.pick().id, strength=ctx.rng.random())
    if (luck := ctx.rng.random()) < 0.02 and ctx.interval % 2:
        ctx.remove(me)
    elif luck > 0.98:
        ctx.spawn(me)
