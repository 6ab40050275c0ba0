"""Carries out a sweep's runs, several at once, and leaves nothing of each but its outcome in the journal."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue

from dgsim.running.launch import resume_run, start_run
from dgsim.sweeps.journal import Journal, Outcome
from dgsim.sweeps.plan import Plan, Trial
from dgsim.watcher import LocalRun, Watcher
from dgsim_shared.errors import Error, InputError
from dgsim_shared.records.versions import Status
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.sqlite import delete_database

CLUSTER_JOBS = 8
"""As many runs as a worker keeps loaded."""


def run_trials(plan: Plan, journal: Journal, jobs: int | None, watcher: Watcher) -> None:
    """Until all have ended, or `watcher` wants a stop. It hears of runs as if they were intervals."""
    ended = journal.ended()
    waiting = [trial for trial in plan.trials if trial.number not in ended]
    for path in set(journal.run_files()) - {journal.run_file(trial.number) for trial in waiting}:
        discard_run(path, plan.execution.cluster)
    if not waiting:
        return
    threads = plan.execution.thread_count(plan.options)
    jobs = min(jobs or (CLUSTER_JOBS if plan.execution.cluster else threads), len(waiting))
    crew = _Crew(plan, journal, None if plan.execution.cluster else max(threads // jobs, 1), watcher)
    with ThreadPoolExecutor(jobs, "dgsim-sweep") as pool:
        try:
            done, finished = len(ended), SimpleQueue[Future[bool]]()
            for trial in waiting:
                pool.submit(crew.carry_out, trial).add_done_callback(finished.put)
            for _ in waiting:
                done += _next(finished).result()
                watcher.interval(done, len(plan.trials))
        finally:
            crew.halt()


def _next(finished: SimpleQueue[Future[bool]]) -> Future[bool]:
    while True:
        with contextlib.suppress(Empty):
            return finished.get(timeout=0.25)  # on Windows, Ctrl-C is heard only between waits


def discard_run(path: Path, cluster: bool) -> None:
    """The cluster's copy goes first, as only this file says which that is."""
    run_id = None
    with contextlib.suppress(InputError), RunFile.open(path) as file:
        run_id = file.record().id
    if cluster and run_id:
        from dgsim.cluster.client import discard

        discard(run_id)
    delete_database(path)


class _Crew:
    """Runs are set up one at a time: setup is the user's plain Python, and was not written for threads."""

    def __init__(self, plan: Plan, journal: Journal, threads: int | None, watcher: Watcher) -> None:
        self._plan, self._journal, self._watcher = plan, journal, watcher
        self._execution = replace(plan.execution, threads=threads, keep_every=2**53)
        self._setting_up, self._halted = threading.Lock(), threading.Event()

    def halt(self) -> None:
        self._halted.set()

    def carry_out(self, trial: Trial) -> bool:
        """Whether the run has ended. One that was stopped keeps its file, to go on from."""
        path = self._journal.run_file(trial.number)
        try:
            with contextlib.ExitStack() as turn:
                turn.enter_context(self._setting_up)
                if self._wants_stop():
                    return False
                error = self._run(trial, path, _Steward(self._watcher, self._wants_stop, turn.close))
            if error is None and self._status(path) != "done":
                if self._wants_stop():
                    return False
                error = "The run was aborted."
            self._journal.record(trial.number, self._outcome(path, error))
            discard_run(path, self._execution.cluster)
            return True
        except BaseException:
            self.halt()
            raise

    def _wants_stop(self) -> bool:
        return self._halted.is_set() or self._watcher.wants_stop()

    def _run(self, trial: Trial, path: Path, steward: "_Steward") -> str | None:
        """The run's own error. Trouble that every other run would meet too is raised, and stops the sweep."""
        try:
            if self._can_resume(path):
                resume_run(path, self._execution, steward)
            else:
                discard_run(path, self._execution.cluster)
                start_run(self._plan.fresh_model(), path, trial.given, trial.seed, False, self._execution, steward)
        except Error as error:
            in_setup = not path.exists() and isinstance(error, InputError) and steward.doing != "compiling"
            if in_setup or (path.exists() and self._status(path) == "failed"):
                return str(error)
            raise
        return None

    def _can_resume(self, path: Path) -> bool:
        """Resuming runs the code in the file, which must therefore be the code that we were given."""
        with contextlib.suppress(InputError), RunFile.open(path) as file:
            return self._plan.source is not None and file.spec().source == self._plan.source
        return False

    def _status(self, path: Path) -> Status:
        with RunFile.open(path) as file:
            return file.record().status

    def _outcome(self, path: Path, error: str | None) -> Outcome:
        """A failed run has no final state. In a series it keeps the intervals that it got through."""
        if not path.exists():
            return Outcome(error=error)
        with RunFile.open(path) as file:
            last, dt = file.reached(), file.spec().dt
            versions = file.versions(0, last.interval) if self._plan.series else [] if error else [last]
        history = [(version.interval, version.interval * dt, version.metrics) for version in versions]
        return Outcome(last.interval, None if error else last.digest, error, history)


class _Steward(Watcher):
    """Watches one run, and ends its turn at setting up."""

    def __init__(self, sweep: Watcher, wants_stop: Callable[[], bool], end_turn: Callable[[], None]) -> None:
        self.doing = ""
        self._sweep, self._wants_stop, self._end_turn = sweep, wants_stop, end_turn

    def phase(self, name: str) -> None:
        self.doing = name
        if name == "uploading":
            self._end_turn()
        elif name.startswith("waiting"):
            self._sweep.phase(name)

    def began(self, run_id: str, here: LocalRun | None) -> None:
        self._end_turn()

    def wants_stop(self) -> bool:
        return self._wants_stop()
