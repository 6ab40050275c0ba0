"""Prints the seconds that a run takes in a sweep, by the wall clock, with its setup and its share of the table.

Usage: timed_sweep.py MODEL PARAMS_AS_JSON THREADS SEEDS FIRST_SEED
"""

import json
import sys
import time

import dgsim as dg

if __name__ == "__main__":
    model, (params, threads, seeds, seed) = sys.argv[1], map(json.loads, sys.argv[2:])
    dg.sweep(model, seeds=2, seed=seed + seeds, params=params, threads=threads)  # loads the code, on seeds of its own
    began_s = time.perf_counter()
    table = dg.sweep(model, seeds=seeds, seed=seed, params=params, threads=threads)
    seconds = time.perf_counter() - began_s
    if len(errors := table["error"].dropna()):
        sys.exit(errors.iloc[0])
    print(seconds / seeds)
