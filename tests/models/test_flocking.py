import numpy as np
import pytest
from scipy.spatial import cKDTree

import dgsim as dg


def scipy_step(at, v, side, vision):
    """The loop of benchmarks/flock_scipy.py."""
    n = len(at)
    i, j = cKDTree(at, boxsize=side).query_pairs(vision, output_type="ndarray").T
    h = at[j] - at[i]
    h -= side * np.round(h / side)
    h *= np.where((h * h).sum(1) < 1, 0.015, 0.03)[:, None]
    seen = np.maximum(np.bincount(i, minlength=n) + np.bincount(j, minlength=n), 1)
    pulls = [np.bincount(i, h[:, k] + 0.05 * v[j, k], n) + np.bincount(j, 0.05 * v[i, k] - h[:, k], n) for k in (0, 1)]
    v = v + np.stack(pulls, 1) / seen[:, None]
    v /= np.hypot(*v.T)[:, None]
    return (at + v) % side, v


@pytest.mark.parametrize(("birds", "side", "vision"), [(1600, 300, 15), (100, 75, 4), (4, 15, 15)])
def test_the_flock_follows_the_scipy_rule_from_the_same_start(birds, side, vision):
    run = dg.run("flocking", intervals=20, params={"birds": birds, "vision": vision})
    first, last = run.agents("Bird", at=0), run.agents("Bird")
    at, v = first[["x", "y"]].to_numpy(), first[["vx", "vy"]].to_numpy()
    for _ in range(20):
        at, v = scipy_step(at, v, side, vision)
    assert len(last) == birds
    np.testing.assert_allclose(last[["x", "y", "vx", "vy"]], np.hstack([at, v]), atol=1e-9)
