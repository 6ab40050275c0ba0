import numpy as np
import pytest

import dgsim as dg


class Cow(dg.Agent):
    weight: np.float32 = 1.5
    friend: dg.Ref["Cow"]
    name: str = "cow"
    diet: dg.Vector = dg.zeros(2)


class Calf(Cow):
    age: int


def set_up(function):
    model = dg.Model("herd", space=dg.Plane(10, 10))
    model.show(Calf)
    model.setup(function)
    return dg.run(model, intervals=0, compiled=False)


def test_ids_count_from_0_across_types_and_set_amends_any_of_them():
    seen = {}

    def setup(world, params):
        weights = np.array([3.0, 4.0])
        cows = world.spawn(Cow, 2, x=[1, 2], weight=weights, diet=[[1, 2], [3, 4]])
        calves = world.spawn(Calf, 2, name=["a", "b"], diet=(5, 6))
        world.spawn(Cow, 0)
        last = world.spawn(Cow)
        assert [*cows, *calves, *last] == [0, 1, 2, 3, 4]
        weights[:] = cows[:] = 0  # the world has copies
        world.set([4, 0, 3], friend=[0, 4, 2], y=7)
        world.set(calves[0], age=3)
        seen["herd"] = world.agents(Cow)

    run = set_up(setup)
    herd = run.agents(Cow)
    assert herd.equals(seen["herd"])
    assert herd.to_dict("list") == {
        "id": [0, 1, 2, 3, 4],
        "x": [1, 2, 0, 0, 0],
        "y": [7, 0, 0, 7, 7],
        "weight": [3, 4, 1.5, 1.5, 1.5],
        "friend": [4, -1, -1, 2, 0],
        "name": ["cow", "cow", "a", "b", "cow"],
        "diet_0": [1, 3, 5, 5, 0],
        "diet_1": [2, 4, 6, 6, 0],
    }
    assert run.agents(Calf).age.tolist() == [3, 0]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda world: world.spawn(Cow, 3, wieght=1), "Did you mean 'weight'"),
        (lambda world: world.spawn(Cow, 3, weight=[1, 2]), "each of the 3 agents"),
        (lambda world: world.spawn(Cow, 3, diet=[1, 2, 3]), "one row of 2 numbers"),
        (lambda world: world.spawn(Cow, 2, x=[1, 11]), "row 1: x can't be 11.0"),
        (lambda world: world.spawn(Calf, 2, age=[1, 1.5]), "row 1: age can't be 1.5"),
        (lambda world: world.spawn(Cow, 1, weight="heavy"), "takes a number"),
        (lambda world: world.spawn(Cow, 1, id=5), "can't be given"),
        (lambda world: world.spawn(Cow, -1), "at least 0"),
        (lambda world: world.spawn(Cow, 10**12), "from 0 to 2147483647"),
        (lambda world: world.spawn("Cow", 1), "not an agent type"),
        (lambda world: world.set([7], weight=1), "no agent has the id 7"),
        (lambda world: world.set(world.spawn(Cow, 2) > 0, weight=1), "not a mask"),
        (lambda world: world.set(world.spawn(Cow, 2), age=1), "Cow has no field 'age'"),
        (lambda world: world.layers.terrain, "has no 'terrain'"),
    ],
)
def test_a_mistake_in_setup_is_named_with_its_line(mistake, advice):
    with pytest.raises(dg.InputError) as refusal:
        set_up(lambda world, params: mistake(world))
    assert advice in str(refusal.value)
    assert f"test_world.py, line {mistake.__code__.co_firstlineno}" in str(refusal.value)
