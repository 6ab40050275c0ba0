"""`dg.sweep`, and the course of a sweep: begin or go on, run what is left, and write the table."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from dgsim.running.launch import MAX_THREADS, AnyModel, Execution
from dgsim.sweeps.design import Design
from dgsim.sweeps.journal import Journal
from dgsim.sweeps.parallel_runs import discard_run, run_trials
from dgsim.sweeps.plan import Plan
from dgsim.sweeps.table import check_table_file, table_parts, write_table
from dgsim.terminal.progress_bar import Bar
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model_source import loading
from dgsim_shared.number_checks import whole

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    model: AnyModel,
    vary: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    seed: int = 0,
    samples: int | None = None,
    method: Literal["lhs", "sobol"] = "lhs",
    intervals: int | None = None,
    params: Mapping[str, Any] | None = None,
    series: bool = False,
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
    `params` fixes the others. With `series` there is a row for each interval of each run. With `out`, a .csv or
    .parquet file, the table is written there too, and the same call goes on with a sweep that was interrupted.
    """
    if loading.get():
        raise InputError('This file starts a sweep whenever it is loaded. Put that under `if __name__ == "__main__":`.')
    design = Design({} if vary is None else vary, samples, method, seeds, seed)
    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    plan = Plan(model, design, params or {}, None, execution, series)
    path = None if out is None else Path(out).expanduser()
    with (
        Bar("sweeping", "run") if progress else contextlib.nullcontext(Watcher()) as watcher,
        swept(plan, path, jobs, force, watcher) as journal,
    ):
        if trouble := failures(plan, journal):
            warnings.warn(trouble, stacklevel=2)
        return pa.concat_tables(table_parts(plan, journal)).to_pandas()


@contextlib.contextmanager
def swept(plan: Plan, out: Path | None, jobs: int | None, force: bool, watcher: Watcher) -> Iterator[Journal]:
    """The journal, once every run has ended and `out` is written, or else once `watcher` has stopped the sweep."""
    jobs = None if jobs is None else whole(jobs, "The number of jobs", 1, MAX_THREADS)
    if out is not None:
        check_table_file(out, force)
    if plan.execution.cluster:
        from dgsim.cluster.client import check_reachable

        check_reachable()
    journal = Journal(journal_folder(out) if out else None)
    is_spent = out is None
    try:
        _take_up(plan, journal, force, watcher)
        run_trials(plan, journal, jobs, watcher)
        if out is not None and len(journal.ended()) == len(plan.trials):
            write_table(out, table_parts(plan, journal), force)
            is_spent = True
        yield journal
    finally:
        if is_spent:
            _discard_runs(plan, journal)
        journal.close(is_spent)


def journal_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.unfinished")


def failures(plan: Plan, journal: Journal) -> str | None:
    if not (failed := journal.failed()):
        return None
    first = journal.outcome(failed[0]).error
    return f"{len(failed):,} of {len(plan.trials):,} runs failed, and their rows say why. Run {failed[0]}: {first}"


def _take_up(plan: Plan, journal: Journal, force: bool, watcher: Watcher) -> None:
    ended = len(journal.ended())
    if change := journal.change(plan.marks):
        if ended and not force:
            raise InputError(
                f"A sweep to this table was interrupted with {ended:,} of its runs done, and {change} has changed "
                "since. Undo the change to go on, choose another --out, or begin again with --force (force=True)."
            )
        _discard_runs(plan, journal)
        journal.begin(plan.marks)
    watcher.phase(f"going on after {ended:,} of {len(plan.trials):,} runs" if ended and not change else "compiling")


def _discard_runs(plan: Plan, journal: Journal) -> None:
    for path in journal.run_files():
        discard_run(path, plan.execution.cluster)
