"""Forks, and recomputing, of a run in which a person intervened at intervals 3 and 5."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

import dgsim as dg
from cli.command import MODEL, dgsim, reached, started, summary, wait_for
from dgsim.running.forking import fork_run
from dgsim.running.launch import Execution, resume_run
from dgsim.running.recomputing import recompute_run
from dgsim.watcher import Watcher
from dgsim_shared.cluster.messages import Steer
from dgsim_shared.records.steering import Step
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import find_faults
from engine import hive
from sweeps import drift


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    live = dg.start(hive.written(folder), paused=True, compiled=False, keep_every=4, out=folder / "parent.dgsim")
    hive.meddle(live)
    live.play()
    return live.wait()


@pytest.fixture
def copy(parent, tmp_path):
    return dg.open(shutil.copy(parent.path, tmp_path))


@pytest.mark.parametrize("at", [8, 7, 11], ids=["kept", "not kept", "not kept, near the end"])
def test_a_fork_with_no_change_ends_on_its_parent_s_digest_and_stands_alone(copy, parent, at):
    before = copy.path.read_bytes()
    child = copy.fork(at)
    assert copy.path.read_bytes() == before
    copy.path.unlink()
    assert (child.intervals, child.digest()) == (12, parent.digest())
    assert child.metrics().equals(parent.metrics())
    assert child.interventions().equals(parent.interventions())
    assert len(child.agents("Bee", at=at)) == 7
    with RunFile.open(child.path) as file:
        assert (file.record().parent.at, file.record().parent.file) == (at, "parent.dgsim")
        assert find_faults(file, lambda *_: None) == []


def test_a_fork_leaves_out_the_interventions_from_its_interval_on(parent):
    child = parent.fork(3)
    assert child.interventions().empty
    assert child.digest() == dg.run(parent.path.with_name("hive.py"), compiled=False).digest()


def test_a_change_begins_at_the_fork_s_interval_even_if_that_was_not_kept(parent):
    child = parent.fork(7, {"gain": 0}, intervals=9, chunk_size=2)
    pollen = parent.metrics().pollen
    assert child.metrics().pollen.tolist() == [*pollen[:8], pollen[7], pollen[7]]
    assert child.fork(8, intervals=9).digest() == child.digest()


def test_a_fork_that_is_stopped_before_it_has_caught_up_still_has_its_change(parent, tmp_path):
    class Impatient(Watcher):
        def wants_stop(self):
            return True

    fork_run(parent.path, 11, out := tmp_path / "b.dgsim", {"gain": 0}, False, Execution(), Impatient())
    assert reached(out) < 11
    resume_run(out, Execution(), Watcher())
    assert dg.open(out).metrics().pollen[12] == parent.metrics().pollen[11]


def test_a_step_that_is_asked_for_while_a_paused_fork_catches_up_is_not_lost(parent, tmp_path):
    class Eager(Watcher):
        def began(self, run_id, here):
            assert here.answer(Steer(Step())).steering.hold_at == 12

    fork_run(parent.path, 11, out := tmp_path / "b.dgsim", {}, False, Execution(paused=True), Eager())
    assert reached(out) == 12


def test_a_model_that_no_file_holds_can_be_forked_by_the_process_that_ran_it():
    class Ant(dg.Agent):
        steps: float

    model = dg.Model("ants")
    model.setup(lambda world, params: world.spawn(Ant, 3))

    @model.behavior(Ant, compiled=False)
    def walk(me, ctx):
        me.steps += ctx.rng.random()

    run = dg.run(model, 6, keep_every=4)
    assert run.fork(3).digest() == run.fork(4, compiled=False).fork(5).digest() == run.digest()
    with pytest.raises(dg.InputError, match="can't be forked, since its code is not stored"):
        dg.open(run.path).fork(3)


def test_a_mistake_is_told_before_anything_is_written(copy):
    out = copy.path.with_name("child.dgsim")
    for message, arguments in {
        "no interval 13. Its intervals are 0 to 12": {"at": 13},
        "no interval -1. Its intervals are 0 to 12": {"at": -1},
        "would begin at interval 8": {"at": 8, "intervals": 7},
        "Did you mean 'gain'": {"params": {"gian": 1}},
        "The seed": {"seed": -1},
        "Start a new run": {"params": {"side": 5}},
        "can't overwrite its parent": {"out": copy.path, "force": True},
    }.items():
        with pytest.raises(dg.InputError, match=message):
            copy.fork(**{"out": out, **arguments})
    assert list(out.parent.iterdir()) == [copy.path]


def test_another_fingerprint_may_go_on_from_a_kept_interval_and_may_not_recompute(copy):
    with RunFile.open(copy.path, writable=True) as file:
        file.update(fingerprints=((1, "another machine"),))
    with pytest.raises(dg.InputError, match=r"took another machine, .* Fork at a kept interval, such as 5"):
        copy.fork(7)
    with RunFile.open((child := copy.fork(8)).path) as file:
        assert [first for first, _ in file.record().fingerprints] == [1, 9]
    assert "took another machine" in dgsim(child.path.parent, "verify", child.path, "--recompute", status=2).stderr


def test_recomputing_finds_a_run_that_its_journal_does_not_explain(copy):
    done = dgsim(copy.path.parent, "verify", copy.path, "--recompute")
    assert "with 6 interventions: every digest" in done.stdout
    assert "runs the model's code" in done.stderr
    with RunFile.open(copy.path, writable=True) as file:
        file.enter(replace(file.journal()[-1], id="0" * 16))
    assert "another interval 8" in dgsim(copy.path.parent, "verify", copy.path, "--recompute", status=1).stderr


def test_the_command_line_steps_into_an_embedded_run_and_forks_it(parent, tmp_path):
    def command(line, status=0):
        done = dgsim(tmp_path, *line.split(), status=status)
        return done.stdout + done.stderr

    model, path = parent.path.with_name("hive.py"), tmp_path / "a.dgsim"
    with started(tmp_path, "run", model, "--out", path, "--paused", "--no-compile") as process:
        wait_for(process, lambda: reached(path) == 0)
        assert "Run a.dgsim, at interval 0" in command("step a.dgsim --count 3")
        wait_for(process, lambda: reached(path) == 3)
        assert command("set a.dgsim gain=10 reach=1.5") == "At interval 3: set gain=10, reach=1.5.\n"
        assert "set job=busy, name=Maya of agent 0" in command("set a.dgsim --agent 0 job=busy name=Maya")
        command("set a.dgsim --remove 1")
        assert "from id 7" in command("set a.dgsim --spawn Bee --count 2 x=[10,11] y=5 pollen=100")
        assert "Start a new run" in command("set a.dgsim side=3", status=2)
        assert "Give one of" in command("set a.dgsim --remove 1 gain=3", status=2)
        command("step a.dgsim --count 2")
        wait_for(process, lambda: reached(path) == 5)
        command("set a.dgsim --fire Call --value 1")
        command("set a.dgsim --fire Call --agent 8 --value 2")
        command("play a.dgsim")
        assert process.wait() == 0
    assert dg.open(path).digest() == parent.digest()
    assert "The run is done" in command("set a.dgsim gain=1", status=2)
    assert summary(tmp_path, "fork", "a.dgsim", "--at", 6)["digest"] == parent.digest()
    assert "fork of a.dgsim" in " ".join(command("info a-at-6.dgsim").split())
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a-at-6.dgsim", "a.dgsim"]


def test_a_run_that_an_intervention_broke_offers_the_fork_that_goes_on_without_it(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    live = dg.start(tmp_path / "walk.py", paused=True, compiled=False, out=tmp_path / "a.dgsim")
    live.step(2)
    live.set_params(fail_at=4)
    live.play()
    with pytest.raises(dg.RunError):
        live.wait()
    offer = dgsim(tmp_path, "resume", "a.dgsim", status=1).stderr.splitlines()[-1].split()
    assert offer == ["dgsim", "fork", "a.dgsim", "--at", "2"]
    assert summary(tmp_path, *offer[1:])["status"] == "done"


def test_a_run_tells_its_seed_and_the_parameters_of_each_interval(parent):
    assert parent.seed == 0
    assert parent.params(at=3) == parent.params(at=0) != parent.params(at=4)
    assert parent.params() == parent.params(at=0) | {"gain": 10, "reach": 1.5}


def climbs(run, first, last):
    return (run.agents("Mote", at=last).height - run.agents("Mote", at=first).height).tolist()


def test_a_fork_with_another_seed_draws_that_seed_s_numbers_from_its_interval_on(tmp_path):
    one, other = (dg.run(drift.__file__, 8, seed, keep_every=every) for seed, every in ((1, 4), (2**64 - 1, 1)))
    child = one.fork(5, seed=other.seed, keep_every=1, out=tmp_path / "b.dgsim")
    assert (one.seed, child.seed) == (1, other.seed)
    assert child.metrics()[:6].equals(one.metrics()[:6])
    assert climbs(child, 5, 8) == pytest.approx(climbs(other, 5, 8))
    assert child.interventions().values.tolist() == [[5, 2.5, "seed", {"seed": other.seed}]]
    assert one.fork(5, seed=other.seed, chunk_size=1, threads=2).digest() == child.digest()
    assert child.fork(5, seed=other.seed, compiled=False).digest() == child.digest()
    later = child.fork(6, {"push": 1}, keep_every=1)
    assert climbs(later, 6, 8) == pytest.approx([climb + 2 for climb in climbs(other, 6, 8)])
    assert (later.seed, child.fork(5).seed) == (other.seed, 1)
    for run, format in ((one, 1), (child, 2), (later, 2), (child.fork(5), 1)):
        with closing(sqlite3.connect(run.path)) as file:
            assert file.execute("PRAGMA user_version").fetchone() == (format,)
    assert summary(tmp_path, "fork", one.path, "--at", 5, "--seed", other.seed)["digest"] == child.digest()
    assert f"changed the seed to {other.seed}" in child._repr_html_()
    with RunFile.open(later.path) as file:
        recompute_run(file, Watcher())


def test_pending_events_keep_their_times_under_another_seed(parent):
    child = parent.fork(7, seed=3)
    assert child.digest() != parent.digest()
    assert child.agents("Bee").born.tolist() == parent.agents("Bee").born.tolist() == [10.5] * 7


def test_a_paused_fork_waits_at_its_interval_and_can_be_stepped_into(parent):
    live = parent.fork(7, seed=3, paused=True)
    assert isinstance(live, dg.LiveRun) and live.intervals == 7
    live.set_params(gain=0)
    live.step()
    assert (live.intervals, live.seed) == (8, 3)
    live.play()
    assert live.wait().digest() == parent.fork(7, {"gain": 0}, seed=3).digest()
