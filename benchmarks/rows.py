"""The rows of the table of speeds: what each runs, and the targets that it is held to."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from link_rows import link_rows
from routing_rows import routing_rows
from small_rows import small_rows
from targets import Medians, Row, Target, ratio, same
from together_row import together_row
from trials import Engine, Figures, FlockInC, FlockInSciPy, ImportNumba, Peer, Start, Trial, TwoWorkers

from dgsim_shared.records.versions import Version
from explaining import explain_row


def all_rows(scale: float) -> list[Row]:
    def sized(agents: int) -> int:
        return max(round(agents * scale), 400)  # the baselines need a sky of some size

    large = [events(sized), *flocks(sized), *mesa(scale), *geography(sized), sample(sized), *memory(sized)]
    return [
        *small_rows(scale),
        *large,
        *routing_rows(sized),
        *link_rows(sized),
        together_row(sized(1_000_000)),
        explain_row(sized),
        start(),
    ]


def events(sized: Callable[[int], int]) -> Row:
    def handled(summary: dict[str, Any], versions: list[Version]) -> Figures:
        """Customers, orders and deliveries."""
        totals = summary["metrics"]
        work = totals["sold"] + totals["lost"] + 2 * totals["orders"] - totals["on_order"] // 20
        return {"work": work, "cost": totals["cost"] / summary["agents"]["Shop"]}

    ours = Engine("inventory", (f"shops={sized(100_000)}", "dt=10", "log=false"), 90, count=handled)
    simpy = {f"SimPy with {size}": Peer("simpy_inventory", (size, 1000 // size)) for size in (1, 10, 100, 1000)}
    best = Target("dgsim / SimPy's best", lambda m: m["dgsim"]["rate"] / max(m[name]["rate"] for name in simpy), 10)
    return Row("events", {"dgsim": ours, **simpy}, [best, same("dgsim", "SimPy with 1000", "cost")])


def flock(birds: int) -> Engine:
    return Engine("flocking", (f"birds={birds}",))


def flocks(sized: Callable[[int], int]) -> list[Row]:
    birds = sized(1_000_000)
    one, in_c = flock(birds), FlockInC(birds)
    sizes = {"small": flock(sized(100_000)), "middle": one, "large": flock(sized(10_000_000))}

    def speed_up(medians: Medians) -> float:
        return ratio("two threads", "one thread")(medians) / ratio("two of C", "C")(medians)

    def spread(medians: Medians) -> float:
        rates = [figures["rate"] for figures in medians.values()]
        return max(rates) / min(rates)

    return [
        Row("c", {"dgsim": one, "C": in_c}, [Target("dgsim / C", ratio("dgsim", "C"), 0.7)]),
        Row(
            "keeping",
            {"dgsim": replace(one, keep_every=1), "C": in_c},
            [Target("dgsim / C", ratio("dgsim", "C"), 0.4)],
        ),
        Row(
            "scipy",
            {"dgsim": one, "SciPy": FlockInSciPy(birds)},
            [Target("dgsim / SciPy", ratio("dgsim", "SciPy"), 10)],
        ),
        Row(
            "threads",
            {"one thread": one, "two threads": replace(one, threads=2), "C": in_c, "two of C": FlockInC(birds, 2)},
            [Target("dgsim's speed-up / C's", speed_up, 0.85)],
        ),
        Row(
            "workers",
            {"one thread": one, "two workers": TwoWorkers(birds)},
            [Target("two workers / one thread", ratio("two workers", "one thread"), 1.3)],
        ),
        Row("growth", sizes, [Target("dearest agent-step / cheapest", spread, most=1.3)], ("rate", "population")),
    ]


def mesa(scale: float) -> list[Row]:
    side = max(round(100 * math.sqrt(scale)), 20)
    grid = f"width={side}", f"height={side}"
    as_in_mesa = "wolves=0.125", "wolf_gain=20", "regrowth=30", "mutation=0"

    def row(name: str, ours: Engine, size: int, least: float) -> Row:
        trials = {"dgsim": ours, "Mesa": Peer("mesa_examples", (ours.model, size, ours.intervals))}
        targets = [Target("dgsim / Mesa", ratio("dgsim", "Mesa"), least)]
        return Row(name, trials, targets, ("rate", "seconds", "population"))

    def only(*types: str) -> Callable[[dict[str, Any], list[Version]], Figures]:
        """Vacancies and grass take no step in Mesa, so they count for neither side."""
        return lambda _, versions: {"work": sum(version.agents[name] for version in versions[:-1] for name in types)}

    return [
        row("small-flock", replace(flock(400), intervals=100), 400, 100),
        row("schelling", Engine("schelling", grid, count=only("Household")), side, 30),
        row("wolf-sheep", Engine("wolf-sheep", (*grid, *as_in_mesa), 100, count=only("Sheep", "Wolf")), side, 30),
    ]


def geography(sized: Callable[[int], int]) -> list[Row]:
    few, many = sized(10_000), sized(1_000_000)

    def ours(model: str, people: int, *settings: str) -> Engine:
        return Engine(f"models/{model}.py", (f"people={people}", *settings))

    def row(name: str, trials: dict[str, Trial], least: float) -> Row:
        first, second = trials
        targets = [Target(f"{first} / {second}", ratio(first, second), least), same(first, second, "neighbours")]
        return Row(name, trials, targets, ("rate", "neighbours"))

    return [
        row("mesa-geo", {"dgsim": ours("earth", few), "Mesa-Geo": Peer("mesa_geo_neighbours", (few, 20))}, 500),
        row("earth", {"Earth": ours("earth", many), "plane": ours("plane", many)}, 0.5),
        row("towns", {"towns": ours("towns", many), "even": ours("towns", many, "even=true")}, 1 / 2),
    ]


def sample(sized: Callable[[int], int]) -> Row:
    small, large = (Engine("models/gifts.py", (f"people={sized(people)}",)) for people in (1_000_000, 10_000_000))

    def an_agent(figure: str) -> Callable[[Medians], float]:
        return lambda medians: ratio("large", "small", figure)(medians) / ratio("large", "small", "population")(medians)

    figures = {"time": "seconds", "bytes moved": "bytes", "peak memory": "peak"}
    targets = [Target(f"{what} an agent, large / small", an_agent(name), most=1.3) for what, name in figures.items()]
    return Row("sample", {"small": small, "large": large}, targets, ("rate", "population", "bytes", "peak"))


def memory(sized: Callable[[int], int]) -> list[Row]:
    def an_agent(medians: Medians) -> float:
        return medians["dgsim"]["peak"] / medians["dgsim"]["population"]

    huge = replace(flock(sized(50_000_000)), threads=2, is_warmed=True)
    long = replace(flock(1000), intervals=sized(10_000), is_warmed=True)
    lengths = {"a tenth": replace(long, intervals=long.intervals // 10), "all": long}
    flat = Target("peak memory, all / a tenth", ratio("all", "a tenth", "peak"), most=1.05)
    return [
        Row("huge", {"dgsim": huge}, [Target("peak bytes an agent", an_agent, most=150)], ("rate", "peak"), False),
        Row("long", lengths, [flat], ("peak",), False),
    ]


def start() -> Row:
    trials = {"numba": ImportNumba(), "cached": Start(is_cold=False), "cold": Start(is_cold=True)}
    targets = [
        Target("(cached - 1 s) / import numba", lambda m: (m["cached"]["seconds"] - 1) / m["numba"]["seconds"], most=2),
        Target("cold / import numba", ratio("cold", "numba", "seconds"), most=12),
        Target('a cold start says "compiling"', lambda m: m["cold"]["says compiling"], 1),
    ]
    return Row("start", trials, targets, ("seconds",))
