"""Random models have one answer, however the work is divided and wherever it is done."""

import functools
import re

import pytest

import dgsim as dg
from dgsim_stdb.runfile.file import RunFile
from engine.random_model_text import FAULT, model_text, write_model
from engine.splitting import run_split
from explaining.accounting import check_random_agents

INTERPRETED = (24, 81, 84, 88, 115, 219, 246, 264, 5009, 5019, 5146)
COMPILED = (202,)
CASES = [pytest.param(seed, False, id=f"{seed}-interpreted") for seed in INTERPRETED]
CASES += [pytest.param(seed, True, id=f"{seed}-compiled") for seed in COMPILED]
FEATURES = (
    *("space=None", "Plane.*wrap=True", "Plane.*wrap=False", "Grid.*wrap=True", "Grid.*wrap=False", r"uniform\(179"),
    *(r"uniform\((89.99, 90|-90, -88)", r"Near\(\w+, 0\b", r"Near\(\w+, np.inf", "within=", 'order_by="score"'),
    *(r"Adjacent\(Plant", r"Adjacent\(Animal", "dg.All", "dg.Sample", "dg.Via", "dg.Members", r"name \S+ me.name"),
    *(r"ctx.spawn\(me", "ctx.set", "ctx.add", "ctx.remove", "slots=", "ctx.schedule.*to=", "on_spawn", "every="),
    *("dg.Sum", "dg.Mean", "dg.Min", "dg.Max", "stop_when", FAULT),
    *("together=True", r"ctx.cancel\(on", r"ctx.spawn\(us", r"Sum.*\bby="),
    *("dg.Linked", r"link\.\w+ >=", "other.link", r"ctx.spawn\(.*source=", "class Vow"),
)


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    """A function that runs a seed's model, once for each way of running it. A run that fails is given as it stands."""
    folder = tmp_path_factory.mktemp("random")

    @functools.cache
    def run_of(seed, compiled, start=dg.run, **options):
        path, out = write_model(seed, folder), tmp_path_factory.mktemp("run") / "run.dgsim"
        try:
            return start(path, seed=seed, out=out, compiled=compiled, **{"threads": 1} | options)
        except dg.RunError:
            if FAULT not in model_text(seed):
                raise
            return dg.open(out)

    return run_of


def assert_same(run, expected, keep_every=1):
    assert (run.intervals, run.status) == (expected.intervals, expected.status)
    for interval in [*range(0, run.intervals, keep_every), run.intervals]:
        assert run.digest(interval) == expected.digest(interval), f"interval {interval}"
    assert run.metrics().equals(expected.metrics())
    assert run.log().equals(expected.log())
    with RunFile.open(run.path) as file:
        fields = {metric.by for metric in file.spec().metrics if metric.by}
    assert all(run.metrics(by=field).equals(expected.metrics(by=field)) for field in fields)


def test_the_chosen_seeds_have_every_feature_and_their_models_do_something(run_of):
    """After a change to the generator, choose seeds for which this holds again."""
    text = "".join(map(model_text, INTERPRETED))
    assert [feature for feature in FEATURES if not re.search(feature, text)] == []
    runs = [run_of(seed, False) for seed in INTERPRETED]
    for run in runs:
        assert len({run.digest(at) for at in range(run.intervals + 1)}) > 2
    changes = [change for run in runs for change in run.metrics().alive.diff()[1:]]
    assert min(changes) < 0 < max(changes)
    assert [run.status for run in runs].count("failed") == 1


@pytest.mark.parametrize(("seed", "compiled"), CASES)
def test_small_tasks_threads_and_unkept_intervals_change_nothing(run_of, seed, compiled):
    whole = run_of(seed, compiled)
    assert_same(run_of(seed, compiled, keep_every=1000), whole, keep_every=1000)
    assert_same(run_of(seed, compiled, threads=2, chunk_size=16), whole)
    assert_same(run_of(seed, compiled, run_split, chunk_size=5 + seed % 7), whole)


@pytest.mark.parametrize(("seed", "compiled"), CASES)
def test_what_explain_tells_adds_up_to_what_was_stored(run_of, seed, compiled):
    assert check_random_agents(run_of(seed, compiled), seed)


@pytest.mark.parametrize(("seed", "compiled"), [*CASES[:-1:2], CASES[-1]])
def test_a_cluster_changes_nothing(cluster, run_of, seed, compiled):
    cluster.scale(worker=2)
    there = run_of(seed, compiled, cluster=True, threads=None, chunk_size=16 if seed % 3 else None)
    assert_same(there, run_of(seed, compiled))
