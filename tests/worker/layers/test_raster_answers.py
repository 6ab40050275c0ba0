import itertools
import math

import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from scipy import ndimage, stats

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.raster_files import read_raster
from dgsim_worker.layers.raster.layer import Raster
from surroundings import real_data

EARTH = Space("earth")
GEOD = pyproj.Geod(ellps="WGS84")
ROWS, COLUMNS = 300, 400
NAN = math.nan


def raster(source, crs=None, space=EARTH, layers=None):
    return Raster(read_raster("test", source, crs, space), space, np.random.default_rng(1), layers)


def north_up(west, north, size):
    return Affine(size, 0, west, 0, -size, north)


MAPS = {
    "utm": ("EPSG:32717", north_up(794_000, 8_935_000, 30)),
    "half-metre cells": ("EPSG:3067", north_up(385_000, 6_672_000, 0.5)),
    "feet": ("EPSG:2263", north_up(980_000, 200_000, 100)),
    "rotated": ("EPSG:32633", north_up(500_000, 5e6, 50) @ Affine.rotation(33)),
    "south up": ("EPSG:32633", Affine(50, 0, 500_000, 0, 20, 5e6)),
    "datum shift": ("EPSG:27700", north_up(400_000, 300_000, 50)),
    "shift in the definition": ("+proj=utm +zone=33 +ellps=bessel +towgs84=600,70,400", north_up(5e5, 5e6, 10)),
    "with heights": ("EPSG:7415", north_up(120_000, 487_000, 5)),
    "antimeridian": ("EPSG:32760", north_up(750_000, 8_150_000, 500)),
    "conic over the antimeridian": ("EPSG:3338", north_up(-2.3e6, 2.4e6, 8000)),
    "south pole": ("EPSG:3031", north_up(-2e6, 1.5e6, 10_000)),
    "north pole, off centre": ("EPSG:3413", north_up(-3000, 5000, 100)),
    "beside the pole": ("EPSG:3031", north_up(-200_000, -20_000, 1000)),
    "world": ("EPSG:3857", north_up(-20037508.342789244, 15e6, 20037508.342789244 / 200)),
    "degrees": ("EPSG:4326", north_up(24, 61, 0.001)),
    "degrees past 180": ("EPSG:4326", north_up(178, -15, 0.01)),
    "0 to 360": ("EPSG:4326", Affine(0.9, 0, 0, 0, -0.6, 90)),
    "degrees on another datum": ("EPSG:4301", north_up(139.5, 35.8, 0.0003)),
    "grads from Paris": ("EPSG:4807", north_up(0, 54, 0.001)),
}
on_every_map = pytest.mark.parametrize(("crs", "transform"), MAPS.values(), ids=MAPS)


def positions(crs, transform, column, row):
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*(transform @ (column, row)))


def places(n=2000, margin=0.51):
    rng = np.random.default_rng(0)
    return rng.uniform(margin, COLUMNS - margin, n), rng.uniform(margin, ROWS - margin, n)


def centres():
    return np.meshgrid(np.arange(COLUMNS) + 0.5, np.arange(ROWS) + 0.5)


@on_every_map
def test_a_position_is_placed_within_a_thousandth_of_a_cell_of_pyproj(crs, transform):
    lon, lat = positions(crs, transform, *places())
    for ramp, expected in zip(centres(), places(), strict=True):
        assert np.abs(raster((ramp, transform), crs).interpolate(lon, lat) - expected).max() < 1.5e-3


@on_every_map
def test_the_raster_ends_at_its_rim_and_within_its_bounds(crs, transform):
    layer = raster((np.ones((ROWS, COLUMNS)), transform), crs)
    west, south, east, north = layer.bounds
    column, row = places(500, margin=0.01)
    inner = [(column, 0 * row + 0.01), (column, 0 * row + ROWS - 0.01), (0 * row + 0.01, row)]
    lon, lat = positions(crs, transform, *np.hstack(inner))
    assert (layer.at(lon, lat) == 1).all()
    assert -180 <= west < 180
    assert (((lon - west) % 360 <= east - west) & (south <= lat) & (lat <= north)).all()
    assert np.isnan(layer.at(*positions(crs, transform, column, 0 * row - 0.01))).all()


