"""The same contagion, with a hundredth of the links given a new target in each interval."""

from contagion import Contact, Params, Person, catch, setup

import dgsim as dg

model = dg.Model("rewiring", params=Params)
model.metric("ill", dg.Count(Person, where="ill"))
model.setup(setup)
model.behavior(Person, sees=dg.Linked(Contact, where="ill"))(catch)


@model.behavior(Contact)
def rewire(me, ctx):
    if ctx.rng.random() < 0.01:
        ctx.remove(me)
        ctx.spawn(me, target=ctx.rng.integers(ctx.params.people))
