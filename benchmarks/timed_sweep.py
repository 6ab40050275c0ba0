"""Prints the seconds that a run takes in a sweep, by the wall clock, with its setup and its share of the table.

Usage: timed_sweep.py MODEL PARAMS_AS_JSON THREADS SEEDS FIRST_SEED
With `null` for THREADS it runs on the cluster that the environment names.
"""

import json
import sys
import time

import dgsim as dg

if __name__ == "__main__":
    model, (params, threads, seeds, seed) = sys.argv[1], map(json.loads, sys.argv[2:])
    options = {"params": params, "threads": threads, "cluster": threads is None}
    dg.sweep(model, seeds=2, seed=seed + seeds, **options)  # loads the code, on seeds of its own
    began_s = time.perf_counter()
    table = dg.sweep(model, seeds=seeds, seed=seed, **options)
    seconds = time.perf_counter() - began_s
    if len(errors := table["error"].dropna()):
        sys.exit(errors.iloc[0])
    print(seconds / seeds)
