"""Bounds the length of an answer that runs through time."""

from collections.abc import Sequence


def thinned(intervals: Sequence[int], most: int) -> Sequence[int]:
    """Evenly spread, with the first and the last."""
    if len(intervals) <= most:
        return intervals
    return [intervals[place * (len(intervals) - 1) // (most - 1)] for place in range(most)]
