from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine

import dgsim as dg
from cli.command import dgsim
from surroundings import real_data

WILD, FARM, TOWN, WATER = range(4)


def raster_file(path, cells, size):
    transform = Affine(size, 0, 500_000, 0, -size, 3_000_000)
    with rasterio.open(path, "w", "GTiff", *cells.shape[::-1], 1, "EPSG:32633", transform, cells.dtype, 0) as file:
        file.write(cells, 1)
    return path


def exported_use(run, like):
    """The last interval's uses as a GIS reads them, once it has checked that they lie on the input's grid."""
    out = Path(run.path).with_suffix(".tif")
    dgsim(None, "export", run.path, out, "--type", "Cell")
    with rasterio.open(out) as result, rasterio.open(like) as source:
        assert (result.crs, result.shape) == (source.crs, source.shape)
        assert result.transform.almost_equals(source.transform)
        return result.read(next(band for band, name in enumerate(result.descriptions, 1) if "use" in name))


def test_the_town_grows_as_planned_and_the_farmland_keeps_its_area():
    run = dg.run("land-use", 12, keep_every=12)
    first, last, metrics = run.agents("Cell", at=0), run.agents("Cell"), run.metrics()
    assert (np.bincount(last.use) - np.bincount(first.use)).tolist() == [-480, 0, 480, 0]
    assert metrics.farm.nunique() == 1 and set(np.diff(metrics.town)) == {40}
    assert ((first.use == FARM) & (last.use == TOWN)).sum() > 100
    assert last.slope[last.changed > 0].mean() < first.slope[first.use == WILD].mean() / 2


def test_the_export_lines_up_with_a_cover_map_and_steep_ground_stays_wild(tmp_path):
    cliff = 100 + np.tile(np.maximum(np.arange(150.0) - 100, 0) * 10, (90, 1))  # 45 degrees, from 1,000 m east
    cover = np.full((30, 50), 10, np.uint8)
    cover[:4, :9], cover[20:, :5], cover[10:14, 20:30], cover[12, 31] = 0, 80, 40, 50
    files = {
        "terrain": raster_file(tmp_path / "dem.tif", cliff, 10),
        "cover": raster_file(tmp_path / "a.tif", cover, 30),
    }
    run = dg.run("land-use", 10, params=files | {"codes": (40, 50, 80), "growth": 5}, out=tmp_path / "run.dgsim")
    use = exported_use(run, files["cover"])
    assert np.array_equal(np.isnan(use), cover == 0) and np.array_equal(use == WATER, cover == 80)
    assert use[12, 31] == TOWN and ((use == TOWN).sum(), (use == FARM).sum()) == (51, 40)
    assert (use[:, 34:] == WILD).all()
    with pytest.raises(dg.InputError, match="needs a `terrain` of the same place"):
        dg.run("land-use", 0, params={"cover": files["cover"]})


def test_a_real_mountain_is_settled_on_its_own_grid(tmp_path):
    dem = real_data("mongon_desert_dem.tif")
    use = exported_use(dg.run("land-use", 10, params={"terrain": dem}, out=tmp_path / "run.dgsim"), dem)
    with rasterio.open(dem) as file:
        slope = np.hypot(*np.gradient(file.read(1).astype(float), file.res[0]))
    assert slope[use == TOWN].mean() < 0.6 * slope.mean()
