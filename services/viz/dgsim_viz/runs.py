"""The runs that a viewer shows, and where each stands."""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from werkzeug.exceptions import BadRequest, Conflict, NotFound

from dgsim_shared.cluster.messages import Standing
from dgsim_shared.errors import Error, InputError
from dgsim_shared.records.ids import is_run_id
from dgsim_shared.records.interventions import Action, Intervention
from dgsim_shared.records.steering import Command, Steering
from dgsim_shared.records.versions import RunRecord, Status, Version
from dgsim_stdb.reading.summary import met_stop
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.sqlite import has_log, written_at
from dgsim_viz.description import introduce
from dgsim_viz.live import Live
from dgsim_viz.reading import Reading

POLL_S = 1 / 30
_RESTING_POLL_S = 0.25
_SHOWN_VERSIONS = 256
_STALLED_S = 60
_ARCHIVE_PATIENCE_S = 3.0


class State(Struct, frozen=True):
    status: Status
    interval: int
    until: int
    agents: dict[str, int]
    kept: list[tuple[int, int, int]]
    interventions: int
    steerable: bool
    paused: bool
    pace: float | None
    message: str | None
    stop: str | None


class Run:
    """Its file is open only within a request: a reader that lingered would keep the writer from folding its log."""

    def __init__(self, run_id: str, path: Path, live: Live | None) -> None:
        self.id, self.path, self._live = run_id, path, live
        self._lock, self._shown_lock = threading.Lock(), threading.Lock()
        self._state: State | None = None
        self._fresh_until_s = 0.0
        self._generation = -1
        self._shown: dict[int, Version] = {}
        self._entry: dict[str, Any] = {}
        self._steering, self._steered_s = Steering(), 0.0
        self.rank = 0.0
        """Its place in the list, which must not change while someone aims at it."""

    @contextlib.contextmanager
    def reading(self) -> Iterator[Reading]:
        if not self.path.exists():
            raise NotFound(f"The file of run {self.id} has been moved or deleted.")
        with RunFile.open(self.path) as file:
            if (record := file.record()).id != self.id:
                raise NotFound(f"The file of run {self.id} now holds another run.")
            hot = self._live.hot(record) if self._live and record.status == "running" else None
            yield Reading(file, hot, self._shown)

    def note_shown(self, version: Version) -> None:
        with self._shown_lock:
            self._shown[version.interval] = version
            if len(self._shown) > _SHOWN_VERSIONS:
                del self._shown[next(iter(self._shown))]

    def state(self) -> State:
        """However many ask, the store is read only so often."""
        with self._lock:
            if self._state is None or time.monotonic() >= self._fresh_until_s:
                with self.reading() as reading:
                    self._state = self._look(reading)
                self._fresh_until_s = time.monotonic() + (POLL_S if self._state.steerable else _RESTING_POLL_S)
            return self._state

    def entry(self) -> dict[str, Any]:
        """For the list. A cluster may have thousands of runs that have ended, and their files need not be opened."""
        modified, entry = self.path.stat().st_mtime, self._entry
        if has_log(self.path) or entry.get("modified") != modified or entry["state"].status == "running":
            with self._lock, self.reading() as reading:
                self._state = self._look(reading)
                self._entry = introduce(reading) | {"file": self.path.name, "modified": modified, "state": self._state}
                self.rank = self.rank or reading.record.started or modified
        return self._entry

    def steer(self, command: Command) -> None:
        with self._steered() as (live, record):
            live.steer(record, command)

    def intervene(self, action: Action) -> Intervention:
        with self._steered() as (live, record):
            if live.standing(record) is None:
                raise Conflict("Nothing that this viewer can reach is carrying the run out. Resume it with --watch.")
            try:
                return live.intervene(record, action)
            except InputError as refusal:
                raise BadRequest(str(refusal)) from None

    def explain(self, agent: int, at: int) -> Any:
        if self._live is None:
            raise Conflict("Explaining runs the model's code, which a replay does only if started with --allow-fork.")
        give_up_s = time.monotonic() + _ARCHIVE_PATIENCE_S
        while self._is_ahead_of_file(at + 1) and time.monotonic() < give_up_s:
            time.sleep(POLL_S)
        try:
            return self._live.explain(self.path, agent, at)
        except InputError as refusal:
            raise BadRequest(str(refusal)) from None

    def _is_ahead_of_file(self, interval: int) -> bool:
        """The page shows an interval a moment before the file has it."""
        with self.reading() as reading:
            return reading.file.reached().interval < interval <= reading.newest().interval

    @contextlib.contextmanager
    def _steered(self) -> Iterator[tuple[Live, RunRecord]]:
        with self.reading() as reading:
            record = reading.record
        if record.status != "running":
            raise Conflict(f"The run has ended as {record.status!r}, so it can't be steered.")
        if self._live is None:
            raise Conflict("A replay can't steer its run. Start or resume the run with --watch.")
        yield self._live, record
        with self._lock:
            self._fresh_until_s = 0.0

    def _look(self, reading: Reading) -> State:
        record, newest = reading.record, reading.newest()
        kept = list(self._state.kept) if self._state and record.generation == self._generation else []
        for interval in reading.file.kept_intervals(after=kept[-1][1] if kept else -1):
            _extend(kept, interval)
        self._generation = record.generation
        standing, message = self._standing(record)
        steering = standing.steering if standing else Steering()
        if steering != self._steering:
            self._steering, self._steered_s = steering, time.time()
        if record.status == "running" and steering.hold_at is None:
            message = message or self._stall()
        return State(
            status=record.status,
            interval=newest.interval,
            until=record.options.until,
            agents=newest.agents,
            kept=kept,
            interventions=reading.file.journal_length(),
            steerable=standing is not None,
            paused=steering.hold_at is not None,
            pace=steering.pace,
            message=message,
            stop=met_stop(reading.file, newest) if record.status == "done" else None,
        )

    def _stall(self) -> str | None:
        """Whatever the cause: a behaviour that never returns, or a process that was killed."""
        still_s = time.time() - max(written_at(self.path), self._steered_s)
        if still_s < _STALLED_S + (1 / pace if (pace := self._steering.pace) else 0):
            return None
        minutes = int(still_s / 60)
        return f"No interval has ended for {'a minute' if minutes == 1 else f'{minutes:,} minutes'}."

    def _standing(self, record: RunRecord) -> tuple[Standing | None, str | None]:
        if self._live is None or record.status != "running":
            return None, record.error
        try:
            standing = self._live.standing(record)
        except ConnectionError as outage:
            return None, str(outage)
        return standing, (standing.outage or standing.waiting) if standing else None


