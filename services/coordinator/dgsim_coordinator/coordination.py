"""A cluster's coordinator: a machine for each run and one dispatcher, over whatever broker and stores it is given.

It remembers nothing across a restart. The stdb service notices that, and begins each unfinished run afresh.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from dgsim_coordinator import machine
from dgsim_coordinator.dispatcher import Dispatcher
from dgsim_coordinator.errands import Errands
from dgsim_coordinator.machine import Alarm, Archived, Capacity, Finish, Instruction
from dgsim_coordinator.profiling import ProfiledMachine
from dgsim_coordinator.time_accounting import Laps, Stopwatch
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.heartbeats import LONG_TASK_S, Effort, Heartbeat, WorkerHeartbeat
from dgsim_shared.cluster.messages import STDB, TASKS, Begin, Ended, Errand, Progress, Saved, Unknown, worker_queue
from dgsim_shared.errors import Error, RunError
from dgsim_shared.records.ids import is_run_id
from dgsim_shared.records.interventions import Verdict
from dgsim_shared.records.tasks import Loss, Refusal, Reply, Result, seat_of
from dgsim_shared.records.versions import Manifest, Profile, RunRecord, Status
from dgsim_stdb.state.blobs import BlobError, decode_record
from dgsim_stdb.state.store_contract import CommitError, HotStore, spec_of

TICK_S = 0.2
TASK_COST_S = 0.002

log = logging.getLogger(__name__)


@dataclass
class _Run:
    record: RunRecord
    store: HotStore
    machine: ProfiledMachine
    interval: int
    laps: Laps
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    backlog: deque[Instruction] = field(default_factory=deque)
    """Instructions that wait for the store to come back, or to have room."""
    outage: str | None = None
    refusal: str | None = None
    """Why a worker declined a task, if none has done one since."""
    verdict: Verdict | None = None
    """The latest. Proposals come one at a time, so stdb has heard those before it."""
    held_under: int | None = None
    moved_s: float = 0.0
    """When its machine last heard a result, or gave an instruction."""


class Coordination:
    """For one thread."""

    def __init__(self, broker: Broker, store_of: Callable[[RunRecord], HotStore], clock: Callable[[], float]) -> None:
        self._broker, self._store_of, self._clock = broker, store_of, clock
        self._runs: dict[str, _Run] = {}
        self._dispatcher = Dispatcher()
        self._errands = Errands(broker, self._dispatcher)
        self._tick_s = clock()

    @property
    def retries(self) -> int:
        return self._dispatcher.all_retries

    def efforts(self) -> dict[str, Effort]:
        unanswered, retries = self._dispatcher.unanswered(), self._dispatcher.retries
        return {key: Effort(unanswered[key], retries[key], run.laps.mean()) for key, run in self._runs.items()}

    def handle(self, message: Begin | Errand | Saved | Unknown | Reply | Heartbeat) -> None:
        if isinstance(message, Heartbeat):
            if isinstance(message, WorkerHeartbeat):
                self._dispatcher.hear(message, self._clock())
            return
        if isinstance(message, Begin):
            self._begin(message)
        elif isinstance(message, Errand):
            if message.task.run not in self._runs:
                self._errands.take(message, self._clock())
        elif isinstance(message, Reply) and message.run in self._errands.open:
            self._errands.answer(message, self._clock())
        elif (run := self._runs.get(message.run)) and run.record.generation == message.generation:
            with self._guarded(run.record):
                self._hear(run, message)
        elif isinstance(message, Saved):
            self._broker.send(STDB, Unknown(message.run, message.generation))
        self._release()

    def keep_time(self) -> float:
        """Do what is due, and say when something next will be."""
        if self._clock() >= self._tick_s:
            self._tick()
            self._tick_s = self._clock() + TICK_S
            self._release()
        for run in list(self._runs.values()):
            if run.machine.alarm_s is not None and run.machine.alarm_s <= (now_s := self._clock()):
                with self._guarded(run.record):
                    self._carry_out(run, run.machine.handle(Alarm(now_s)))
                self._release()
        alarms_s = (run.machine.alarm_s for run in self._runs.values() if run.machine.alarm_s is not None)
        return min([self._tick_s, *alarms_s])

    def _hear(self, run: _Run, message: Saved | Unknown | Reply) -> None:
        match message:
            case Unknown():
                self._forget(message.run)
            case Saved():
                for event in (message.steering, message.docket, Archived(message.interval)):
                    self._carry_out(run, run.machine.handle(event))
            case _:
                run.refusal = message.message if isinstance(message, Refusal) else None
                if settled := self._dispatcher.answer(message, self._clock()):
                    if isinstance(settled, Loss):  # a late try's is no loss, since what it lacks has been trimmed
                        raise BlobError(settled.message)
                    run.moved_s = self._clock()
                    if isinstance(settled, Result):
                        run.stopwatch.note(settled, self._clock())
                    self._carry_out(run, run.machine.handle(settled))

    def _tick(self) -> None:
        if not self._look_at_queue():
            return
        self._errands.tick(self._clock())
        for run in list(self._runs.values()):
            with self._guarded(run.record):
                if run.machine.steering.stop and (self._waiting(run) or self._clock() > run.moved_s + LONG_TASK_S):
                    # The interval in hand may never end, so the edge to stop at is the one before it.
                    self._end(run.record, "stopped")
                else:
                    self._report(run, urgent=False)
                    run.outage = None
                    self._carry_out(run, run.machine.handle(Capacity(self._dispatcher.capacity)))

    def _look_at_queue(self) -> bool:
        try:
            self._dispatcher.tick(self._clock(), *self._broker.load(TASKS))
        except BrokerError:
            return False
        return True

    def _begin(self, begin: Begin) -> None:
        record = begin.record
        if not is_run_id(record.id):
            return log.warning("Dropped a run whose id is malformed.")
        if earlier := self._runs.get(record.id):
            if earlier.record.generation >= record.generation:
                return
            self._forget(record.id)
        with self._guarded(record):
            store = self._store_of(record)
            version = store.head()
            if version is None or version.manifest is None:
                raise RunError("The coordinator's store lacks the run. Give all services the same DGSIM_STORE.")
            if not store.claim():  # a repeat, whose journal may be out of date, to a coordinator that has forgotten
                return self._broker.send(STDB, Unknown(record.id, record.generation))
            spec, manifest = spec_of(store, record, version), decode_record(store.get([version.manifest])[0], Manifest)
            self._look_at_queue()
            workers = max(self._dispatcher.capacity, 1)
            profiled = ProfiledMachine(
                record, spec, version, manifest, workers, TASK_COST_S, begin.fingerprint, begin.journal
            )
            run = self._runs[record.id] = _Run(record, store, profiled, version.interval, Laps(self._clock()))
            self._carry_out(run, profiled.start(begin.steering))

    def _carry_out(self, run: _Run, instructions: list[Instruction]) -> None:
        run.backlog.extend(instructions)
        while run.backlog and not run.outage:
            try:
                self._obey(run, run.backlog[0])
                run.backlog.popleft()
                run.moved_s = self._clock()
            except ConnectionError as error:
                run.outage = str(error)

    def _obey(self, run: _Run, instruction: Instruction) -> None:
        match instruction:
            case machine.Put(blobs):
                run.store.put(blobs)
            case machine.Send(task):
                run.laps.note(task.step, self._clock())
                self._dispatcher.add(task)
            case machine.Commit(versions, urgent):
                run.store.commit(*versions)
                run.interval = versions[-1].interval
                run.laps.note(None, self._clock(), len(versions))
                if urgent:
                    self._report(run, urgent=True)
            case machine.Decide(verdict):
                run.verdict = verdict
                self._report(run, urgent=True)
            case machine.Rest(serial):
                run.held_under = serial
                self._report(run, urgent=True)
            case Finish():
                self._end(run.record, instruction.status, instruction.error, instruction.exit_status)

    def _release(self) -> None:
        for task in self._dispatcher.release(self._clock()):
            if run := self._runs.get(task.run):
                with self._guarded(run.record):
                    self._broker.send(worker_queue(seat[0]) if (seat := seat_of(task)) else TASKS, task)
            elif task.run in self._errands.open:
                self._broker.send(TASKS, task)

    def _waiting(self, run: _Run) -> str | None:
        if run.outage:
            return f"waiting: {run.outage}"
        if not self._dispatcher.capacity:
            return "waiting for workers"
        return run.refusal and f"waiting: {run.refusal}"

    def _report(self, run: _Run, urgent: bool) -> None:
        where = run.record.id, run.record.generation, run.interval, run.machine.fingerprint
        self._broker.send(STDB, Progress(*where, urgent, self._waiting(run), run.verdict, run.held_under))

    def _end(self, record: RunRecord, status: Status, error: str | None = None, exit_status: int = 0) -> None:
        run = self._forget(record.id)
        watch, fingerprint = (run.stopwatch, run.machine.fingerprint) if run else (Stopwatch(), None)
        times = watch.compile_s, watch.run_s(self._clock()), run.machine.profile() if run else Profile()
        ended = Ended(record.id, record.generation, status, error, exit_status, fingerprint, *times)
        self._broker.send(STDB, replace(ended, interval=run.interval) if run else ended)

    def _forget(self, run_id: str) -> _Run | None:
        run = self._runs.pop(run_id, None)
        self._dispatcher.drop(run_id)
        if not (self._runs or self._errands.open):
            self._broker.purge(TASKS)
        return run

    @contextmanager
    def _guarded(self, record: RunRecord) -> Iterator[None]:
        """A run's troubles end that run, and never the service."""
        try:
            yield
        except (ConnectionError, BlobError, CommitError) as error:
            log.warning("The run must be begun again: %s", error, extra={"run": record.id})
            self._forget(record.id)
            loss = None if isinstance(error, ConnectionError) else str(error)
            self._broker.send(STDB, Unknown(record.id, record.generation, loss))
        except Error as error:
            self._end(record, "failed", str(error), error.exit_status)
        except Exception as error:
            log.exception("The run failed.", extra={"run": record.id})
            self._end(record, "failed", f"The coordinator hit a bug in dgsim: {error!r}", 1)
