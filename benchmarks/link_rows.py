"""The rows of the table of speeds that are about links."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from targets import Row, Target, ratio, same
from trials import Bench, Engine, Figures, finished

from dgsim_shared.records.versions import Version

INTERVALS = 100


@dataclass(frozen=True)
class SparseProduct:
    people: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        each_s = float(finished([sys.executable, "sparse_product.py", self.people, seed]).stdout)
        return {"rate": 5 * self.people / each_s}


def links(summary: dict[str, Any], versions: list[Version]) -> Figures:
    return {"work": sum(version.agents["Contact"] for version in versions[:-1])}


def link_rows(sized: Callable[[int], int]) -> list[Row]:
    few, many = sized(100_000), sized(1_000_000)

    def ours(model: str, people: int, hub: int = 0) -> Engine:
        return Engine(f"models/{model}.py", (f"people={people}", f"hub={hub}"), INTERVALS, count=links, is_warmed=True)

    def slower(first: str, second: str, most: float) -> Target:
        return Target(f"time, {first} / {second}", ratio(second, first), most=most)

    fixed, rewired = ours("contagion", many), ours("rewiring", many)
    memory = Target("peak bytes a link", lambda m: m["dgsim"]["peak"] / m["dgsim"]["population"], most=100)
    sizes = {"large": fixed, "small": ours("contagion", few)}
    sizes |= {"large, rewired": rewired, "small, rewired": ours("rewiring", few)}
    sizes |= {"SciPy, large": SparseProduct(many), "SciPy, small": SparseProduct(few)}
    hubs = {"hub": ours("contagion", few, few), "even": sizes["small"]}
    hubs |= {"hub, rewired": ours("rewiring", few, few), "even, rewired": sizes["small, rewired"]}
    return [
        Row(
            "unweighted",
            {"dgsim": ours("unweighted", many), "SciPy": SparseProduct(many)},
            [slower("dgsim", "SciPy", 3)],
        ),
        Row("links", {"dgsim": fixed, "SciPy": SparseProduct(many)}, [slower("dgsim", "SciPy", 3), memory]),
        Row(
            "rewiring",
            {"rewired": rewired, "fixed": fixed},
            [slower("rewired", "fixed", 5), same("rewired", "fixed", "ill")],
            ("rate", "peak"),
        ),
        Row("links-growth", sizes, [slower("large", "small", 1.3), slower("large, rewired", "small, rewired", 1.3)]),
        Row("hub", hubs, [slower("hub", "even", 1.3), slower("hub, rewired", "even, rewired", 1.3)]),
    ]
