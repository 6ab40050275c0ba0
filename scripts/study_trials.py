"""Holds `fit` and `sensitivity` to known answers, at sizes that are too slow for the tests. A miss exits with 1.

    flu       the manual's study, from several seeds, against the least-squares fit of the SIR equations
    abc       whether the 90% intervals hold the parameters from which the data were made
    ishigami  Sobol's indices of a function for which they are known

Usage: study_trials.py flu|abc|ishigami [--trials N] [--budget N]
"""

import argparse
import contextlib
import math
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dgsim as dg

ROOT = Path(__file__).resolve().parent.parent
RANGES = {"beta": (0.5, 3.0), "gamma": (0.1, 1.0)}
VARY = {name: f"{low}:{high}" for name, (low, high) in RANGES.items()}
LEAST_SQUARES = {"beta": 1.67, "gamma": 0.44}
ISHIGAMI = {"a": 0.3139, "b": 0.4424, "c": 0.0}


def takes_off(metrics: pd.DataFrame) -> bool:
    return bool(metrics.in_bed.max() >= 20)


def flu(trials: int = 5, budget: int = 2000) -> bool:
    worst = 0.0
    for trial in range(trials):
        options = {"budget": budget, "seeds": 4, "seed": trial * budget, "progress": False}
        fit = dg.fit("flu.py", VARY, observed="in_bed.csv", accept=takes_off, **options)
        errors = {name: fit.params[name] / value - 1 for name, value in LEAST_SQUARES.items()}
        print(", ".join(f"{name} {fit.params[name]:.3f} ({error:+.1%})" for name, error in errors.items()), flush=True)
        worst = max(worst, *map(abs, errors.values()))
    return worst <= 0.15


def abc(trials: int = 50, budget: int = 500) -> bool:
    """Each truth is drawn from the prior, and again if its outbreak does not take off."""
    rng, held, widths = np.random.default_rng(0), [], []
    for trial in range(trials):
        while True:
            truth = {name: rng.uniform(*ends) for name, ends in RANGES.items()}
            if takes_off(data := dg.run("flu.py", seed=int(rng.integers(2**40, 2**41)), params=truth).metrics()):
                break
        options = {"method": "abc", "budget": budget, "seed": trial * budget, "progress": False}
        posterior = dg.fit("flu.py", VARY, observed=data[10::10], accept=takes_off, **options).posterior
        low, high = np.quantile(
            posterior[list(truth)], [0.05, 0.95], 0, weights=posterior.weight, method="inverted_cdf"
        )
        held.append((low <= list(truth.values())) & (list(truth.values()) <= high))
        widths.append((high - low) / (0.9 * np.ptp(list(RANGES.values()), axis=1)))
        print(f"After {trial + 1}: held {np.sum(held, axis=0)}, width / the prior's {widths[-1].round(2)}", flush=True)
    for name, holds, shares in zip(RANGES, np.transpose(held), np.transpose(widths), strict=True):
        print(
            f"{name}: held in {holds.sum()} of {trials}. Width / the prior's: {shares.mean():.2f} on average, "
            f"{shares.max():.2f} at most, and under half in {(shares < 0.5).sum()}"
        )
    return bool((np.mean(held, axis=0) >= 0.8).all() and (np.mean(widths, axis=0) < 0.5).all())


def ishigami(trials: int = 1, budget: int = 5120) -> bool:
    model, vary, is_met = ROOT / "tests/studies/curve.py", dict.fromkeys(ISHIGAMI, f"{-math.pi}:{math.pi}"), True
    for trial in range(trials):
        options = {"samples": budget // 5, "seed": trial, "intervals": 1, "progress": False}
        print(found := dg.sensitivity(model, vary, "y", params={"shape": "ISHIGAMI"}, **options), flush=True)
        is_met &= bool((abs(found.S1 - pd.Series(ISHIGAMI)) <= found.S1_conf).all())
    return is_met


def save_the_manuals_files() -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    from docs.pages import examples

    for example in examples(ROOT / "docs/fitting.md"):
        if example.mark == "save as":
            Path(example.detail).write_text(example.text, encoding="utf-8")


if __name__ == "__main__":
    known = {trial.__name__: trial for trial in (flu, abc, ishigami)}
    parser = argparse.ArgumentParser(usage=__doc__.replace("%", "%%"), argument_default=argparse.SUPPRESS)
    parser.add_argument("which", choices=known)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--budget", type=int)
    given = vars(parser.parse_args())
    warnings.filterwarnings("ignore", "The best .* bound")  # some truths are there
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save_the_manuals_files()
        is_met = known[given.pop("which")](**given)
    print("met" if is_met else "MISSED")
    sys.exit(not is_met)
