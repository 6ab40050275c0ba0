"""One run's coordinator as a state machine: events in, instructions out, and no I/O."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from dgsim_coordinator.intervals import Intervals
from dgsim_coordinator.rounds import Round, Rounds
from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.errors import Error
from dgsim_shared.records.interventions import Declined, Docket, Intervention, Proposal, Verdict
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.steering import Steering
from dgsim_shared.records.tasks import Failure, Result, Task
from dgsim_shared.records.versions import Manifest, RunRecord, Version

UNARCHIVED_AGENTS = 4_000_000
_UNARCHIVED_IN_PROCESS = 500_000
"""An archive in the same process answers at once, and memory that is soon used again need not be paged in."""
UNARCHIVED_STATES = 512
UNARCHIVED_INTERVALS = 2048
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
    versions: list[Version]
    """At once, so that the newest always has its state."""
    urgent: bool
    """The run will soon wait for the archive, so archive now and not at the next batch."""


@dataclass(frozen=True)
class Decide:
    """After an `Intervention` the run stands still until a `Docket` says that the journal has it."""

    verdict: Verdict


@dataclass(frozen=True)
class Rest:
    """The steering with this serial holds the run at its last commit."""

    serial: int


@dataclass(frozen=True)
class Finish:
    """The run is over, at its last commit."""

    status: Literal["done", "stopped", "failed"]
    fingerprint: str | None
    compile_seconds: float
    error: str | None = None
    exit_status: int = 0


Event = Result | Failure | Archived | Steering | Docket | Alarm | Capacity
Instruction = Put | Send | Commit | Decide | Rest | Finish


@dataclass
class _Barrier:
    """The tasks of one round, by number."""

    waiting: dict[int, Task] = field(default_factory=dict)
    results: dict[int, Result] = field(default_factory=dict)


class RunMachine:
    """Takes a run from `version` to `record.options.until`. With no version, `manifest` is what setup made.

    Instructions must be carried out in order. Results may come late or twice; the wiring sees to it that they come.
    `spec` is the one that `version` was computed with. Entries of `journal` are done again at their intervals.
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
        journal: Sequence[Intervention] = (),
        are_threads: bool = False,
    ) -> None:
        parent, interval = record.parent, version.interval if version else -1
        self.fingerprint = parent.fingerprint if parent and interval < parent.at else fingerprint
        """Unless it is given, that of the first worker to answer."""
        self.steering = UNSTEERED
        self.alarm_s: float | None = None
        """When to send `Alarm`, if only the limit on the pace is holding the run."""
        self._record, self._most_agents = record, _UNARCHIVED_IN_PROCESS if are_threads else UNARCHIVED_AGENTS
        self._sizing = Sizing(record.options.chunk_size, workers, task_cost_s, are_threads)
        self._intervals = Intervals(spec, self._sizing, version, manifest, record.options)
        self._rounds: Rounds[list[Version] | Intervention] = self._intervals.advance(0)
        self._barrier = _Barrier()
        self._archived = interval
        self._states: deque[int] = deque()
        """The intervals after that whose states are in the hot store."""
        self._own_from = parent.at if parent else 0
        """Until then a fork only catches up with its parent, and nobody can hold it or step in."""
        self._journal = deque(entry for entry in journal if entry.interval >= interval)
        self._proposals: deque[Proposal] = deque()
        self._heard: set[str] = set()
        self._vetting: Proposal | None = None
        self._unjournaled: str | None = None
        self._rested_under: int | None = None
        self._number = 0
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
                self._intervals.is_awaited |= event.serial > self.steering.serial
                self.steering = max(event, self.steering, key=lambda steering: steering.serial)
            case Docket(proposal, entered):
                if entered == self._unjournaled:
                    self._unjournaled = None
                if proposal and proposal.id not in self._heard:
                    self._heard.add(proposal.id)
                    self._proposals.append(proposal)
                    self._intervals.is_awaited = True
            case Alarm(now_s):
                self._now_s = now_s
            case Archived(interval):
                self._archived = max(self._archived, interval)
                while self._states and self._states[0] <= interval:
                    self._states.popleft()
            case _ if event.generation == self._record.generation and event.number in self._barrier.waiting:
                return self._on_reply(event)
        return [] if self._barrier.waiting else self._from_edge()

    def _on_reply(self, reply: Result | Failure) -> list[Instruction]:
        if isinstance(reply, Failure):
            return self._fail(reply.message, reply.exit_status) + self._from_edge()
        if reply.fingerprint != (self.fingerprint or reply.fingerprint):  # it was sent before the run had one
            return [Send(replace(self._barrier.waiting[reply.number], fingerprint=self.fingerprint))]
        self.fingerprint = reply.fingerprint
        self._compile_seconds += reply.compile_seconds
        del self._barrier.waiting[reply.number]
        self._barrier.results[reply.number] = reply
        if self._barrier.waiting:
            return []
        return self._next_round([result for _, result in sorted(self._barrier.results.items())]) + self._from_edge()

    def _from_edge(self) -> list[Instruction]:
        """Begin intervals until one has tasks, the run is held or over, or the archive is too far behind."""
        instructions: list[Instruction] = []
        self.alarm_s = None
        while not (self._barrier.waiting or self._finished or self._unjournaled):
            intervals, steering = self._intervals, self.steering
            is_own = intervals.interval >= self._own_from
            if self._journal and self._journal[0].interval == intervals.interval:
                instructions += self._begin(intervals.intervene(self._journal.popleft()))
            elif intervals.interval >= self._record.options.until or intervals.stop_condition_holds():
                instructions += self._finish("done")
            elif steering.stop and intervals.interval >= 0:
                instructions += self._finish("stopped")
            elif self._proposals and is_own:
                self._vetting = self._proposals.popleft()
                instructions += self._begin(intervals.intervene(self._vetting))
            elif is_own and steering.hold_at is not None and intervals.interval >= steering.hold_at:
                instructions += [Rest(steering.serial)] * (self._rested_under != steering.serial)
                self._rested_under = steering.serial
                break
            elif self._lag() >= 1 or (is_own and not self._is_due()):
                break
            else:
                instructions += self._begin(intervals.advance(self._next_edge()))
        return instructions

    def _is_due(self) -> bool:
        """Whether the pace lets the next interval begin now. A yes uses up its turn."""
        if (pace := self.steering.pace) is None or self.steering.hold_at is not None:  # a step does not wait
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
        return max(
            len(self._states) / self._most_states(), (self._intervals.interval - self._archived) / UNARCHIVED_INTERVALS
        )

    def _most_states(self) -> int:
        return min(max(self._most_agents // max(self._intervals.agents, 1), 2), UNARCHIVED_STATES)

    def _next_edge(self) -> int:
        """The first interval at which the machine is known to have something to decide."""
        interval, options, steering = self._intervals.interval, self._record.options, self.steering
        room = (self._most_states() - len(self._states)) * options.keep_every
        edges = [options.until, interval + room, self._archived + UNARCHIVED_INTERVALS]
        edges += [self._journal[0].interval] if self._journal else []
        if interval < self._own_from:
            return min(self._own_from, *edges)
        if steering.hold_at is not None:
            return min(steering.hold_at, *edges)
        return min(interval + 1 if steering.pace else options.until, *edges)

    def _begin(self, rounds: Rounds[list[Version] | Intervention]) -> list[Instruction]:
        self._rounds = rounds
        return self._next_round(None)

    def _next_round(self, results: list[Result] | None) -> list[Instruction]:
        self._barrier = _Barrier()
        try:
            planned = next(self._rounds) if results is None else self._rounds.send(results)
        except StopIteration as end:
            return [Put(self._intervals.take_blobs()), *self._conclude(end.value)]
        except Error as error:
            return self._fail(str(error), error.exit_status)
        return self._send(planned)

    def _conclude(self, outcome: list[Version] | Intervention) -> list[Instruction]:
        if isinstance(outcome, list):
            self._states.extend(version.interval for version in outcome if version.manifest)
            return [Commit(outcome, urgent=self._lag() >= 0.5)]
        if self._vetting is None:  # it came from the journal
            return []
        self._vetting, self._unjournaled = None, outcome.id
        return [Decide(outcome)]

    def _fail(self, message: str, exit_status: int) -> list[Instruction]:
        """A proposal that fails takes only itself down."""
        proposal, self._vetting, self._barrier = self._vetting, None, _Barrier()
        self._rounds.close()
        return [Decide(Declined(proposal.id, message))] if proposal else self._finish("failed", message, exit_status)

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
                intervals.revision,
            )
        return [Put(intervals.take_blobs()), *map(Send, self._barrier.waiting.values())]

    def _finish(
        self, status: Literal["done", "stopped", "failed"], error: str | None = None, exit_status: int = 0
    ) -> list[Instruction]:
        self._finished = True
        return [Finish(status, self.fingerprint, self._compile_seconds, error, exit_status)]
