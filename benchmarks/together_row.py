"""The row for a `together` behaviour: a whole run, against the same function called on bare arrays."""

import json
import sys
from dataclasses import dataclass

from targets import Row, Target, ratio
from trials import Bench, Engine, Figures, finished

MODEL = "models/market.py"


@dataclass(frozen=True)
class OwnNumpy:
    traders: int
    intervals: int

    def measure(self, bench: Bench, seed: int) -> Figures:
        return json.loads(finished([sys.executable, MODEL, self.traders, self.intervals, seed]).stdout)


def together_row(traders: int) -> Row:
    ours = Engine(MODEL, (f"traders={traders}",), 200)
    trials = {"dgsim": ours, "numpy": OwnNumpy(traders, ours.intervals)}
    return Row(
        "together", trials, [Target("dgsim's time / numpy's", ratio("dgsim", "numpy", "seconds"), most=2)], ("seconds",)
    )
