"""A behaviour is ordinary Python: its helpers, globals, parameters and clock mean the same in both modes."""

import datetime
import enum
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event

import dgsim as dg


class Diet(enum.IntEnum):
    GRASS = 0
    MEAT = 1


class Params(dg.Params):
    vision: float = dg.Param(15.0, gt=0)
    count: int = 4
    hungry: bool = True
    diet: Diet = Diet.MEAT
    weights: tuple[float, ...] = (0.5, 2.0)
    note: str = "unread"


class Beast(dg.Agent):
    mass: float
    out: dg.Vector = dg.zeros(8)


class Limits(NamedTuple):
    low: float
    high: float


LIMITS = Limits(1.0, 2.5)
TABLE = np.array([[1.0, 2.0], [3.0, 4.0]])
STEPS = [(0, 1), (1, 0)]
FACTOR = 2


def beasts(**declared):
    model = dg.Model("beasts", space=dg.Plane(10, 10), params=Params, **declared)
    model.setup(
        lambda world, params: world.spawn(Beast, params.count, x=np.arange(params.count), mass=np.arange(params.count))
    )
    return model


def out(run, at=None):
    return run.agents(Beast, at=at).filter(like="out").to_numpy().tolist()


def clamp(value, limits=LIMITS):
    return min(max(value, limits.low), limits.high)


def heaviest(seen):
    best = None
    for other in seen:
        if best is None or other.mass > best.mass:
            best = other
    return best


