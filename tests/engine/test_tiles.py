"""A world in tiles gives what one task gives, however many they are and whichever of them are forgotten."""

import functools
import itertools
import random
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import dgsim as dg
from dgsim_coordinator import borders
from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.records.spec import Space
from dgsim_shared.records.tasks import AdvanceTile, Behave
from dgsim_shared.records.tiles import inside
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.runfile.file import RunFile
from dgsim_worker.steps.tiles import HeldTiles
from dgsim_worker.steps.worker import Worker
from engine import meadow as meadows
from engine import pond as ponds

pond, meadow = functools.cache(ponds.pond), functools.cache(meadows.meadow)


@contextmanager
def in_tiles(forgetting=0.0):
    """Each thread of a run stands for a worker. It gives the steps that are performed."""
    steps, chance, perform, take = [], random.Random(0), Worker.perform, HeldTiles._take

    def noting(worker, task, store):
        steps.append(task.step)
        return perform(worker, task, store)

    def forgetful(*arguments):
        tile = take(*arguments)
        return None if chance.random() < forgetting else tile

    with (
        mock.patch.multiple(Sizing, fits_one_task=lambda *_: False, fits_tiles=lambda *_: True),
        mock.patch.object(Worker, "perform", noting),
        mock.patch.object(HeldTiles, "_take", forgetful),
    ):
        yield steps


def of_kind(steps, kind):
    return [step for step in steps if isinstance(step, kind)]


def assert_same(run, expected):
    assert (run.intervals, run.status, run.digest()) == (expected.intervals, expected.status, expected.digest())
    assert run.metrics().equals(expected.metrics())
    assert run.log().equals(expected.log())


@pytest.mark.parametrize(
    ("kind", "params"),
    [("torus", {}), ("grid", {"reach": 2}), ("earth", {"latitude": 50}), ("earth", {"latitude": 90})],
)
def test_tiles_give_what_one_task_gives(kind, params, monkeypatch):
    whole = dg.run(pond(kind), 8, params=params, threads=1)
    assert len(whole.log()) > 100 and np.ptp(whole.metrics().fish) > 0
    monkeypatch.setattr(borders, "UNEVEN", 0)  # so the borders move whenever they can
    monkeypatch.setattr(borders, "_LOPSIDED", 100)
    for tiles, keep_every, forgetting in ((2, 1, 0), (5, 100, 0.3)):
        with in_tiles(forgetting) as steps:
            tiled = dg.run(pond(kind), 8, params=params, threads=tiles, keep_every=keep_every)
        assert not of_kind(steps, Behave)
        assert len({step.area for step in of_kind(steps, AdvanceTile)}) >= 2 * tiles - 1
        assert_same(tiled, whole)
        assert tiled.agents(ponds.Fish).equals(whole.agents(ponds.Fish))


def test_so_they_do_with_every_query_and_while_workers_come_and_go():
    whole, workers = dg.run(meadow(), 9, threads=1), iter([4, 4, 1, 1, 7, 7, 3, 3, 6])
    assert 0 < whole.metrics().sips[1] < 7000

    def fits_tiles(sizing, *_):
        sizing.workers = next(workers)
        return True

    with in_tiles(0.3) as steps, mock.patch.object(Sizing, "fits_tiles", fits_tiles):
        assert_same(dg.run(meadow(), 9, threads=2), whole)
    assert not of_kind(steps, Behave)
    assert {len(step.next_areas) for step in of_kind(steps, AdvanceTile)} == {1, 3, 4, 6, 7}


def test_tiles_are_cut_anew_after_an_interval_in_rounds_that_changed_nothing():
    """Their rims and trails have been trimmed meanwhile."""
    fits = itertools.cycle([True, False])
    with (
        in_tiles() as steps,
        mock.patch.object(Sizing, "fits_tiles", lambda *_: next(fits)),
        mock.patch("dgsim_coordinator.resorting._is_due", return_value=False),
    ):
        tiled = dg.run(meadow(), 5, threads=2)
    assert {step.interval for step in of_kind(steps, AdvanceTile) if step.trail is None} == {0, 2, 4}
    assert_same(tiled, dg.run(meadow(), 5, threads=1))


