"""What a fit's picture shows of the fitted model: the spread of its runs, beside the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
