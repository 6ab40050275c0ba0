"""Repeats DGSimF's scaling experiment over RabbitMQ and Redis: E(n) = T(1) / (n T(n)).

Run it on a quiet machine: python benchmarks/scaling.py [working] [sleeping] [uneven] [slow]
It exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from costly_calls import spin
from rig import Rig, private_cluster

import dgsim as dg

MODEL = Path(__file__).with_name("costly_calls.py")
UNEVEN_MODEL = MODEL.with_name("uneven_calls.py")
CALL_S, SLOW_CALL_S = 0.01, 0.2


def timed(rig: Rig, workers: int, **params: float) -> tuple[float, int]:
    """The run's seconds, and how many calls it made."""
    rig.scale(worker=workers)
    rig.run(MODEL, "--set", f"sleep_s={0.0005 * workers}", "--intervals", 1)  # each worker loads the engine's kernels
    seconds = rig.run(MODEL, *(part for item in params.items() for part in ("--set", "=".join(map(str, item)))))[
        "seconds"
    ]
    calls = int(dg.open(rig.folder / "run.dgsim").metrics().calls.sum())
    print(f"  {workers:2} workers, {calls:,} calls: {seconds['run']:8.2f} s", flush=True)
    return seconds["run"], calls


def judged(name: str, value: float, target: float, at_most: bool = False) -> bool:
    is_met = value <= target if at_most else value >= target
    print(
        f"{name}: {value:.3f} (target {'at most' if at_most else 'at least'} {target}: {'met' if is_met else 'MISSED'})"
    )
    return is_met


def bare_seconds(processes: int, calls: int, spins: int) -> float:
    with ProcessPoolExecutor(processes) as pool:
        list(pool.map(spin, [spins] * 20))
        began_s = time.perf_counter()
        list(pool.map(spin, [spins] * calls, chunksize=calls // processes))
        return time.perf_counter() - began_s


def working(rig: Rig) -> list[bool]:
    print("Calls that do 10 ms of CPU work")
    spins = round(100_000 * CALL_S / (bare_seconds(1, 50, 100_000) / 50))
    (one_s, calls), bare_one_s = timed(rig, 1, spins=spins), bare_seconds(1, 3000, spins)
    (two_s, calls), bare_two_s = timed(rig, 2, spins=spins), bare_seconds(2, 3000, spins)
    ours, bare = one_s / 2 / two_s, bare_one_s / 2 / bare_two_s
    print(f"E(2) is {ours:.3f} over {calls:,} calls, and two independent processes reach {bare:.3f}")
    return [judged("The ratio", ours / bare, 0.9)]


def sleeping(rig: Rig) -> list[bool]:
    print("Calls that sleep for 10 ms")
    one_s, calls = timed(rig, 1, sleep_s=CALL_S)
    met = [judged("Overhead a call, ms", 1000 * (one_s / calls - CALL_S), 1, at_most=True)]
    met += [judged(f"E({n})", one_s / n / timed(rig, n, sleep_s=CALL_S)[0], 0.97) for n in (2, 3)]
    print("Calls that sleep for 0.2 s, 26 agents")
    one_s, two_s = (timed(rig, n, sleep_s=SLOW_CALL_S, agents=26)[0] for n in (1, 2))
    return [*met, judged("E(2)", one_s / 2 / two_s, 0.9)]


def uneven(rig: Rig) -> list[bool]:
    """One worker's pace is taken over a single interval, and all are about alike."""

    def pace(*flags: object) -> float:
        """The seconds that calls ask to sleep, in a second of the run."""
        rig.run(UNEVEN_MODEL, "--set", "sleep_s=0.00002", "--intervals", 1)  # each worker loads the engine's kernels
        report = rig.run(UNEVEN_MODEL, *flags)
        print(f"  {report['metrics']['slept_s']:6.1f} s of sleep: {report['seconds']['run']:6.2f} s", flush=True)
        return report["metrics"]["slept_s"] / report["seconds"]["run"]

    print("Calls that sleep for 0.5 ms a neighbour, on one worker and on eight")
    even = "--set", "towns=false"
    rig.scale(worker=1)
    towns_alone, even_alone = pace("--intervals", 1), pace("--intervals", 1, *even)
    rig.scale(worker=8)
    met = [judged("E(8) with five dense towns", pace() / towns_alone / 8, 0.9)]
    rig.scale(worker=7)
    rig.add("worker", SLOWNESS="2")
    met += [judged("E(7.5) with one worker at half speed", pace(*even) / even_alone / 7.5, 0.9)]
    rig.drop_special()
    return met


def slow(rig: Rig) -> list[bool]:
    print("Calls that sleep for 0.2 s. One worker takes 21 minutes")
    one_s, many_s = (timed(rig, n, sleep_s=SLOW_CALL_S)[0] for n in (1, 32))
    return [judged("E(32)", one_s / 32 / many_s, 0.9)]


def main() -> int:
    parts = {part.__name__: part for part in (working, sleeping, uneven, slow)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    with private_cluster() as rig:
        return 0 if all([met for name in chosen for met in parts[name](rig)]) else 1  # noqa: C419 - every part must run


if __name__ == "__main__":
    sys.exit(main())
