"""The embedded wiring: the coordinator's machine on the calling thread, workers on a pool, and memory as the store."""

import contextlib
import threading
import time
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue

from dgsim.progress import Watcher
from dgsim_coordinator.machine import Alarm, Archived, Commit, Event, Finish, Instruction, Put, RunMachine, Send
from dgsim_shared.control import Standing
from dgsim_shared.errors import error_for
from dgsim_shared.steering import Abort, Command, Steering
from dgsim_shared.tasks import Behave, Failure, Result, Task, task_id
from dgsim_shared.versions import Manifest, RunRecord, Version
from dgsim_stdb.archiver import Archiver
from dgsim_stdb.runfile import RunFile
from dgsim_stdb.store import HotStore
from dgsim_worker.loaded import LoadedModel
from dgsim_worker.worker import Worker

TASK_COST_S = 0.0002
LIGHT_TASK_S = 0.004
"""A task with less work than this spends most of it in Python, where threads only fight over the GIL."""
SWEEP_S = 0.25


class Embedded:
    """Carries one generation of a run from `version` to its end. To a viewer it is `Live`."""

    def __init__(
        self,
        model: LoadedModel,
        record: RunRecord,
        version: Version | None,
        manifest: Manifest,
        hot: HotStore,
        threads: int,
        pace: float | None = None,
    ) -> None:
        self._machine = RunMachine(record, model.spec, version, manifest, threads, TASK_COST_S)
        self._worker = Worker(lambda task, store: model)
        self._hot, self._threads, self._until = hot, threads, record.options.until
        self._events = SimpleQueue[Event | Future[Event]]()
        self._sweep_now = threading.Event()
        self._light: set[Hashable] = set()
        self._steering, self._steering_lock = Steering(pace=pace), threading.Lock()

    def hot(self, record: RunRecord) -> HotStore:
        return self._hot

    def standing(self, record: RunRecord) -> Standing:
        return Standing("running", self._interval(), self._until, steering=self._steering)

    def steer(self, record: RunRecord, command: Command) -> None:
        self._obey(command)

    def compute(self, watcher: Watcher) -> Finish:
        """Commit intervals to the hot store until the machine finishes."""
        pool = ThreadPoolExecutor(self._threads, "dgsim-worker")
        try:
            instructions = self._machine.start(self._steering)
            while not (finish := self._carry_out(instructions, pool, watcher)):
                must_stop = watcher.wants_stop() and not self._machine.steering.stop
                instructions = self._machine.handle(self._obey(Abort()) if must_stop else self._next_event())
            return finish
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, file: RunFile, watcher: Watcher) -> None:
        """`compute`, with the run file kept up to date."""
        archiver, began_s, finish = Archiver(self._hot, file), time.perf_counter(), Finish("stopped", None, 0.0)
        try:
            with self._archiving(archiver):
                finish = self.compute(watcher)
        finally:  # a KeyboardInterrupt, too, leaves the last committed interval in the file
            archiver.finish(finish.status, finish.error, self._machine.fingerprint, {})
            before, run_s = file.record().seconds, time.perf_counter() - began_s - finish.compile_seconds
            file.update(seconds=before | {"compile": before["compile"] + finish.compile_seconds, "run": run_s})
        raise_if_failed(finish)

    def _obey(self, command: Command) -> Steering:
        with self._steering_lock:
            self._steering = self._steering.after(command, self._interval())
            self._events.put(self._steering)
            return self._steering

    def _interval(self) -> int:
        return head.interval if (head := self._hot.head()) else 0

    def _next_event(self) -> Event:
        alarm_s = self._machine.alarm_s
        try:
            event = self._events.get(timeout=None if alarm_s is None else max(alarm_s - time.monotonic(), 0))
        except Empty:
            return Alarm(time.monotonic())
        return event.result() if isinstance(event, Future) else event

    def _carry_out(self, instructions: list[Instruction], pool: ThreadPoolExecutor, watcher: Watcher) -> Finish | None:
        heavy = sum(isinstance(each, Send) and _kind(each.task) not in self._light for each in instructions)
        is_inline = self._threads == 1 or heavy <= 1
        for instruction in instructions:
            match instruction:
                case Put(blobs):
                    self._hot.put(blobs)
                case Send(task) if is_inline:
                    self._events.put(reply := self._perform(task))
                    if isinstance(reply, Failure):
                        break
                case Send(task):
                    pool.submit(self._perform, task).add_done_callback(self._events.put)
                case Commit(version, urgent):
                    self._hot.commit(version)
                    watcher.interval(version.interval, self._until)
                    if urgent:
                        self._sweep_now.set()
                case Finish():
                    return instruction
        return None

    def _perform(self, task: Task) -> Event:
        began_s, used_s = time.perf_counter(), time.thread_time()
        reply = self._worker.perform(task, self._hot)
        if not isinstance(reply, Result):  # there is no other worker to try, and no other store
            return reply if isinstance(reply, Failure) else Failure(*task_id(reply), reply.message)
        # Waiting for the GIL is no work, but a long wait is a behaviour's own, and threads can share that.
        work_s = max(time.thread_time() - used_s, (time.perf_counter() - began_s) / 10)
        (self._light.add if work_s < LIGHT_TASK_S else self._light.discard)(_kind(task))
        return reply

    @contextlib.contextmanager
    def _archiving(self, archiver: Archiver) -> Iterator[None]:
        over = threading.Event()

        def keep_up() -> Event:
            while True:
                self._sweep_now.wait(SWEEP_S)
                self._sweep_now.clear()
                if over.is_set():
                    return Steering(stop=True)
                self._events.put(Archived(archiver.sweep(self._machine.fingerprint)))

        with ThreadPoolExecutor(1, "dgsim-archiver") as thread:
            thread.submit(keep_up).add_done_callback(self._events.put)
            try:
                yield
            finally:
                over.set()
                self._sweep_now.set()


def _kind(task: Task) -> Hashable:
    step = task.step
    return (step.span.type, step.behaviors) if isinstance(step, Behave) else type(step)


def raise_if_failed(finish: Finish) -> None:
    if finish.status == "failed":
        raise error_for(finish.error or "", finish.exit_status)
