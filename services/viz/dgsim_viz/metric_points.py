"""Chooses the intervals that stand for a long run in the charts of its metrics."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dgsim_shared.records.versions import Version
from dgsim_viz.cache import remembered
from dgsim_viz.group_lines import MOST_LINES, group_lines
from dgsim_viz.reading import Reading
from dgsim_viz.thinning import peaks, thinned

MOST_POINTS = 5000
BLOCK_INTERVALS = 8192

_Lines = dict[tuple[str, str | None], np.ndarray]
"""By metric and group, or None for everyone."""


def charted(reading: Reading, first: int, last: int) -> list[Version]:
    """All of a short range. Of a long one, those with each line's peaks, and others evenly between them."""
    intervals: Sequence[int] = range(first, min(last, reading.newest().interval) + 1)
    if len(intervals) > MOST_POINTS:
        lines = _lines(reading, first, intervals[-1])
        # Many groups must not crowd out the peaks of the whole.
        kinds = [[line for (_, group), line in lines.items() if (group is None) == whole] for whole in (True, False)]
        tables = [np.column_stack(kind) for kind in kinds if kind]
        chosen = {first + row for table in tables for row in peaks(table, MOST_POINTS // len(tables)).tolist()}
        intervals = sorted(chosen.union(thinned(intervals, max(MOST_POINTS - len(chosen), 2))))
    return reading.versions(intervals) if intervals else []


def _lines(reading: Reading, first: int, last: int) -> _Lines:
    """What lies before the last kept interval never changes, so it is read once, in blocks."""
    record, settled = reading.record, reading.file.reached().interval

    def block(start: int) -> _Lines:
        end = min(start + BLOCK_INTERVALS - 1, settled)
        key = "metrics", record.id, record.spec, record.started, start, end
        size_bytes = 8 * (end + 1 - start) * sum(1 + MOST_LINES * bool(metric.by) for metric in reading.spec.metrics)
        return remembered(key, lambda: _read(reading, reading.file.versions(start, end)), size_bytes)

    starts = range(first - first % BLOCK_INTERVALS, min(last, settled) + 1, BLOCK_INTERVALS)
    parts = [(start, block(start)) for start in starts]
    if fresh := range(max(first, settled + 1), last + 1):
        parts.append((fresh[0], _read(reading, reading.versions(fresh))))
    lines: _Lines = defaultdict(lambda: np.full(last + 1 - first, np.nan))
    for start, part in parts:
        for name, values in part.items():
            wanted, at = values[max(first - start, 0) : last + 1 - start], max(start - first, 0)
            lines[name][at : at + len(wanted)] = wanted
    return lines


def _read(reading: Reading, versions: Sequence[Version]) -> _Lines:
    names = [metric.name for metric in reading.spec.metrics]
    lines: _Lines = {(name, None): np.array([version.metrics[name] for version in versions], float) for name in names}
    for name, groups in group_lines(reading, versions).items():
        lines |= {(name, line["key"]): np.array(line["values"], float) for line in groups["lines"]}
    return lines
