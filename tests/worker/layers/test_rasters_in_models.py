import numpy as np
import pyproj
import pytest

import dgsim as dg

ANSWERS = ["value", "smooth", "steep", "sees"]


class Probe(dg.Agent):
    value: float
    smooth: float
    steep: float
    sees: bool


@pytest.mark.parametrize("compiled", [True, False])
def test_behaviours_get_the_same_bits_as_setup(compiled):
    hills = np.random.default_rng(0).uniform(0, 30, (30, 30))
    hills[:5] = np.nan
    model, expected = dg.Model("probe", space=dg.Earth()), {}
    model.raster("ground", (hills, (500_000, 0, 500_900, 900)), crs="EPSG:32631")
    model.raster("area", ([[1]], (2.999, 0, 3.009, 0.009)))

    @model.setup
    def setup(world, params):
        ground, (lon, lat) = world.layers.ground, world.layers.area.random_points(200, weight="area")
        answers = ground.at(lon, lat), ground.interpolate(lon, lat), ground.slope(lon, lat)
        expected.update(zip(ANSWERS, [*answers, ground.visible(lon, lat, 2, 3.004, 0.004, 20)], strict=True))
        world.spawn(Probe, 200, lon=lon, lat=lat)

    @model.behavior(Probe)
    def measure(me, ctx):
        ground = ctx.layers.ground
        me.value, me.smooth = ground.at(me.lon, me.lat), ground.interpolate(me.lon, me.lat)
        me.steep, me.sees = ground.slope(me.lon, me.lat), ground.visible(me.lon, me.lat, 2, 3.004, 0.004, 20)

    probes = dg.run(model, intervals=1, compiled=compiled).agents(Probe)
    assert 0 < probes.value.isna().sum() < probes.sees.sum() < 200
    for name in ANSWERS:
        np.testing.assert_array_equal(probes[name], expected[name])


@pytest.mark.parametrize("compiled", [True, False])
def test_a_projected_square_and_an_ascii_grid_with_nodata_read_right(tmp_path, compiled):
    path = tmp_path / "row.asc"
    path.write_text("ncols 3\nnrows 1\nxllcorner 100\nyllcorner 200\ncellsize 10\nNODATA_value -9999\n1 -9999 3\n")
    model = dg.Model("cases", space=dg.Earth())
    model.raster("square", ([[1, 2], [3, 4]], (100, 200, 120, 220)), crs="EPSG:3857")
    model.raster("row", path, crs="EPSG:3857")

    @model.setup
    def setup(world, params):
        lon, lat = pyproj.Proj("EPSG:3857")([105, 115, 105, 125], [215, 205, 205, 205], inverse=True)
        world.spawn(Probe, 4, lon=lon, lat=lat)

    @model.behavior(Probe)
    def measure(me, ctx):
        me.value, me.smooth = ctx.layers.square.at(me.lon, me.lat), ctx.layers.row.at(me.lon, me.lat)

    probes = dg.run(model, intervals=1, compiled=compiled).agents(Probe)
    np.testing.assert_array_equal(probes.value, [1, 4, 3, np.nan])
    np.testing.assert_array_equal(probes.smooth, [np.nan, np.nan, 1, 3])


@pytest.mark.parametrize("compiled", [True, False])
def test_on_a_grid_each_agent_reads_its_own_cell(compiled):
    sugar = np.arange(12).reshape(3, 4)
    model = dg.Model("sugar", space=dg.Grid(4, 3, wrap=True))
    model.raster("sugar", sugar)

    @model.setup
    def setup(world, params):
        x, y = world.layers.sugar.random_points(50)
        world.spawn(Probe, 50, x=x, y=y)

    @model.behavior(Probe)
    def measure(me, ctx):
        me.value = ctx.layers.sugar.at(me.x + 1, me.y)

    probes = dg.run(model, intervals=1, compiled=compiled).agents(Probe)
    np.testing.assert_array_equal(probes.value, sugar[probes.y, (probes.x + 1) % 4])


def test_a_run_warns_of_degrees_labelled_as_metres():
    model = dg.Model("mislabelled", space=dg.Earth())
    model.raster("ground", ([[1]], (24, 60, 25, 61)), crs="EPSG:3857")
    model.setup(lambda world, params: world.spawn(Probe, 1))
    with pytest.warns(UserWarning, match="look like degrees"):
        dg.run(model, intervals=0)
