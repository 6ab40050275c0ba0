"""Chooses the intervals that stand for a long run in the charts of its metrics."""

from collections.abc import Iterable, Sequence

import numpy as np

from dgsim_shared.records.versions import Version
from dgsim_viz.cache import remembered
from dgsim_viz.reading import Reading
from dgsim_viz.thinning import peaks, thinned

MOST_POINTS = 5000
BLOCK_INTERVALS = 8192


def charted(reading: Reading, first: int, last: int) -> list[Version]:
    """All of a short range. Of a long one, those with each metric's peaks, and others evenly between them."""
    intervals: Sequence[int] = range(first, min(last, reading.newest().interval) + 1)
    if len(intervals) > MOST_POINTS:
        rows = _rows(reading, first, intervals[-1])
        chosen = rows[peaks(rows[:, 1:], MOST_POINTS), 0].astype(int).tolist()
        intervals = sorted({*chosen, *thinned(intervals, max(MOST_POINTS - len(chosen), 2))})
    return reading.versions(intervals) if intervals else []


def _rows(reading: Reading, first: int, last: int) -> np.ndarray:
    """An interval and its metrics in each. What lies before the last kept interval never changes, so is read once."""
    record, names, settled = reading.record, [metric.name for metric in reading.spec.metrics], reading.file.reached()

    def table(versions: Iterable[Version]) -> np.ndarray:
        rows = [[version.interval, *(version.metrics[name] for name in names)] for version in versions]
        return np.array(rows, float).reshape(-1, 1 + len(names))

    def block(start: int) -> np.ndarray:
        end = min(start + BLOCK_INTERVALS - 1, settled.interval)
        key = "metrics", record.id, record.spec, record.started, start, end
        size_bytes = 8 * (end + 1 - start) * (1 + len(names))
        return remembered(key, lambda: table(reading.file.each_version(start, end)), size_bytes)

    starts = range(first - first % BLOCK_INTERVALS, min(last, settled.interval) + 1, BLOCK_INTERVALS)
    fresh = range(max(first, settled.interval + 1), last + 1)
    rows = np.concatenate([*map(block, starts), table(reading.versions(fresh) if fresh else [])])
    return rows[(rows[:, 0] >= first) & (rows[:, 0] <= last)]
