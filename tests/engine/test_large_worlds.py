"""A world in one task gives what rounds give, at sizes where it is kept in cell order and threads share its steps."""

import numpy as np
import pytest

import dgsim as dg
from dgsim_coordinator import task_sizing
from dgsim_worker.patch.stretch import Stretch
from dgsim_worker.steps import advance


class Params(dg.Params):
    fails_at: int = -1


class Ant(dg.Agent):
    food: float
    mate: dg.Ref["Ant"]


def colony(ants, space, spread=30):
    model = dg.Model("colony", space=space, params=Params)
    model.metric("ants", dg.Count(Ant))
    model.metric("food", dg.Sum(Ant, "food"))

    @model.setup
    def setup(world, params):
        nest = world.rng.choice([40.0, 5000.0, 9990.0], (2, ants))  # far apart, and one by an edge
        x, y = (nest + world.rng.normal(0, spread, (2, ants))) % 10_000
        world.spawn(Ant, ants, x=x, y=y, food=world.rng.random(ants))

    @model.event(Ant)
    def starve(me, ctx):
        ctx.remove(me)

    @model.behavior(Ant, sees=dg.Near(Ant, 3))
    def forage(me, others, ctx):
        if ctx.interval == ctx.params.fails_at:
            me.food = 1 / (me.id - 7)
        for other in others:
            me.food = 0.9 * me.food + 0.1 * other.food  # the order of neighbours matters
            me.mate = other.id
        me.x, me.y = me.x + ctx.rng.uniform(-2, 2), me.y + ctx.rng.uniform(-2, 2)

    @model.behavior(Ant, stage=1, sees=dg.Via("mate"))
    def breed(me, mates, ctx):
        for mate in mates:
            if ctx.rng.random() < 0.05:
                ctx.claim(mate)
                ctx.add(mate, food=-0.25 * me.food)
                ctx.spawn(Ant, x=me.x, y=me.y, food=me.food)
                ctx.schedule(starve, 1.5)

    return model


def assert_same_end(run, expected):
    assert run.digest() == expected.digest()
    assert run.metrics().equals(expected.metrics())


@pytest.mark.parametrize("wrap", [True, False])
def test_threads_and_unkept_intervals_give_what_rounds_give(wrap):
    model = colony(40_000, dg.Plane(10_000, 10_000, wrap=wrap))
    rounds = dg.run(model, 6, threads=1, chunk_size=4096)
    assert np.ptp(rounds.metrics().ants) > 1000
    for threads, keep_every in ((1, 1), (2, 1), (2, 100)):
        assert_same_end(dg.run(model, 6, threads=threads, keep_every=keep_every), rounds)


def test_a_flood_of_claims_sets_and_adds_gives_what_small_tasks_give():
    model = dg.Model("market", space=dg.Plane(10, 10))

    @model.setup
    def setup(world, params):
        world.spawn(Ant, 60_000, x=1.0, y=1.0, food=world.rng.random(60_000))

    @model.behavior(Ant, sees=dg.Sample(Ant, 2))
    def trade(me, others, ctx):
        ctx.claim(others[0], slots=2)
        ctx.add(others[1], food=me.food / 3)
        ctx.set(others[0], mate=me.id)

    assert_same_end(dg.run(model, 2, threads=1), dg.run(model, 2, threads=1, chunk_size=4096))


def test_a_world_that_outgrows_one_task_goes_on_in_rounds(monkeypatch):
    model = colony(20_000, dg.Plane(10_000, 10_000, wrap=True))
    whole, choices, fits = dg.run(model, 6, threads=1), [], task_sizing.Sizing.fits_one_task

    def choose(*facts):
        choices.append(fits(*facts))
        return choices[-1]

    monkeypatch.setattr(task_sizing, "MOST_WHOLE_BYTES", 8 * 5 * 20_400)
    monkeypatch.setattr(task_sizing.Sizing, "fits_one_task", choose)
    assert_same_end(dg.start(model, 6, threads=1, pace=1000).wait(), whole)
    assert choices[1] and not choices[-1]


def test_a_failure_amid_unkept_intervals_leaves_the_run_at_the_one_before(tmp_path):
    model, out = colony(300, dg.Plane(10_000, 10_000, wrap=True)), tmp_path / "failed.dgsim"
    with pytest.raises(dg.RunError, match=r"(?s)agent 7 in interval 5: ZeroDivisionError.*me.food = 1 / \(me.id - 7\)"):
        dg.run(model, 50, params={"fails_at": 5}, out=out, threads=1, keep_every=1000)
    failed = dg.open(out)
    assert (failed.status, failed.intervals) == ("failed", 5)
    assert_same_end(failed, dg.run(model, 5, threads=1))


def test_threads_blame_the_agent_that_one_thread_blames():
    model, messages = dg.Model("frail", space=dg.Plane(10, 10)), set()
    model.setup(lambda world, params: world.spawn(Ant, 100_000, x=1.0, y=1.0, food=np.arange(100_000) % 7001 - 7000.0))

    @model.behavior(Ant)
    def eat(me, ctx):
        me.food = 1 / me.food

    for threads in (1, 2, 2, 3):
        with pytest.raises(dg.RunError, match="ZeroDivisionError") as raised:
            dg.run(model, 1, threads=threads)
        messages.add(str(raised.value).splitlines()[0])
    assert len(messages) == 1


@pytest.mark.parametrize(("threads", "moment_s"), [(1, 60), (2, 60), (1, 0.0005)])
def test_intervals_that_run_on_in_machine_code_have_the_metrics_of_kept_ones(monkeypatch, threads, moment_s):
    model, stretched, run = colony(300, dg.Plane(10_000, 10_000, wrap=True), spread=10), [], Stretch.run
    model.metric("least", dg.Min(Ant, "food"))
    model.metric("latest", dg.Max(Ant, "id", where="food > 0.4"))
    model.metric("mean", dg.Mean(Ant, "food", where="id > 320"))
    kept = dg.run(model, 300, threads=1)
    monkeypatch.setattr(advance, "MOMENT_S", moment_s)
    monkeypatch.setattr(Stretch, "run", lambda *given: stretched.append(len(given[1])) or run(*given))
    assert_same_end(dg.run(model, 300, threads=threads, keep_every=170), kept)
    assert stretched and kept.metrics().latest.nunique() > 20


def test_a_world_whose_scratch_and_old_states_are_freed_early_loses_nothing():
    model = colony(300_000, dg.Plane(10_000, 10_000, wrap=True), spread=300)

    @model.behavior(Ant, stage=2, sees=dg.Sample(Ant))
    def beg(me, others, ctx):
        ctx.claim(others[0])
        ctx.add(others[0], food=-0.125)
        if me.id % 1000 == 0:
            ctx.log("begs", value=me.food)

    whole, rounds = dg.run(model, 4, threads=2), dg.run(model, 4, threads=2, chunk_size=65_536, keep_every=100)
    assert_same_end(whole, rounds)
    assert len(whole.log()) > 500 and whole.log().equals(rounds.log())
