"""What a row of the table of speeds is made of: trials, and targets on the medians of their figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from trials import Figures, Trial

Medians = dict[str, Figures]
"""By the names that a row gives its trials."""


class Target(NamedTuple):
    what: str
    figure: Callable[[Medians], float]
    least: float = -math.inf
    most: float = math.inf


@dataclass(frozen=True)
class Row:
    name: str
    trials: dict[str, Trial]
    targets: list[Target]
    shown: tuple[str, ...] = ("rate",)
    """The raw figures to print."""
    is_timed: bool = True
    """Memory does not vary with the machine's pace, so one run tells it."""


def ratio(first: str, second: str, figure: str = "rate") -> Callable[[Medians], float]:
    return lambda medians: medians[first][figure] / medians[second][figure]


def same(first: str, second: str, figure: str) -> Target:
    """A comparison counts only if both did the same work."""
    return Target(f"{figure}, {first} / {second}", ratio(first, second, figure), 0.95, 1.05)
