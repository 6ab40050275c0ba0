"""Workers keep a large world in tiles, which are only caches, and compute a sweep's short runs as errands."""

import pandas as pd
import pytest

import dgsim as dg
from cluster.harness import eventually
from dgsim.cluster import errands
from dgsim.sweeps import parallel_runs
from dgsim_coordinator.task_sizing import MOST_TASK_ROWS
from dgsim_stdb.runfile.file import RunFile
from sweeps import drift

BIRDS = {"birds": MOST_TASK_ROWS + 1, "vision": 5}
STATE_BYTES = 40 * MOST_TASK_ROWS


def test_tiles_stay_with_their_workers_and_a_death_loses_nothing(cluster, tmp_path):
    expected = dg.run("flocking", 60, params=BIRDS, keep_every=100, threads=1).digest()
    cluster.add("worker", "--threads", "2")
    eventually(lambda: sum(worker.threads for worker in cluster.status().workers) == 3)
    run = dg.run("flocking", 60, params=BIRDS, keep_every=100, cluster=True, out=tmp_path / "calm.dgsim")
    with RunFile.open(run.path) as file:
        assert file.record().profile.counts["read"] < 0.25 * 60 * STATE_BYTES
    assert run.digest() == expected

    live = dg.start("flocking", 60, params=BIRDS, keep_every=100, cluster=True, paused=True, out=tmp_path / "hit.dgsim")
    live.step(5)
    cluster.processes["worker"][0].kill()
    live.play()
    assert live.wait().digest() == expected
    eventually(cluster.is_empty)


def test_a_sweeps_short_runs_need_no_file_and_the_others_get_one(cluster, monkeypatch):
    filed, launch = [], parallel_runs.launch
    monkeypatch.setattr(parallel_runs, "launch", lambda model, *rest: filed.append(model.spec) or launch(model, *rest))
    design = {"vary": {"fail_at": [-1, 3]}, "seeds": 2, "intervals": 5, "series": True}
    with pytest.warns(UserWarning, match="2 of 4 runs failed.*fell"):
        expected = dg.sweep(drift.__file__, **design)
        pd.testing.assert_frame_equal(dg.sweep(drift.__file__, **design, cluster=True), expected)
    assert [spec.params["fail_at"] for spec in filed] == [3, 3]

    monkeypatch.setattr(errands, "LONGEST_S", 0)
    long = {"seeds": 2, "intervals": 30_000, "jobs": 1}
    pd.testing.assert_frame_equal(dg.sweep(drift.__file__, **long, cluster=True), dg.sweep(drift.__file__, **long))
    assert len(filed) == 4
    eventually(cluster.is_empty)
