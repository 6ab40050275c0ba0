"""The same contagion, with a rule that counts the ill and reads nothing of the links."""

from contagion import Contact, Params, Person, setup

import dgsim as dg

model = dg.Model("unweighted", params=Params)
model.metric("ill", dg.Count(Person, where="ill"))
model.setup(setup)


@model.behavior(Person, sees=dg.Linked(Contact, where="ill"))
def catch(me, ill, ctx):
    me.ill = ctx.rng.random() < (0.8 if me.ill else 0.5 * len(ill) * ctx.params.risk)
