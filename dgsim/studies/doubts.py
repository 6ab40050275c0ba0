"""Warns of a fit that says less than it seems to: a best value on a bound, and two parameters that trade off.

A cloud is a row of shares for each of the candidates among which the search ended.
"""

import itertools
import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats

from dgsim.studies.judging import Judge
from dgsim.studies.ranges import Axis

PROBES = 5
"""The candidates that it takes to test one pair."""
_ON_BOUND, _NEAR_BOUND = 0.002, 0.1
_SUSPECT, _CERTAIN = 0.8, 0.9
"""Correlations: in a descent, which is then put to a test, and in a posterior."""
_STEP = 0.05
_FLAT = 0.15
"""How much the loss may rise along a ridge, over its rise across it."""


def doubt_bounds(axes: Sequence[Axis], best: np.ndarray, cloud: np.ndarray) -> None:
    """A smooth value is on a bound if it is no farther from it than the search could tell."""
    for axis, share, shares in zip(axes, best, cloud.T, strict=True):
        gap, is_upper = min(share, 1 - share), bool(share > 0.5)
        if axis.listed:
            is_on = axis.is_ordered and len(axis.listed) > 2 and gap < 1 / len(axis.listed)
        else:
            is_on = gap <= np.clip(1.5 * stats.iqr(shares), _ON_BOUND, _NEAR_BOUND)
        if is_on:
            bound = axis.landmarks[is_upper]
            warnings.warn(
                f"The best {axis.name} lies on the {'upper' if is_upper else 'lower'} bound of its range, "
                f"{round(float(bound), 7):g}. A better fit may lie beyond it, so widen the range if you can.",
                stacklevel=5,
            )


def doubt_ridges(axes: Sequence[Axis], posterior: np.ndarray) -> None:
    """A posterior that is slanted but small has still told both."""
    for pair, correlation in _correlated(axes, posterior, _CERTAIN):
        if posterior[:, pair].std(axis=0).max() > _STEP:
            _warn_of_ridge(axes, pair, correlation)


def probe_ridges(judge: Judge, best: np.ndarray, cloud: np.ndarray, sets: int, reserve: int) -> None:
    """A descent's cloud may slant only because it was on its way. So step along the slant, and across it."""
    axes = judge.study.ranges.axes
    for pair, correlation in _correlated(axes, cloud, _SUSPECT):
        if not sets or judge.left - reserve < PROBES * sets * judge.study.seeds:
            return
        spread = cloud[:, pair].std(axis=0)
        steps = np.zeros((2, len(axes)))
        steps[:, pair] = np.array([[1, 1], [1, -1]]) * [1, np.sign(correlation)] * spread
        levels = [len(axes[place].listed or ()) for place in pair]
        length = max(_STEP, 2 * spread.max(), *(1 / count for count in levels if count))
        around = best + np.concatenate([steps, -steps]) * length / spread.max()
        is_inside = ((around >= 0) & (around <= 1)).all(axis=1)
        losses = judge.compare("probe", np.array([best, *around.clip(0, 1)]), sets)
        losses = losses[:, np.isfinite(losses[[True, *is_inside]]).all(axis=0)]
        if losses.shape[1] < 2 or not (is_inside[0::2].any() and is_inside[1::2].any()):
            continue
        along, across = ((losses[1 + way :: 2][is_inside[way::2]] - losses[0]).mean(axis=0) for way in (0, 1))
        margins = _FLAT * across - along
        if across.mean() > 0 and margins.mean() > margins.std(ddof=1) / math.sqrt(len(margins)):
            _warn_of_ridge(axes, pair, correlation)


def _correlated(axes: Sequence[Axis], cloud: np.ndarray, least: float) -> list[tuple[list[int], float]]:
    """By ranks, as a ridge may curve. The strongest come first."""
    moving = [place for place, axis in enumerate(axes) if axis.is_ordered and np.ptp(cloud[:, place])]
    pairs = [([a, b], stats.spearmanr(cloud[:, a], cloud[:, b])[0]) for a, b in itertools.combinations(moving, 2)]
    return sorted((each for each in pairs if abs(each[1]) >= least), key=lambda each: -abs(each[1]))


def _warn_of_ridge(axes: Sequence[Axis], pair: list[int], correlation: float) -> None:
    first, second = (axes[place].name for place in pair)
    warnings.warn(
        f"The data can't tell {first} and {second} apart: a higher {first} fits about as well with a "
        f"{'higher' if correlation > 0 else 'lower'} {second}. Fix one of them, or observe another metric.",
        stacklevel=6,
    )
