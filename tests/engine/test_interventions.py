"""A person steps into an embedded run. Each effect is compared with one worked out by hand."""

import subprocess
import sys

import numpy as np
import pydantic
import pytest

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.running.recomputing import recompute_run
from dgsim.watcher import Watcher
from dgsim_shared.modeling.params import change_params, watched
from dgsim_stdb.runfile.file import RunFile
from engine import hive


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return hive.written(tmp_path_factory.mktemp("hive"))


@pytest.fixture(scope="module")
def meddled(model):
    live = dg.start(model, paused=True)
    ids = hive.meddle(live)
    live.play()
    return live.wait(), ids


@pytest.fixture
def paused(model):
    live = dg.start(model, paused=True, compiled=False, keep_every=100)
    yield live
    live.abort()


def test_each_kind_takes_effect_at_the_edge_after_the_state_that_was_shown(meddled):
    run, ids = meddled
    assert ids.tolist() == [7, 8]
    assert run.agents("Bee", at=3).pollen.tolist() == [3] * 6
    after = run.agents("Bee", at=4).set_index("id")
    assert after.pollen.to_dict() == {0: 3, 2: 13, 3: 13, 4: 13, 5: 13, 7: 110, 8: 110}
    assert after.seen.tolist() == [0, 1, 2, 2, 1, 1, 1]
    assert (after.name[0], after.born[7], after.born[2]) == ("Maya", 3, 0)
    assert run.metrics().pollen[3:5].tolist() == [18, 275]
    called = run.agents("Bee", at=6).set_index("id")
    assert (called.called == 5).all()
    assert (called.route_0[7], called.route_0[8]) == (1, 12)
    assert (run.agents("Bee").born == 10.5).all()


def test_the_journal_lists_them_with_their_intervals(meddled):
    journal = meddled[0].interventions()
    assert journal.interval.tolist() == [3, 3, 3, 3, 5, 5]
    assert journal.action.tolist() == ["params", "set", "remove", "spawn", "fire", "fire"]
    assert journal.details[0] == {"params": {"gain": 10, "reach": 1.5}}


def test_a_condition_on_a_stored_run_reads_the_parameters_of_its_interval(meddled):
    assert [len(meddled[0].agents("Bee", at=at, where="params.gain == 10")) for at in (3, 4)] == [0, 7]


def test_threads_chunks_and_what_is_kept_change_no_bit_and_the_run_can_be_recomputed(model, meddled):
    live = dg.start(model, paused=True, threads=2, chunk_size=2, keep_every=100)
    hive.meddle(live)
    live.play()
    assert live.wait().digest() == meddled[0].digest()
    with RunFile.open(live.path) as file:
        assert file.kept_intervals() == [0, 3, 5, 12]
        recompute_run(file, Watcher())