@on_every_map
def test_slope_is_in_true_metres_whatever_the_projection(crs, transform):
    column, row = np.array([133.5, 250.5, 380.5]), np.array([60.5, 140.5, 250.5])
    for lon, lat, j, i in zip(*positions(crs, transform, column, row), column, row, strict=True):
        # A cone about a far point rises by the same amount for every metre over the ground.
        apex = GEOD.fwd(lon, lat, 50, 3e6)[:2]
        near = np.s_[int(i) - 1 : int(i) + 2, int(j) - 1 : int(j) + 2]
        around = positions(crs, transform, *(axis[near] for axis in centres()))
        cells = np.zeros((ROWS, COLUMNS))
        cells[near] = 0.5 * GEOD.inv(*around, np.full((3, 3), apex[0]), np.full((3, 3), apex[1]))[2]
        assert raster((cells, transform), crs).slope(lon, lat) == pytest.approx(math.degrees(math.atan(0.5)), abs=0.02)


@on_every_map
def test_random_points_fall_evenly_by_ground_area_on_cells_with_data(crs, transform):
    blocks = np.arange(12.0).reshape(3, 4)
    blocks[1, 1] = NAN
    layer = raster((np.kron(blocks, np.ones((100, 100))), transform), crs)
    along = np.linspace(0, 100, 200, endpoint=False)
    rim = np.hstack(
        [(along, 0 * along), (0 * along + 100, along), (100 - along, 0 * along + 100), (0 * along, 100 - along)]
    )
    areas = [
        abs(GEOD.polygon_area_perimeter(*positions(crs, transform, rim[0] + 100 * j, rim[1] + 100 * i))[0])
        for i, j in np.argwhere(~np.isnan(blocks))
    ]
    lon, lat = layer.random_points(5000)
    counts = np.delete(np.bincount(layer.at(lon, lat).astype(int), minlength=12), 5)
    assert np.abs(lon).max() <= 180
    assert stats.chisquare(counts, np.array(areas) / sum(areas) * 5000).pvalue > 1e-3


def test_a_world_map_with_empty_corners_is_followed_wherever_it_has_data():
    transform = Affine(18_041_000 / 200, 0, -18_041_000, 0, -60_000, 9e6)
    lon, lat = positions("ESRI:54009", transform, *centres())
    numbers = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS)
    land = np.abs(lat) < 85
    layer = raster((np.where(land, numbers, NAN), transform), "ESRI:54009")
    np.testing.assert_array_equal(layer.at(lon[land], lat[land]), numbers[land])


def test_a_projected_square_gives_its_corner_cells():
    transform = north_up(100, 220, 10)
    layer = raster(([[1, 2], [3, 4]], transform), "EPSG:3857")
    to_degrees = pyproj.Transformer.from_crs(3857, 4326, always_xy=True).transform
    assert (layer.at(*to_degrees(105, 215)), layer.at(*to_degrees(115, 205))) == (1, 4)
    flat = raster(([[1, 2], [3, 4]], transform), space=Space("plane", 300, 300))
    assert (flat.at(105, 215), flat.at(115, 205)) == (1, 4)


def test_a_real_desert_agrees_with_rasterio_and_with_sobel_slopes():
    layer = raster(dem := real_data("mongon_desert_dem.tif"))
    lon, lat = layer.random_points(2000)
    with rasterio.open(dem) as file:
        x, y = pyproj.Transformer.from_crs(4326, file.crs, always_xy=True).transform(lon, lat)
        np.testing.assert_array_equal(layer.at(lon, lat), np.ravel(list(file.sample(zip(x, y, strict=True)))))
        cells, (column, row) = file.read(1).astype(float), ~file.transform @ (x, y)
        cell_m = file.res[0] / pyproj.Proj(file.crs).get_factors(lon[0], lat[0]).meridional_scale
    smooth = ndimage.map_coordinates(cells, [row - 0.5, column - 0.5], order=1, mode="nearest")
    np.testing.assert_allclose(layer.interpolate(lon, lat), smooth, atol=0.01)
    slopes = np.degrees(np.arctan(np.hypot(ndimage.sobel(cells, 0), ndimage.sobel(cells, 1)) / 8 / cell_m))
    inner = (np.minimum(column, row) > 1) & (np.maximum(column, row) < 116)
    np.testing.assert_allclose(
        layer.slope(lon, lat)[inner], slopes[row.astype(int), column.astype(int)][inner], atol=0.01
    )


