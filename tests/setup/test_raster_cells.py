import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy import ndimage

import dgsim as dg
from dgsim_shared.records import tasks
from dgsim_stdb.export.selection import Selection, export
from dgsim_stdb.runfile.file import RunFile
from stdb.geodata.places import in_setup

VALUES = np.random.default_rng(0).integers(1, 100, (13, 16)).astype(float)
VALUES[np.random.default_rng(1).random(VALUES.shape) < 0.15] = np.nan
TURNED = Affine(28, 31, 800_000, 10, -85, 6_700_000)
PLACES = {
    "turned": (dg.Earth(), (VALUES, TURNED), "EPSG:32635"),
    "polar": (dg.Earth(), (VALUES, (-8e4, -6e4, 8e4, 7e4)), "EPSG:3031"),
    "world": (dg.Earth(), (VALUES, (0, -90, 360, 90)), None),
    "plane": (dg.Plane(32, 13), VALUES, None),
}


class Patch(dg.Agent):
    fuel: float
    around: float
    kind: str


def add_up(me, around, ctx):
    for other in around:
        me.around += other.fuel


def landscape(place, diagonal=True):
    space, source, crs = PLACES[place]
    model = dg.Model("land", space=space)
    model.raster("fuel", source, crs)
    model.setup(lambda world, params: world.cells(Patch, "fuel"))
    model.behavior(Patch, sees=dg.Adjacent(Patch, diagonal=diagonal))(add_up)
    return model


def expected_sums(diagonal, wraps):
    kernel = np.array([[diagonal, 1, diagonal], [1, 0, 1], [diagonal, 1, diagonal]])
    padded = np.pad(np.nan_to_num(VALUES), [(0, 0), (1, 1)], "wrap" if wraps else "constant")
    return np.where(np.isnan(VALUES), np.nan, ndimage.convolve(padded, kernel, mode="constant")[:, 1:-1])


def exported(run, out, **choices):
    with RunFile.open(run.path) as file:
        export(file, out, Selection(**choices), False, lambda *_: None)
    return rasterio.open(out)


@pytest.mark.parametrize(("place", "diagonal"), [("turned", True), ("polar", False), ("world", True), ("plane", True)])
def test_cells_see_their_neighbours_and_go_back_to_the_same_grid(tmp_path, monkeypatch, place, diagonal):
    run = dg.run(landscape(place, diagonal), 1)
    with exported(run, tmp_path / "land.tif") as tiff:
        assert tiff.descriptions == ("fuel", "around")
        np.testing.assert_array_equal(tiff.read(), [VALUES, expected_sums(diagonal, place == "world")])
        assert place != "turned" or (tiff.transform, tiff.crs.to_epsg()) == (TURNED, 32635)
    monkeypatch.setattr(tasks, "SMALL_ROWS", 0)
    assert dg.run(landscape(place, diagonal), 1, chunk_size=3).digest() == run.digest()


def test_a_geotiff_of_several_intervals_and_of_some_cells(tmp_path):
    run = dg.run(landscape("plane"), 2)
    with exported(run, tmp_path / "land.tif", first=1, last=2, where="fuel > 50") as tiff:
        assert tiff.descriptions == ("fuel at 1", "around at 1", "fuel at 2", "around at 2")
        np.testing.assert_array_equal(tiff.read(4), np.where(VALUES > 50, 2 * expected_sums(True, False), np.nan))
    with pytest.raises(dg.InputError, match="holds cells, and not the metrics"):
        exported(run, tmp_path / "metrics.tif", what="metrics")
    assert [path.name for path in tmp_path.iterdir()] == ["land.tif"]


def test_on_a_grid_adjacent_needs_no_raster_and_cells_may_be_shared():
    model = dg.Model("grid", space=dg.Grid(4, 2, wrap=True))
    model.setup(lambda world, _: world.spawn(Patch, 5, x=[0, 0, 3, 3, 1], y=[0, 0, 0, 0, 1], fuel=[1, 2, 4, 8, 16]))
    model.behavior(Patch, sees=dg.Adjacent(Patch, where="fuel != 8"))(add_up)
    assert dg.run(model, 1, compiled=False).agents(Patch).around.tolist() == [20, 20, 3, 3, 3]


def test_what_cannot_be_cells_is_refused():
    model = dg.Model("none", space=dg.Plane(5, 5))
    model.behavior(Patch, sees=dg.Adjacent(Patch))(add_up)
    with pytest.raises(dg.InputError, match=r'Make them with world.cells\(Patch, "NAME"\)'):
        dg.run(model, 1, compiled=False)
    with pytest.raises(dg.InputError, match="finer than the Grid"):
        in_setup(lambda world: world.cells(Patch, "fuel"), dg.Grid(4, 4), [Patch], fuel=("raster", VALUES))
    with pytest.raises(dg.InputError, match="Did you mean 'fuel'"):
        in_setup(lambda world: world.cells(Patch, "fule"), dg.Grid(16, 13), [Patch], fuel=("raster", VALUES))
