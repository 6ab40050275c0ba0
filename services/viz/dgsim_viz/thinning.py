"""Bounds the length of an answer that runs through time."""

from collections.abc import Sequence

import numpy as np


def thinned(intervals: Sequence[int], most: int) -> Sequence[int]:
    """Evenly spread, with the first and the last."""
    if len(intervals) <= most:
        return intervals
    return [intervals[place * (len(intervals) - 1) // (most - 1)] for place in range(most)]


def peaks(lines: np.ndarray, most: int) -> np.ndarray:
    """Of a column for each line, the first row, and those of the least, the greatest and the last of each stretch.

    So no peak is lost, and no level is made up. What is not finite can't be drawn, and hides no peak.
    """
    rows, is_drawn = [np.zeros(1, int)], np.isfinite(lines)
    lows, highs = np.where(is_drawn, lines, np.inf), np.where(is_drawn, lines, -np.inf)
    stretches = min(max((most - 1) // (2 * lines.shape[1] + 1), 1), len(lines))
    for at in np.array_split(np.arange(len(lines)), stretches):
        rows += [at[lows[at].argmin(axis=0)], at[highs[at].argmax(axis=0)], at[-1:]]
    return np.unique(np.concatenate(rows))
