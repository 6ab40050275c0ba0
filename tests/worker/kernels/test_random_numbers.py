"""`ctx.rng` and `pick` against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

import dgsim as dg

N = 20_000
SURPRISE = 1e-4

DRAWN = [
    stats.uniform(),
    stats.uniform(-2, 5),
    stats.norm(),
    stats.norm(3, 0.5),
    stats.expon(scale=4),
    stats.gamma(0.2),
    stats.gamma(1, scale=3),
    stats.gamma(40.5, scale=0.1),
    stats.norm(1, 2),
    stats.randint(0, 7),
    stats.randint(-3, 4),
    stats.randint(1, 7),
    stats.randint(0, 3),
    stats.poisson(0.3),
    stats.poisson(9.9),
    stats.poisson(10),
    stats.poisson(1e6),
    stats.randint(5, 8),
]


class Die(dg.Agent):
    drawn: dg.Vector = dg.zeros(len(DRAWN))


class Face(dg.Agent):
    pass


def roll(me, faces, ctx):
    rng, drawn = ctx.rng, me.drawn
    drawn[0], drawn[1] = rng.random(), rng.uniform(-2, 3)
    drawn[2], drawn[3], drawn[4] = rng.normal(), rng.normal(scale=0.5, loc=3), rng.exponential(4)
    drawn[5], drawn[6], drawn[7] = rng.gamma(0.2), rng.gamma(1, 3), rng.gamma(40.5, scale=0.1)
    drawn[8] = rng.normal(1, 2, size=3)[2]
    drawn[9], drawn[10], drawn[11] = rng.integers(7), rng.integers(-3, 4), rng.integers(1, 6, endpoint=True)
    drawn[12] = rng.integers(3 * 2**61) // 2**61
    drawn[13], drawn[14], drawn[15], drawn[16] = rng.poisson(0.3), rng.poisson(9.9), rng.poisson(10), rng.poisson(1e6)
    drawn[17] = faces.pick().id + 5


def rolled(n, stages=(0,), at=1, **options):
    model = dg.Model("dice")
    model.setup(lambda world, params: (world.spawn(Face, 3), world.spawn(Die, n)))
    for stage in stages:
        model.behavior(Die, sees=dg.All(Face), stage=stage)(roll)
    return dg.run(model, intervals=at, **options).agents(Die).filter(like="drawn").to_numpy()


@pytest.fixture(scope="module")
def drawn():
    return rolled(N)


@pytest.mark.parametrize("column", range(len(DRAWN)), ids=[f"{law.dist.name}{law.args}" for law in DRAWN])
def test_draws_follow_their_distribution(drawn, column):
    law, values = DRAWN[column], drawn[:, column]
    if isinstance(law.dist, stats.rv_continuous):
        assert stats.kstest(values, law.cdf).pvalue > SURPRISE
        return
    assert (law.pmf(values) > 0).all()
    cuts = np.unique(law.ppf([0.001, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999]))
    cuts = cuts[law.cdf(cuts) < 1]
    counts = np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1)
    assert stats.chisquare(counts, N * np.diff([0, *law.cdf(cuts), 1])).pvalue > SURPRISE


def test_streams_are_independent_across_draws_agents_behaviours_intervals_and_seeds(drawn):
    others = [np.roll(drawn, 1, axis=0), rolled(N, stages=(0, 1)), rolled(N, at=2), rolled(N, seed=1)]
    columns = np.column_stack([drawn, *(other[:, :3] for other in others)])
    correlations = stats.spearmanr(columns).statistic - np.eye(columns.shape[1])
    assert np.abs(correlations).max() < 4.5 / np.sqrt(N)
    assert len(np.unique([drawn[:, 0], *(other[:, 0] for other in others[1:])])) == 4 * N


def test_an_agents_stream_is_the_same_in_the_interpreter_and_whoever_else_exists(drawn):
    np.testing.assert_array_equal(rolled(50, compiled=False, chunk_size=7), drawn[:50])
