"""The embedded wiring: the coordinator's machine on the calling thread, workers on a pool, and memory as the store."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue

from dgsim.running.late_interrupt import late_interrupt
from dgsim.watcher import Watcher
from dgsim_coordinator import machine
from dgsim_coordinator.machine import UNSTEERED, Alarm, Archived, Event, Finish, Instruction
from dgsim_coordinator.profiling import ProfiledMachine
from dgsim_shared.cluster.messages import Asking, Propose, Standing, Steer
from dgsim_shared.errors import error_for
from dgsim_shared.records.interventions import Intervention, Verdict
from dgsim_shared.records.steering import Abort, Command, Steering
from dgsim_shared.records.tasks import Behave, Failure, Reply, Result, Task, task_id
from dgsim_shared.records.versions import Manifest, RunRecord, Status, Version
from dgsim_stdb.runfile.archiver import Archiver
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.proposals import Proposals
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.steps.job import Crew
from dgsim_worker.steps.worker import Worker

TASK_COST_S = 0.0002
LIGHT_TASK_S = 0.004
"""A task with less work than this spends most of it in Python, where threads only fight over the GIL."""
SWEEP_S = 0.25


class Embedded:
    """Carries one generation of a run from `version` to its end. Any thread may ask it what one would ask a cluster."""

    def __init__(
        self,
        model: LoadedModel,
        record: RunRecord,
        version: Version | None,
        manifest: Manifest,
        hot: MemoryStore,
        threads: int,
        steering: Steering = UNSTEERED,
        journal: Sequence[Intervention] = (),
    ) -> None:
        self.model, self.hot = model, hot
        spec = model.at(version.revision if version else None, hot).spec
        self._machine = ProfiledMachine(
            record, spec, version, manifest, threads, TASK_COST_S, journal=journal, are_threads=True
        )
        self._threads, self._until = threads, record.options.until
        self._events = SimpleQueue[Event | Future[Event]]()
        self._sweep_now = threading.Event()
        self._light: set[Hashable] = set()
        self._steering, self._steering_lock = steering, threading.Lock()
        self._proposals = Proposals()
        self._status: Status = "running"
        self._verdict: Verdict | None = None
        self._held_under: int | None = None
        self._is_interrupted = False
        self._computed = 0
        """By a task that may still be going on."""
        self.is_watched = self._is_asked = False
        """A person waits for the machine, so a task of many intervals should end soon."""

    def answer(self, question: Asking) -> Standing | Verdict:
        status = self._status  # read first: whatever was decided before the end is then found
        match question:
            case Steer(command):
                self._obey(command)
            case Propose(proposal):
                if self._proposals.take(proposal):
                    self._events.put(self._proposals.docket())
                    self._is_asked = True
                if verdict := self._proposals.verdict(proposal.id):
                    return verdict
        steering = self._steering
        is_held = self._proposals.is_held(steering)
        return Standing(status, self._interval(), self._until, steering=steering, is_held=is_held)

    def compute(self, watcher: Watcher, keep: Callable[[], int] | None = None, inline: bool = False) -> Finish:
        """Commit intervals to the hot store until the machine finishes.

        `keep` is called now and then on a thread of its own, and says up to which interval it has dealt with them.
        With `inline` it is called on this thread instead, and only when the machine would soon wait for it.
        """
        pool = ThreadPoolExecutor(self._threads, "dgsim-worker")
        crew = Crew(pool, self._threads, partial(self._must_yield, watcher), self.hot.release)
        self._worker = Worker(lambda task, store: self.model, crew)
        try:
            with self._keeping(keep) if keep and not inline else contextlib.nullcontext():
                instructions = self._machine.start(self._steering)
                while not (finish := self._carry_out(instructions, pool, watcher)):
                    if keep and inline and self._sweep_now.is_set():
                        self._sweep_now.clear()
                        self._events.put(Archived(keep()))
                    must_stop = self._wants_stop(watcher) and not self._machine.steering.stop
                    instructions = self._machine.handle(self._obey(Abort()) if must_stop else self._next_event())
            return finish
        finally:
            pool.shutdown(cancel_futures=True)
            self.model.drop_large_patches()
            del self._worker

    def run(self, file: RunFile, watcher: Watcher) -> None:
        """`compute`, with the run file kept up to date."""
        archiver, began_s, finish = Archiver(self.hot, file), time.perf_counter(), Finish("stopped", None, 0.0)

        def keep() -> int:
            if self._proposals.hear(self._verdict, self._held_under, archiver, self._machine.fingerprint):
                self._events.put(self._proposals.docket())
            archiver.make_room(archived := archiver.sweep(self._machine.fingerprint))
            return archived

        self.hot.lean_on(file, file.manifest(file.reached()).blobs())
        try:
            try:
                # An interpreted rule may never return, and its tasks hold only one interval.
                with late_interrupt(self._interrupt) if self.model.is_compiled else contextlib.nullcontext():
                    finish = self.compute(watcher, keep)
            finally:  # a KeyboardInterrupt, too, leaves the last committed interval in the file
                computed_s = time.perf_counter()
                archiver.finish(finish.status, finish.error, self._machine.fingerprint, {})
                profile = self._machine.profile().with_archiving(time.perf_counter() - computed_s)
                before, run_s = file.record().seconds, time.perf_counter() - began_s - finish.compile_seconds
                seconds = before | {"compile": before["compile"] + finish.compile_seconds, "run": run_s}
                file.update(seconds=seconds, profile=profile)
        finally:
            self._status = finish.status
            self.hot.lean_on(None)
        raise_if_failed(finish)

    def _must_yield(self, watcher: Watcher, interval: int) -> bool:
        self._computed = interval
        watcher.interval(interval, self._until)
        return self._is_asked or self.is_watched or self._wants_stop(watcher)

    def _interrupt(self) -> None:
        """A signal's handler may take no lock."""
        self._is_interrupted = True
        self._events.put(Alarm(time.monotonic()))

    def _wants_stop(self, watcher: Watcher) -> bool:
        return self._is_interrupted or watcher.wants_stop()

    def _obey(self, command: Command) -> Steering:
        with self._steering_lock:
            self._steering = self._steering.after(command, self._interval())
            self._events.put(self._steering)
            self._is_asked = True
            return self._steering

    def _interval(self) -> int:
        return max(head.interval if (head := self.hot.head()) else 0, self._computed)

    def _next_event(self) -> Event:
        alarm_s = self._machine.alarm_s
        try:
            event = self._events.get(timeout=None if alarm_s is None else max(alarm_s - time.monotonic(), 0))
        except Empty:
            return Alarm(time.monotonic())
        self._is_asked = False
        if not self._events.empty():
            self._is_asked = True
        return event.result() if isinstance(event, Future) else event

    def _carry_out(self, instructions: list[Instruction], pool: ThreadPoolExecutor, watcher: Watcher) -> Finish | None:
        heavy = sum(isinstance(each, machine.Send) and _kind(each.task) not in self._light for each in instructions)
        is_inline = self._threads == 1 or heavy <= 1
        for instruction in instructions:
            match instruction:
                case machine.Put(blobs):
                    self.hot.put(blobs)
                case machine.Send(task) if is_inline:
                    self._events.put(reply := self._perform(task))
                    if isinstance(reply, Failure):
                        break
                case machine.Send(task):
                    pool.submit(self._perform, task).add_done_callback(self._events.put)
                case machine.Commit(versions, urgent):
                    self.hot.commit(*versions)
                    watcher.interval(versions[-1].interval, self._until)
                    if urgent:
                        self._sweep_now.set()
                case machine.Decide(verdict):
                    self._verdict = verdict
                    self._sweep_now.set()
                case machine.Rest(serial):
                    self._held_under = serial
                    self._sweep_now.set()
                case Finish():
                    return instruction
        return None

    def _perform(self, task: Task) -> Event:
        reply = self._worker.perform(task, self.hot) if self._threads == 1 else self._weighed(task)
        if isinstance(reply, Result | Failure):
            return reply
        return Failure(*task_id(reply), reply.message)  # there is no other worker to try, and no other store

    def _weighed(self, task: Task) -> Reply:
        began_s, used_s = time.perf_counter(), time.thread_time()
        reply = self._worker.perform(task, self.hot)
        # Waiting for the GIL is no work, but a long wait is a behaviour's own, and threads can share that.
        work_s = max(time.thread_time() - used_s, (time.perf_counter() - began_s) / 10)
        (self._light.add if work_s < LIGHT_TASK_S else self._light.discard)(_kind(task))
        return reply

    @contextlib.contextmanager
    def _keeping(self, keep: Callable[[], int]) -> Iterator[None]:
        over = threading.Event()

        def keep_up() -> None:
            try:
                while True:
                    self._sweep_now.wait(SWEEP_S)
                    self._sweep_now.clear()
                    if over.is_set():
                        return
                    self._events.put(Archived(keep()))
            except Exception as error:
                (failed := Future[Event]()).set_exception(error)
                self._events.put(failed)

        # A daemon, or a run that `dg.start` left paused would keep Python from exiting.
        (thread := threading.Thread(target=keep_up, name="dgsim-archiver", daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            self._sweep_now.set()
            thread.join()


def _kind(task: Task) -> Hashable:
    step = task.step
    return (step.span.type, step.behaviors) if isinstance(step, Behave) else type(step)


def raise_if_failed(finish: Finish) -> None:
    if finish.status == "failed":
        raise error_for(finish.error or "", finish.exit_status)
