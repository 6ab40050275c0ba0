"""`dg.Fit`: what a fit has found, and how it shows itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dgsim.studies import extra
from dgsim.terminal.printing import aligned, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dgsim.studies.observations import Observations
    from dgsim.studies.series import Series
    from dgsim_shared.records.spec import Spec

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_PANELS = 6


@dataclass(frozen=True)
class Band:
    """Fresh runs of the fitted model, and the data."""

    clock: str
    moments: np.ndarray
    """Each interval, as that clock tells it."""
    runs: int
    quantiles: dict[str, np.ndarray]
    """By metric: a row for each of `QUANTILES`."""
    seen_at: np.ndarray
    seen: dict[str, np.ndarray]


def band_of(runs: Sequence[Series], spec: Spec, until: int, observed: Observations | None) -> Band:
    """On the intervals of the best parameters, since `dt` and the length may be among those that vary."""
    intervals, clock = np.arange(until + 1), observed.clock if observed else "interval"
    times, quantiles = intervals * spec.dt, {}
    for name in observed.columns if observed else [metric.name for metric in spec.metrics[:_MOST_PANELS]]:
        lines = [np.interp(times, np.arange(run.until + 1) * run.dt, run.columns[name]) for run in runs]
        quantiles[name] = pd.DataFrame(lines, columns=intervals, dtype=float).quantile(list(QUANTILES)).to_numpy()
    moments = intervals if clock == "interval" else times
    if clock == "date" and spec.start:
        dates = pd.Timestamp(spec.start) + pd.to_timedelta(times, "s")
        moments = (dates.tz_convert(spec.zone.name) if spec.zone else dates).tz_localize(None).to_numpy()
    elif clock == "date":
        clock = "time"
    seen_at, seen = (observed.intervals(spec, until), observed.columns) if observed else (intervals[:0], {})
    return Band(clock, moments, len(runs), quantiles, seen_at, seen)


class Fit:
    """What `fit` returns.

    `params` has the best value of each parameter that was varied, and `loss` is theirs on fresh seeds. `table` has a
    row for every run. With "abc", `posterior` has a column for each of those parameters, and `weight`.
    """

    def __init__(
        self, params: dict[str, Any], loss: float, table: pd.DataFrame, posterior: pd.DataFrame | None, _band: Band
    ) -> None:
        self.params, self.loss, self.table, self.posterior, self._band = params, loss, table, posterior, _band

    def plot(self) -> Figure:
        """A matplotlib figure of the data over the fitted band, and of the posterior's pairs. `.savefig` saves it."""
        extra.require("matplotlib", "A picture")
        from dgsim.studies.pictures import fit_picture

        return fit_picture(self._band, self.params, self.posterior)

    def __repr__(self) -> str:
        intervals = self._intervals()
        rows = [
            (
                name,
                _number(value),
                "90% from {} to {}".format(*map(_number, intervals[name])) if name in intervals else "",
            )
            for name, value in self.params.items()
        ]
        return f"A fit with loss {self.loss:.4g}, from {counted(len(self.table), 'run')}\n{aligned(rows, indent=2)}"

    def _repr_html_(self) -> str:
        lack = extra.lack("matplotlib", "A picture")
        return f"<pre>{escape(repr(self))}</pre>{escape(lack) if lack else self.plot()._repr_html_()}"

    def _intervals(self) -> dict[str, list[float]]:
        """Where the posterior has the middle 90% of each number."""
        if self.posterior is None:
            return {}
        weights = self.posterior.iloc[:, -1].to_numpy()
        return {
            name: np.quantile(values, [0.05, 0.95], weights=weights, method="inverted_cdf").tolist()
            for name, values in self.posterior.iloc[:, :-1].select_dtypes("number").items()
        }


def _number(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