def test_a_bare_array_is_indexed_y_then_x():
    array = np.arange(6).reshape(2, 3)
    y, x = np.indices(array.shape)
    grid, plane = raster(array, space=Space("grid", 3, 2)), raster(array, space=Space("plane", 3, 2))
    for values in (grid.at(x, y), grid.interpolate(x, y), plane.at(x, y), plane.interpolate(x + 0.5, y + 0.5)):
        np.testing.assert_array_equal(values, array)
    assert (grid.bounds, plane.bounds) == ((-0.5, -0.5, 2.5, 1.5), (0, 0, 3, 2))
    assert plane.at(3, 2) == 5  # where a move stops
    assert math.isnan(grid.at(3, 0))


def test_nodata_is_nan_and_does_not_spread_to_its_neighbours():
    y, x = np.indices((5, 5)) + 0.5
    cells = 3 * x + 4 * y
    cells[2, 2] = NAN
    layer = raster(cells, space=Space("plane", 5, 5))
    np.testing.assert_allclose(layer.slope(x, y), cells * 0 + math.degrees(math.atan(5)))
    np.testing.assert_array_equal(layer.interpolate(x, y), cells)
    assert layer.interpolate(1.9, 2.5) == cells[2, 1]
    assert math.isnan(layer.interpolate(2.1, 2.5))


def test_a_raster_that_closes_up_has_no_seam():
    world = raster(([[0, 2, 4, 10]], (-180, -90, 180, 90)))
    assert world.interpolate(180, 0) == world.interpolate(-180, 0) == 5
    torus = raster(np.array([[0, 2, 4, 10]]).T, space=Space("plane", 1, 4, wrap=True))
    assert (torus.interpolate(0.5, 0), torus.at(0.5, -0.5)) == (5, 10)


def test_sight_takes_the_short_way_over_a_seam():
    cells = np.zeros((1, 3600))
    cells[0, 1800] = 9000
    for wall_at_seam in (False, True):
        walled = np.roll(cells, 1800 * wall_at_seam)
        assert raster((walled, (-180, -1, 180, 1))).visible(179.8, 0, 500, -179.7, 0, 500) != wall_at_seam
        assert raster(walled, space=Space("plane", 3600, 9, wrap=True)).visible(3590, 1, 2, 9, 1, 2) != wall_at_seam


def test_sight_follows_the_great_circle_over_the_pole():
    cells = np.zeros((100, 360))
    level = raster((cells, (-180, 89, 180, 90)))
    cells[:2] = 500
    assert level.visible(0, 89.9, 100, 180, 89.9, 100)
    assert not raster((cells, (-180, 89, 180, 90))).visible(0, 89.9, 100, 180, 89.9, 100)


@pytest.mark.parametrize("azimuth", [0, 60, 90])
def test_the_horizon_hides_what_is_beyond_it(azimuth):
    sea = raster((np.zeros((400, 400)), (10, 50, 12, 52)))
    horizon_m = math.sqrt(2 * 6_371_000 * 20) + math.sqrt(2 * 6_371_000 * 100)
    for share, seen in ((0.99, True), (1.01, False)):
        assert sea.visible(10.5, 50.5, 20, *GEOD.fwd(10.5, 50.5, azimuth, share * horizon_m)[:2], 100) is seen


def test_a_wall_of_one_cell_blocks_sight_up_to_its_top_and_unknown_ground_does_not():
    cells = np.zeros((50, 50))
    cells[:, 25] = 10
    cells[40:, 25] = NAN
    layer = raster(cells, space=Space("plane", 50, 50))
    assert [layer.visible(3.3, 7.1, h, 44.7, 31.9, h) for h in (9.99, 10.01)] == [False, True]
    assert layer.visible(3, 45, 0, 44, 46, 0)
    assert layer.visible(3, 7, 1, 60, 7, 1)


