"""Measures the table of speeds in docs/performance.md, and prints it.

Run it on a quiet Linux machine: make bench. It exits with 1 if a target is missed.
"""

import argparse
import math
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from rows import all_rows
from targets import Row, Target
from trials import CORES, HERE, Bench, Figures, Peer, Trial, finished

from dgsim.terminal.printing import aligned

Runs = dict[Trial, list[Figures]]
_PEERS_VERSIONS = """
import platform
from importlib.metadata import version
print(*(f"{name} {version(name)}" for name in ("Mesa", "Mesa-Geo", "SimPy", "numpy")), sep=", ", end=", ")
print("Python", platform.python_version())
"""


def heats(rows: list[Row]) -> list[list[Row]]:
    """Rows that share a trial are measured together, so that each ratio is of runs that took turns."""
    groups: list[list[Row]] = []
    for row in rows:
        if groups and any({*row.trials.values()} & {*other.trials.values()} for other in groups[-1]):
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def take_turns(heat: list[Row], bench: Bench, repeats: int, budget_s: float) -> Runs:
    """Taking turns spreads the machine's changes of pace over all the trials. A trial that fails has no runs."""
    runs: Runs = {trial: [] for row in heat for trial in row.trials.values()}
    left_s = dict.fromkeys(runs, budget_s)
    for seed in range(repeats if any(row.is_timed for row in heat) else 1):
        for trial in [trial for trial in runs if left_s[trial] > 0]:
            began_s = time.monotonic()
            try:
                runs[trial].append(trial.measure(bench, seed))
                left_s[trial] -= time.monotonic() - began_s
            except subprocess.CalledProcessError as error:
                print(f"{error}\n{error.stderr}", file=sys.stderr)
                runs[trial], left_s[trial] = [], 0
    return runs


def verdicts(row: Row, runs: Runs) -> Iterator[tuple[Target, float, bool]]:
    medians = {
        name: {figure: statistics.median(run[figure] for run in runs[trial]) for figure in runs[trial][0]}
        for name, trial in row.trials.items()
        if runs[trial]
    }
    for target in row.targets:
        figure = target.figure(medians) if len(medians) == len(row.trials) else math.nan
        yield target, figure, target.least <= figure <= target.most


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def bounds(target: Target) -> str:
    if math.isfinite(target.least) and math.isfinite(target.most):
        return f"{target.least:g} to {target.most:g}"
    return f">= {target.least:g}" if math.isfinite(target.least) else f"<= {target.most:g}"


def raw(row: Row, runs: list[Figures]) -> str:
    if not runs:
        return "failed"
    first, *others = ([run[figure] for run in runs] for figure in row.shown)
    medians = [number(statistics.median(values)) for values in (first, *others)]
    medians[0] += f" ({number(min(first))} to {number(max(first))} in {len(runs)} runs)" if runs[1:] else " (1 run)"
    return ", ".join(f"{figure} {median}" for figure, median in zip(row.shown, medians, strict=True))


def lines(row: Row, runs: Runs) -> str:
    judged = [
        f"{row.name:23}{target.what:42}{bounds(target):14}{number(figure):>8}  {'met' if is_met else 'MISSED'}"
        for target, figure, is_met in verdicts(row, runs)
    ]
    return "\n".join([*judged, aligned(((name, raw(row, runs[trial])) for name, trial in row.trials.items()), 25)])


def parse() -> tuple[argparse.Namespace, list[Row]]:
    names = [row.name for row in all_rows(1)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--repeats", type=int, default=5, help="runs to take a median of")
    parser.add_argument("--budget", type=float, default=math.inf, help="seconds after which a trial is not repeated")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the real sizes, to try the harness")
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".peers", help="the peers' environment")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in names]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from {', '.join(names)}")
    if not (options.repeats >= 1 and options.budget > 0 and 0 < options.scale <= 1):
        parser.error("--repeats and --budget must be above 0, and --scale above 0 and at most 1")
    rows = [row for row in all_rows(options.scale) if row.name in (options.rows or names)]
    options.python = options.peers.absolute() / "bin" / "python"
    options.has_peers = any(isinstance(trial, Peer) for row in rows for trial in row.trials.values())
    if options.has_peers and not options.python.exists():
        parser.error(f"{options.peers} does not hold the peers. `make bench` installs them")
    return options, rows


def main() -> int:
    options, rows = parse()
    os.sched_setaffinity(0, CORES)  # which a cluster's servers and services inherit
    ours = ", ".join(f"{name} {version(name)}" for name in ("dgsim", "numba", "numpy", "SciPy"))
    print(f"{ours}, Python {platform.python_version()}, on {len(CORES)} cores")
    if options.has_peers:
        print(finished([options.python, "-c", _PEERS_VERSIONS]).stdout, end="")
    runs: Runs = {}
    for heat in (groups := heats(rows)):
        print(f"\nMeasuring {', '.join(row.name for row in heat)}", flush=True)
        began_s = time.monotonic()
        with Bench(options.python) as bench:
            runs |= take_turns(heat, bench, options.repeats, options.budget)
        print(*(lines(row, runs) for row in heat), f"That took {time.monotonic() - began_s:.0f} s.", sep="\n")
    if len(groups) > 1:
        print(f"\n{'row':23}{'figure':42}{'target':14}measured", *(lines(row, runs) for row in rows), sep="\n")
    print("\nA rate is agent-steps, or events, a second. Seconds are those of one run. A peak is resident bytes.")
    if options.scale < 1:
        print(f"This was a trial at {options.scale:g} of the real sizes, so it says nothing of the targets.")
    return int(not all(is_met for row in rows for _, _, is_met in verdicts(row, runs)))


if __name__ == "__main__":
    sys.exit(main())
