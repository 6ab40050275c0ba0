import numpy as np
import pytest

import dgsim as dg

PEOPLE = 20_000


def percolation(degrees, passing, first):
    """The share who are ever ill, if each link would pass the infection on with that chance (Newman, 2002)."""
    spared = 0.0
    for _ in range(500):
        spared = 1 - passing + passing * (1 - first) * np.average(spared ** (degrees - 1.0).clip(0), weights=degrees)
    return 1 - (1 - first) * np.mean(spared**degrees)


def outcome(**params):
    """The share who were ever ill, each person's links at the start, and the run."""
    run = dg.run("contacts", params={"people": PEOPLE, "first_cases": PEOPLE // 100} | params, keep_every=1000)
    ends = run.agents("Contact", at=0)[["source", "target"]].to_numpy()
    assert run.metrics().ill.iloc[-1] == 0
    return run.metrics().immune.iloc[-1] / PEOPLE, np.bincount(ends.ravel(), minlength=PEOPLE), run


@pytest.mark.parametrize(("unevenness", "risk"), [(0.1, 0.06), (0.5, 0.07), (1.5, 0.03)])
def test_with_no_rewiring_the_final_size_is_that_of_bond_percolation(unevenness, risk):
    share, degrees, _ = outcome(unevenness=unevenness, risk=risk, caution=0)
    assert share == pytest.approx(percolation(degrees, 1 - (1 - risk) ** 10, 0.01), abs=0.015)


def test_dropping_links_only_lowers_the_chance_that_each_passes_it_on():
    share, degrees, run = outcome(caution=0.1, replacing=0)
    passing = sum((0.9 * 0.93) ** day * 0.9 * 0.07 for day in range(10))
    assert share == pytest.approx(percolation(degrees, passing, 0.01), abs=0.015)
    assert run.metrics().links.is_monotonic_decreasing and not run.agents("Contact").new.any()
    replaced, _, run = outcome(caution=0.1, replacing=1)
    assert replaced > share and run.agents("Contact").new.any()
