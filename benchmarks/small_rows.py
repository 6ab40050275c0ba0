"""The rows for the sizes that most people run: the standard comparison against C, the bundled models, and `Nearest`."""

import statistics
from dataclasses import replace

from targets import Medians, Row, Target, ratio
from trials import NEVER, Fit, RunsInC, SmallFlockInC, Sweep, Trial, WholeRun

BUNDLED = (
    *("crowd", "epidemic", "evacuation", "flocking", "inventory"),
    *("land-use", "red-blue", "schelling", "traffic", "wolf-sheep"),
)
"""Those that the last release has too."""


def times(first: str, second: str, most: float) -> Target:
    return Target(f"{first} / {second}", ratio(first, second, "seconds"), most=most)


def standard(scale: float) -> list[Row]:
    """The sizes are those of ABMFrameworksComparison, so `scale` shrinks only the number of seeds."""
    seeds = max(round(50 * scale), 2)
    in_c: dict[str, Trial] = {
        "flock": SmallFlockInC(400, 100),
        "wolves": (wolves_in_c := RunsInC("wolves", (100, 1000, 500, 10, 0.4, 0.2, 100, seeds))),
        "schelling": RunsInC("schelling", (100, 8000, 2, 8, 20, seeds)),
    }

    def sweep(model: str, **params: float) -> Sweep:
        return Sweep(f"models/std_{model}.py", tuple(params.items()), seeds)

    def row(name: str, ours: Sweep, twin: Trial, most: float) -> Row:
        return Row(name, {"a run": ours, "C": twin}, [times("a run", "C", most)], ("seconds",))

    def speed_up(medians: Medians) -> float:
        return ratio("one thread", "two threads", "seconds")(medians) / ratio("C", "two of C", "seconds")(medians)

    runs: dict[str, Trial] = {}
    for model, twin in in_c.items():
        runs |= {model: WholeRun(f"models/std_{model}.py", keep_every=1), f"{model} in C": twin}
    threads = {"one thread": sweep("wolves"), "two threads": replace(sweep("wolves"), threads=2)}
    threads |= {"C": wolves_in_c, "two of C": replace(wolves_in_c, processes=2)}
    workers: dict[str, Trial] = {"one thread": sweep("wolves"), "two workers": replace(sweep("wolves"), threads=None)}
    faster = Target("speed, two workers / one thread", ratio("one thread", "two workers", "seconds"), 1.3)
    few_wolves = sweep("wolves", side=25, sheep=60, wolves=40, regrowth=20, lambs=0.2, cubs=0.1)
    few_homes = sweep("schelling", side=40, n=1000, radius=1, wanted=3)
    return [  # rows that share a trial stand together, so that they take turns
        Row("large-runs", runs, [times(model, f"{model} in C", 20) for model in in_c], ("seconds",)),
        row("sweep-flock", sweep("flock"), in_c["flock"], 3),
        row("sweep-wolves", sweep("wolves"), in_c["wolves"], 5),
        Row("sweep-threads", threads, [Target("dgsim's speed-up / C's", speed_up, 0.85)], ("seconds",)),
        Row("sweep-workers", workers, [faster], ("seconds",)),
        row("sweep-schelling", sweep("schelling"), in_c["schelling"], 10),
        row("sweep-small-wolves", few_wolves, RunsInC("wolves", (25, 60, 40, 20, 0.2, 0.1, 100, seeds)), 20),
        row("sweep-small-schelling", few_homes, RunsInC("schelling", (40, 1000, 1, 3, 20, seeds)), 20),
    ]


def bundled(scale: float) -> Row:
    trials: dict[str, Trial] = {}
    for model in BUNDLED:
        ours = WholeRun(model, keep_every=NEVER, intervals=None if scale == 1 else max(round(100 * scale), 1))
        trials |= {model: ours, f"{model}, released": replace(ours, is_released=True)}
    each = [
        Target(f"{model}, speed / the release's", ratio(f"{model}, released", model, "seconds"), 2) for model in BUNDLED
    ]
    mean = Target("their geometric mean", lambda m: statistics.geometric_mean(target.figure(m) for target in each), 4)
    return Row("bundled", trials, [*each, mean], ("seconds",))


def nearest(scale: float) -> Row:
    def among(people: int, *settings: str) -> WholeRun:
        return WholeRun("models/nearest.py", (f"people={max(round(people * scale), 400)}", *settings), keep_every=NEVER)

    trials: dict[str, Trial] = {
        "spread": among(20_000),
        "one spot": among(20_000, "one_spot=true"),
        "plain": among(50_000),
        "my group": among(50_000, "where=group == me.group"),
        "more energy": among(50_000, "where=energy > me.energy"),
    }
    targets = [times("one spot", "spread", 10), times("my group", "plain", 10), times("more energy", "plain", 10)]
    return Row("nearest", trials, targets, ("seconds",))


def fit(scale: float) -> Row:
    in_runs = Target("the share of the wall clock that is in runs", lambda medians: medians["a run"]["share"], 0.8)
    return Row("fit", {"a run": Fit(max(round(200 * scale), 12))}, [in_runs], ("seconds",))


def small_rows(scale: float) -> list[Row]:
    return [*standard(scale), fit(scale), bundled(scale), nearest(scale)]
