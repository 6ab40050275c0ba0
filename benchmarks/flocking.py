"""Times the bundled flocking model through the whole engine, beside the same rule in SciPy and in C.

Run it on a quiet machine: python benchmarks/flocking.py. It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import flock_scipy

TARGET = 5
"""How many times as fast as SciPy the engine should be."""


def output_of(*command: object, **environment: str) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return done.stdout


def engine_seconds(birds: int, intervals: int, folder: Path) -> dict[str, float]:
    printed = output_of(
        *(sys.executable, "-m", "dgsim", "run", "flocking", "--set", f"birds={birds}", "--intervals", intervals),
        *("--threads", 1, "--keep-every", 100, "--json", "--out", folder / "flocking.dgsim", "--force"),
        DGSIM_CACHE=str(folder / "cache"),
    )
    return json.loads(printed)["seconds"]


def contenders(birds: int, intervals: int, folder: Path) -> dict[str, Callable[[], float]]:
    """Each does one run, and gives its agent-steps a second."""
    runs = {
        "dgsim": lambda: birds * intervals / engine_seconds(birds, intervals, folder)["run"],
        "SciPy": lambda: flock_scipy.rate(birds, intervals),
    }
    if shutil.which("gcc"):
        output_of("gcc", "-O3", "-march=native", Path(__file__).with_name("flock.c"), "-o", folder / "flock", "-lm")
        runs["C"] = lambda: float(output_of(folder / "flock", birds, intervals))
    else:
        print("There is no gcc, so C is left out.")
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--birds", type=int, default=100_000)
    parser.add_argument("--intervals", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.birds < 400 or options.intervals < 1 or options.repeats < 1:
        parser.error("the baselines need at least 400 birds, one interval and one repeat")

    if hasattr(os, "sched_setaffinity"):  # so that the engine's archiver thread gets no core of its own
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        work = options.birds, options.intervals, Path(name)
        cold, warm = (engine_seconds(*work)["compile"] for _ in range(2))
        print(f"Compiling took {cold:.1f} s at the first start, and {warm:g} s at the second (target: 0).")
        runs = contenders(*work)
        # Taking turns spreads the machine's changes of pace over all of them.
        rounds = [{name: run() for name, run in runs.items()} for _ in range(options.repeats)]

    rates = {name: [each[name] for each in rounds] for name in runs}
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print(f"\n{options.birds:,} birds, {options.intervals} intervals, one thread: agent-steps a second")
    print(f"{'':6}{f'median of {options.repeats}':>14}{'slowest':>14}{'fastest':>14}{'dgsim / this':>14}")
    for name, values in rates.items():
        ratio = medians["dgsim"] / medians[name]
        print(f"{name:6}{medians[name]:14,.0f}{min(values):14,.0f}{max(values):14,.0f}{ratio:14.2f}")
    ratio = medians["dgsim"] / medians["SciPy"]
    print(f"\ndgsim ran {ratio:.2f} times as fast as SciPy: {TARGET} is {'met' if ratio >= TARGET else 'missed'}.")
    return 0 if ratio >= TARGET and warm == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
