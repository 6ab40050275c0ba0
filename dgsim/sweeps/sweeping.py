"""`dg.sweep`, and the course of a sweep: begin or go on, run what is left, and write the table."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from dgsim.running.launch import MAX_THREADS, AnyModel, Execution
from dgsim.sweeps.design import Design
from dgsim.sweeps.journal import Journal
from dgsim.sweeps.parallel_runs import CarryOut, discard_run, running
from dgsim.sweeps.plan import Plan
from dgsim.sweeps.results import Results
from dgsim.sweeps.table import check_table_file, table_parts, write_table
from dgsim.terminal.progress_bar import Bar
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model_source import loading
from dgsim_shared.number_checks import whole

if TYPE_CHECKING:
    import pandas as pd

    from dgsim.api.run import Run


def sweep(
    model: AnyModel,
    vary: Mapping[str, Any] | pd.DataFrame | str | os.PathLike[str] | None = None,
    *,
    seeds: int = 1,
    seed: int = 0,
    samples: int | None = None,
    method: Literal["lhs", "sobol"] = "lhs",
    intervals: int | None = None,
    params: Mapping[str, Any] | None = None,
    series: bool = False,
    measure: Callable[[Run], Mapping[str, Any]] | None = None,
    keep: str | os.PathLike[str] | None = None,
    keep_every: int | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    compiled: bool = True,
    cluster: bool = False,
    force: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Run a model for every combination in `vary`, `seeds` times each, and return a table with a row for each run.

    `vary` gives each name a list, or a range to draw `samples` from: "LOW:HIGH", or a distribution of scipy.stats.
    Or it is a table, with a row for each combination. `params` fixes the others. With `series` there is a row for each
    interval of each run. `measure(run)` gives a dict of further columns, and the runs' files stay in the folder `keep`.
    With `out`, a .csv or .parquet file, the table is written there too, and the same call goes on with a sweep that was
    interrupted.
    """
    check_not_loading("sweep")
    execution = Execution(intervals, keep_every, compiled=compiled, threads=threads, cluster=cluster)
    plan = Plan(model, params or {}, None, execution, Results(series, measure, path_of(keep)))
    plan.add_design(Design({} if vary is None else vary, samples, method, seeds, seed))
    with progress_of("sweeping", progress) as watcher, swept(plan, path_of(out), jobs, force, watcher) as journal:
        if trouble := failures(plan, journal):
            warnings.warn(trouble, stacklevel=2)
        return pa.concat_tables(table_parts(plan, journal, series)).to_pandas()


def check_not_loading(what: str) -> None:
    if loading.get():
        raise InputError(
            f'This file starts a {what} whenever it is loaded. Put that under `if __name__ == "__main__":`.'
        )


def progress_of(activity: str, is_shown: bool) -> contextlib.AbstractContextManager[Watcher]:
    return Bar(activity, "run") if is_shown else contextlib.nullcontext(Watcher())


def path_of(given: str | os.PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


@contextlib.contextmanager
def swept(plan: Plan, out: Path | None, jobs: int | None, force: bool, watcher: Watcher) -> Iterator[Journal]:
    """The journal, once every run has ended and `out` is written, or else once `watcher` has stopped the sweep."""
    with sitting(plan, plan.mark_of_runs(), len(plan.trials), out, jobs, force, watcher) as work:
        if work.carry_out(plan.trials, len(plan.trials)):
            work.finish(table_parts(plan, work.journal, plan.results.series))
        yield work.journal


class StoppedError(Exception):
    """The watcher wanted a stop."""

    def __init__(self, ended: int, total: int) -> None:
        self.ended, self.total = ended, total


@dataclass
class Sitting:
    """One process's share of the work on a table."""

    journal: Journal
    carry_out: CarryOut
    out: Path | None
    force: bool
    is_written: bool = False

    def finish(self, parts: Iterable[pa.Table]) -> None:
        """Write the table, after which the journal is not needed."""
        if self.out is not None:
            write_table(self.out, parts, self.force)
            self.is_written = True


@contextlib.contextmanager
def sitting(
    plan: Plan, design: object, total: int, out: Path | None, jobs: int | None, force: bool, watcher: Watcher
) -> Iterator[Sitting]:
    """Begin, or go on with the work on `out` if it has the same `design`. It is to have up to `total` runs."""
    jobs = None if jobs is None else whole(jobs, "The number of jobs", 1, MAX_THREADS)
    if out is not None:
        check_table_file(out, force)
        if plan.results.keep and plan.results.keep.resolve() == journal_folder(out).resolve():
            raise InputError(f"{plan.results.keep} holds unfinished work, and is deleted. Choose another --keep.")
    if plan.execution.cluster:
        from dgsim.cluster.client import check_reachable

        check_reachable()
    journal, work = Journal(journal_folder(out) if out else None), None
    try:
        _take_up(plan, plan.marks(design), total, journal, force, watcher)
        with running(plan, journal, jobs, watcher) as carry_out:
            yield (work := Sitting(journal, carry_out, out, force))
    finally:
        if is_spent := out is None or bool(work and work.is_written):
            _discard_runs(plan, journal)
        journal.close(is_spent)


def journal_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.unfinished")


def failures(plan: Plan, journal: Journal) -> str | None:
    if not (failed := journal.failed()):
        return None
    first = journal.outcome(failed[0]).error
    return f"{len(failed):,} of {len(plan.trials):,} runs failed, and their rows say why. Run {failed[0]}: {first}"


def begin_from(first: int, marks: Mapping[str, str], plan: Plan, journal: Journal) -> None:
    """Forget the work on the runs from `first` on, which are now those that `marks` stand for."""
    _discard_runs(plan, journal, first)
    journal.begin(marks, first)


def _take_up(plan: Plan, marks: Mapping[str, str], total: int, journal: Journal, force: bool, watcher: Watcher) -> None:
    ended = len(journal.ended())
    if change := journal.change(marks):
        if ended and not force:
            raise InputError(
                f"The work on this table was interrupted with {ended:,} of its runs done, and {change} has changed "
                "since. Undo the change to go on, choose another --out, or begin again with --force (force=True)."
            )
        plan.results.check_folder(total, force)
        begin_from(0, marks, plan, journal)
    if plan.results.keep:
        plan.results.keep.mkdir(exist_ok=True)
    watcher.phase(f"going on after {ended:,} of {total:,} runs" if ended and not change else "compiling")


def _discard_runs(plan: Plan, journal: Journal, first: int = 0) -> None:
    for path, number in journal.run_files().items():
        if number >= first:
            discard_run(path, plan.execution.cluster)
