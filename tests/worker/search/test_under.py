"""`Under` against shapely and plain arithmetic, however the work is divided."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely

import dgsim as dg
from dgsim_shared.records import tasks
from engine.test_tiles import in_tiles, of_kind

SHAPES = [shapely.Point(20, 20).buffer(15), shapely.box(10, 10, 50, 30), shapely.box(0, 35, 60, 40)]
GRASS = np.where(np.arange(24).reshape(4, 6) % 5, 1.0, np.nan)


class Walker(dg.Agent):
    zone: int = -1
    patch: int = -1


class Zone(dg.Agent):
    row: int
    visits: int


class Patch(dg.Agent):
    grass: float


def walk(me, ctx):
    me.move(ctx.rng.integers(-9, 10), ctx.rng.integers(-9, 10))


def look(me, zones, patches, ctx):
    me.zone, me.patch = -1, patches[0].id if patches else -1
    for zone in zones:
        me.zone = zone.row
        ctx.add(zone, visits=1)


def close(me, ctx):
    ctx.remove(me)


def glance(me, zones, patches, ctx):
    me.zone, me.patch = zones[0].row if zones else -1, patches[0].id if patches else -1


def country(space, look=look):
    model = dg.Model("country", space=space)
    model.polygons("zones", SHAPES)
    model.raster("grass", GRASS)

    @model.setup
    def setup(world, params):
        world.cells(Patch, "grass")
        world.areas(Zone, "zones")
        world.spawn(Zone, x=20, y=20, row=7)  # it stands for nothing
        world.spawn(Walker, 300, x=world.rng.integers(60, size=300), y=world.rng.integers(40, size=300))

    model.behavior(Walker)(walk)
    model.behavior(Zone, where="row == 2", every=9, offset=1)(close)
    model.behavior(Walker, stage=1, sees=(dg.Under(Zone), dg.Under(Patch, where="id != me.id % 7")))(look)
    return model


@pytest.mark.parametrize(("space", "compiled"), [(dg.Plane(60, 40, wrap=True), True), (dg.Grid(60, 40), False)])
def test_it_finds_the_first_polygon_and_the_cell_that_hold_me(space, compiled, monkeypatch):
    run, visits = dg.run(country(space), 2, compiled=compiled), np.zeros(3, int)
    patches = np.where(np.isnan(GRASS), -1, np.cumsum(~np.isnan(GRASS)).reshape(GRASS.shape) - 1)
    for interval, alive in ((1, 3), (2, 2)):
        walkers = run.agents(Walker, interval)
        holds = np.array([shapely.intersects_xy(shape, walkers.x, walkers.y) for shape in SHAPES[:alive]])
        assert walkers.zone.tolist() == np.where(holds.any(axis=0), holds.argmax(axis=0), -1).tolist()
        visits += np.bincount(walkers.zone[walkers.zone >= 0], minlength=3)
        is_inner = (walkers.x % 10 > 0) & (walkers.y % 10 > 0)
        inner = walkers[is_inner]
        patch = patches[(inner.y // 10).astype(int), (inner.x // 10).astype(int)]
        assert inner.patch.tolist() == np.where(patch == inner.id % 7, -1, patch).tolist()
    assert run.agents(Zone).visits.tolist() == [*visits[:2], 0]
    with closing(sqlite3.connect(run.path)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (2,)
    monkeypatch.setattr(tasks, "SMALL_ROWS", 0)
    assert dg.run(country(space), 2, compiled=False, chunk_size=16).digest() == run.digest()


def test_tiles_find_the_same():
    model = country(dg.Plane(60, 40, wrap=True), glance)
    with in_tiles() as steps:
        tiled = dg.run(model, 4, threads=2)
    assert of_kind(steps, tasks.AdvanceTile) and not of_kind(steps, tasks.Behave)
    assert tiled.digest() == dg.run(model, 4, threads=1).digest()


def test_a_type_that_is_neither_cells_nor_areas_is_refused():
    model = dg.Model("none", space=dg.Plane(5, 5))
    model.behavior(Walker, sees=(dg.Under(Zone), dg.Under(Patch)))(look)
    with pytest.raises(dg.InputError, match=r'world.areas\(Zone, "NAME"\)'):
        dg.run(model, 1, compiled=False)
