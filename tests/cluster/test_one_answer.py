"""A cluster gives the embedded run's answer, and keeps nothing but the run file."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import dgsim as dg
from cluster.foragers import INTERVALS, assert_same
from cluster.harness import eventually
from dgsim.cluster import transfers
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_stdb.runfile.file import RunFile


def resume(path, until=None, cluster=True):
    resume_run(path, Execution(until=until, cluster=cluster), Watcher())


def test_any_number_of_workers_and_any_chunk_size_give_the_embedded_run(cluster, foragers, embedded):
    assert len(embedded.log()) > 10
    for workers in (1, 3):
        cluster.scale(worker=workers)
        for chunk_size in (None, 7):
            foragers.run(chunk_size=chunk_size, force=True)
            assert_same(foragers.out, embedded)
            eventually(cluster.is_empty)


def test_runs_share_a_cluster_and_a_worker_with_threads(cluster, foragers, embedded, tmp_path):
    other = dg.run(foragers.path, seed=1, out=tmp_path / "other.dgsim", compiled=False)
    assert other.digest() != embedded.digest()
    cluster.scale(worker=0)
    cluster.add("worker", "--threads", "2")
    held, _ = foragers.submit_and_hold()
    foragers.path.write_text(foragers.path.read_text().replace(str(foragers.gate), "no gate"))
    dg.run(foragers.path, seed=1, out=tmp_path / "second.dgsim", compiled=False, cluster=True)
    assert_same(tmp_path / "second.dgsim", other)
    foragers.release()
    assert held.wait() == 0, foragers.said()
    assert_same(foragers.out, embedded)
    cluster.scale(worker=0)


def test_workers_need_none_of_the_models_files(cluster, foragers, embedded):
    foragers.run(intervals=2, cluster=False)
    foragers.path.unlink()
    (foragers.folder / "appetite.py").unlink()
    resume(foragers.out, INTERVALS)
    assert_same(foragers.out, embedded)


def test_a_run_moves_between_embedded_and_cluster_in_many_pieces(cluster, foragers, embedded, monkeypatch):
    monkeypatch.setattr(transfers, "PIECE_BYTES", 50_000)
    foragers.run(intervals=2)
    resume(foragers.out, 4, cluster=False)
    resume(foragers.out, 6)
    resume(foragers.out, INTERVALS)
    assert_same(foragers.out, embedded)
    assert not list(foragers.folder.glob(".dgsim-*")) + list(cluster.runs.glob(".dgsim-*"))


def test_the_file_that_comes_back_has_the_kept_intervals_and_the_timings(cluster, foragers):
    foragers.run(keep_every=5)
    with RunFile.open(foragers.out) as file:
        record = file.record()
        assert file.kept_intervals() == [0, 5, INTERVALS]
    assert record.status == "done"
    assert set(record.seconds) == {"setup", "compile", "run"}
    assert record.seconds["run"] > 0
    assert len(record.fingerprints) == 1


def test_an_old_copy_cannot_cut_the_clusters_run_short(cluster, foragers, embedded, tmp_path):
    foragers.run(intervals=2)
    old = shutil.copy(foragers.out, tmp_path / "old.dgsim")
    resume(foragers.out, INTERVALS)
    with pytest.raises(InputError, match=f"already taken run .* to interval {INTERVALS}, past 4"):
        resume(old, 4)
    assert dg.open(old).intervals == 2
    resume(old, INTERVALS)
    assert_same(old, embedded)


def test_two_clients_may_follow_one_run(cluster, foragers, embedded):
    first, _ = foragers.submit_and_hold()
    attached = []

    class Attached(Watcher):
        def interval(self, interval, until):
            attached.append(interval)

    with ThreadPoolExecutor() as pool:
        second = pool.submit(resume_run, foragers.out, Execution(cluster=True), Attached())
        eventually(lambda: attached or second.done())
        foragers.release()
        second.result()
    assert first.wait() == 0, foragers.said()
    assert_same(foragers.out, embedded)


def test_events_between_agents_have_the_embedded_digest(cluster, tmp_path):
    (model := tmp_path / "gossip.py").write_text(
        """import dgsim as dg
class Node(dg.Agent):
    heard: float
model = dg.Model("gossip", intervals=6)
model.setup(lambda world, params: world.spawn(Node, 20))
@model.event(Node, on_spawn=True)
def tell(me, ctx):
    me.heard = me.heard / 2 + ctx.value
    ctx.schedule(tell, ctx.rng.exponential(), to=ctx.rng.integers(20), value=ctx.time)
"""
    )
    embedded = dg.run(model, compiled=False)
    assert embedded.agents("Node").heard.sum() > 20
    assert dg.run(model, compiled=False, chunk_size=3, cluster=True).digest() == embedded.digest()
