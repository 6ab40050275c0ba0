import pytest

from dgsim_shared.errors import InputError, RunError
from dgsim_stdb.runfile import keeping
from dgsim_stdb.runfile.archiver import Archiver
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state import batches
from dgsim_stdb.state.blobs import BlobError
from dgsim_stdb.state.store_contract import CommitError
from dgsim_stdb.stores.memory_store import MemoryStore
from stdb.fake_run import FakeRun, faults_in


class WatchedStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.reads, self.written, self.lost = [], {}, set()

    def put(self, blobs):
        self.written |= blobs
        super().put(blobs)

    def get(self, keys):
        self.reads.append(list(keys))
        if self.lost.intersection(keys):
            raise BlobError("A blob is missing.")
        return super().get(keys)

    def holds(self, key):
        try:
            return bool(self.get([key]))
        except BlobError:
            return False


def digests(path):
    with RunFile.open(path) as file:
        return {interval: file.kept(interval).digest for interval in file.kept_intervals()}


def test_every_kth_interval_and_the_last_are_kept_and_all_have_metrics(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", keep_every=4)
    assert [run.advance(n).archiver.sweep() for n in (0, 0, 3, 2, 5)] == [0, 0, 3, 5, 10]
    with RunFile.open(run.finish()) as file:
        assert file.kept_intervals() == [0, 4, 8, 10]
        assert [version.metrics["wolves"] for version in file.versions(0, 99)] == list(range(20, 9, -1))
        assert (file.record().status, file.record().seconds) == ("done", {"run": 1.5})
        with pytest.raises(InputError, match="nearest kept are 4 and 8"):
            file.kept(5)
    assert faults_in(file.path) == []


def test_digests_do_not_depend_on_chunks_batches_sweeps_or_resumes(tmp_path, monkeypatch):
    unbroken = digests(FakeRun(tmp_path / "a.dgsim", chunk_size=100).advance(9).finish())
    assert len(set(unbroken.values())) == 10
    monkeypatch.setattr(batches, "BATCH_BYTES", 500)
    monkeypatch.setattr(keeping, "_CHUNKS_AT_ONCE", 30)
    killed = FakeRun(tmp_path / "b.dgsim", keep_every=3, chunk_size=3).advance(5)
    killed.archiver.sweep()
    killed.file.close()
    resumed = FakeRun(tmp_path / "b.dgsim", resume=True)
    assert resumed.interval == 3
    assert digests(resumed.advance(6).finish()) == {i: unbroken[i] for i in (0, 3, 4, 5, 6, 7, 8, 9)}
    assert faults_in(tmp_path / "b.dgsim") == []


def test_a_run_that_is_committed_in_batches_leaves_the_same_file(tmp_path):
    stepped = FakeRun(tmp_path / "a.dgsim", keep_every=4).advance(6)
    leapt = FakeRun(tmp_path / "b.dgsim", keep_every=4).leap(3).leap(3)
    assert [run.archiver.keep_head(None) for run in (stepped, leapt)] == [6, 6]
    leapt.leap(1).leap(7).archiver.sweep()
    paths = stepped.advance(11).finish(), leapt.leap(3).finish()
    assert list(digests(paths[0])) == [0, 4, 6, 8, 12, 16, 17]
    assert digests(paths[0]) == digests(paths[1])
    with RunFile.open(paths[0]) as one, RunFile.open(paths[1]) as other:
        assert [(v.agents, v.log) for v in one.versions(0, 99)] == [(v.agents, v.log) for v in other.versions(0, 99)]
    assert faults_in(paths[1]) == []


def test_resuming_drops_what_came_after_the_last_kept(tmp_path):
    killed = FakeRun(tmp_path / "a.dgsim", keep_every=10).advance(15)
    killed.archiver.sweep()
    killed.file.close()
    with RunFile.open(FakeRun(tmp_path / "a.dgsim", resume=True).finish()) as file:
        assert (file.head().interval, file.record().generation) == (10, 1)
        assert {int(key.split("-")[0]) for key in file.keys()} == {0, 1, 3, 5, 7, 9, 10}  # noqa: SIM118


def test_a_sweep_leaves_only_the_head_the_spec_and_the_layers_hot(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", keep_every=100, hot=WatchedStore()).advance(7)
    run.archiver.sweep()
    lasting = {run.file.record().spec, run.spec.layers["dem"].blob}
    held = set(filter(run.hot.holds, run.hot.written))
    assert held == {*lasting, run.hot.head().manifest, *run.manifest.blobs()}
    assert run.hot.versions(0, 99) == [run.hot.head()]
    run.finish()


def test_intervals_that_are_not_kept_cost_only_their_logs(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", keep_every=100, hot=WatchedStore())
    run.archiver.sweep()
    logs = [key for version in run.advance(10).hot.versions(1, 10) for key in version.log]
    run.hot.reads.clear()
    run.archiver.sweep()
    assert run.hot.reads == [logs, [run.hot.head().manifest]]
    run.finish()


def test_what_did_not_change_is_neither_fetched_nor_stored_again(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", hot=WatchedStore())
    run.archiver.sweep()
    run.hot.reads.clear()
    with RunFile.open(run.advance(3).finish()) as file:
        first, last = (file.manifest(file.kept(interval)).chunks for interval in (0, 3))
    assert first["Animal"][0].columns["name"] == last["Animal"][0].columns["name"]
    assert not {key for keys in run.hot.reads for key in keys} & set(first["Market"][0].columns.values())


def test_a_large_state_is_fetched_in_bounded_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 20_000)
    run = FakeRun(tmp_path / "a.dgsim", animals=10_000, chunk_size=100, hot=WatchedStore())
    run.finish()
    assert max(sum(len(run.hot.written[key]) for key in keys) for keys in run.hot.reads if len(keys) > 1) < 26_000


def test_a_sweep_that_fails_writes_nothing_and_can_be_repeated(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", hot=WatchedStore()).advance(3)
    run.hot.lost.add(run.manifest.chunks["Wolf"][0].columns["lat"])
    with pytest.raises(BlobError):
        run.archiver.sweep()
    assert (run.file.head(), list(run.file.keys())) == (None, [])
    run.hot.lost.clear()
    assert faults_in(run.finish()) == []


def test_a_sweep_that_is_undone_after_its_states_were_copied_copies_them_again(tmp_path, monkeypatch):
    def refuse(*versions):
        raise RunError("The disk is full.")

    run = FakeRun(tmp_path / "a.dgsim").advance(3)
    with monkeypatch.context() as patch, pytest.raises(RunError):
        patch.setattr(run.file, "commit", refuse)
        run.archiver.sweep()
    assert faults_in(run.advance(2).finish()) == []


def test_another_archiver_can_take_over(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", keep_every=4).advance(6)
    run.archiver.sweep()
    run.archiver = Archiver(run.hot, run.file)
    assert list(digests(run.advance(3).finish())) == [0, 4, 8, 9]
    assert faults_in(run.file.path) == []


def test_a_run_whose_last_state_is_lost_stays_unfinished_at_its_last_kept(tmp_path):
    run = FakeRun(tmp_path / "a.dgsim", keep_every=4).advance(6)
    run.archiver.sweep()
    run.hot.clear()
    with pytest.raises(BlobError, match="lost interval 6"):
        run.finish()
    with RunFile.open(run.file.path) as file:
        assert (file.record().status, file.reached().interval) == ("running", 4)


def test_each_change_of_fingerprint_is_recorded_with_its_first_interval(tmp_path):
    path = FakeRun(tmp_path / "a.dgsim").advance(2).finish()
    for fingerprint, intervals in (("here", 2), ("idle", 0), ("there", 3)):
        run = FakeRun(path, resume=True).advance(intervals)
        run.archiver.sweep()
        with run.file:
            run.archiver.finish("done", None, fingerprint, {})
    with RunFile.open(path) as file:
        assert file.record().fingerprints == ((0, "here"), (5, "there"))


def test_the_earlier_of_two_writers_is_fenced(tmp_path):
    first = FakeRun(tmp_path / "a.dgsim").advance(2)
    first.archiver.sweep()
    second = FakeRun(tmp_path / "a.dgsim", resume=True)
    with pytest.raises(CommitError, match="Another process has resumed"):
        first.advance(1).finish()
    assert second.file.record().status == "running"
    assert list(digests(second.advance(2).finish())) == [0, 1, 2, 3, 4]
    assert [path.name for path in tmp_path.iterdir()] == ["a.dgsim"]


def test_a_writer_whose_file_was_replaced_stops_and_spares_the_new_one(tmp_path):
    first = FakeRun(tmp_path / "a.dgsim").advance(5)
    first.archiver.sweep()
    (tmp_path / "a.dgsim").unlink()
    second = FakeRun(tmp_path / "a.dgsim").advance(1)
    second.archiver.sweep()
    with pytest.raises(RunError, match="moved, deleted or replaced"):
        first.advance(1).finish()
    assert list(digests(second.advance(1).finish())) == [0, 1, 2]
    assert faults_in(tmp_path / "a.dgsim") == []