def test_what_has_not_changed_keeps_its_blobs():
    with in_tiles() as steps, mock.patch.object(borders, "UNEVEN", 100):
        run = dg.run(pond("torus"), 4, params={"greed": 0}, threads=2)
    with RunFile.open(run.path) as file:
        early, late = (file.manifest(version).chunks["Weed"] for version in file.versions(3, 4))
    assert of_kind(steps, AdvanceTile) and early == late


def test_a_failure_leaves_the_run_at_the_interval_before_and_names_the_line(tmp_path):
    out = tmp_path / "failed.dgsim"
    with in_tiles(), pytest.raises(dg.RunError, match=r"(?s)agent 7 in interval 3.*me.food = 1 / \(me.id - 7\)"):
        dg.run(pond("torus"), 9, params={"fails_at": 3, "greed": 0}, out=out, threads=3, keep_every=100)
    failed = dg.open(out)
    assert (failed.status, failed.intervals) == ("failed", 3)
    assert failed.digest() == dg.run(pond("torus"), 3, params={"greed": 0}).digest()


@pytest.mark.parametrize("params", [{"calls_home_at": 2}, {"reach": 60, "fish": 300}])
def test_a_run_goes_on_in_rounds_once_a_ref_is_used_or_if_most_agents_are_ghosts(params):
    with in_tiles() as steps:
        tiled = dg.run(pond("torus"), 5, params=params, threads=4, keep_every=100)
    assert of_kind(steps, AdvanceTile) and of_kind(steps, Behave)
    assert_same(tiled, dg.run(pond("torus"), 5, params=params))


def test_stop_when_ends_a_run_between_two_saves():
    whole = dg.run(pond("torus"), 50, params={"least": 3150})
    with in_tiles() as steps, mock.patch("dgsim_coordinator.tiling.WORK_PER_SAVE", 1e9):
        assert_same(dg.run(pond("torus"), 50, params={"least": 3150}, threads=3, keep_every=100), whole)
    assert whole.intervals < 50 and steps[-1].leg is None


def test_interventions_reach_the_tiles():
    def steered(**options):
        live = dg.start(pond("torus"), 6, paused=True, keep_every=100, **options)
        live.step(2)
        live.set_params(reach=5.0)
        live.step(2)
        live.remove([1, 2, 3])
        live.play()
        return live.wait()

    with in_tiles() as steps:
        tiled = steered(threads=3)
    assert not of_kind(steps, Behave)
    assert_same(tiled, steered(threads=1))


def test_borders_follow_the_work_and_not_the_agents():
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(100, 900, (5, 1, 2)) + rng.normal(0, 5, (5, 20_000, 2))).reshape(-1, 2).T
    cost, speeds = np.repeat([1, 1, 1, 2, 6], 20_000), [1, 1, 1, 0.5, 1, 1, 1, 1]
    cut = borders.Borders(Space("plane", 1000, 1000), [Chunk(len(x), {}, (500, 500, 500, 500))], 8)
    for _ in range(12):
        owned = [inside(area, x, y) for area in cut.areas]
        assert (sum(owned) == 1).all()
        seconds = [cost[own].sum() / speed for own, speed in zip(owned, speeds, strict=True)]
        for _ in range(borders.JUDGED_INTERVALS):
            cut.note(seconds)
        if cut.is_uneven:
            cut.move(
                [
                    list(zip(x[own][:: own.sum() // 1024 + 1], y[own][:: own.sum() // 1024 + 1], strict=True))
                    for own in owned
                ]
            )
    assert not cut.is_lopsided
    assert cost.sum() / sum(speeds) / max(seconds) > 0.9


def test_agents_on_one_spot_cannot_be_parted():
    assert borders.Borders(Space("plane", 10, 10), [Chunk(50_000, {}, (5, 5, 0, 0))], 4).is_lopsided
