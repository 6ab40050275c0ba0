"""The rows for routing on a street-like network, with fixed costs and with changing ones."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass

from targets import Medians, Row, Target
from trials import Bench, Figures, finished


@dataclass(frozen=True)
class Routes:
    """One of the works of timed_routes.py."""

    work: str
    nodes: int
    agents: int = 0

    def measure(self, bench: Bench, seed: int) -> Figures:
        return json.loads(
            finished([sys.executable, "timed_routes.py", self.work, self.nodes, self.agents, seed]).stdout
        )


def routing_rows(sized: Callable[[int], int]) -> list[Row]:
    nodes, walkers = sized(200_000), sized(100_000)

    def lead(medians: Medians) -> float:
        return medians["dgsim"]["searches"] * medians["a search in SciPy"]["seconds"] / medians["dgsim"]["seconds"]

    def trips(name: str, least: float) -> Row:
        trials = {"dgsim": Routes(name, nodes, nodes // 20), "a search in SciPy": Routes("scipy", nodes)}
        return Row(name, dict(trials), [Target("SciPy's time / dgsim's", lead, least)], ("seconds",))

    def change(medians: Medians) -> float:
        changing, steady, search = (figures["seconds"] for figures in medians.values())
        return (changing - steady) / search

    shelters = Row(
        "shelters",
        {
            "an interval with a change": Routes("changing-shelters", nodes, walkers),
            "one without": Routes("shelters", nodes, walkers),
            "a search in SciPy": Routes("scipy-shelters", nodes),
        },
        [Target("a change / a search in SciPy", change, most=2)],
        ("seconds",),
    )
    return [trips("trips", 20), trips("changing-trips", 10), shelters]