def test_an_intervention_that_no_interval_has_followed_outlives_a_killed_process(model, meddled, tmp_path):
    script = f"""
import os, sys, dgsim as dg
sys.path[:] = {sys.path}
from engine import hive
hive.meddle(dg.start({str(model)!r}, paused=True, keep_every=100, out="killed.dgsim"))
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    resume_run(tmp_path / "killed.dgsim", Execution(), Watcher())
    assert dg.open(tmp_path / "killed.dgsim").digest() == meddled[0].digest()


def test_a_run_that_is_left_paused_lets_python_exit_and_is_stopped(model, tmp_path):
    script = f"import dgsim as dg; dg.start({str(model)!r}, paused=True, compiled=False, out='left.dgsim').step(2)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    run = dg.open(tmp_path / "left.dgsim")
    assert (run.status, run.intervals, done.stderr) == ("stopped", 2, b"")


def test_a_run_that_is_playing_takes_them_too(model):
    live = dg.start(model, intervals=10**6, compiled=False, params={"gain": 0})
    live.set(6, eggs=4)
    live.pause()
    live.step()
    (at,), eggs = live.interventions().interval, live.metrics().eggs
    assert (eggs[at], eggs[at + 1]) == (0, 4)
    live.abort()
    assert live.status == "stopped"


REFUSED = {
    "bees can't be stored": lambda live: live.set_params(bees="9" * 30),
    "pollen was given lists within lists": lambda live: live.set(0, pollen="[[1], [1, 2]]"),
    "name was given lists within lists": lambda live: live.set([0, 1], name=[["a"], "b"]),
    "route was given rows of different lengths": lambda live: live.set([0, 1], route="[[1], [1, 2]]"),
    "Did you mean 'gain'": lambda live: live.set_params(gian=2),
    r"gain \(Pollen an interval\) can't be 101": lambda live: live.set_params(gain=101),
    "more than enough": lambda live: live.set_params(enough=0),
    "the space depends on it. Start a new run": lambda live: live.set_params(side=30),
    "dt depends on it. Start a new run": lambda live: live.set_params(step=2),
    "distance must be a number of at least 0": lambda live: live.set_params(gain=5, reach=-1),
    "No agent with the id 99": lambda live: live.set([0, 99], pollen=1),
    "Queen has no field 'pollen'": lambda live: live.set([0, 6], pollen=1),
    "whole numbers": lambda live: live.set(0, pollen=0.5),
    "one of IDLE, BUSY": lambda live: live.set(0, job="lazy"),
    "between 0 and 20": lambda live: live.set(0, x=21),
    "id can't be given": lambda live: live.set(0, id=9),
    "one for each of the 2 agents": lambda live: live.spawn("Bee", 2, x=[1, 2, 3]),
    "different lengths": lambda live: live.spawn("Bee", 2, route=[[1, 2], [3]]),
    "must be finite": lambda live: live.spawn("Bee", x=np.nan),
    "Did you mean 'Bee'": lambda live: live.spawn("bee"),
    "<= 100000": lambda live: live.spawn("Bee", 10**9),
    "can't be a object": lambda live: live.set(0, pollen=object()),
    "No agent with the id 50": lambda live: live.remove([2, 50]),
    "Did you mean 'Call'": lambda live: live.fire("call"),
    "No Bee with the id 6": lambda live: live.fire("Call", to=6),
}


def test_what_is_wrong_is_refused_and_changes_nothing(model, paused):
    paused.step(2)
    for message, attempt in REFUSED.items():
        with pytest.raises(dg.InputError, match=message):
            attempt(paused)
    paused.play()
    assert paused.wait().digest() == dg.run(model, compiled=False).digest()
    assert paused.interventions().empty
    with pytest.raises(dg.InputError, match="The run is done, at interval 12, so nothing was changed"):
        paused.remove(0)


def test_text_is_read_as_the_field_s_kind_and_a_label_stays_text(paused):
    paused.set([3, 2], pollen=["7", 8], asleep=" TRUE", route="[1, 2.5]", name="007", job="Busy", y="1e1")
    paused.step()
    bee = paused.agents("Bee").set_index("id").loc[3]
    assert (bee.pollen, bee.asleep, bee.route_1, bee["name"], bee.job, bee.y) == (7, True, 2.5, "007", 1, 10)


def test_ids_may_come_from_a_dataframe_and_two_values_for_one_agent_are_refused(paused):
    bees = paused.agents("Bee")
    paused.set(bees[["id", "x"]].iloc[2].id, job="busy", pollen=7)
    paused.set([3, 3], job="busy", pollen=8, route=[1, 2])
    for message, attempt in {
        "Agent 3 is listed twice": lambda: paused.set([3, 4, 3], pollen=[1, 2, 3]),
        "not a mask": lambda: paused.remove(bees.x > 2),
        "No agent was given": lambda: paused.fire("Call", to=bees.id[bees.x > 99]),
        "whole numbers": lambda: paused.remove(2.5),
    }.items():
        with pytest.raises(dg.InputError, match=message):
            attempt()
    paused.step()
    assert paused.agents("Bee").pollen.tolist() == [1, 1, 7, 8, 1, 1]


def test_a_parameter_that_setup_read_gets_a_warning_and_one_can_end_the_run(paused):
    paused.step(2)
    with pytest.warns(UserWarning, match="Setup read bees, and is not redone"):
        paused.set_params(bees=9)
    paused.set_params(enough=12)
    assert (paused.wait().status, paused.intervals) == ("done", 2)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_step_past_the_end_says_so(tmp_path):
    exact, over = (dg.start(hive.written(tmp_path), 3, paused=True, compiled=False) for _ in range(2))
    exact.step(3)
    with pytest.warns(UserWarning, match="has ended, at interval 3, so step.. did 0 of 1 interval"):
        exact.step()
    over.step()
    with pytest.warns(UserWarning, match="did 2 of 5 intervals"):
        over.step(5)
    assert over.digest() == exact.digest()


def test_metrics_follow_an_intervention_in_a_model_where_nothing_else_happens():
    class Stone(dg.Agent):
        mass: int

    class Params(dg.Params):
        heavy: int = 5

    model = dg.Model("stones", params=Params)
    model.metric("heavy", dg.Count(Stone, where="mass >= params.heavy"))
    live = dg.start(model, 3, paused=True)
    live.step()
    live.spawn(Stone, 2, mass=[3, 6])
    live.step()
    live.set_params(heavy=1)
    live.step()
    assert live.metrics().heavy.tolist() == [0, 0, 1, 2]


def test_a_parameter_that_a_layer_read_is_fixed():
    class Params(dg.Params):
        height: float = 1.0

    model = dg.Model("hill", space=dg.Grid(2, 2), params=Params)
    model.raster("ground", lambda p: np.full((2, 2), p.height))
    with pytest.raises(dg.InputError, match="layer 'ground' depends on it"):
        dg.run(model, 1).fork(0, {"height": 2})


def test_reading_all_parameters_at_once_counts_as_reading_each():
    class Params(dg.Params):
        a: int = 1
        b: int = 2

    for read_all in (dict, Params.model_dump):
        params, read = watched(Params())
        assert (params.a, read) == (1, {"a"})
        assert (read_all(params), read) == ({"a": 1, "b": 2}, {"a", "b"})


def test_parameters_that_do_not_change_are_neither_checked_nor_converted_again():
    class Params(dg.Params):
        file: pydantic.FilePath | None = None
        doubled: int = 1
        other: int = 1

        @pydantic.field_validator("doubled")
        @classmethod
        def double(cls, value):
            return 2 * value

    for file in (None, "gone.csv"):
        current = {"file": file, "doubled": 2, "other": 1}
        assert change_params(Params, current, {"other": "3"}) == current | {"other": 3}
