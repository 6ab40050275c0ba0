"""`dg.Fit`: what a fit has found, and how it shows itself."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dgsim.studies import extra
from dgsim.terminal.printing import aligned, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dgsim.studies.band import Band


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
