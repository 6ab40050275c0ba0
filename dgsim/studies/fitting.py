"""`dg.fit`, and the course of a fit: check all that can be checked, search, and gather the results."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from dgsim.running.launch import AnyModel, Execution
from dgsim.studies.band import band_of
from dgsim.studies.fit_result import Fit
from dgsim.studies.judging import Judge
from dgsim.studies.observations import Observations
from dgsim.studies.optimizing import LEAST_CANDIDATES, optimize
from dgsim.studies.posterior import LEAST_RUNS, sample_posterior
from dgsim.studies.series import Course, Formula, OfMetrics
from dgsim.studies.study import Request, Study
from dgsim.sweeps.design import MAX_RUNS
from dgsim.sweeps.sweeping import check_not_loading, path_of, progress_of
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.number_checks import whole
from dgsim_stdb.reading.queries import free_name

_METHODS = ("optimize", "abc")
_COLUMNS = {"round": pa.int64(), "stage": pa.string(), "accepted": pa.bool_(), "loss": pa.float64()}


@dataclass(frozen=True)
class Aim:
    """As the user gave it."""

    observed: Any
    loss: OfMetrics | None
    accept: OfMetrics | None
    method: str
    budget: int


def fit(
    model: AnyModel,
    vary: Mapping[str, Any],
    *,
    observed: pd.DataFrame | str | os.PathLike[str] | None = None,
    loss: OfMetrics | None = None,
    accept: OfMetrics | None = None,
    method: Literal["optimize", "abc"] = "optimize",
    budget: int = 1000,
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
) -> Fit:
    """Find the parameters with which a model comes closest to `observed`, in at most `budget` runs.

    `vary` gives each name a range "LOW:HIGH", a distribution of scipy.stats, or a list. `observed` is a table with a
    column `interval`, `time` or `date`, and columns named as metrics. `loss(metrics)` replaces the comparison with it,
    and runs that `accept(metrics)` rejects are left out. "optimize" finds the best values, and "abc" a posterior.
    With `out`, a .csv or .parquet file, the table of runs is written there and the picture beside it, and the same call
    goes on with a fit that was interrupted.
    """
    check_not_loading("fit")
    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    request = Request(model, vary, seeds, seed, params or {}, execution, path_of(out), jobs, force)
    with progress_of("fitting", progress) as watcher:
        return fitted(request, Aim(observed, loss, accept, method, budget), watcher)


def fitted(request: Request, aim: Aim, watcher: Watcher) -> Fit:
    budget = _checked_budget(aim, whole(request.seeds, "The number of seeds", 1))
    loss = None if aim.loss is None else Formula("loss", aim.loss)
    accept = None if aim.accept is None else Formula("accept", aim.accept)
    data_file = path_of(aim.observed) if isinstance(aim.observed, str | os.PathLike) else None
    if data_file and request.out and data_file.resolve() == request.out.resolve():
        raise InputError(f"--observed and --out both name {request.out}. Choose another --out, to keep the data.")
    study = Study(request, True, watcher)
    plan, ranges = study.plan, study.ranges
    observed = None if aim.observed is None else Observations(aim.observed, plan.metrics)
    landmarks = list(ranges.landmarks())
    times = [observed.intervals(each.spec, Course(plan, each).until).tolist() for each in landmarks if observed]
    seen = observed and observed.mark(), times, [each.shown for each in landmarks]
    with study.under_way((ranges.mark(), aim.method, budget, study.seeds, study.seed, seen), budget):
        judge, rng = Judge(study, budget, observed, loss, accept), np.random.default_rng(study.seed)
        columns, posterior = dict(_COLUMNS), None
        if aim.method == "abc":
            found = sample_posterior(judge, rng)
            shares, best_loss, columns["weight"] = found.best, found.loss, pa.float64()
            for trial, weight in zip(found.trials, found.weights.tolist(), strict=True):
                judge.entries[trial.number].weight = weight
            posterior = pd.DataFrame([trial.shown for trial in found.trials])[ranges.names]
            posterior[free_name("weight", dict.fromkeys(ranges.names))] = found.weights
        else:
            shares, best_loss = optimize(judge, rng)
        if math.isnan(best_loss):
            warnings.warn(
                "On fresh seeds no run of the best parameters was accepted with a finite loss, so their loss is not "
                "known. Raise the budget, or the number of seeds.",
                stacklevel=3,
            )
        best = plan.check(ranges.points(shares[None])[0])
        runs = study.runs([(name, kind, [getattr(e, name) for e in judge.entries]) for name, kind in columns.items()])
        band = band_of(judge.last_runs, best.spec, Course(plan, best).until, observed)
        result = Fit({name: best.shown[name] for name in ranges.names}, best_loss, runs.to_pandas(), posterior, band)
        study.write(runs, result.plot)
    return result


def _checked_budget(aim: Aim, seeds: int) -> int:
    if aim.method not in _METHODS:
        raise InputError(f"There is no method {aim.method!r}. {suggest(str(aim.method), _METHODS)}")
    if aim.observed is None and aim.loss is None:
        raise InputError("A fit needs something to come close to. Give it --observed TABLE (observed=), or a loss.")
    if aim.method == "abc" and seeds != 1:
        raise InputError('"abc" compares single runs, and gives each a seed of its own. Drop --seeds (seeds=).')
    budget = whole(aim.budget, "The budget", 1, MAX_RUNS)
    if budget < (least := LEAST_RUNS if aim.method == "abc" else LEAST_CANDIDATES * seeds):
        raise InputError(f"A budget of {budget:,} runs is too small for this fit. Give it at least {least:,}.")
    return budget
