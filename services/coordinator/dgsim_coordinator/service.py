"""The coordinator service: a state machine for each run, wired to RabbitMQ and Redis.

It remembers nothing across a restart. The stdb service notices that, and begins each unfinished run afresh.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event

from dgsim_coordinator.machine import Alarm, Archived, Commit, Finish, Instruction, Put, RunMachine, Send, Tick
from dgsim_shared.broker import Broker, BrokerError
from dgsim_shared.control import COORDINATOR, STDB, TASKS, Begin, Ended, Progress, Saved, Unknown
from dgsim_shared.errors import Error, RunError
from dgsim_shared.ids import is_run_id
from dgsim_shared.settings import Settings
from dgsim_shared.spec import Spec
from dgsim_shared.steering import Steering
from dgsim_shared.tasks import Refusal, Reply, Result
from dgsim_shared.versions import Manifest, RunRecord, Status
from dgsim_stdb.blobs import decode_record
from dgsim_stdb.redis_store import RedisStore, check_store

TICK_S = 0.2
TASK_COST_S = 0.002

log = logging.getLogger(__name__)


def serve(settings: Settings, stop: Event) -> None:
    check_store(settings.store)
    with Broker(settings.broker) as broker:
        broker.listen(COORDINATOR)
        broker.load(STDB)
        broker.purge(TASKS)  # there is one coordinator at a time, so any tasks are a dead one's
        service = _Service(settings.store, broker)
        log.info("Ready.")
        while not stop.is_set():
            if delivery := broker.receive(service.keep_time() - time.monotonic()):
                service.handle(delivery.message)


class Stopwatch:
    """Wall time since a worker began the first task, split into compiling and running.

    Workers compile side by side, so what counts is the time in which any was compiling, and not the sum.
    """

    def __init__(self) -> None:
        self.compile_s = 0.0
        self._began_s: float | None = None
        self._compiled_until_s = float("-inf")

    def note(self, result: Result, now_s: float) -> None:
        compiled_s = now_s - result.seconds
        began_s = compiled_s - result.compile_seconds
        self._began_s = began_s if self._began_s is None else min(self._began_s, began_s)
        if result.compile_seconds and compiled_s > self._compiled_until_s:
            self.compile_s += compiled_s - max(began_s, self._compiled_until_s)
            self._compiled_until_s = compiled_s

    def run_s(self, now_s: float) -> float:
        return 0.0 if self._began_s is None else now_s - self._began_s - self.compile_s


@dataclass
class _Run:
    record: RunRecord
    store: RedisStore
    machine: RunMachine
    interval: int
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    refusal: str | None = None
    """Why a worker declined a task, if none has done one since."""


class _Service:
    def __init__(self, store_url: str, broker: Broker) -> None:
        self._store_url, self._broker = store_url, broker
        self._runs: dict[str, _Run] = {}
        self._workers = 0
        self._tick_s = time.monotonic()

    def handle(self, message: Begin | Saved | Unknown | Reply) -> None:
        if isinstance(message, Begin):
            return self._begin(message.record, message.steering)
        run = self._runs.get(message.run)
        if run is None or run.record.generation != message.generation:
            if isinstance(message, Saved):
                self._broker.send(STDB, Unknown(message.run, message.generation))
            return
        with self._guarded(run.record):
            match message:
                case Unknown():
                    self._abandon(run)
                case Saved():
                    steered = run.machine.handle(message.steering)
                    self._carry_out(run, steered + run.machine.handle(Archived(message.interval)))
                case _:
                    if isinstance(message, Result):
                        run.stopwatch.note(message, time.monotonic())
                    run.refusal = message.message if isinstance(message, Refusal) else None
                    self._carry_out(run, run.machine.handle(message))

    def keep_time(self) -> float:
        """Do what is due, and say when something next will be."""
        if time.monotonic() >= self._tick_s:
            self._tick()
            self._tick_s = time.monotonic() + TICK_S
        for run in list(self._runs.values()):
            if run.machine.alarm_s is not None and run.machine.alarm_s <= (now_s := time.monotonic()):
                with self._guarded(run.record):
                    self._carry_out(run, run.machine.handle(Alarm(now_s)))
        alarms_s = (run.machine.alarm_s for run in self._runs.values() if run.machine.alarm_s is not None)
        return min([self._tick_s, *alarms_s])

    def _tick(self) -> None:
        self._workers, waiting = self._broker.load(TASKS)
        for run in list(self._runs.values()):
            with self._guarded(run.record):
                if run.machine.steering.stop and self._waiting(run):
                    # The interval in hand would never end, so the edge to stop at is the one before it.
                    self._end(run.record, "stopped")
                else:
                    self._report(run, urgent=False)
                    self._carry_out(run, run.machine.handle(Tick(time.monotonic(), self._workers, waiting == 0)))

    def _begin(self, record: RunRecord, steering: Steering) -> None:
        if not is_run_id(record.id):
            return log.warning("Dropped a run whose id is malformed.")
        if earlier := self._runs.get(record.id):
            if earlier.record.generation >= record.generation:
                return
            self._abandon(earlier)
        with self._guarded(record):
            store = RedisStore(self._store_url, record.id, record.generation)
            version = store.head()
            if version is None or version.manifest is None:
                raise RunError("The coordinator's store lacks the run. Give all services the same DGSIM_STORE.")
            spec_blob, manifest_blob = store.get([record.spec, version.manifest])
            spec, manifest = decode_record(spec_blob, Spec), decode_record(manifest_blob, Manifest)
            self._workers = self._broker.load(TASKS).listeners
            machine = RunMachine(record, spec, version, manifest, max(self._workers, 1), TASK_COST_S)
            run = self._runs[record.id] = _Run(record, store, machine, version.interval)
            self._carry_out(run, machine.start(steering))

    def _carry_out(self, run: _Run, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case Put(blobs):
                    run.store.put(blobs)
                case Send(task):
                    self._broker.send(TASKS, task)
                case Commit(version, urgent):
                    run.store.commit(version)
                    run.interval = version.interval
                    if urgent:
                        self._report(run, urgent=True)
                case Finish():
                    self._end(run.record, instruction.status, instruction.error, instruction.exit_status)

    def _waiting(self, run: _Run) -> str | None:
        if not self._workers:
            return "waiting for workers"
        return run.refusal and f"waiting for workers: {run.refusal}"

    def _report(self, run: _Run, urgent: bool) -> None:
        record, fingerprint = run.record, run.machine.fingerprint
        progress = Progress(record.id, record.generation, run.interval, fingerprint, urgent, self._waiting(run))
        self._broker.send(STDB, progress)

    def _end(self, record: RunRecord, status: Status, error: str | None = None, exit_status: int = 0) -> None:
        run = self._forget(record.id)
        watch, fingerprint = (run.stopwatch, run.machine.fingerprint) if run else (Stopwatch(), None)
        seconds = watch.compile_s, watch.run_s(time.monotonic())
        self._broker.send(STDB, Ended(record.id, record.generation, status, error, exit_status, fingerprint, *seconds))

    def _abandon(self, run: _Run) -> None:
        """Drop a generation that stdb has given up, and whatever we wrote to it after stdb cleared it."""
        self._forget(run.record.id)
        with suppress(ConnectionError, RunError):
            run.store.clear()

    def _forget(self, run_id: str) -> _Run | None:
        run = self._runs.pop(run_id, None)
        if not self._runs:
            self._broker.purge(TASKS)
        return run

    @contextmanager
    def _guarded(self, record: RunRecord) -> Iterator[None]:
        """A run's troubles end that run, and never the service."""
        try:
            yield
        except BrokerError:
            raise
        except ConnectionError as error:
            log.warning("Run %s waits to be begun again: %s", record.id, error)
            self._forget(record.id)
        except Error as error:
            self._end(record, "failed", str(error), error.exit_status)
        except Exception as error:
            log.exception("Run %s failed.", record.id)
            self._end(record, "failed", f"The coordinator hit a bug in dgsim: {error!r}", 1)
