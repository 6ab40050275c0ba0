"""Steering, walking and mutation, called from a user's behaviour, against geometry and statistics worked out here."""

import math

import numpy as np
import pytest
from pyproj import Proj
from scipy import stats

import dgsim as dg
from dgsim.behaviors import flee, keep_formation, mutate, seek, social_force, wander

STEPS = ("seek", "arrive", "flee", "nobody", "formation", "pushed", "alone", "wander", "turn", "mutants")


class Walker(dg.Agent):
    out: dg.Vector = dg.zeros(2 * len(STEPS))


class Post(dg.Agent):
    pass


def try_all(me, posts, nobody, ctx):
    steps = (
        seek(posts[0], 0.25),
        dg.behaviors.seek(posts[0], 9.0),
        flee(posts, 2.0),
        flee(nobody, 2.0),
        keep_formation(posts[1], math.pi / 2, -3.0, 2.0, 99.0),
        social_force(ctx, (0.0, 1.0), (1.0, 0.0), posts, posts),
        social_force(ctx, (0.0, 1.0), (1.0, 0.0), nobody),
        wander(ctx, 3.0),
        wander(ctx, 3.0, math.pi / 2, 0.1),
        (mutate(ctx, 5.0, 0.5), mutate(ctx, 0.2, 7.0, 0.0, 1.0)),
    )
    for place, (first, second) in enumerate(steps):
        me.out[2 * place], me.out[2 * place + 1] = first, second


def yard(rule, on_earth=False, dt=0.1):
    """Walkers on one spot, with a post at (0.3, 0.4) from them and one at (-1, 0), each across the space's seam."""
    east, north = np.array([0, 0.3, -1]), np.array([0, 0.4, 0])
    x, y = Proj(proj="aeqd", lon_0=180, lat_0=60)(east, north, inverse=True) if on_earth else (east % 50, north)
    axes = ("lon", "lat") if on_earth else ("x", "y")
    model = dg.Model("yard", space=dg.Earth() if on_earth else dg.Plane(50, 50, wrap=True), dt=dt, intervals=1)
    model.behavior(Walker, sees=(dg.All(Post), dg.Near(Post, 0.1)))(rule)

    @model.setup
    def setup(world, params):
        world.spawn(Walker, 2000, **dict(zip(axes, (x[0], y[0]), strict=True)))
        world.spawn(Post, 2, **dict(zip(axes, (x[1:], y[1:]), strict=True)))

    return model


def results(model, compiled=True):
    out = dg.run(model, compiled=compiled).agents(Walker).filter(like="out").to_numpy()
    return dict(zip(STEPS, np.split(out, len(STEPS), axis=1), strict=True))


@pytest.fixture(scope="module", params=["plane", "plane interpreted", "earth", "earth interpreted"])
def steps(request):
    return results(yard(try_all, "earth" in request.param), "interpreted" not in request.param)


def test_steps_go_toward_away_and_into_formation(steps):
    away = -np.array([0.3, 0.4]) / 0.25 + [1, 0]
    expected = {"seek": (0.15, 0.2), "arrive": (0.3, 0.4), "nobody": (0, 0), "formation": (-3, -3)}
    for name, step in (expected | {"flee": 2 * away / np.hypot(*away)}).items():
        assert steps[name][0] == pytest.approx(step, abs=1e-3), name


def test_a_walker_turns_toward_its_way_and_is_pushed_less_from_behind(steps):
    assert steps["alone"][0] == pytest.approx((0.2, 0.8))
    ahead = 4 * (math.exp(-0.1 / 0.15) * (0.2 + 0.8 * 0.8) + math.exp(-0.3 / 0.15)) * np.array([-0.6, -0.8])
    behind = 4 * (math.exp(-0.6 / 0.15) * 0.2 + math.exp(-0.8 / 0.15)) * np.array([1, 0])
    assert steps["pushed"][0] == pytest.approx((0.2, 0.8) + 0.1 * (ahead + behind), abs=2e-4)


def test_wandering_and_mutation_have_their_distributions(steps):
    for name, first, width in (("wander", -math.pi, 2 * math.pi), ("turn", math.pi / 2 - 0.1, 0.2)):
        dx, dy = steps[name].T
        assert np.hypot(dx, dy) == pytest.approx(3)
        assert stats.kstest(np.arctan2(dy, dx), stats.uniform(first, width).cdf).pvalue > 0.001
    free, mirrored = steps["mutants"].T
    assert stats.kstest(free, stats.norm(5, 0.5).cdf).pvalue > 0.001
    assert stats.kstest(mirrored, stats.uniform(0, 1).cdf).pvalue > 0.001
    assert 0 < mirrored.min() < mirrored.max() < 1


def step_to(post):
    return seek(post, 0.25)


def approach(me, posts, nobody, ctx):
    me.out[0] = step_to(posts[0])[0]


def test_an_edit_to_the_library_is_never_answered_from_the_cache(monkeypatch):
    assert results(yard(approach))["seek"][0, 0] == pytest.approx(0.15)
    monkeypatch.setattr(seek, "__code__", (lambda other, length: (-other.dx, -other.dy)).__code__)
    assert results(yard(approach))["seek"][0, 0] == pytest.approx(-0.3)


def test_a_mistake_quotes_the_users_line_and_not_the_librarys():
    with pytest.raises(dg.RunError, match=r"(?s)shorter dt.*test_moving.*social_force\(ctx, \(0.0, 1.0\)"):
        dg.run(yard(try_all, dt=1.0))
    with pytest.raises(dg.InputError, match=r"(?s)take one with \[0\].*test_moving.*seek\(posts, 1.0\)"):
        dg.run(yard(lambda me, posts, nobody, ctx: seek(posts, 1.0)))
