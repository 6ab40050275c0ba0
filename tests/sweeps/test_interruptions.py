"""An interrupted sweep goes on where it stopped, unless it is no longer the same sweep."""

import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

import dgsim as dg
from cli.command import dgsim, started, wait_for
from sweeps import drift
from sweeps.killed_folders import enter_copy

SWEEP = "sweep", "drift.py", "--vary", "motes=1:6:1", "--set", "gate=gate", "--set", "note=input.txt", "--jobs", 1
PARAMS = {"gate": "gate", "note": "input.txt"}


def again(**changes):
    return dg.sweep("drift.py", **{"vary": {"motes": range(1, 7)}, "params": PARAMS, "out": "t.csv", **changes})


def set_up(folder):
    log = folder / "gate.log"
    return [int(motes) for motes in log.read_text().split()] if log.exists() else []


@pytest.fixture(scope="module")
def _killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    shutil.copy(drift.__file__, folder)
    (folder / "input.txt").write_text("first")
    with started(folder, *SWEEP, "--out", "t.csv") as process, pytest.MonkeyPatch.context() as patch:
        wait_for(process, lambda: 4 in set_up(folder))
        patch.chdir(folder)
        with pytest.raises(dg.InputError, match="Another sweep is using"):
            again()
    return folder


@pytest.fixture
def killed(_killed, tmp_path, monkeypatch):
    """The folder of a sweep that was killed in its fourth run."""
    return enter_copy(_killed, tmp_path, monkeypatch)


def test_after_a_kill_only_the_rest_is_run_and_the_table_is_the_unbroken_one(killed):
    assert not Path("t.csv").exists()
    assert "going on after 3 of 6 runs" in dgsim(killed, *SWEEP, "--out", "t.csv").stderr
    assert set_up(killed) == [4, 5, 6]
    assert not Path("t.csv.unfinished").exists()
    resumed = Path("t.csv").read_bytes()
    with pytest.raises(dg.InputError, match="already exists"):
        again()
    again(force=True)
    assert Path("t.csv").read_bytes() == resumed


def test_force_goes_on_with_the_same_sweep_too(killed):
    again(force=True, jobs=1)
    assert set_up(killed) == [4, 5, 6]


@pytest.mark.parametrize(
    ("what", "changes", "file"),
    [
        ("the design", {"seed": 1}, None),
        ("the design", {"intervals": 3}, None),
        ("the design", {"series": True}, None),
        ("the design", {"params": PARAMS | {"push": 1}}, None),
        ("the way of computing", {"compiled": False}, None),
        ("the model", {}, "drift.py"),
        ("an input file", {}, "input.txt"),
    ],
)
def test_a_change_is_noticed_and_force_begins_again(killed, what, changes, file):
    if file:
        Path(file).write_text(Path(file).read_text() + "\n# changed")
    with pytest.raises(dg.InputError, match=f"3 of its runs done, and {what} has changed"):
        again(**changes)
    again(**changes, force=True)
    assert sorted(set_up(killed)) == [1, 2, 3, 4, 5, 6]


def test_ctrl_c_keeps_even_the_run_under_way(tmp_path):
    command = "sweep", drift.__file__, "--intervals", 1000, "--set", "gate=gate", "--set", "motes=4", "--out", "t.csv"
    begun = tmp_path / "t.csv.unfinished/run-0.dgsim"
    with started(tmp_path, *command) as process:
        wait_for(process, lambda: set_up(tmp_path))
        process.send_signal(signal.SIGINT)
        assert "Stopping" in next(line for line in process.stderr if "compiling" not in line)
        (tmp_path / "gate").mkdir()
        assert "Stopped after 0 of 1 runs" in process.communicate()[1]
        assert process.returncode == 130
    assert dg.open(begun).status == "stopped"
    dgsim(tmp_path, *command)
    assert set_up(tmp_path) == [4]
    alone = dg.run(drift.__file__, 1000, params={"motes": 4}, keep_every=1000)
    assert pd.read_csv(tmp_path / "t.csv").digest[0] == alone.digest()
