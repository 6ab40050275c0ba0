"""Holding and pacing, on a clock that the test turns. The model has no behaviours, so an interval takes no time."""

import pytest

from dgsim_coordinator.machine import Alarm, Commit, Finish, Rest, RunMachine
from dgsim_shared.records.spec import Space, Spec
from dgsim_shared.records.steering import Steering
from dgsim_shared.records.versions import Manifest, Options, RunRecord, Version


@pytest.fixture
def machine():
    spec = Spec("still", Space("none"), 1.0, None, {}, (), (), (), {}, {}, {}, {}, 0)
    return RunMachine(
        RunRecord("run", "0-spec", Options(100, chunk_size=1)), spec, Version(0, "0-m", {}, {}), Manifest({}, 0), 1, 1.0
    )


def committed(instructions):
    return [version.interval for each in instructions if isinstance(each, Commit) for version in each.versions]


def test_a_hold_that_is_told_twice_lets_the_run_go_once(machine):
    assert committed(machine.start(Steering(hold_at=2))) == [1, 2]
    assert [committed(machine.handle(Steering(hold_at=3))) for _ in range(2)] == [[3], []]
    assert machine.handle(Steering(hold_at=3, stop=True)) == [Finish("stopped", None, 0.0)]


def test_late_alarms_do_not_slow_the_pace_and_early_ones_do_not_beat_it(machine):
    assert machine.start(Steering(pace=4)) == []
    assert committed(machine.handle(Alarm(10.0))) == [1]
    assert machine.handle(Alarm(10.2)) == []
    for interval in range(2, 10):
        assert committed(machine.handle(Alarm(machine.alarm_s + 0.1))) == [interval]
    assert machine.alarm_s == 10 + 9 / 4


def test_a_pause_is_not_made_up_for_in_a_burst(machine):
    machine.start(Steering(pace=4))
    machine.handle(Alarm(0.0))
    assert (machine.handle(Steering(hold_at=1, pace=4)), machine.alarm_s) == ([Rest(0)], None)
    assert committed(machine.handle(Steering(pace=4)) + machine.handle(Alarm(60.0))) == [2]
    assert machine.alarm_s == 60.25


def test_a_step_or_a_lifted_limit_does_not_wait_for_the_alarm(machine):
    machine.start(Steering(pace=0.001))
    machine.handle(Alarm(0.0))
    assert committed(machine.handle(Steering(hold_at=2, pace=0.001))) == [2]
    assert committed(machine.handle(Steering())) == list(range(3, 101))


def test_steering_that_comes_late_is_ignored(machine):
    machine.start(Steering(hold_at=0, serial=2))
    assert machine.handle(Steering(serial=1)) == []
