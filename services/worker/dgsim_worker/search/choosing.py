"""Loops that choose among each caller's candidates."""

import functools
import math
from collections.abc import Callable

import numpy as np

from dgsim_worker.kernels.jit import tight
from dgsim_worker.kernels.spaces import RULES, Shape


@tight
def take_others(
    lows: np.ndarray,
    highs: np.ndarray,
    rows: np.ndarray,
    ids: np.ndarray,
    my_ids: np.ndarray,
    most: int,
    ends: np.ndarray,
    found: np.ndarray,
) -> None:
    """List for each caller the first `most` of `rows[low:high]` that are not the caller itself."""
    used = 0
    for caller in range(len(my_ids)):
        stop = used + most
        for place in range(lows[caller], highs[caller]):
            if used == stop:
                break
            found[used] = rows[place]
            used += ids[rows[place]] != my_ids[caller]
        ends[caller + 1] = used


@tight
def skip_through(
    values: np.ndarray, ids: np.ndarray, my_values: np.ndarray, my_ids: np.ndarray, highs: np.ndarray, lows: np.ndarray
) -> None:
    """Raise each caller's low to the first row below its high that is after it by (value, id). NaN sorts last."""
    for caller in range(len(my_ids)):
        low, high, mine = lows[caller], highs[caller], my_values[caller]
        while low < high:
            middle = (low + high) >> 1
            value = values[middle]
            is_tie = value == mine or (value != value and mine != mine)
            is_after = ids[middle] > my_ids[caller] if is_tie else value > mine or value != value
            low, high = (low, middle) if is_after else (middle + 1, high)
        lows[caller] = low


@functools.cache
def closest_chooser(kind: str) -> Callable[..., None]:
    distance = RULES[kind].distance

    def choose(
        callers: np.ndarray,
        points: np.ndarray,
        ids: np.ndarray,
        candidates: np.ndarray,
        within: float,
        shape: Shape,
        rows: np.ndarray,
        distances: np.ndarray,
    ) -> None:
        """Fill each caller's `rows` and `distances` by (distance, id). Candidates of -1 are none, and so are rows."""
        k = rows.shape[1]
        for caller in range(len(callers)):
            me, count = (callers[caller, 0], callers[caller, 1], callers[caller, 2]), 0
            for row in candidates[caller]:
                apart = distance(me, (points[row, 0], points[row, 1], points[row, 2]), shape)
                if row < 0 or apart > within:
                    continue
                to = count
                while to and (apart, ids[row]) < (distances[caller, to - 1], ids[rows[caller, to - 1]]):
                    if to < k:
                        rows[caller, to], distances[caller, to] = rows[caller, to - 1], distances[caller, to - 1]
                    to -= 1
                if to < k:
                    rows[caller, to], distances[caller, to] = row, apart
                count = min(count + 1, k)
            for to in range(count, k):
                rows[caller, to], distances[caller, to] = -1, math.inf

    choose.__qualname__ = f"choose_on_{kind}"
    return tight(choose)
