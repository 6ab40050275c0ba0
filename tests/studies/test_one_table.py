"""A study gives one table on any threads, on a cluster, and after being killed."""

import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

import dgsim as dg
from cli.command import started, summary, wait_for
from studies import curve
from sweeps.killed_folders import enter_copy

VARY, PARAMS, LOSS = {"a": "0:4", "steps": "0:5"}, {"noise": 0.3, "gate": "gate"}, "abs(y[5] - 6) + abs(y[4] - 2)"
FLAGS = "curve.py", "--vary=a=0:4", "--vary=steps=0:5", "--set=noise=0.3", "--set=gate=gate", "--out=t.csv", "--jobs=1"
FIT = "fit", *FLAGS, "--loss", LOSS, "--budget", 60

pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:The posterior is worth", "ignore:The data can")


def fit(**options):
    return dg.fit("curve.py", VARY, **{"loss": LOSS, "params": PARAMS, "budget": 60, "progress": False, **options})


def setups(folder=Path()):
    return len(log.read_text()) if (log := folder / "gate.log").exists() else 0


@pytest.fixture(scope="module")
def _killed(tmp_path_factory):
    shutil.copy(curve.__file__, folder := tmp_path_factory.mktemp("killed"))
    with started(folder, *FIT) as process:
        wait_for(process, lambda: setups(folder) > 40)
    return folder


@pytest.fixture
def killed(_killed, tmp_path, monkeypatch):
    """The folder of a fit that was killed after 40 runs."""
    return enter_copy(_killed, tmp_path, monkeypatch)


def test_a_killed_fit_makes_only_the_rest_of_its_runs_and_gives_the_table_of_any_threads(killed):
    told = summary(killed, *FIT)
    assert setups() == told["runs"] - 40 and not Path("t.csv.unfinished").exists()
    assert Path(told["picture"]).read_bytes().startswith(b"\x89PNG")
    for threads in (1, 2):
        found = fit(threads=threads, out=f"{threads}.csv")
        assert Path(f"{threads}.csv").read_bytes() == Path("t.csv").read_bytes()
    assert (told["params"], told["loss"], told["failed"]) == (found.params, found.loss, 0)


def test_another_budget_is_refused_and_another_loss_gets_its_own_runs(killed):
    with pytest.raises(dg.InputError, match="40 of its runs done, and the design has changed"):
        fit(budget=70, out="t.csv")
    other = {"loss": "abs(y[5] - 3) + abs(y[4] - 1)"}
    resumed = fit(**other, out="t.csv").table
    assert setups() == (resumed["round"] > 0).sum()
    pd.testing.assert_frame_equal(resumed, fit(**other).table)


def test_ctrl_c_stops_a_sensitivity_analysis_and_it_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(curve.__file__, tmp_path)
    command = "sensitivity", *FLAGS, "--metric=y.max()", "--samples=16", "--plot=bars.svg", "--runs=runs.parquet"
    with started(tmp_path, *command) as process:
        wait_for(process, lambda: setups() > 40)
        process.send_signal(signal.SIGINT)
        next(line for line in process.stderr if "Stopping" in line)
        Path("gate").mkdir()
        assert "Stopped after 40 of" in process.communicate()[1] and process.returncode == 130
    told = summary(tmp_path, *command)
    assert setups() == told["runs"] and "<svg" in Path("bars.svg").read_text()
    found = dg.sensitivity("curve.py", VARY, lambda m: m.y.max(), params=PARAMS, samples=16, threads=2)
    assert told["indices"] == found.to_dict("index")
    pd.testing.assert_frame_equal(pd.read_csv("t.csv", index_col=0), found, check_frame_type=False)
    pd.testing.assert_frame_equal(pd.read_parquet("runs.parquet"), found.runs)


def test_a_posterior_is_the_same_after_a_kill_on_any_threads_and_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(curve.__file__, tmp_path)
    with started(tmp_path, "fit", *FLAGS, "--loss", LOSS, "--method=abc", "--budget=100") as process:
        wait_for(process, lambda: setups() > 40)
    Path("gate").mkdir()
    Path("gate.log").unlink()
    resumed = fit(method="abc", budget=100, threads=1, out="t.csv")
    assert setups() == 60 and resumed.table["round"][39] > 0
    for options in ({"threads": 1}, {"threads": 2}, {"cluster": True}):
        found = fit(method="abc", budget=100, **options)
        pd.testing.assert_frame_equal(found.table, resumed.table, check_exact=True)
        pd.testing.assert_frame_equal(found.posterior, resumed.posterior, check_exact=True)


def test_a_cluster_gives_the_same_tables(cluster, tmp_path):
    options = {"loss": LOSS, "params": {"noise": 0.3}, "budget": 24}
    here, there = (dg.fit(curve.__file__, VARY, **options, cluster=each).table for each in (False, True))
    pd.testing.assert_frame_equal(here, there)
    options = {"seeds": 2, "measure": lambda run: {"y2": run.agents("Pen", at=2).y[0]}, "params": {"noise": 1}}
    kept = dg.sweep(curve.__file__, **options, cluster=True, keep=tmp_path / "kept")
    pd.testing.assert_frame_equal(kept.drop(columns="file"), dg.sweep(curve.__file__, **options))
    assert dg.open(kept.file[1]).digest() == kept.digest[1]
