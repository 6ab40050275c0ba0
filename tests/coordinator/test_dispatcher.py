import heapq
import itertools
from collections import Counter

import pytest
from msgspec.structs import replace

from dgsim_coordinator.dispatcher import PATIENCE_S, SILENT_S, Dispatcher
from dgsim_shared.cluster.heartbeats import WorkerHeartbeat
from dgsim_shared.records.tasks import AdvanceTile, Arbitrate, Result, Task, seat_of, task_id
from dgsim_shared.records.tiles import EVERYWHERE


def task(run, number):
    return Task(run, 1, number, "", None, True, None, 0, "", {}, Arbitrate())


def heartbeat(*in_hand, name="a", threads=1):
    return WorkerHeartbeat(name, threads, list(map(task_id, in_hand)), 0, 0.0, 0.0, 0.0)


def shares(workers, seconds, rounds):
    """Each run's worker time in two minutes, if its tasks take `seconds` and it has `rounds` of them out at a time."""
    dispatcher, numbers, queue, running, used, now_s = Dispatcher(), itertools.count(), [], [], Counter(), 0.0
    dispatcher.tick(0.0, workers, 0)
    while now_s < 120:
        for run, size in rounds.items():
            for _ in range(0 if dispatcher.unanswered()[run] else size):
                dispatcher.add(task(run, next(numbers)))
        queue += dispatcher.release(now_s)
        while queue and len(running) < workers:
            heapq.heappush(running, (now_s + seconds[queue[0].run], task_id(queue.pop(0))))
        now_s, done = heapq.heappop(running)
        used[done[0]] += seconds[done[0]]
        dispatcher.answer(Result(*done, ""), now_s)
    return {run: total / workers / 120 for run, total in used.items()}


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_runs_with_work_get_equal_time_whatever_the_length_of_their_tasks(workers):
    share = shares(workers, {"long": 2.0, "short": 0.1}, {"long": 100, "short": 1000})
    assert share == pytest.approx({"long": 0.5, "short": 0.5}, abs=0.05)


@pytest.mark.parametrize("workers", [2, 4])
def test_a_run_of_small_rounds_keeps_a_worker_and_none_stands_idle(workers):
    share = shares(workers, {"long": 2.0, "short": 0.1}, {"long": 100, "short": 1})
    assert share["short"] == pytest.approx(1 / workers, abs=0.03)
    assert sum(share.values()) > 0.97


def test_a_task_is_never_sent_again_while_a_worker_says_that_it_has_it():
    dispatcher, slow = Dispatcher(), task("run", 1)
    dispatcher.add(slow)
    assert dispatcher.release(0.0) == [slow]
    for now_s in range(3600):
        dispatcher.hear(heartbeat(slow), now_s)
        dispatcher.tick(now_s, 2, 0)
        assert dispatcher.release(now_s) == []
    dispatcher.tick(3600 + PATIENCE_S, 2, 0)
    assert dispatcher.release(3600 + PATIENCE_S) == [slow]


def test_a_task_is_lost_only_once_the_queue_has_passed_it():
    dispatcher, (first, second, third) = Dispatcher(), (task("run", number) for number in range(3))
    for each in (first, second, third):
        dispatcher.add(each)
    dispatcher.release(0.0)
    dispatcher.tick(100.0, 1, 2)
    assert dispatcher.release(100.0) == []
    dispatcher.answer(Result(*task_id(second), ""), 100.0)
    dispatcher.tick(200.0, 1, 1)
    assert dispatcher.release(200.0) == [first]


def test_capacity_counts_threads_and_forgets_the_silent():
    dispatcher = Dispatcher()
    dispatcher.hear(heartbeat(threads=4), 0.0)
    dispatcher.tick(0.0, 2, 0)
    assert dispatcher.capacity == 5
    dispatcher.tick(SILENT_S, 1, 0)
    assert dispatcher.capacity == 1


def test_a_task_that_is_lost_at_its_seat_goes_to_the_shared_queue_however_long_that_is():
    dispatcher = Dispatcher()
    dispatcher.tick(0.0, 2, 0)
    dispatcher.add(replace(task("a", 1), step=AdvanceTile(0, EVERYWHERE, [EVERYWHERE], 0, {}, 0, "1-a", ("gone", 0))))
    assert list(map(seat_of, dispatcher.release(0.0))) == [("gone", 0)]
    dispatcher.tick(PATIENCE_S + 0.1, 1, 50)
    assert list(map(seat_of, dispatcher.release(PATIENCE_S + 0.1))) == [None]


@pytest.mark.parametrize(
    ("threads", "seat", "moves"), [(1, None, True), (1, ("a", 0), True), (2, ("a", 0), True), (2, None, False)]
)
def test_a_task_does_not_wait_behind_another_runs_call_that_never_returns(threads, seat, moves):
    dispatcher, stuck = Dispatcher(), task("stuck", 1)
    tile = replace(task("flock", 1), step=AdvanceTile(0, EVERYWHERE, [EVERYWHERE], 0, {}, 0, "1-a", seat))
    dispatcher.tick(0.0, 2, 0)
    for each in (stuck, tile):
        dispatcher.add(each)
    dispatcher.release(0.0)
    sent = []
    for now_s in range(20):
        dispatcher.hear(replace(heartbeat(stuck, tile, threads=threads), long_calls=[("stuck", "climb")]), now_s)
        dispatcher.hear(heartbeat(*sent, name="b"), now_s)
        dispatcher.tick(now_s, 2, 0)
        sent += dispatcher.release(now_s)
    assert [(each.run, seat_of(each)) for each in sent] == [("flock", None)] * moves
