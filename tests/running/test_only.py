"""`setup=` and `only=`: a model's rules, a few at a time."""

import runpy

import pytest

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from dgsim_stdb.runfile.file import RunFile
from engine import hive


@pytest.fixture
def names(tmp_path):
    return runpy.run_path(str(hive.written(tmp_path)))


def test_another_setup_and_one_behaviour(names):
    def two_bees(world, params):
        world.spawn(names["Bee"], 2, job=[0, 1], pollen=params.gain)

    for model in (names["model"], names["__file__"]):
        run = dg.run(model, 3, params={"gain": 2}, setup=two_bees, only=[names["gather"]], compiled=False)
        bees = run.agents("Bee")
        assert (bees.pollen.tolist(), bees.born.tolist(), len(run.agents("Queen"))) == ([8, 2], [-1, -1], 0)
    whole = dg.run(names["model"], 1, compiled=False).agents("Bee")
    assert (whole.pollen.tolist(), whole.born.tolist()) == ([1] * 6, [0] * 6)


def test_only_holds_through_a_change_of_parameters_a_resume_and_a_fork(names):
    live = dg.start(names["__file__"], 2, only=[names["call"]], compiled=False, paused=True)
    live.set_params(gain=5)
    live.fire("Call", value=1)
    live.step(2)
    resume_run(live.wait().path, Execution(until=8), Watcher())
    for run in (live, dg.open(live.path).fork(1, {"gain": 7}, 8)):
        bees = run.agents("Bee", at=8)
        assert (bees.pollen.sum(), set(bees.called), set(bees.born)) == (0, {0}, {-1})
        with RunFile.open(run.path) as file:
            assert file._database.query("PRAGMA user_version") == [(2,)]
            assert all(chunk.due == float("inf") for chunk in file.manifest(file.kept(8)).chunks["Bee"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"only": ["gathr"]}, "no behaviour or handler of model 'hive'. Did you mean 'gather'"),
        ({"only": [lambda me, ctx: None]}, "no behaviour or handler"),
        ({"only": [3]}, "as functions or names, not 3"),
        ({"setup": lambda world: None}, r"must take \(world, params\)"),
    ],
)
def test_what_is_no_rule_or_no_setup_is_refused(names, given, message):
    with pytest.raises(dg.InputError, match=message):
        dg.run(names["model"], 1, **given)
