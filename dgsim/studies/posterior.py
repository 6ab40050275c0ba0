"""The method "abc": sequential approximate Bayesian computation, by population Monte Carlo.

Each round draws around the closest runs so far. The posterior is the closest of all rounds, each weighted by the prior
over the sum of all rounds' densities, so no run is wasted. It works on normal scores of the shares, which have no edge.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from dgsim.studies.doubts import doubt_bounds, doubt_ridges
from dgsim.studies.judging import Judge
from dgsim.studies.optimizing import judged_again
from dgsim.sweeps.plan import Trial

LEAST_RUNS = 100
_MOST_ROUNDS = 30
_WIDENING = 0.8
"""The deviation of a step from a close run, over that among those runs."""
_FEW = 10


@dataclass(frozen=True)
class Posterior:
    trials: list[Trial]
    weights: np.ndarray
    best: np.ndarray
    """The shares of the member that is nearest its middle."""
    loss: float


def sample_posterior(judge: Judge, rng: np.random.Generator) -> Posterior:
    axes, budget = judge.study.ranges.axes, judge.left
    checks, draws = min(max(budget // 100, 3), 50), min(max(budget // 25, 10), 200)
    members = min(max(budget // 25, min(budget // 10, 40), 15, 3 * len(axes)), 500)
    prior = stats.multivariate_normal(np.zeros(len(axes)))
    count = min(max(2 * members, budget // 6), budget // 2)
    scores = special.ndtri(stats.qmc.LatinHypercube(len(axes), rng=rng).random(count))
    rounds, losses, trials = [(count, prior)], np.empty(0), list[list[Trial]]()
    while True:
        judged = judge.try_apart("search", special.ndtr(scores[len(losses) :]))
        losses, trials = np.append(losses, [each.loss for each in judged]), trials + [each.trials for each in judged]
        close = np.flatnonzero(np.isfinite(losses) & (losses <= np.sort(losses)[min(members, len(losses)) - 1]))
        count = min(max(3 * members // 2, budget // _MOST_ROUNDS), judge.left - checks - draws)
        if not len(close) and (len(losses) >= budget // 4 or count <= 0):
            raise judge.nothing_found()
        weights = _weights(scores[close], rounds) if len(close) else np.empty(0)
        if count <= 0:
            break
        if _worth(weights) > 2 * len(axes):
            around = stats.gaussian_kde(scores[close].T, _WIDENING, weights)
            drawn = around.resample(count, rng).T
        else:
            around, drawn = prior, rng.standard_normal((count, len(axes)))
        rounds, scores = [*rounds, (count, around)], np.concatenate([scores, drawn])
    shares = special.ndtr(scores[close])
    best = shares[_middle(scores[close], weights)]
    if _worth(weights) < _FEW:
        warnings.warn(
            f"The posterior is worth only {_worth(weights):.0f} independent runs, so its intervals are rough. "
            "Raise the budget, or narrow the ranges.",
            stacklevel=4,
        )
    typical = shares[np.searchsorted(np.cumsum(weights), (np.arange(1000) + 0.5) / 1000)]
    doubt_bounds(axes, np.median(typical, axis=0), typical)
    doubt_ridges(axes, typical)
    loss = judged_again(judge, best, checks)
    judge.try_apart("predict", rng.choice(shares, draws, p=weights), remember=True)
    return Posterior([trials[place][0] for place in close], weights, best, loss)


def _weights(scores: np.ndarray, rounds: list[tuple[int, Any]]) -> np.ndarray:
    """The first round's density is the prior."""
    logs = np.array(
        [
            np.atleast_1d(density.logpdf(scores.T if isinstance(density, stats.gaussian_kde) else scores))
            for _, density in rounds
        ]
    )
    counts = np.array([[math.log(count)] for count, _ in rounds])
    return special.softmax(logs[0] - special.logsumexp(logs + counts, axis=0))


def _worth(weights: np.ndarray) -> float:
    """How many members of equal weight would tell as much."""
    return 1 / float(np.sum(weights**2)) if len(weights) else 0.0


def _middle(scores: np.ndarray, weights: np.ndarray) -> int:
    """A member, since the median itself may lie off a curved ridge or between two peaks."""
    median = np.quantile(scores, 0.5, axis=0, weights=weights, method="inverted_cdf")
    spread = np.atleast_2d(np.cov(scores.T, aweights=weights, ddof=0))
    return int(np.einsum("ij,jk,ik->i", scores - median, np.linalg.pinv(spread), scores - median).argmin())
