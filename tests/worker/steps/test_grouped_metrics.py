import enum
import functools
import math

import numpy as np
import pandas as pd
import pytest

import dgsim as dg
from cli.command import dgsim
from dgsim_shared.records.tasks import AdvanceTile
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults
from engine.splitting import run_split
from engine.test_tiles import in_tiles, of_kind


class Params(dg.Params):
    people: int = 300
    scatter_at: int = -1
    by: str = "ill"


class Job(enum.IntEnum):
    NONE = 0
    COOK = 7
    KING = -2


class Person(dg.Agent):
    district: int
    job: Job
    ill: bool
    boss: dg.Ref["Person"]
    money: float
    age: np.int16


class Nurse(Person):
    pass


class Shop(dg.Agent):
    district: int


model = dg.Model("districts", space=dg.Plane(50, 50), dt=2, params=Params)
model.metric("people", dg.Count(Person, by="district"))
model.metric("shops", dg.Count(Shop, by="district"))
model.metric("cases", dg.Count(Person, where="ill and district != 2", by="district"))
model.metric("wealth", dg.Sum(Person, "money", by="district"))
model.metric("oldest", dg.Max(Person, "age", where="ill and district != 2", by="district"))
model.metric("pay", dg.Mean(Person, "money", by="job"))
model.metric("years", dg.Sum(Person, "age", by="job"))
model.metric("least", dg.Min(Person, "money", by="boss"))
model.metric("sick", dg.Count(Nurse, by=lambda p: p.by))


@model.setup
def setup(world, params):
    rng, n = world.rng, params.people // 2
    for kind in (Person, Nurse):
        ids = world.spawn(kind, n, x=rng.uniform(0, 50, n), y=rng.uniform(0, 50, n), age=rng.integers(-90, 90, n))
        world.set(ids, district=rng.choice([-(2**62), 0, 2, 3], n), job=rng.choice([0, 7], n))
        world.set(ids, money=rng.normal(0, 1, n) * 10.0 ** rng.choice([-9, 0, 17], n), boss=rng.integers(-1, 3, n))
    world.spawn(Shop, 3, district=[0, 0, 99])


@model.behavior(Person)
def live(me, ctx):
    me.ill = ctx.rng.random() < 0.3
    me.money *= -1.5
    if ctx.interval == ctx.params.scatter_at:
        me.district = me.id
    elif me.district == 3 and ctx.interval == 1:
        me.district = 4


@functools.cache
def whole():
    return dg.run(model, 4, threads=1)


def test_each_group_has_what_its_agents_give():
    run = whole()
    districts, jobs, bosses, ill = (run.metrics(by=name) for name in ("district", "job", "boss", "ill"))
    assert list(districts) == ["interval", "time", "district", "people", "shops", "cases", "wealth", "oldest"]
    assert (districts.time == 2 * districts.interval).all() and ill.ill.dtype == bool
    for at in range(5):
        people, shops, expected = run.agents(Person, at), run.agents(Shop, at), []
        for district in sorted({*people.district, *shops.district}):
            its = people[people.district == district]
            cases = its[its.ill & (district != 2)]
            counts = len(its), sum(shops.district == district), len(cases)
            expected.append((district, *counts, math.fsum(its.money), cases.age.max()))
        np.testing.assert_equal(list(districts[districts.interval == at].iloc[:, 2:].itertuples(False, None)), expected)
        found, by_job = jobs[jobs.interval == at].set_index("job"), people.groupby("job")
        assert found.years.to_dict() == {Job.KING: 0, **by_job.age.sum()} and math.isnan(found.pay[Job.KING])
        assert found.pay[[0, 7]].tolist() == pytest.approx(by_job.money.mean().tolist())
        assert bosses[bosses.interval == at].set_index("boss").least.equals(people.groupby("boss").money.min())
        cases = run.agents(Nurse, at).ill.sum()
        assert ill[ill.interval == at].sick.tolist() == [150 - cases, cases]
    assert run.metrics().cases.tolist() == districts.groupby("interval").cases.sum().tolist()


def test_rounds_tiles_unkept_intervals_and_a_fork_have_the_same_groups():
    with in_tiles() as steps:
        tiled = dg.run(model, 4, threads=3, keep_every=100)
    assert of_kind(steps, AdvanceTile)
    unkept = dg.run(model, 4, keep_every=100)
    for run in (run_split(model, 7, intervals=4, keep_every=3), tiled, unkept, unkept.fork(2, intervals=4)):
        for name in ("district", "job", "boss", "ill"):
            pd.testing.assert_frame_equal(run.metrics(by=name), whole().metrics(by=name), check_exact=True)
        with RunFile.open(run.path) as file:
            assert find_faults(file, lambda *_: None) == []


@pytest.mark.parametrize("way", ["whole", "rounds", "tiles"])
def test_too_many_values_stop_the_run_at_the_interval_before(way, tmp_path):
    options = {"params": {"people": 10_002, "scatter_at": 2}, "keep_every": 100, "out": tmp_path / "run.dgsim"}
    with pytest.raises(dg.RunError, match=r"Person.district, which has over 10,000 different values at interval 3"):
        if way == "tiles":
            with in_tiles():
                dg.run(model, 5, threads=2, **options)
        dg.run(model, 5, chunk_size=4000 if way == "rounds" else None, **options)
    run = dg.open(options["out"])
    assert (run.status, run.intervals, run.metrics(by="district").interval.max()) == ("failed", 2, 2)


def test_exactly_as_many_as_are_allowed_pass():
    table = dg.run(model, 1, params={"people": 10_000, "scatter_at": 0}).metrics(by="district")
    assert table[table.interval == 1].people.tolist() == [1] * 10_000


def test_the_export_is_the_table(tmp_path):
    flags = "--what", "metrics", "--by", "job", "--from", 1, "--where", "job != KING"
    assert dgsim(tmp_path, "export", whole().path, "jobs.csv", *flags).returncode == 0
    expected = whole().metrics(by="job").query("interval >= 1 and job != -2").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "jobs.csv"), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("money", "Nurse.money is of kind float, and here it must be an int, an enum, a bool or a dg.Ref"),
        ("distrcit", "Did you mean 'district'"),
    ],
)
def test_a_field_that_cannot_group_is_refused(by, message):
    with pytest.raises(dg.InputError, match=message):
        dg.run(model, 1, params={"by": by})


def test_a_field_that_groups_nothing_and_a_change_of_field_are_refused():
    with pytest.raises(dg.InputError, match=r"no metric that is grouped by 'jobs'. Did you mean 'job'"):
        whole().metrics(by="jobs")
    with pytest.raises(dg.InputError, match="only its `where` can change"):
        whole().fork(1, {"by": "job"})
