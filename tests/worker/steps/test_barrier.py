"""What the sequential implementation can't say: lots, newborns' ids, and the edges of effects and metrics."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import dgsim as dg
from engine.splitting import run_split


class Cell(dg.Agent):
    a: float
    b: float
    count: int
    target: dg.Ref["Cell"]


class Spore(Cell):
    age: int = 5


class Market(dg.Agent, spatial=False):
    a: float


def cells(n, space=None, kind=Cell, **fields):
    model = dg.Model("cells", space=space)
    model.setup(lambda world, params: world.spawn(kind, n, **fields))
    return model


def interpret(model, intervals=1, **options):
    """The barrier is the same code in both modes. The result must not depend on how the world is split."""
    run = dg.run(model, intervals=intervals, compiled=False, **options)
    split = run_split(model, max(len(run.agents(Cell, at=0)) // 7, 1), intervals=intervals, compiled=False, **options)
    assert split.digest() == run.digest() and split.log().equals(run.log()) and split.metrics().equals(run.metrics())
    return run


def fives(groups=300):
    """The first of each five is the target of the other four."""
    ids = np.arange(5 * groups)
    return cells(len(ids), target=np.where(ids % 5, ids - ids % 5, dg.NOBODY))


def assert_fair(outcomes, kinds):
    _, counts = np.unique(outcomes, return_counts=True, axis=0)
    assert len(counts) == kinds
    assert stats.chisquare(counts).pvalue > 0.001


def test_one_fair_lot_decides_all_the_fields_of_a_set_anew_in_each_interval_and_for_each_seed():
    model = fives()

    @model.behavior(Cell)
    def impose(me, ctx):
        me.a = -1
        ctx.set(me.target, a=me.id % 5, count=me.id)
        ctx.set(me.target, b=me.id % 5)

    run = interpret(model, 2)
    first, second, other = (r.agents(Cell, at=at)[::5] for r, at in ((run, 1), (run, 2), (interpret(model, seed=1), 1)))
    assert (first["count"] == first.id + first.a).all() and (first.a == first.b).all()
    assert_fair(np.column_stack([first.a, second.a]), 16)
    assert_fair(np.column_stack([first.a, other.a]), 16)


def test_a_field_that_only_the_loser_of_a_lot_sets_is_set_and_a_calls_later_set_replaces_its_earlier():
    model = fives(20)

    @model.behavior(Cell, where="id % 5 == 1")
    def one(me, ctx):
        ctx.set(me.target, a=1, b=9)
        ctx.set(me.target, b=1)

    model.behavior(Cell, where="id % 5 == 2")(lambda me, ctx: ctx.set(me.target, a=2, count=2))
    targets = interpret(model).agents(Cell)[::5]
    assert (set(targets.a), set(targets.b), set(targets["count"])) == ({1, 2}, {1}, {2})


@pytest.mark.parametrize("slots", [0, 1, 2, 9])
def test_equal_claims_share_the_slots_fairly(slots):
    model = fives()

    @model.behavior(Cell, where="target != NOBODY")
    def grab(me, ctx):
        me.count = 1
        ctx.claim(me.target, me.target, slots=slots)
        ctx.claim(me.target, slots=slots)

    won = interpret(model).agents(Cell)["count"].to_numpy().reshape(-1, 5)
    assert (won.sum(axis=1) == min(slots, 4)).all()
    if slots in (1, 2):
        assert_fair(won, math.comb(4, slots))


def test_claiming_both_makes_pairs_that_share_nobody():
    model = cells(200)

    @model.behavior(Cell, sees=dg.Sample(Cell))
    def court(me, others, ctx):
        ctx.claim(me, others[0])
        me.target = others[0].id
        ctx.set(others[0], target=me)
        ctx.add(me, count=1)
        ctx.add(others[0], count=1)

    found = interpret(model).agents(Cell)
    paired = found[found.target != dg.NOBODY]
    assert len(paired) > 80 and (paired["count"] == 1).all()
    assert (found.target[paired.target].to_numpy() == paired.id).all()


def test_two_who_claim_each_other_draw_one_lot_each_so_one_stands():
    model = cells(100, target=np.arange(100) ^ 1)

    @model.behavior(Cell)
    def court(me, ctx):
        ctx.claim(me, me.target)
        me.count = 1

    assert (interpret(model).agents(Cell)["count"].to_numpy().reshape(-1, 2).sum(axis=1) == 1).all()


def test_agents_that_remove_themselves_in_their_second_call_make_twenty_calls(compiled):
    model = cells(10)
    model.metric("left", dg.Count(Cell))

    @model.behavior(Cell)
    def age(me, ctx):
        me.count += 1
        if me.count == 2:
            ctx.remove(me)
        ctx.log("call")

    run = dg.run(model, intervals=4, compiled=compiled, chunk_size=3)
    assert (len(run.log()), run.metrics().left.tolist(), len(run.agents(Cell))) == (20, [10, 10, 0, 0, 0], 0)


@pytest.mark.parametrize("amounts", list(itertools.permutations([1e16, 1.0, -1e16])), ids=str)
def test_amounts_fold_in_order_of_source_id_wherever_the_sources_lie(amounts):
    for places in itertools.permutations([1, 50, 99]):
        model = cells(4, dg.Plane(100, 100), x=[*places, 20], a=[*amounts, 0], target=[3, 3, 3, dg.NOBODY])
        model.behavior(Cell)(lambda me, ctx: ctx.add(me.target, b=me.a))
        run = run_split(model, 1, intervals=1, compiled=False, threads=2)
        assert run.agents(Cell).b[3] == amounts[0] + amounts[1] + amounts[2]


def test_ids_are_unique_across_types_below_2_to_the_53_and_never_reused():
    model = cells(6)

    @model.behavior(Cell)
    def divide(me, ctx):
        ctx.remove(me)
        ctx.spawn(Spore if me.id % 2 else me)
        ctx.spawn(Market)
        if ctx.interval % 2:
            ctx.spawn(me)

    model.behavior(Market)(lambda me, ctx: ctx.remove(me))
    run = interpret(model, 6)
    ids = np.concatenate([run.agents(kind, at=at).id for at in range(7) for kind in (Cell, Market)])
    assert ids[:6].tolist() == list(range(6))
    assert len(ids) == len(set(ids)) == 6 + 12 + 18 + 24 + 36 + 48 + 72
    assert ids.min() >= 0 and ids.max() < 2**53


def test_a_copy_keeps_its_own_class_and_the_fields_that_the_behaviour_cannot_see(compiled):
    model = cells(1, dg.Earth(), Spore, age=8, a=1, b=2, lon=10, lat=20, alt=30)

    @model.behavior(Cell)
    def bud(me, ctx):
        me.a = 3
        ctx.spawn(me, count=1)
        me.a, me.lon = 4, 11
        ctx.spawn(Spore, count=2, lat=21)
        ctx.set(me, b=5)

    spores = dg.run(model, intervals=1, compiled=compiled).agents(Spore).sort_values("count")
    assert spores[["lon", "lat", "alt", "a", "b", "age"]].to_numpy().tolist() == [
        [11, 20, 30, 4, 5, 8],
        [10, 20, 30, 3, 2, 8],
        [11, 21, 30, 0, 0, 5],
    ]


def test_a_call_may_have_any_number_of_effects():
    model = cells(5, target=0)

    @model.behavior(Cell)
    def flood(me, ctx):
        me.a += 1
        me.b = ctx.rng.random()
        for _ in range(10**me.id):
            ctx.add(me.target, count=1)

    fast, slow = (dg.run(model, intervals=1, compiled=mode).agents(Cell) for mode in (True, False))
    assert fast["count"][0] == 11_111 and (fast.a == 1).all() and fast.equals(slow)


def test_an_agent_without_a_position_takes_part_and_the_log_has_both_positions():
    model = dg.Model("market", space=dg.Plane(10, 10))

    @model.setup
    def setup(world, params):
        world.spawn(Cell, 2, x=[1, 3], y=[2, 4], target=[1, 77])
        world.spawn(Market, 1)

    @model.behavior(Cell, sees=dg.All(Market))
    def trade(me, markets, ctx):
        ctx.add(markets[0], a=me.x)
        ctx.log("sold", to=markets[0])
        ctx.log("told", to=me.target)

    @model.behavior(Market, sees=dg.All(Cell))
    def supply(me, customers, ctx):
        ctx.spawn(Spore, x=customers[1].x, y=9)
        ctx.log("served", to=customers[1])

    run, nan = interpret(model), math.nan
    assert run.agents(Market).to_dict("records") == [{"id": 2, "a": 4}]
    assert run.agents(Spore)[["x", "y"]].to_numpy().tolist() == [[3, 9]]
    np.testing.assert_array_equal(
        run.log()[["agent", "to", "x", "y", "to_x", "to_y"]],
        [
            [0, 2, 1, 2, nan, nan],
            [0, 1, 1, 2, 3, 4],
            [1, 2, 3, 4, nan, nan],
            [1, 77, 3, 4, nan, nan],
            [2, 1, nan, nan, 3, 4],
        ],
    )


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (dg.Plane(10, 10), [10, 0]),
        (dg.Plane(10, 10, wrap=True), [3, 8]),
        (dg.Grid(10, 10), [9, 0]),
        (dg.Grid(10, 10, wrap=True), [3, 8]),
    ],
)
def test_a_position_is_brought_into_the_space_however_it_is_given(space, expected):
    model = cells(4, space, x=1, y=1)

    @model.behavior(Cell)
    def leave(me, ctx):
        if me.id == 0:
            me.x, me.y = 13, -2
        elif me.id == 1:
            ctx.set(me, x=13, y=-2)
        elif me.id == 2:
            ctx.add(me, x=12, y=-3)
        else:
            ctx.spawn(Cell, x=13, y=-2)
            ctx.remove(me)

    assert interpret(model).agents(Cell)[["x", "y"]].to_numpy().tolist() == [expected] * 4


def test_two_behaviours_that_assign_one_field_of_one_agent_stop_the_run(compiled, tmp_path):
    model = cells(5, dg.Plane(9, 9))

    @model.behavior(Cell)
    def drift(me, ctx):
        me.x = me.x

    @model.behavior(Cell, where="id == 3", every=3, offset=2)
    def climb(me, ctx):
        me.y = 2

    with pytest.raises(dg.RunError) as failure:
        dg.run(model, intervals=5, compiled=compiled, out=tmp_path / "run.dgsim")
    for fact in ("drift", "climb", "position", "stage=", "ctx.add"):
        assert fact in str(failure.value)
    run = dg.open(tmp_path / "run.dgsim")
    assert (run.status, run.intervals) == ("failed", 2)


def test_writes_of_different_agents_or_of_a_lost_call_are_no_conflict():
    model = cells(4)

    @model.behavior(Cell, where="id < 3")
    def early(me, ctx):
        me.a = 1
        if me.id == 2:
            ctx.claim(99)

    @model.behavior(Cell)
    def late(me, ctx):
        if me.id >= 2:
            me.a = 2

    assert interpret(model).agents(Cell).a.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1e16, 1, -1e16, 1], [2, 0.5, -1e16, 1e16]),
        ([1e308, 1e308, -1e308, 5e-324], [1e308, 2.5e307, -1e308, 1e308]),
        ([1e308, 1e308], [math.inf, 1e308, 1e308, 1e308]),
        ([5e-324, 5e-324], [1e-323, 5e-324, 5e-324, 5e-324]),
        ([1, math.inf], [math.inf, math.inf, 1, math.inf]),
        ([-math.inf, math.inf], [math.nan, math.nan, -math.inf, math.inf]),
        ([1, math.nan, 2], [math.nan] * 4),
        ([], [0, math.nan, math.nan, math.nan]),
    ],
    ids=str,
)
def test_aggregates_are_exact_at_the_ends_of_the_floats(values, expected):
    model = cells(len(values), a=values)
    for aggregate in (dg.Sum, dg.Mean, dg.Min, dg.Max):
        model.metric(aggregate.__name__, aggregate(Cell, "a"))
    np.testing.assert_array_equal(interpret(model, 0).metrics().iloc[0, 2:], expected)


def test_a_sum_of_whole_numbers_loses_no_digit_and_never_wraps():
    model = cells(4, count=[2**53, 1, 2**62, 2**62])
    model.metric("odd", dg.Sum(Cell, "count", where="id < 2"))
    model.metric("vast", dg.Sum(Cell, "count", where="id >= 2"))
    metrics = interpret(model, 0).metrics()
    assert (int(metrics.odd[0]), int(metrics.vast[0])) == (2**53 + 1, 2**63)


@pytest.mark.parametrize(("condition", "last"), [("total >= 6", 3), ("total == 0", 0), ("total < 0", 9)])
def test_a_run_stops_at_the_first_interval_that_meets_its_condition_and_keeps_it(condition, last):
    model = cells(2)
    model.behavior(Cell)(lambda me, ctx: ctx.add(me, count=1))
    model.metric("total", dg.Sum(Cell, "count"))
    model.stop_when(condition)
    run = interpret(model, 9, keep_every=5)
    assert (run.status, run.intervals, run.agents(Cell)["count"].tolist()) == ("done", last, [last, last])
    assert run.metrics().total.tolist() == list(range(0, 2 * last + 1, 2))
