"""One run's coordinator as a state machine: events in, instructions out, and no I/O."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from dgsim_coordinator.intervals import Intervals
from dgsim_coordinator.rounds import Round
from dgsim_coordinator.sizing import Sizing
from dgsim_shared.errors import Error
from dgsim_shared.spec import Spec
from dgsim_shared.steering import Steering
from dgsim_shared.tasks import Failure, Result, Task
from dgsim_shared.versions import Manifest, RunRecord, Version

UNARCHIVED_AGENTS = 4_000_000
UNARCHIVED_INTERVALS = 512
UNSTEERED = Steering()


@dataclass(frozen=True)
class Archived:
    """The run file has caught up to this interval."""

    interval: int


@dataclass(frozen=True)
class Alarm:
    """The time that `RunMachine.alarm_s` asked for has come."""

    now_s: float


@dataclass(frozen=True)
class Capacity:
    """The workers can now take this many tasks at once."""

    workers: int


@dataclass(frozen=True)
class Put:
    blobs: dict[str, bytes]


@dataclass(frozen=True)
class Send:
    task: Task


@dataclass(frozen=True)
class Commit:
    version: Version
    urgent: bool
    """The run will soon wait for the archive, so archive now and not at the next batch."""


@dataclass(frozen=True)
class Finish:
    """The run is over, at its last commit."""

    status: Literal["done", "stopped", "failed"]
    fingerprint: str | None
    compile_seconds: float
    error: str | None = None
    exit_status: int = 0


Event = Result | Failure | Archived | Steering | Alarm | Capacity
Instruction = Put | Send | Commit | Finish


@dataclass
class _Barrier:
    """The tasks of one round, by number."""

    waiting: dict[int, Task] = field(default_factory=dict)
    results: dict[int, Result] = field(default_factory=dict)


class RunMachine:
    """Takes a run from `version` to `record.options.until`. With no version, `manifest` is what setup made.

    Instructions must be carried out in order. Results may come late or twice; the wiring sees to it that they come.
    """

    def __init__(
        self,
        record: RunRecord,
        spec: Spec,
        version: Version | None,
        manifest: Manifest,
        workers: int,
        task_cost_s: float,
        fingerprint: str | None = None,
        first_number: int = 0,
    ) -> None:
        self.fingerprint = fingerprint
        """Unless it is given, that of the first worker to answer."""
        self.steering = UNSTEERED
        self.alarm_s: float | None = None
        """When to send `Alarm`, if only the limit on the pace is holding the run."""
        self._record = record
        self._sizing = Sizing(record.options.chunk_size, workers, task_cost_s)
        self._intervals = Intervals(spec, self._sizing, version, manifest)
        self._rounds = self._intervals.advance()
        self._barrier = _Barrier()
        self._archived = self._intervals.interval
        self._number = first_number
        self._now_s: float | None = None
        self._compile_seconds = 0.0
        self._paced_s = float("-inf")
        """When the latest interval was due to begin."""
        self._finished = False

    def start(self, steering: Steering = UNSTEERED) -> list[Instruction]:
        self.steering = steering
        return self._from_edge()

    def handle(self, event: Event) -> list[Instruction]:
        if self._finished:
            return []
        match event:
            case Capacity(workers):
                self._sizing.workers = max(workers, 1)
            case Steering():
                self.steering = event
            case Alarm(now_s):
                self._now_s = now_s
            case Archived(interval):
                self._archived = max(self._archived, interval)
            case _ if event.generation == self._record.generation and event.number in self._barrier.waiting:
                return self._on_reply(event)
        return [] if self._barrier.waiting else self._from_edge()

    def _on_reply(self, reply: Result | Failure) -> list[Instruction]:
        if isinstance(reply, Failure):
            return self._finish("failed", reply.message, reply.exit_status)
        if reply.fingerprint != (self.fingerprint or reply.fingerprint):  # it was sent before the run had one
            return [Send(replace(self._barrier.waiting[reply.number], fingerprint=self.fingerprint))]
        self.fingerprint = reply.fingerprint
        self._compile_seconds += reply.compile_seconds
        del self._barrier.waiting[reply.number]
        self._barrier.results[reply.number] = reply
        if self._barrier.waiting:
            return []
        instructions = self._next_round([result for _, result in sorted(self._barrier.results.items())])
        return instructions if self._barrier.waiting or self._finished else instructions + self._from_edge()

    def _from_edge(self) -> list[Instruction]:
        """Begin intervals until one has tasks, the run is held or over, or the archive is too far behind."""
        instructions: list[Instruction] = []
        self.alarm_s = None
        while not (self._barrier.waiting or self._finished):
            if self._intervals.interval >= self._record.options.until or self._intervals.stop_condition_holds():
                instructions += self._finish("done")
            elif self.steering.stop and self._intervals.interval >= 0:
                instructions += self._finish("stopped")
            elif self._lag() >= 1 or not self._may_begin():
                break
            else:
                self._rounds = self._intervals.advance()
                instructions += self._next_round(None)
        return instructions

    def _may_begin(self) -> bool:
        """Whether the steering lets the next interval begin now. A yes uses up its turn."""
        hold_at, pace = self.steering.hold_at, self.steering.pace
        if hold_at is not None and self._intervals.interval >= hold_at:
            return False
        if pace is None or hold_at is not None or self._intervals.interval < 0:  # a step does not wait
            return True
        due_s = self._paced_s + 1 / pace
        if self._now_s is None or self._now_s < due_s:
            self.alarm_s = due_s
            return False
        # A late alarm must not slow the pace, nor a long wait be made up for in a burst.
        self._paced_s = due_s if self._now_s < due_s + 1 / pace else self._now_s
        return True

    def _lag(self) -> float:
        """How far the archive is behind, as a share of what is allowed."""
        allowed = min(max(UNARCHIVED_AGENTS // max(self._intervals.agents, 1), 2), UNARCHIVED_INTERVALS)
        return (self._intervals.interval - self._archived) / allowed

    def _next_round(self, results: list[Result] | None) -> list[Instruction]:
        self._barrier = _Barrier()
        try:
            planned = next(self._rounds) if results is None else self._rounds.send(results)
        except StopIteration as end:
            return [Put(self._intervals.take_blobs()), Commit(end.value, urgent=self._lag() >= 0.5)]
        except Error as error:
            return self._finish("failed", str(error), error.exit_status)
        return self._send(planned)

    def _send(self, planned: Round) -> list[Instruction]:
        record, intervals = self._record, self._intervals
        manifest = intervals.manifest_key()
        for step, parcels in planned:
            self._number += 1
            self._barrier.waiting[self._number] = Task(
                record.id,
                record.generation,
                self._number,
                record.spec,
                record.signature,
                record.options.compiled,
                self.fingerprint,
                intervals.interval,
                manifest,
                intervals.metrics,
                step,
                parcels,
            )
        return [Put(intervals.take_blobs()), *map(Send, self._barrier.waiting.values())]

    def _finish(
        self, status: Literal["done", "stopped", "failed"], error: str | None = None, exit_status: int = 0
    ) -> list[Instruction]:
        self._finished = True
        return [Finish(status, self.fingerprint, self._compile_seconds, error, exit_status)]