def feed(me, other, ctx, *, kind="fed"):
    me.mass += 1
    ctx.log(kind, to=other)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def test_helpers_take_agents_and_ctx_and_globals_are_constants(compiled):
    model, enclosed = beasts(), 0.25

    @model.behavior(Beast, sees=dg.All(Beast), where="id == 1")
    def act(me, seen, ctx):
        best = heaviest(seen)
        if best is not None:
            feed(me, best, ctx)
            me.out[0] = clamp(best.mass) + enclosed
        me.out[1] = TABLE[1, me.id] + np.sum(TABLE[0] * np.array([1.0, 10.0]))
        for dx, dy in STEPS:
            me.out[2] = me.out[2] * 10 + dx + 2 * dy
        me.out[3] = sum([other.mass for other in seen if other.distance < 2])
        for place, other in enumerate(seen):
            me.out[4] += place * other.id
        me.out[5] = factorial(len(seen)) if seen else -1
        me.out[6] = math.hypot(3, 4) + round(2.5) + (-7 // 2) + (-7 % 3) + abs(-me.mass)
        me.out[7] = (lambda value: value * FACTOR)(me.mass)

    run = dg.run(model, intervals=1, compiled=compiled)
    assert out(run)[1] == [2.75, 25, 21, 2, 8, 6, 7, 4]
    assert run.log()[["kind", "agent", "to"]].to_numpy().tolist() == [["fed", 1, 3]]


def test_agents_are_values_that_compare_by_id(compiled):
    model = beasts()

    @model.behavior(Beast, sees=(dg.All(Beast), dg.Nearest(Beast), dg.Near(Beast, 0)), where="id == 1")
    def act(me, seen, closest, nobody, ctx):
        best, missing = heaviest(seen), heaviest(nobody)
        me.out[0] = (seen[0] == closest[0]) + 2 * (seen[0] is closest[0]) + 4 * (seen[1] != closest[0])
        me.out[1] = (seen[2] is best) + 2 * (seen[2] == best) + 4 * (seen[2] is not missing) + 8 * (seen[2] != missing)
        me.out[2] = bool(best) + 2 * (not missing) + 4 * (seen[1] == 2) + 8 * (closest[0] in seen)
        me.out[3] = (me in seen) + (seen[0] == me) + (seen[0] is seen[1]) + (best in closest) + bool(missing)
        me.out[4] = max(seen, key=lambda other: other.distance).id
        me.out[5] = min(seen, key=lambda other: other.distance).id
        me.out[6] = (me.id + 1) ** -2 + 2**me.id

    assert out(dg.run(model, intervals=1, compiled=compiled))[1] == [7, 15, 15, 0, 3, 0, 2.25, 0]


def test_generator_expressions_fold_and_stop_early(compiled):
    model = beasts()

    @model.behavior(Beast, sees=(dg.All(Beast), dg.Near(Beast, 0)), where="id == 1")
    def act(me, seen, nobody, ctx):
        for extra in range(2):
            me.out[0] += sum(other.mass * extra + 0.5 for other in seen if other.id != me.id + 1)
        me.out[1] = sum((a.id * b.id for a in seen for b in seen), 100) + sum(other.mass for other in nobody)
        me.out[2] = any(6 / (3 - other.mass) > 5 for other in seen) + 2 * all(6 / (3 - o.mass) < 5 for o in seen)
        me.out[3] = any(o.mass for o in nobody) + 2 * all(o.mass for o in nobody) + 4 * all(o.id < 9 for o in seen)
        me.out[4] = 10 * max(o.mass for o in seen) + min((-o.distance, o.id) for o in seen)[1]
        me.out[5] = min((o.mass for o in nobody), default=7) + max((-clamp(o.mass) for o in seen), default=99)
        for other in reversed(seen):
            me.out[6] = 10 * me.out[6] + other.id
        for digit in reversed(range(1, 9, 3)):
            me.out[6] = 10 * me.out[6] + digit
        me.out[7] = math.dist((me.x, me.y), (4, 4)) + 10 * any(STEPS[0]) + 100 * all(TABLE[0] > 1)

    assert out(dg.run(model, intervals=1, compiled=compiled))[1] == [5, 125, 1, 6, 33, 6, 320_741, 15]


def test_an_assignment_expression_gives_its_value(compiled):
    model = beasts()

    @model.behavior(Beast, sees=dg.All(Beast), where="id == 1")
    def act(me, seen, ctx):
        if best := heaviest(seen):
            me.out[0] = best.mass
        me.out[1] = (count := len(seen)) * 10 + count
        me.out[2] = (first := seen[0].mass) or first + 4
        while (total := me.out[3] + 2) < 7:
            me.out[3] = total

    assert out(dg.run(model, intervals=1, compiled=compiled))[1][:4] == [3, 33, 4, 6]


def test_the_least_of_nothing_stops_the_run(compiled):
    model = beasts()

    @model.behavior(Beast, sees=dg.Near(Beast, 0))
    def act(me, nobody, ctx):
        me.mass = min(other.mass for other in nobody)

    with pytest.raises(dg.RunError, match=r"(?s)empty.*me\.mass = min"):
        dg.run(model, intervals=1, compiled=compiled)


def test_an_agent_with_no_position_may_log_to_one_that_has(compiled):
    class Keeper(dg.Agent, spatial=False):
        pass

    model = dg.Model("zoo", space=dg.Plane(10, 10))
    model.setup(lambda world, params: (world.spawn(Keeper, 1), world.spawn(Beast, 1, x=3, y=4)))

    @model.behavior(Keeper, sees=dg.All(Beast))
    def visit(me, seen, ctx):
        ctx.log("visit", to=seen[0])

    log = dg.run(model, intervals=1, compiled=compiled).log()
    np.testing.assert_equal(log[["x", "y", "to_x", "to_y"]].to_numpy(), [[np.nan, np.nan, 3, 4]])


def scaled(value, *, extra=0):
    return value * FACTOR * TABLE[0, 0] + extra


def test_a_changed_global_array_or_default_is_never_answered_from_the_cache(monkeypatch):
    model, module = beasts(), sys.modules[__name__]

    @model.behavior(Beast)
    def grow(me, ctx):
        me.mass = scaled(me.mass)

    def mass():
        return dg.run(model, intervals=1).agents(Beast).mass[1]

    monkeypatch.setattr(module, "TABLE", TABLE.copy())
    assert mass() == 2
    monkeypatch.setattr(module, "FACTOR", 3)
    assert mass() == 3
    TABLE[0, 0] = 5
    assert mass() == 15
    monkeypatch.setitem(scaled.__kwdefaults__, "extra", 1)
    assert mass() == 16


def read_params(me, ctx):
    p = ctx.params
    me.out = (p.vision, p.count, p.hungry, p.diet == Diet.MEAT, len(p.weights), p.weights[-1], ctx.metrics.mass, 0)


def test_parameters_are_data_so_changing_them_compiles_nothing(compiled):
    model = beasts()
    model.behavior(Beast)(read_params)
    model.metric("mass", dg.Sum(Beast, "mass"))
    assert out(dg.run(model, intervals=1, compiled=compiled))[0] == [15, 4, 1, 1, 2, 2, 6, 0]
    changed = {"vision": 3, "count": 2, "hungry": False, "diet": "grass", "weights": (1, 2, 7), "note": "x"}
    with event.install_recorder("numba:compile") as compilations:
        run = dg.run(model, intervals=1, compiled=compiled, params=changed)
    assert out(run)[0] == [3, 2, 0, 0, 3, 7, 1, 0]
    assert compilations.buffer == []


def test_a_misspelt_parameter_is_refused_with_the_right_name():
    with pytest.raises(dg.InputError, match=r"no field 'visoin'\. Did you mean 'vision'\?"):
        dg.run(beasts(), params={"visoin": 15})


def read_clock(me, ctx):
    me.out = (ctx.interval, ctx.dt, ctx.time, ctx.hour, ctx.weekday, 0, 0, 0)


@pytest.mark.parametrize("zone", [None, datetime.timezone(datetime.timedelta(hours=-9, minutes=-30))], ids=str)
def test_the_clock_runs_from_the_start_at_its_own_offset(compiled, zone):
    start = datetime.datetime(2024, 3, 30, 22, 45, tzinfo=zone)
    model = beasts(start=start, dt=lambda p: p.vision * 2100)
    model.behavior(Beast)(read_clock)
    run = dg.run(model, intervals=5, compiled=compiled)
    for interval in range(5):
        now = start + datetime.timedelta(seconds=31_500 * interval)
        assert out(run, interval + 1)[0][:5] == [interval, 31_500, 31_500 * interval, now.hour, now.weekday()]
