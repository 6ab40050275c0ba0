"""`dg.sensitivity`: how much of a result's variation each parameter accounts for. The methods are SALib's."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from dgsim.running.launch import AnyModel, Execution
from dgsim.studies import extra
from dgsim.studies.indices import METHODS, Indices
from dgsim.studies.series import Course, Formula, OfMetrics
from dgsim.studies.study import PILOT, Request, Study
from dgsim.sweeps.design import MAX_RUNS
from dgsim.sweeps.plan import Trial
from dgsim.sweeps.sweeping import check_not_loading, path_of, progress_of
from dgsim.sweeps.table import check_table_file, write_table
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError, RunError, suggest
from dgsim_shared.number_checks import whole

_LEAST_SAMPLES = 4


def sensitivity(
    model: AnyModel,
    vary: Mapping[str, Any],
    metric: OfMetrics,
    *,
    method: Literal["sobol", "morris"] = "sobol",
    samples: int = 256,
    seeds: int = 1,
    seed: int = 0,
    intervals: int | None = None,
    params: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    compiled: bool = True,
    cluster: bool = False,
    force: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Tell how much each parameter in `vary` matters to a metric's final value, or to a function of a run's metrics.

    The result has a row for each parameter. "sobol" gives `S1` and `ST`, the shares of the variance that it causes
    alone and in all, with their 95% half-widths. "morris" gives `mu_star`, `mu_star_conf` and `sigma`. Its `.plot()`
    draws them, and its `.runs` has every run. With `out`, a .csv or .parquet file, the result is written there and the
    picture beside it, and the same call goes on with an analysis that was interrupted.
    """
    check_not_loading("sensitivity analysis")
    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    request = Request(model, vary, seeds, seed, params or {}, execution, path_of(out), jobs, force)
    with progress_of("sampling", progress) as watcher:
        return analyzed(request, metric, method, samples, watcher)


@dataclass(frozen=True)
class _Point:
    trials: list[Trial]
    course: Course


def analyzed(
    request: Request, metric: OfMetrics, method_name: str, samples: int, watcher: Watcher, runs_file: Path | None = None
) -> Indices:
    if method_name not in METHODS:
        raise InputError(f"There is no method {method_name!r}. {suggest(str(method_name), METHODS)}")
    extra.require("SALib", "A sensitivity analysis")
    samples = whole(samples, "The number of samples", _LEAST_SAMPLES)
    if runs_file:
        check_table_file(runs_file, request.force)
        if request.out and runs_file.resolve() == request.out.resolve():
            raise InputError(f"--runs and --out both name {runs_file}. Give each a file of its own.")
    study = Study(request, True, watcher)
    outcome, plan = _Outcome(study, metric), study.plan
    method = METHODS[method_name](study.ranges, study.seed)
    if (runs := samples * len(method.seed_sets) * study.seeds) > MAX_RUNS:
        raise InputError(f"That makes {runs:,} runs, and there may be {MAX_RUNS:,}. Take fewer samples or seeds.")
    watcher.phase("checking")
    shares = method.sample(samples)
    groups = [_add(study, group, method.seed_sets) for group in shares]
    with study.under_way((plan.mark_of_runs(), plan.results.series), len(plan.trials)):
        pilot = groups[: math.ceil(PILOT / len(method.seed_sets))]
        study.run(first := plan.trials[: max(point.trials[-1].number for point in pilot[-1]) + 1])
        if not any(math.isfinite(outcome.of(point)) for group in pilot for point in group):
            raise outcome.nothing_found(first)
        study.run(plan.trials[len(first) :])
        values = np.array([[outcome.of(point) for point in group] for group in groups])
        table = study.runs([("value", pa.float64(), [outcome.values[trial.number] for trial in plan.trials])])
        is_whole = _whole_samples(values)
        result = Indices.of(method, shares[is_whole], values[is_whole], table.to_pandas(), outcome.title)
        study.write(pa.Table.from_pandas(result.reset_index(), preserve_index=False), result.plot)
        if runs_file:
            write_table(runs_file, [table], request.force)
    return result


def _add(study: Study, group: np.ndarray, seed_sets: Sequence[int]) -> list[_Point]:
    """One sample's points. Those that come out the same, as whole numbers may, are run once."""
    seeds = [study.fresh_seeds(study.seeds) for _ in set(seed_sets)]
    known: dict[object, _Point] = {}
    points = []
    for values, number in zip(study.ranges.points(group), seed_sets, strict=True):
        if (run := (repr(values), number)) not in known:
            checked = study.plan.check(values)
            known[run] = _Point(study.plan.add(checked, seeds[number]), Course(study.plan, checked))
        points.append(known[run])
    return points


def _whole_samples(values: np.ndarray) -> np.ndarray:
    """A sample's points are only of use together."""
    is_whole = np.isfinite(values).all(axis=1)
    if lost := int((~is_whole).sum()):
        warnings.warn(
            f"{lost:,} of {len(values):,} samples are left out, as a run of each failed or gave no finite number. "
            "So the indices hold only for the part of the ranges where runs succeed.",
            stacklevel=4,
        )
    return is_whole


class _Outcome:
    """The number that is studied."""

    def __init__(self, study: Study, metric: OfMetrics) -> None:
        plan = study.plan
        self._study, self._name = study, metric if isinstance(metric, str) and metric in plan.metrics else None
        if isinstance(metric, str) and metric.isidentifier() and not self._name:
            raise InputError(f"The model has no metric {metric!r}. {suggest(metric, plan.metrics)}")
        self._formula = Formula("metric", metric)
        self.title = metric if isinstance(metric, str) else ""
        self.values: dict[int, float] = {}
        """By run."""
        if self._name:
            plan.results = replace(plan.results, series=False)

    def of(self, point: _Point) -> float:
        """The mean of its seeds."""
        for trial in point.trials:
            if trial.number not in self.values:
                self.values[trial.number] = self._of_run(trial, point.course)
        return sum(self.values[trial.number] for trial in point.trials) / len(point.trials)

    def nothing_found(self, trials: Sequence[Trial]) -> InputError | RunError:
        if error := next(filter(None, (self._study.outcome(trial).error for trial in trials)), None):
            return RunError(f"The first points all have a run that failed. {error}")
        return InputError(
            "The metric is NaN or infinite at each of the first points, as a mean over nobody is. "
            "Study another, or give a function that makes a number of such runs."
        )

    def _of_run(self, trial: Trial, course: Course) -> float:
        if (outcome := self._study.outcome(trial)).error is not None:
            return math.nan
        if self._name:
            return float(outcome.history[-1][2][self._name])
        return self._formula.number(course.series(outcome))
