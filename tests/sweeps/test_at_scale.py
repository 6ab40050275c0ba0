"""Two hundred runs: one compilation, one table wherever they are computed, and nothing left behind."""

import gc
import os
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from numba.core import event

import dgsim as dg
from cli.command import started, wait_for
from cluster.harness import eventually
from dgsim_worker.kernels import jit
from sweeps import drift

DESIGN = {"vary": {"push": "0:9:1", "motes": [1, 2]}, "seeds": 10, "intervals": 1}


def test_two_hundred_runs_compile_once_and_leave_memory_flat(tmp_path, monkeypatch):
    def held():
        gc.collect()
        return sys.getallocatedblocks(), threading.active_count(), len(os.listdir("/dev/fd"))

    dg.sweep(drift.__file__)
    model = tmp_path / "novel.py"
    model.write_text(Path(drift.__file__).read_text().replace("ctx.rng.random()", "ctx.rng.random() * 3"))
    monkeypatch.setattr(jit, "cache_folder", lambda: model / "no cache can be here")
    with event.install_recorder("numba:compile") as compilations:
        dg.sweep(model, seeds=20, threads=2)
        before = held()
        assert dg.sweep(model, **DESIGN, threads=2).digest.nunique() == 200
        after = held()
    names = [heard.data["dispatcher"].py_func.__name__ for _, heard in compilations.buffer if heard.is_start]
    assert names.count("rise") == 1
    assert after[0] - before[0] < 200 * 20, "a run that stayed in memory would hold thousands of blocks"
    assert after[1:] <= before[1:]


def test_a_cluster_gives_the_embedded_table_and_keeps_nothing(cluster):
    files = set(cluster.runs.iterdir())
    table = dg.sweep(drift.__file__, **DESIGN, cluster=True)
    assert len(table) == 200
    pd.testing.assert_frame_equal(table, dg.sweep(drift.__file__, **DESIGN), check_exact=True)
    assert set(cluster.runs.iterdir()) == files
    eventually(cluster.is_empty)


def test_a_killed_sweeps_runs_are_taken_up_or_dropped_by_the_next(cluster, tmp_path):
    files, out = set(cluster.runs.iterdir()), tmp_path / "t.csv"
    cluster.scale(worker=0)
    with started(tmp_path, "sweep", drift.__file__, "--vary", "fail_at=-1,1", "--out", out, "--cluster") as process:
        wait_for(process, lambda: len(set(cluster.runs.glob("*.dgsim")) - files) == 2)
    (tmp_path / "t.csv.unfinished/run-1.dgsim").rename(tmp_path / "t.csv.unfinished/run-9.dgsim")
    cluster.scale(worker=1)
    with pytest.warns(UserWarning, match="1 of 2 runs failed.*fell"):
        table = dg.sweep(drift.__file__, {"fail_at": [-1, 1]}, out=out, cluster=True)
    assert table.digest[0] == dg.run(drift.__file__).digest()
    assert set(cluster.runs.iterdir()) == files
    eventually(cluster.is_empty)
