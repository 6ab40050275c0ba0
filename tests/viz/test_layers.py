"""A raster's cells are served at the places where pyproj puts them."""

import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer

from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.raster_files import read_raster

EARTH = Space("earth")


@pytest.fixture
def serve(show):
    def serve(name, source, crs=None, space=EARTH):
        agent = {"id": [0], **{axis: [0.0] for axis in space.axes}}
        return show(space, [agent], layers={name: read_raster(name, source, crs, space)})

    return serve


def centres(header):
    x, y, width, height = header["box"]
    across, down = ((np.arange(header[side]) + 0.5) / header[side] for side in ("width", "height"))
    return np.meshgrid(x + across * width, y + height - down * height)


def test_a_raster_along_the_axes_keeps_its_cells_even_across_the_antimeridian(serve):
    cells = np.array([[1, 2, 3], [4, np.nan, 6]])
    viewer = serve("land_use", (cells, (179, 10, 182, 12)))
    assert viewer.json("")["layers"] == [
        {"name": "land_use", "kind": "raster", "box": [179, 10, 3, 2], "elevation": False}
    ]
    header, values = viewer.raster("land_use")
    assert_array_equal(values, cells)
    assert (header["low"], header["high"]) == (1, 6)


def test_on_a_grid_the_highest_row_comes_first(serve):
    header, values = serve("terrain", np.array([[1, 2], [3, 4]]), space=Space("grid", 2, 2)).raster("terrain")
    assert (header["box"], values.tolist()) == ([-0.5, -0.5, 2, 2], [[3, 4], [1, 2]])


@pytest.mark.parametrize(
    ("crs", "east", "north"), [("EPSG:32635", 300_000, 6_700_000), ("EPSG:32660", 800_000, 500_000)]
)
def test_a_projected_slope_has_its_true_heights(serve, crs, east, north):
    column, row = np.meshgrid(np.arange(80) + 0.5, np.arange(60) + 0.5)
    place = Affine(1000, 0, east, 0, -1000, north)
    viewer = serve("cityDEM", (3 * column + 7 * row, place), crs)
    assert viewer.json("")["layers"][0]["elevation"]
    header, heights = viewer.raster("cityDEM")
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(*centres(header))
    column, row = (x - east) / 1000, (north - y) / 1000
    margin = np.minimum.reduce([column, 80 - column, row, 60 - row])
    assert (margin > 0.5).mean() > 0.8
    assert_allclose(heights[margin > 0.5], (3 * column + 7 * row)[margin > 0.5], atol=0.02)
    assert np.isnan(heights[margin < -0.01]).all()


def test_classes_are_never_blended_and_a_large_raster_is_made_coarser(serve):
    cells = np.random.default_rng(0).choice([10.0, 50.0], (300, 900))
    viewer = serve("demand", (cells, (0, 0, 9, 3)))
    assert not viewer.json("")["layers"][0]["elevation"]
    assert_array_equal(viewer.raster("demand?size=300")[1], cells[1::3, 1::3])


def test_ground_in_feet_is_drawn_in_metres(serve):
    _, values = serve("terrain", (np.full((2, 2), 1000), (0, 0, 1, 1)), "EPSG:4326+8228").raster("terrain")
    assert_allclose(values, 304.8)
