"""A Grid, wrapped or not, where Adjacent uses the Grid's own cells."""

import roaming

import dgsim as dg

model = dg.Model("grid", dg.Grid(12, 9, wrap=lambda p: p.wrap), params=roaming.Params, intervals=8)
roaming.declare(model, roaming.Animal)


@model.setup
def setup(world, params):
    roaming.populate(world, 1)
