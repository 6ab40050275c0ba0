"""The worker service: takes tasks from RabbitMQ, and has each computed in a process of its own.

So a behaviour that holds the GIL for an hour costs no heartbeat, and one that crashes takes only its own task down.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from msgspec.structs import replace

from dgsim_shared.cluster.broker import Broker, Delivery, TooLargeError
from dgsim_shared.cluster.heartbeats import WorkerHeartbeat
from dgsim_shared.cluster.messages import COORDINATOR, TASKS, worker_queue
from dgsim_shared.cluster.monitoring import Monitor
from dgsim_shared.cluster.settings import Settings
from dgsim_shared.records.tasks import Crash, Failure, Refusal, Result, TaskId, seat_of, task_id
from dgsim_stdb.stores.redis_store import check_store
from dgsim_worker.service.child_supervision import Isolated
from dgsim_worker.service.seats import Seats

POLL_S = 0.1
LOAD_WINDOW_S = 5.0

log = logging.getLogger(__name__)


def serve(settings: Settings, threads: int, monitor: Monitor, stop: threading.Event) -> None:
    """Work on `threads` tasks at a time until `stop` is set, then finish those in hand."""
    check_store(settings.store)
    ledger, drained = _Ledger(monitor.name, threads), threading.Event()
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(settings.broker))
        stack.enter_context(monitor.watching(broker, lambda: check_store(settings.store)))
        processes = [stack.enter_context(closing(Isolated(settings))) for _ in range(threads)]
        for process in processes:
            process.wait_until_ready()
        broker.broadcast(ledger.heartbeat(False))
        seats = Seats(processes)
        broker.listen(TASKS, prefetch=threads, own=worker_queue(seats.id))
        log.info("Ready.")
        # One for each task that the two queues may deliver, so that one which waits for its seat is in hand too.
        pool = stack.enter_context(ThreadPoolExecutor(2 * threads))
        working = [pool.submit(_work, seats, broker, ledger, drained) for _ in range(2 * threads)]
        while not all(thread.done() for thread in working):
            if not drained.is_set() and (stop.is_set() or any(thread.done() for thread in working)):
                broker.stop_listening()
                drained.set()
                log.info("Leaving once the tasks in hand are done.")
            long_calls = [call for process in processes if (call := process.long_call)]
            monitor.report(replace(ledger.heartbeat(drained.is_set()), long_calls=long_calls))
            time.sleep(POLL_S)
        broker.broadcast(ledger.heartbeat(True))
        for thread in working:
            thread.result()


def _work(seats: Seats, broker: Broker, ledger: "_Ledger", drained: threading.Event) -> None:
    said = None
    while True:
        is_last = drained.is_set()
        if delivery := broker.receive(POLL_S):
            trouble = _answer(delivery, seats, broker, ledger)
            if trouble and trouble != said:
                log.warning("%s", trouble, extra={"run": delivery.message.run})
            said = trouble
        elif is_last:
            return


def _answer(delivery: Delivery, seats: Seats, broker: Broker, ledger: "_Ledger") -> str | None:
    task = delivery.message
    ledger.take(task_id(task))
    with seats.taken(seat_of(task)) as (seat, process), ledger.busy():
        # The coordinator counts a task's deaths, so one that comes back from a lost worker is reported and not tried.
        reply = process.crash_report(task, None) if delivery.is_repeat else process.perform(task)
    if isinstance(reply, Result) and reply.tile:
        reply.seat = seat
    try:
        broker.send(COORDINATOR, reply)
    except TooLargeError as error:
        broker.send(COORDINATOR, Failure(*task_id(task), str(error)))
    ledger.give_back()
    if isinstance(reply, Refusal):
        time.sleep(reply.rest_s)
    delivery.acknowledge()
    return reply.message if isinstance(reply, Crash) or (isinstance(reply, Refusal) and reply.rest_s) else None


class _Ledger:
    """What the threads have in hand, and how busy they have been."""

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads, self._lock = name, threads, threading.Lock()
        self._in_hand, self._busy_since_s = dict[int, TaskId](), dict[int, float]()
        self._tasks, self._busy_s = 0, 0.0
        self._history = deque([(time.monotonic() - POLL_S, 0, 0.0)])

    def take(self, task: TaskId) -> None:
        with self._lock:
            self._in_hand[threading.get_ident()] = task

    @contextmanager
    def busy(self) -> Iterator[None]:
        with self._lock:
            self._busy_since_s[threading.get_ident()] = time.monotonic()
        yield
        with self._lock:
            self._busy_s += time.monotonic() - self._busy_since_s.pop(threading.get_ident())

    def give_back(self) -> None:
        with self._lock:
            self._tasks += 1
            del self._in_hand[threading.get_ident()]

    def heartbeat(self, is_leaving: bool) -> WorkerHeartbeat:
        with self._lock:
            now_s, tasks, in_hand = time.monotonic(), self._tasks, list(self._in_hand.values())
            busy_s = self._busy_s + sum(now_s - since_s for since_s in self._busy_since_s.values())
        while len(self._history) > 1 and self._history[0][0] < now_s - LOAD_WINDOW_S:
            self._history.popleft()
        then_s, tasks_then, busy_then_s = self._history[0]
        self._history.append((now_s, tasks, busy_s))
        load, rate = (busy_s - busy_then_s) / (now_s - then_s) / self._threads, (tasks - tasks_then) / (now_s - then_s)
        threads = 0 if is_leaving else self._threads
        return WorkerHeartbeat(self._name, threads, in_hand, tasks, busy_s, load, rate)
