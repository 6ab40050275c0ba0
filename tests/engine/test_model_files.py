"""Whole models from their files: the example outbreak, and a run that is stopped and resumed."""

from pathlib import Path

import numpy as np
import pytest

import dgsim as dg
from dgsim.running.launch import Execution, resume_run
from dgsim.watcher import Watcher
from worker.search.brute_force import WGS84

OUTBREAK, LINKS = (Path(__file__).with_name(name) for name in ("outbreak.py", "links.py"))


def test_the_outbreak_spreads_only_within_reach_and_every_infection_is_accounted_for():
    run = dg.run(OUTBREAK, intervals=30, seed=1, params={"risk": 0.5})
    first, second, last = (run.agents("Person", at=at) for at in (0, 1, 30))
    ill, log = run.metrics().ill, run.log()
    np.testing.assert_allclose(WGS84.inv(first.lon, first.lat, second.lon, second.lat)[2], 60, rtol=1e-6)
    assert len(last) == 10_000 and 70 < ill[0] < 130 and ill[30] > 5 * ill[0]
    assert np.diff(ill).tolist() == np.bincount(log.interval, minlength=30).tolist()
    assert last.infected.tolist() == np.bincount(log.to, minlength=10_000).tolist()
    for interval in (0, 29):
        people, cases = run.agents("Person", at=interval), log[log.interval == interval]
        caught, sources = people.iloc[cases.agent], people.iloc[cases.to]
        assert not caught.health.any() and sources.health.all()
        assert WGS84.inv(caught.lon, caught.lat, sources.lon, sources.lat)[2].max() <= 30.001
    assert (
        dg.run(OUTBREAK, intervals=30, seed=1, params={"risk": 0.5}, chunk_size=700, threads=2).digest() == run.digest()
    )


def test_the_outbreak_takes_the_same_course_in_the_interpreter():
    params = {"people": 400, "reach": 400, "risk": 0.3}
    fast, slow = (dg.run(OUTBREAK, intervals=6, params=params, compiled=mode) for mode in (True, False))
    assert len(fast.log()) > 20
    np.testing.assert_allclose(fast.agents("Person"), slow.agents("Person"), rtol=1e-12)


@pytest.mark.parametrize("chunk_size", [None, 3])
def test_a_link_cleared_before_a_stop_stays_cleared_and_the_resumed_run_is_the_unbroken_one(
    compiled, chunk_size, tmp_path
):
    unbroken = dg.run(LINKS, intervals=10, seed=3, compiled=compiled)
    path = dg.run(LINKS, intervals=5, seed=3, compiled=compiled, keep_every=4, out=tmp_path / "run.dgsim").path
    resume_run(path, Execution(until=10, chunk_size=chunk_size), Watcher())
    resumed = dg.open(path)
    assert (unbroken.agents("Node", at=3).link >= 0).all() and (resumed.agents("Node").link == dg.NOBODY).all()
    assert (resumed.status, resumed.intervals, resumed.digest()) == ("done", 10, unbroken.digest())
    assert resumed.log().equals(unbroken.log()) and resumed.metrics().equals(unbroken.metrics())
