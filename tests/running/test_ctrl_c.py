import _thread
import ctypes
import signal

import pytest

import dgsim as dg
from dgsim.running.launch import Execution, start_run
from dgsim.watcher import Watcher
from dgsim_shared.cluster.messages import Steer
from dgsim_shared.records.steering import Step
from dgsim_worker.patch import drafts
from dgsim_worker.steps import advance

FAR = 10**6


def counting():
    model = dg.Model("counting", space=dg.Plane(10, 10))

    class Counter(dg.Agent):
        count: int = 0

    @model.setup
    def setup(world, params):
        world.spawn(Counter, 3, x=1.0, y=1.0)

    @model.behavior(Counter)
    def count(me, ctx):
        me.count += 1

    return model


@pytest.fixture
def one_long_task(monkeypatch):
    """It asks after every interval whether anyone is waiting."""
    monkeypatch.setattr(advance, "MOMENT_S", 0.0)
    monkeypatch.setattr(advance, "_WORK_PER_SAVE", 10**9)


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def run_until_watched(watcher, path):
    start_run(counting(), path, {}, 0, False, Execution(until=FAR, keep_every=FAR, threads=1), watcher)


def test_ctrl_c_keeps_the_intervals_that_a_long_task_has_computed(one_long_task, tmp_path):
    class Impatient(Watcher):
        pressed = False

        def interval(self, interval, until):
            if interval == 7 and not self.pressed:
                self.pressed = True
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run_until_watched(Impatient(), tmp_path / "a.dgsim")
    run = dg.open(tmp_path / "a.dgsim")
    assert (run.status, run.intervals, list(run.agents("Counter")["count"])) == ("stopped", 7, [7] * 3)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_task_of_slow_intervals_asks_after_each_whether_anyone_is_waiting(monkeypatch, tmp_path):
    seconds, compute, heard = [], advance._compute, set()
    monkeypatch.setattr(advance, "_WORK_PER_SAVE", 10**12)
    monkeypatch.setattr(advance, "perf_counter", lambda: len(seconds))
    monkeypatch.setattr(advance, "_compute", lambda *given: seconds.append(compute(*given)))

    class Listening(Watcher):
        def interval(self, interval, until):
            heard.add(interval)

    execution = Execution(until=20, keep_every=FAR, threads=1)
    start_run(counting(), tmp_path / "a.dgsim", {}, 0, False, execution, Listening())
    assert heard >= set(range(1, 20))


def test_a_step_counts_from_where_a_long_task_has_come(one_long_task, tmp_path):
    class Stepping(Watcher):
        hold_at = reached = None

        def began(self, run_id, here):
            self.here = here

        def interval(self, interval, until):
            self.reached = interval
            if interval == 7 and self.hold_at is None:
                self.hold_at = self.here.answer(Steer(Step(5))).steering.hold_at

        def wants_stop(self):
            return self.hold_at is not None and self.reached >= self.hold_at

    run_until_watched(Stepping(), tmp_path / "a.dgsim")
    assert dg.open(tmp_path / "a.dgsim").intervals == 12


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_just_as_the_engine_calls_an_interpreted_rule_skips_no_call(monkeypatch, tmp_path):
    def interrupted(loop):
        calls = []

        def enter(first, last):
            calls.append(first)
            if len(calls) == 3:
                _thread.interrupt_main()
            loop(first, last)

        return ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(enter)

    monkeypatch.setattr(drafts, "CALLBACK", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dg.run(counting(), 5, out=tmp_path / "a.dgsim", compiled=False)
    run = dg.open(tmp_path / "a.dgsim")
    assert (run.intervals, list(run.agents("Counter")["count"])) == (2, [2] * 3)
