"""Prints, as JSON, the wall clock of a fit of the large wolves on one thread, and the part of it that is in runs.

A run's time is that of its setup and its intervals. Checking and loading each candidate, the journal, the loss, the
search and the table are the rest.

Usage: timed_fit.py BUDGET SEED
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import dgsim as dg
from dgsim.setup.creation import Template
from dgsim.sweeps.unfiled_run import UnfiledRun

MODEL = "models/std_wolves.py"
VARY = {"lambs": "0.3:0.5", "cubs": "0.1:0.3"}

spans_s: list[float] = []


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        began_s = time.perf_counter()
        result = function(*arguments)
        spans_s.append(time.perf_counter() - began_s)
        return result

    return call


if __name__ == "__main__":
    budget, seed = map(int, sys.argv[1:])
    warnings.simplefilter("ignore")
    observed = dg.run(MODEL, seed=2**40, keep_every=100).metrics()
    dg.fit(MODEL, VARY, observed=observed[:2], intervals=1, budget=12, threads=1)  # loads the code
    Template.create_world, UnfiledRun.compute = timed(Template.create_world), timed(UnfiledRun.compute)
    began_s = time.perf_counter()
    fit = dg.fit(MODEL, VARY, observed=observed, budget=budget, seed=seed * budget, threads=1)
    seconds = time.perf_counter() - began_s
    assert len(spans_s) == 2 * len(fit.table) and fit.table.error.isna().all()
    print(json.dumps({"seconds": seconds / len(fit.table), "share": sum(spans_s) / seconds}))
