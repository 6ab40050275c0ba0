"""Carries out a sweep's runs, several at once, and leaves the outcome of each in the journal."""

import contextlib
import gc
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from dgsim.running.launch import clocks, launch, resume_run
from dgsim.setup.declared_layers import warn_of_ends
from dgsim.sweeps.journal import Journal, Outcome
from dgsim.sweeps.plan import Plan, Trial
from dgsim.sweeps.results import measured
from dgsim.sweeps.unfiled_run import UnfiledRun
from dgsim.watcher import LocalRun, Watcher
from dgsim_shared.errors import Error, InputError, error_for
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Manifest, RunRecord, Status, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.sqlite import delete_database
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.rules.loaded_model import LoadedModel

if TYPE_CHECKING:
    from dgsim.cluster.errands import Errands

CLUSTER_JOBS = 8
"""As many runs as a worker keeps loaded."""
_LOOK_S = 0.1
"""Between reports of progress. On Windows, Ctrl-C too is heard only between waits."""


CarryOut = Callable[[Sequence[Trial], int], bool]
"""Takes consecutive trials, and how many the whole will have. Tells whether all have ended, and were not stopped."""


@contextlib.contextmanager
def running(plan: Plan, journal: Journal, jobs: int | None, watcher: Watcher) -> Iterator[CarryOut]:
    """`watcher` hears of runs as if they were intervals."""
    for path, number in journal.run_files().items():
        if journal.ended(number, number):
            discard_run(path, plan.execution.cluster)
    threads = plan.execution.thread_count(plan.options)
    most_jobs = jobs or (CLUSTER_JOBS if plan.execution.cluster else threads)

    def carry_out(trials: Sequence[Trial], total: int) -> bool:
        ended = journal.ended(trials[0].number, trials[-1].number)
        if not (waiting := [trial for trial in trials if trial.number not in ended]):
            return True
        jobs = min(most_jobs, len(waiting))
        crew = _Crew(plan, journal, waiting, None if errands else max(threads // jobs, 1), watcher, errands)
        try:
            busy = {pool.submit(crew.carry_out) for _ in range(jobs)}
            while busy:
                idle, busy = wait(busy, _LOOK_S)
                for future in idle:
                    future.result()
                if crew.ended:
                    watcher.interval(trials[0].number + len(ended) + len(crew.ended), total)
        finally:
            crew.halt()
        return len(crew.ended) == len(waiting)

    with (
        _old_objects_set_aside(),
        _errands(plan.execution.cluster) as errands,
        ThreadPoolExecutor(most_jobs, "dgsim-sweep") as pool,
    ):
        yield carry_out


@contextlib.contextmanager
def _old_objects_set_aside() -> Iterator[None]:
    """A full collection halts every thread to scan numba's million objects, for as long as a dozen small runs take."""
    if gc.get_freeze_count():  # the program has its own plans for them
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def discard_run(path: Path, cluster: bool, kept_as: Path | None = None) -> None:
    """The cluster's copy goes first, as only this file says which that is."""
    run_id = None
    with contextlib.suppress(InputError), RunFile.open(path) as file:
        run_id = file.record().id
    if cluster and run_id:
        from dgsim.cluster.client import discard

        discard(run_id)
    if kept_as:
        delete_database(kept_as)
        shutil.move(path, kept_as)
    delete_database(path)


def _errands(cluster: bool) -> "contextlib.AbstractContextManager[Errands | None]":
    if not cluster:
        return contextlib.nullcontext()
    from dgsim.cluster.errands import Errands

    return Errands()


class _Crew:
    """Runs are set up one at a time, in order: setup is the user's plain Python, and was not written for threads."""

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        trials: list[Trial],
        threads: int | None,
        watcher: Watcher,
        errands: "Errands | None",
    ) -> None:
        self._plan, self._journal, self._trials, self._watcher = plan, journal, iter(trials), watcher
        self._execution = replace(plan.execution, threads=threads)
        self._errands, self._warnings = errands, set[str]()
        self.ended: list[int] = []
        self._begun = set(journal.run_files())
        self._setting_up, self._halted = threading.Lock(), threading.Event()

    def halt(self) -> None:
        self._halted.set()

    def carry_out(self) -> None:
        """One run after another, until none is left. A run that is stopped leaves a file, to go on from."""
        try:
            while self._carry_out_next():
                pass
        except BaseException:
            self.halt()
            raise

    def _carry_out_next(self) -> bool:
        """A run's own error is its outcome. Trouble that every other run would meet too is raised."""
        with contextlib.ExitStack() as turn:
            turn.enter_context(self._setting_up)
            if self._wants_stop() or (trial := next(self._trials, None)) is None:
                return False
            path, steward = self._journal.run_file(trial.number), _Steward(self._watcher, self._wants_stop, turn.close)
            try:
                outcome = self._run(trial, path, steward)
            except InputError as error:
                if path.exists() or steward.doing == "compiling":
                    raise
                outcome = Outcome(error=str(error))
        if outcome is None:
            return False
        if self._plan.results.measure and outcome.error is None:
            with self._setting_up:  # it is the user's plain Python too
                outcome = measured(outcome, self._plan.results.measure, path)
        if path.exists() and (kept := self._plan.results.kept_file(trial.number)):
            discard_run(path, self._execution.cluster, kept)
            outcome = msgspec.structs.replace(outcome, file=str(kept))
        self._journal.record(trial.number, outcome)
        if path.exists():
            discard_run(path, self._execution.cluster)
        self.ended.append(trial.number)
        return True

    def _wants_stop(self) -> bool:
        return self._halted.is_set() or self._watcher.wants_stop()

    def _run(self, trial: Trial, path: Path, steward: "_Steward") -> Outcome | None:
        execution = self._execution
        if path in self._begun:
            if self._can_resume(path):
                return self._from_file(path, lambda: resume_run(path, execution, steward))
            discard_run(path, execution.cluster)
        hot, since = MemoryStore(), clocks()
        model, key, manifest, options = self._plan.templates.create_world(
            trial.given, trial.seed, execution, hot, steward
        )
        steward.end_turn()
        record = RunRecord(new_id(), key, options)
        if not self._plan.results.needs_files:
            if self._errands is None:
                return self._from_memory(model, record, manifest, hot, path, steward)
            if versions := self._errands.run(model.spec, key, manifest, options, hot, self._wants_stop):
                return self._outcome(versions[-1], model.spec, None, lambda: versions)
            if self._wants_stop():
                return None
        return self._from_file(
            path, lambda: launch(model, record, manifest, hot, path, False, execution, steward, since)
        )

    def _can_resume(self, path: Path) -> bool:
        """Resuming runs the code in the file, which must therefore be the code that we were given."""
        with contextlib.suppress(InputError), RunFile.open(path) as file:
            return self._plan.source is not None and file.spec().source == self._plan.source
        return False

    def _from_memory(
        self,
        model: LoadedModel,
        record: RunRecord,
        manifest: Manifest,
        hot: MemoryStore,
        path: Path,
        steward: "_Steward",
    ) -> Outcome | None:
        with UnfiledRun(model, record, hot, path) as run:
            finish = run.compute(
                manifest, self._execution.thread_count(record.options), steward, self._journal.is_lasting
            )
            if finish.status == "stopped":
                return None
            if (last := hot.head()) is None:
                raise error_for(finish.error or "", finish.exit_status)
            if finish.status == "done":
                last = msgspec.structs.replace(last, digest=run.digest(last))
            return self._outcome(last, model.spec, finish.error, lambda: run.versions(last.interval))

    def _from_file(self, path: Path, carry: Callable[[], object]) -> Outcome | None:
        error = None
        try:
            carry()
        except Error as raised:
            if not path.exists() or self._status(path) != "failed":
                raise
            error = str(raised)
        if error is None and self._status(path) != "done":
            if self._wants_stop():
                return None
            error = "The run was aborted."
        with RunFile.open(path) as file:
            last = file.reached()
            return self._outcome(last, file.spec(), error, lambda: file.versions(0, last.interval))

    def _status(self, path: Path) -> Status:
        with RunFile.open(path) as file:
            return file.record().status

    def _outcome(self, last: Version, spec: Spec, error: str | None, series: Callable[[], list[Version]]) -> Outcome:
        """A failed run has no final state. In a series it keeps the intervals that it got through."""
        warn_of_ends(spec, last.interval, self._warnings)
        versions = series() if self._plan.results.series else [] if error else [last]
        history = [(version.interval, version.interval * spec.dt, version.metrics) for version in versions]
        return Outcome(last.interval, None if error else last.digest, error, history)


class _Steward(Watcher):
    """Watches one run, and ends its turn at setting up."""

    def __init__(self, sweep: Watcher, wants_stop: Callable[[], bool], end_turn: Callable[[], None]) -> None:
        self.doing = ""
        self._sweep, self._wants_stop, self.end_turn = sweep, wants_stop, end_turn

    def phase(self, name: str) -> None:
        self.doing = name
        if name.startswith("waiting"):
            self._sweep.phase(name)

    def began(self, run_id: str, here: LocalRun | None) -> None:
        self.end_turn()

    def wants_stop(self) -> bool:
        return self._wants_stop()