def test_sight_agrees_with_a_dense_profile_and_is_the_same_from_both_ends():
    rng = np.random.default_rng(2)
    crs, transform = MAPS["rotated"]
    cells = ndimage.gaussian_filter(rng.normal(0, 800, (ROWS, COLUMNS)), 6)
    layer = raster((cells, transform), crs)
    start = np.array(places(400, margin=50))
    end = start + rng.uniform(-45, 45, start.shape)
    a, b = positions(crs, transform, *start), positions(crs, transform, *end)
    t = np.linspace(0, 1, 2000)[:, None]
    column, row = start[:, None] + t * (end - start)[:, None] - 0.5
    ground = ndimage.map_coordinates(cells, [row, column], order=1)
    line = (1 - t) * (ground[0] + 5) + t * (ground[-1] + 20) - t * (1 - t) * GEOD.inv(*a, *b)[2] ** 2 / 2 / 6_371_000
    clearance = (line - ground).min(axis=0)
    seen, decided = layer.visible(*a, 5, *b, 20), np.abs(clearance) > 0.2
    assert 0.2 < seen.mean() < 0.8 < decided.mean()
    np.testing.assert_array_equal(seen[decided], clearance[decided] > 0)
    np.testing.assert_array_equal(seen, layer.visible(*b, 20, *a, 5))


@pytest.mark.parametrize("name", ["utm", "south pole", "world", "degrees"])
def test_wild_positions_have_no_value_and_block_nothing(name):
    crs, transform = MAPS[name]
    layer = raster((np.ones((ROWS, COLUMNS)), transform), crs)
    x, y = np.array(list(itertools.product([NAN, math.inf, -1e308, 1e19, 0], [NAN, -math.inf, 1e308, 91, -91]))).T
    lon, lat = positions(crs, transform, 10, 10)
    for method in (layer.at, layer.interpolate, layer.slope):
        assert np.isnan(method(x, y)).all()
        assert np.isnan(method([NAN, math.inf], lat)).all()
    assert layer.visible(lon, lat, 0, x, y, 0).all()


def test_numbers_give_plain_numbers_with_the_same_bits_as_arrays():
    crs, transform = MAPS["utm"]
    layer = raster((np.random.default_rng(0).random((ROWS, COLUMNS)), transform), crs)
    lon, lat = layer.random_points(20)
    for method in (layer.at, layer.interpolate, layer.slope):
        assert method(lon, lat).tolist() == [method(x, y) for x, y in zip(lon, lat, strict=True)]
        assert type(method(lon[0], lat[0])) is float
        assert method(lon[:, None], lat[:3]).shape == (20, 3)
        assert method([], []).shape == (0,)


def test_weighted_points_follow_each_cells_value_where_the_raster_has_data():
    people = raster(([[1, 3, 0, 50], [6, NAN, 0, 50]], (0, 0, 4, 80)))
    land = raster(([[0, 1, 2, NAN], [3, 4, 5, NAN]], (0, 0, 4, 80)), layers={"people": people})
    for weight in ("people", people):
        counts = np.bincount(land.at(*land.random_points(5000, weight=weight)).astype(int), minlength=6)
        assert not counts[[2, 4, 5]].any()
        assert stats.chisquare(counts[[0, 1, 3]], [500, 1500, 3000]).pvalue > 1e-3


def test_a_small_raster_can_be_weighted_by_a_worldwide_one():
    world = raster((np.tile(np.arange(360) % 2 * 2 + 1, (180, 1)), (-180, -90, 180, 90)))
    lon, _ = raster(([[1]], (24.999, 60.1, 25.001, 60.102))).random_points(4000, weight=world)
    assert (lon > 25).mean() == pytest.approx(0.75, abs=0.03)


def test_random_points_on_a_grid_are_its_cells():
    x, y = raster([[1, NAN, 1], [NAN, 1, NAN]], space=Space("grid", 3, 2)).random_points(100)
    assert x.dtype == y.dtype == np.int64
    assert set(zip(x.tolist(), y.tolist(), strict=True)) == {(0, 0), (2, 0), (1, 1)}


def test_random_points_refuses_what_it_cannot_do():
    box = (0, 0, 2, 1)
    layer = raster(([[1, NAN]], box), layers={"people": raster(([[0, 1]], box))})
    for arguments, cause in [
        ((-1,), "whole number"),
        ((5, "peple"), "Did you mean 'people'"),
        ((5, np.ones(2)), "raster layer or its name"),
        ((5, raster(([[-1, 1]], box))), "can't be negative"),
        ((5, raster(([[1]], (50, 0, 51, 1)))), "overlap"),
        ((5, "people"), "overlap"),
    ]:
        with pytest.raises(InputError, match=cause):
            layer.random_points(*arguments)
    with pytest.raises(InputError, match="only in setup"):
        Raster(read_raster("test", ([[1, 2]], box), None, EARTH), EARTH).random_points(1)
