"""The method "optimize": an even look over the ranges, descents by CMA-ES, and a playoff among their answers.

The candidates of a round share their seeds, so they are ranked fairly. Each round has fresh ones, so that the fit is
to the model and not to a few seeds' luck. CMA-ES needs no more than those ranks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from cmaes import CatCMAwM
from scipy.stats import qmc

from dgsim.studies.doubts import PROBES, doubt_bounds, probe_ridges
from dgsim.studies.judging import Judge
from dgsim.studies.ranges import Axis

LEAST_CANDIDATES = 12
_FINALISTS = 4
_FIRST_STEP, _LAST_STEP = 0.2, 1e-5
_FLAT_ROUNDS = 4
_MOST_CHECKS = 100


@dataclass
class _Descent:
    """The candidates of each round, best first, and their losses."""

    rounds: list[np.ndarray] = field(default_factory=list)
    losses: list[np.ndarray] = field(default_factory=list)

    def add(self, candidates: np.ndarray, losses: np.ndarray) -> None:
        order = np.argsort(losses, kind="stable")
        self.rounds.append(candidates[order])
        self.losses.append(losses[order])

    @property
    def is_over(self) -> bool:
        is_flat = len(self.losses) >= _FLAT_ROUNDS and all(each[0] == each[-1] for each in self.losses[-_FLAT_ROUNDS:])
        return is_flat or (len(self.rounds) > _FLAT_ROUNDS and 0 < np.ptp(self.rounds[-1], axis=0).max() < _LAST_STEP)

    @property
    def later_rounds(self) -> list[np.ndarray]:
        return self.rounds[len(self.rounds) // 2 :]


def optimize(judge: Judge, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The best candidate, and its loss on seeds that had no part in choosing it."""
    axes, seeds = judge.study.ranges.axes, judge.study.seeds
    sets = judge.left // seeds
    checks, heats = min(max(sets // 10, 1), math.ceil(_MOST_CHECKS / seeds)), min(max(sets // 40, 1), 25)
    probes = min(max(sets // 100, 2), 10) if sets >= 80 and sum(axis.is_ordered for axis in axes) > 1 else 0
    reserve = (checks + _FINALISTS * heats + PROBES * probes) * seeds
    look = _look_around(judge, min(max(sets // 7, 6), 40 * len(axes)), reserve, rng)
    descents = _descend(judge, look, reserve, rng)
    best = _play_off(judge, _finalists(axes, look, descents), heats)
    if descents:
        cloud = np.concatenate(_lowest(descents).later_rounds)
        probe_ridges(judge, best, cloud, probes, checks * seeds)
    doubt_bounds(axes, best, cloud if descents else best[None])
    return best, judged_again(judge, best, checks)


def judged_again(judge: Judge, best: np.ndarray, sets: int) -> float:
    """NaN if no run counts."""
    losses = judge.compare("check", best[None], sets, remember=True)
    return float(finite.mean()) if len(finite := losses[np.isfinite(losses)]) else math.nan


def _look_around(judge: Judge, count: int, reserve: int, rng: np.random.Generator) -> _Descent:
    """All may be rejected for the luck of their common seeds, so that gets a few more tries."""
    look = _Descent()
    for _ in range(4):
        candidates = qmc.LatinHypercube(len(judge.study.ranges), rng=rng).random(count)
        if np.isfinite(losses := judge.compare("search", candidates)[:, 0]).any():
            look.add(candidates, losses)
            return look
        if judge.left - reserve < count * judge.study.seeds:
            break
    raise judge.nothing_found()


def _descend(judge: Judge, look: _Descent, reserve: int, rng: np.random.Generator) -> list[_Descent]:
    """From the best start, and whenever that has come to rest, from the next best."""
    axes, seeds, descents = judge.study.ranges.axes, judge.study.seeds, list[_Descent]()
    size = min(max((judge.left - reserve) // seeds // (20 + 5 * len(axes)), 4 + int(3 * math.log(len(axes)))), 64)
    for start in look.rounds[0][np.isfinite(look.losses[0])]:
        if descents and judge.left - reserve < 8 * size * seeds:
            break
        strategy, descent = _Strategy(axes, start, size, rng), _Descent()
        while judge.left - reserve >= size * seeds and not descent.is_over:
            candidates = strategy.ask()
            if np.isfinite(losses := judge.compare("search", candidates)[:, 0]).any():
                strategy.tell(losses)
                descent.add(candidates, losses)
        descents += [descent] if descent.rounds else []
    return descents


def _lowest(descents: Sequence[_Descent]) -> _Descent:
    return min(descents, key=lambda descent: np.median([losses[0] for losses in descent.losses[-5:]]))


def _finalists(axes: Sequence[Axis], look: _Descent, descents: Sequence[_Descent]) -> np.ndarray:
    """A mean over many rounds is the best guess for a noisy model, and the lowest loss ever for an exact one."""
    if not descents:
        return look.rounds[0][:_FINALISTS]
    ever = [
        (losses[0], each[0])
        for descent in (look, *descents)
        for each, losses in zip(descent.rounds, descent.losses, strict=True)
    ]
    rounds = _lowest(descents).later_rounds
    leaders = [each[: max(len(each) // 3, 1)] for each in rounds]
    means = [_center(axes, np.concatenate(leaders)), _center(axes, np.concatenate(leaders[-3:]))]
    return np.array([*means, rounds[-1][0], min(ever, key=lambda pair: pair[0])[1]])


def _center(axes: Sequence[Axis], cloud: np.ndarray) -> np.ndarray:
    """The mean, but of choices the commonest."""
    return np.array(
        [
            shares.mean() if axis.is_ordered else axis.middles[np.bincount(axis.places(shares)).argmax()]
            for axis, shares in zip(axes, cloud.T, strict=True)
        ]
    )


def _play_off(judge: Judge, finalists: np.ndarray, heats: int) -> np.ndarray:
    """A later finalist must lead by more than the noise."""
    losses, best = judge.compare("playoff", finalists, heats), 0
    is_finite = np.isfinite(losses)
    for rival in range(1, len(finalists)):
        if (both := is_finite[best] & is_finite[rival]).any():
            leads = losses[best, both] - losses[rival, both]
            is_better = leads.mean() > (2 * leads.std(ddof=1) / math.sqrt(len(leads)) if len(leads) > 1 else 0)
        else:
            is_better = is_finite[rival].sum() > is_finite[best].sum()
        best = rival if is_better else best
    return finalists[best if is_finite.any() else -1]


class _Strategy:
    """CMA-ES for mixed variables, on shares."""

    def __init__(self, axes: Sequence[Axis], start: np.ndarray, size: int, rng: np.random.Generator) -> None:
        self._axes = axes
        self._smooth = [place for place, axis in enumerate(axes) if not axis.listed]
        self._stepped = [place for place, axis in enumerate(axes) if axis.listed and axis.is_ordered]
        self._chosen = [place for place, axis in enumerate(axes) if not axis.is_ordered]
        ordered = self._smooth + self._stepped
        self._cma = CatCMAwM(
            x_space=[[0.0, 1.0]] * len(self._smooth) or None,
            z_space=[axes[place].middles.tolist() for place in self._stepped] or None,
            c_space=[len(axes[place].middles) for place in self._chosen] or None,
            population_size=size,
            mean=start[ordered],
            cov=np.eye(len(ordered)),
            sigma=_FIRST_STEP,
            seed=int(rng.integers(2**32)),
        )

    def ask(self) -> np.ndarray:
        self._asked = [self._cma.ask() for _ in range(self._cma.population_size)]
        candidates = np.empty((len(self._asked), len(self._axes)))
        for shares, solution in zip(candidates, self._asked, strict=True):
            shares[self._smooth] = solution.x if self._smooth else []
            shares[self._stepped] = solution.z if self._stepped else []
            shares[self._chosen] = [self._axes[at].middles[solution.c[n].argmax()] for n, at in enumerate(self._chosen)]
        return candidates

    def tell(self, losses: np.ndarray) -> None:
        """As ranks, since its penalty for leaving the ranges can't be scaled to infinite losses."""
        ranks = np.argsort(np.argsort(losses, kind="stable")).astype(float)
        self._cma.tell(list(zip(self._asked, ranks, strict=True)))
