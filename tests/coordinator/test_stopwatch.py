from dgsim_coordinator.time_accounting import Laps, Stopwatch
from dgsim_shared.records.tasks import Result


def test_compiling_side_by_side_counts_once_and_waiting_for_workers_not_at_all():
    watch = Stopwatch()
    # Two workers compile from 100 to 104 and from 101 to 105, and a third joins and compiles from 110 to 112.
    for now_s, seconds, compile_seconds in [(105, 1, 4), (106, 1, 4), (108, 2, 0), (113, 1, 2)]:
        watch.note(Result("", 1, 1, "", seconds, compile_seconds), now_s)
    assert watch.compile_s == 7
    assert watch.run_s(120) == 13


def test_the_recent_intervals_are_the_last_ten_however_they_were_committed():
    laps = Laps(0.0)
    laps.note(None, 60.0)
    laps.note(None, 65.0, intervals=10)
    assert laps.mean() == {"waiting": 0.5}
