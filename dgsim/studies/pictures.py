"""The pictures of a fit and of a sensitivity analysis, sized for a printed page. They need matplotlib."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    from dgsim.studies.band import Band

_WIDTH_IN, _DPI, _SCREEN_DPI = 6.5, 200, 96
_BLUE, _ORANGE = "#0072b2", "#e69f00"
"""People with any kind of colour blindness can tell them apart, and they differ in grey."""


class Picture(Figure):
    """A figure that a notebook shows whether or not pyplot has been imported."""

    def _repr_html_(self) -> str:
        self.savefig(stream := io.BytesIO(), format="png")
        width = round(self.get_figwidth() * _SCREEN_DPI)
        data = base64.b64encode(stream.getvalue()).decode()
        return f'<div><img src="data:image/png;base64,{data}" alt="A chart of the results" width="{width}"></div>'


def fit_picture(band: Band, best: Mapping[str, Any], posterior: pd.DataFrame | None) -> Picture:
    across = min(len(band.quantiles), 2)
    down = math.ceil(len(band.quantiles) / across)
    heights = [0.4 + down * (2.9 if across == 1 else 2.2)]
    width = _WIDTH_IN if posterior is None else max(_WIDTH_IN, 1.2 * len(best))
    heights += [] if posterior is None else [min(2.2 * len(best), width)]
    picture = Picture((width, sum(heights)), _DPI, layout="constrained")
    parts = picture.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for place, name in enumerate(band.quantiles, 1):
        _draw_band(axes := parts[0].add_subplot(down, across, place), band, name)
    parts[0].legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    if posterior is not None:
        _draw_pairs(parts[1], posterior, best)
    return picture


def indices_picture(indices: pd.DataFrame, title: str) -> Picture:
    """The parameter that matters most is at the top."""
    is_sobol = "ST" in indices
    bars = (
        {"S1": "alone (S1)", "ST": "in all (ST)"}
        if is_sobol
        else {"mu_star": "mean size ($\\mu^*$)", "sigma": "spread ($\\sigma$)"}
    )
    ranked = indices.sort_values("ST" if is_sobol else "mu_star", kind="stable")
    picture = Picture((_WIDTH_IN, 1.2 + 0.5 * len(ranked)), _DPI, layout="constrained")
    axes, places = _plain(picture.add_subplot()), np.arange(len(ranked))
    for (column, label), shift, color in zip(bars.items(), (0.19, -0.19), (_BLUE, _ORANGE), strict=True):
        error = ranked.get(f"{column}_conf")
        axes.barh(places + shift, ranked[column], 0.36, xerr=error, color=color, label=label, capsize=3)
    axes.set_yticks(places, list(map(_text, ranked.index)))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.spines.left.set_visible(False)
    axes.tick_params(left=False)
    subject = _text(title) or "the result"
    what = f"share of the variance of {subject}" if is_sobol else f"effect on {subject}, over the whole range"
    axes.set_xlabel(f"{what}, with 95% intervals")
    picture.legend(loc="outside upper center", ncols=2, frameon=False)
    return picture


def _draw_band(axes: Any, band: Band, name: str) -> None:
    lowest, low, median, high, highest = band.quantiles[name]
    if name in band.seen:
        axes.plot(band.moments[band.seen_at], band.seen[name], "o", color="black", ms=4, zorder=3, label="observed")
    axes.plot(band.moments, median, color=_BLUE, label=f"median of {band.runs:,} runs")
    axes.fill_between(band.moments, low, high, color=_BLUE, alpha=0.35, linewidth=0, label="middle 50%")
    axes.fill_between(band.moments, lowest, highest, color=_BLUE, alpha=0.15, linewidth=0, label="middle 90%")
    _plain(axes).set(xlabel=band.clock, ylabel=_text(name))
    if band.clock == "date":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif band.clock == "interval":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_pairs(part: Any, posterior: pd.DataFrame, best: Mapping[str, Any]) -> None:
    """Each parameter's weights on the diagonal, and each pair below it, where a dot's area is its weight."""
    weights, scales = posterior.iloc[:, -1].to_numpy(), [_Scale(posterior[name], value) for name, value in best.items()]
    grid = part.subplots(len(best), len(best), squeeze=False, sharex="col")
    for (row, column), axes in np.ndenumerate(grid):
        x, y = scales[column], scales[row]
        if column > row:
            axes.remove()
            continue
        if column == row:
            axes.hist(x.places, x.bins, weights=weights, color=_BLUE, alpha=0.6, rwidth=0.92)
            axes.axvline(x.best, color="black", linewidth=1)
            axes.set_yticks([])
            axes.spines.left.set_visible(False)
        else:
            sizes = weights / weights.mean() * np.clip(3000 / len(weights), 5, 20) * min(2 / len(best), 1)
            axes.scatter(x.spread(column), y.spread(row), sizes, color=_BLUE, alpha=0.45, linewidths=0)
            axes.plot(x.best, y.best, "+", color="black", ms=10)
            y.mark(axes.yaxis, column == 0)
        x.mark(_plain(axes).xaxis, row == len(best) - 1)


class _Scale:
    """Where a parameter's values lie along an axis."""

    def __init__(self, values: pd.Series, best: Any) -> None:
        self._name, self._labels = _text(values.name), None
        if values.dtype.kind in "iuf":
            self.places, self.best = values.to_numpy(), best
        else:
            self.places, labels = pd.factorize(values.map(str), sort=True)
            self._labels, self.best = list(map(_text, labels)), labels.get_indexer([str(best)])[0]
        self._is_whole = self.places.dtype.kind != "f" and np.ptp(self.places) < 25
        count = int(np.clip(math.sqrt(len(values)) * 1.2, 6, 25))
        self.bins = np.arange(self.places.min() - 0.5, self.places.max() + 1) if self._is_whole else count

    def spread(self, seed: int) -> np.ndarray:
        """So that the dots of one whole value don't hide each other."""
        return self.places + self._is_whole * np.random.default_rng(seed).uniform(-0.25, 0.25, len(self.places))

    def mark(self, axis: Any, is_outer: bool) -> None:
        if self._labels:
            axis.set_ticks(range(len(self._labels)), self._labels)
        else:
            axis.set_major_locator(MaxNLocator(4, integer=self._is_whole, min_n_ticks=1))
        axis.set_label_text(self._name if is_outer else "")
        axis.set_tick_params(label1On=is_outer)


def _plain(axes: Any) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _text(name: object) -> str:
    """matplotlib would take what stands between two dollar signs for a formula."""
    return str(name).replace("$", r"\$")