def _extend(ranges: list[tuple[int, int, int]], interval: int) -> None:
    if ranges:
        first, last, step = ranges[-1]
        if first == last or interval - last == step:
            ranges[-1] = first, interval, interval - last
            return
    ranges.append((interval, interval, 1))


class Runs:
    """The runs in the files at `places`, or a cluster's, in the folders at `places`."""

    def __init__(
        self,
        places: Sequence[Path],
        live: Live | None = None,
        status: Callable[[], Any] | None = None,
        pair: tuple[str, str] | None = None,
    ) -> None:
        """A cluster has `status`, which gives that of its workers and queues. The runs of a `pair` open compared."""
        self.cluster, self.status, self.pair, self.can_fork = status is not None, status, pair, live is not None
        self._places, self._live = list(places), live
        self._runs: dict[str, Run] = {}

    def find(self, run_id: str) -> Run:
        if run := self._runs.get(run_id) or self._scan({}).get(run_id):
            return run
        raise NotFound(f"There is no run {run_id[:40]!r} here.")

    def listing(self) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
        """The runs, with the one that began last at the top, and the files that can't be read."""
        rows, faults = {}, dict[Path, str]()
        for run in self._scan(faults).values():
            with _noting(run.path, faults):
                rows[run] = run.entry()
        order = sorted(rows, key=lambda run: (run.rank, run.id), reverse=True)
        names = Counter(run.path.name for run in order)
        for run in order:
            if names[run.path.name] > 1:
                rows[run] = rows[run] | {"file": run.path.as_posix()}
        return [rows[run] for run in order], [{"file": path.name, "message": faults[path]} for path in sorted(faults)]

    def fork(self, run_id: str, at: int) -> str:
        """The id of the child, which is then among the runs."""
        parent = self.find(run_id)
        parent.state()  # it fails if the file has gone, or holds another run by now
        if self._live is None:
            raise Conflict("Forking runs the model's code, which a replay does only if started with --allow-fork.")
        try:
            path = self._live.fork(parent.path, at)
        except InputError as refusal:
            raise BadRequest(str(refusal)) from None
        if not self.cluster:
            self._places.append(path)
        with RunFile.open(path) as file:
            return file.record().id

    def _scan(self, faults: dict[Path, str]) -> dict[str, Run]:
        paths: dict[str, Path] = {}
        for place in self._places:
            if self.cluster:
                paths |= {path.stem: path for path in place.glob("*.dgsim") if is_run_id(path.stem)}
                continue
            with _noting(place, faults), RunFile.open(place) as file:
                file.reached()
                paths.setdefault(file.record().id, place)
        self._runs = {run_id: self._runs.get(run_id) or Run(run_id, path, self._live) for run_id, path in paths.items()}
        return self._runs


@contextlib.contextmanager
def _noting(path: Path, faults: dict[Path, str]) -> Iterator[None]:
    """One file that can't be read does not hide the others. One that has been deleted is no fault."""
    try:
        yield
    except NotFound as error:
        fault = str(error.description)
    except Error as error:
        fault = str(error)
    except OSError as error:
        fault = f"Can't read {path}: {error.strerror}."
    else:
        return
    if os.path.lexists(path):
        faults[path] = fault
