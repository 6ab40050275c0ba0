"""A mistake in a model's declarations is refused before anything runs, with the line that holds it."""

import pytest

import dgsim as dg

HEAD = """\
import dgsim as dg
class Ant(dg.Agent):
    food: float
    name: str
class Nest(dg.Agent, spatial=False):
    pass
model = dg.Model("ants", space=dg.Plane(9, 9))
"""
RULE = "\ndef rule(me, ctx): pass"
SEEING = "\ndef rule(me, seen, ctx): pass"


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("class Bee(dg.Agent):\n    load: list", "A field is a float"),
        ("class Bee(dg.Agent):\n    distance: float", "reserves this name"),
        ("class Bee(dg.Agent):\n    load = 1.5", "load: float"),
        ("class Bee(dg.Agent):\n    load: int = 1.5", "whole numbers"),
        ("class Bee(dg.Agent):\n    q: dg.Vector", "dg.zeros(4)"),
        ("class Bee(dg.Agent):\n    home: dg.Ref['Nets']", "Did you mean 'Nest'"),
        ("class Bee(Ant):\n    food: int", "must keep the type"),
        ("@model.behavior" + RULE, "@model.behavior(Person)"),
        ("@model.behavior(Ant, sees=dg.All(Ant))" + RULE, "must take (me, seen, ctx)"),
        ("@model.behavior(Ant, where='fod > 1')" + RULE, "Did you mean 'food'"),
        ("@model.behavior(Ant, every=2, offset=2)" + RULE, "would never run"),
        ("@model.behavior(Ant, sees=dg.Near(Ant, -1))" + SEEING, "at least 0"),
        ("@model.behavior(Ant, sees=dg.Near(Nest, 1))" + SEEING, "Nest has none"),
        ("@model.behavior(Ant, sees=dg.Near(Ant, lambda p: p.reach))" + SEEING, "reach"),
        ("@model.behavior(Ant, sees=dg.Via('food'))" + SEEING, "must be a dg.Ref"),
        ("@model.behavior(Ant, sees=dg.Sample(Ant, where='food > me.food'))" + SEEING, "other than Sample"),
        ("model.metric('m', dg.Sum(Ant, 'name'))", "must be a number"),
        ("model.metric('m', 'later + 1')", "an earlier metric"),
        ("model.metric('time', dg.Count(Ant))", "can't be named"),
        ("model.stop_when('ants == 0')", "an earlier metric"),
        ("model.chart(Ant)", 'model.chart("stock")'),
        ("model.metric('ants', dg.Count(Ant)); model.gauge('ant')", "Did you mean 'ants'"),
        ("model.metric('ants', dg.Count(Ant)); model.gauge('ants', color=(1, 0, 0))", "CSS colour"),
        ("model = dg.Model('ants', space=dg.Grid(2.5, 3))", "whole number"),
        ("model = dg.Model('ants', space=dg.Earth)", "dg.Earth()"),
        ("model = dg.Model('ants', dt=0)", "above 0"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, mistake, advice):
    (tmp_path / "ants.py").write_text(HEAD + mistake)
    with pytest.raises(dg.InputError) as refusal:
        dg.run(tmp_path / "ants.py", intervals=0)
    assert advice in str(refusal.value)
    assert f"ants.py, line {HEAD.count(chr(10)) + 1}\n" in str(refusal.value)
