import contextlib
import sqlite3
import warnings

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Transformer

import dgsim as dg
from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.raster_files import MAX_CELLS, read_raster
from dgsim_stdb.layer_format import raster_grid
from dgsim_stdb.state.blobs import decode_table, encode_table
from dgsim_worker.layers.raster.layer import Raster

EARTH, PLANE = Space("earth"), Space("plane", 10, 10)
SQUARE = np.array([[1, 2], [3, 4]], np.int16)
BOX = (24, 60, 25, 61)
UTM = Affine(10, 0, 500_000, 0, -10, 6_000_000)


def write(path, bands, transform=UTM, crs="EPSG:32635", **profile):
    bands = bands.reshape(-1, *bands.shape[-2:])
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **profile) as file,
    ):
        file.write(bands)
    return path


def test_a_path_an_open_dataset_and_memory_give_one_table_that_survives_storage(tmp_path):
    path = write(tmp_path / "a.tif", SQUARE)
    with rasterio.open(path) as dataset:
        tables = [read_raster("a", source, None, EARTH) for source in (path, str(path), dataset)]
    tables.append(read_raster("a", (SQUARE, UTM), 32635, EARTH))
    tables.append(read_raster("a", (SQUARE.tolist(), (500_000, 5_999_980, 500_020, 6_000_000)), "EPSG:32635", EARTH))
    for table in tables:
        stored = decode_table([encode_table(table)])
        assert set(stored) == {"cells", "grid", "transform", "crs"}
        np.testing.assert_array_equal(stored["cells"], SQUARE)
        np.testing.assert_array_equal(stored["grid"], tables[0]["grid"])


@pytest.mark.parametrize(
    ("value", "dtype"), [(0.5, "f4"), (2**24, "f4"), (2**24 + 1, "f8"), (0.1, "f8"), (1e300, "f8")]
)
def test_cells_are_narrow_only_when_nothing_is_lost(value, dtype):
    cells = read_raster("a", (np.array([[value, np.nan]]), BOX), None, EARTH)["cells"]
    assert (cells.dtype, float(cells[0, 0])) == (dtype, value)


def test_nodata_is_masked_before_scale_and_offset_apply(tmp_path):
    path = write(tmp_path / "a.tif", SQUARE, nodata=2)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [0.5], [100]
    np.testing.assert_array_equal(read_raster("a", path, None, EARTH)["cells"], [[100.5, np.nan], [101.5, 102]])


@pytest.mark.parametrize("nodata", ["-9999", "NaN", "nan"])
def test_an_ascii_grid_loads_with_either_spelling_of_nodata(tmp_path, nodata):
    path = tmp_path / "a.asc"
    path.write_text(f"ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value {nodata}\n1 {nodata} 3\n")
    np.testing.assert_array_equal(read_raster("a", path, "EPSG:4326", EARTH)["cells"], [[1, np.nan, 3]])


def test_masked_and_infinite_cells_are_nodata_and_the_source_is_left_alone():
    source = np.ma.array([[1.0, 2.0, np.inf]], mask=[[False, True, False]])
    np.testing.assert_array_equal(read_raster("a", source, None, PLANE)["cells"], [[1, np.nan, np.nan]])
    assert source.data.tolist() == [[1, 2, np.inf]]


def test_of_several_bands_the_first_is_read_with_a_warning(tmp_path):
    path = write(tmp_path / "a.tif", np.array([SQUARE, -SQUARE]))
    with pytest.warns(UserWarning, match="2 bands, and only the first"):
        np.testing.assert_array_equal(read_raster("a", path, None, EARTH)["cells"], SQUARE)


def test_degrees_labelled_as_metres_get_a_warning_and_crs_mends_them(tmp_path):
    path = write(tmp_path / "a.tif", SQUARE, Affine(0.5, 0, 24, 0, -0.5, 61), "EPSG:3857")
    with pytest.warns(UserWarning, match="look like degrees"):
        read_raster("a", path, None, EARTH)
    with warnings.catch_warnings(action="error"):
        grid = read_raster("a", path, "EPSG:4326", EARTH)["grid"]
    assert tuple(grid[raster_grid.WEST : raster_grid.NORTH + 1]) == BOX


def test_cells_beyond_the_edge_of_the_map_get_a_warning():
    with pytest.warns(UserWarning, match="beyond the edge of the map"):
        read_raster("a", (np.ones((9, 9)), (19.9e6, 0, 20.2e6, 1e5)), "EPSG:3857", EARTH)


def test_a_torn_projection_is_refused():
    with pytest.raises(InputError, match="Reproject"), warnings.catch_warnings(action="ignore"):
        read_raster("a", (np.ones((200, 400)), (-2e7, -8e6, 2e7, 8e6)), "+proj=igh +datum=WGS84", EARTH)


def test_too_many_cells_are_refused_before_they_are_read(tmp_path):
    path = tmp_path / "huge.vrt"
    path.write_text('<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand band="1"/></VRTDataset>')
    for source in (path, (np.broadcast_to(1.0, (900_000, 900_000)), BOX)):
        with pytest.raises(InputError, match=f"900,000 by 900,000 cells, and a layer may have {MAX_CELLS:,}"):
            read_raster("a", source, None, EARTH)


def test_the_largest_layer_fits_in_a_redis_value():
    assert MAX_CELLS * 8 + raster_grid.MAX_NODES * 16 + 1000 < 512 * 10**6


def test_bad_files_are_refused_by_name(tmp_path):
    (tmp_path / "notes.tif").write_text("no raster")
    whole = write(tmp_path / "whole.tif", np.ones((200, 200))).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    write(tmp_path / "nocrs.tif", SQUARE, crs=None)
    write(tmp_path / "picture.tif", SQUARE, transform=None, crs=None)
    write(tmp_path / "empty.tif", SQUARE * 0, nodata=0)
    for name, cause in {
        "absent.tif": "there is no file",
        "notes.tif": "can't be read as a raster",
        "cut.tif": "damaged or incomplete",
        "nocrs.tif": "no coordinate system.*crs=",
        "picture.tif": "does not say where it lies",
        "empty.tif": "every cell is nodata",
    }.items():
        with pytest.raises(InputError, match=f"Raster 'ground' .*{name}.*{cause}"):
            read_raster("ground", tmp_path / name, None, EARTH)


def test_gdals_virtual_paths_are_not_files(tmp_path):
    with rasterio.MemoryFile(write(tmp_path / "a.tif", SQUARE).read_bytes()) as virtual:
        assert virtual.open().count == 1
        with pytest.raises(InputError, match="local file"):
            read_raster("a", virtual.name, None, EARTH)


@pytest.mark.parametrize(
    ("source", "crs", "space", "cause"),
    [
        ((SQUARE, BOX), "EPSG:999999", EARTH, "not a known coordinate system"),
        ((SQUARE, BOX), "EPSG:4978", EARTH, "not a map of the Earth"),
        ((SQUARE, BOX), "IAU_2015:49900", EARTH, "nowhere on Earth"),
        ((SQUARE, (1e9, 1e9, 2e9, 2e9)), "EPSG:32635", EARTH, "nowhere on Earth"),
        ((SQUARE, UTM), None, EARTH, "should be in degrees.*crs="),
        ((SQUARE, (30, 120, 31, 121)), None, EARTH, "longitude comes first"),
        ((SQUARE, (170, 0, -170, 1)), None, EARTH, "let east pass 180"),
        ((SQUARE, (0, 0, np.inf, 1)), None, EARTH, "cells of no size"),
        ((SQUARE, (0, 1)), None, EARTH, "its place is"),
        ((SQUARE, Affine(1, 1, 0, 1, 1, 0)), None, EARTH, "cells of no size"),
        (SQUARE, None, EARTH, "where on Earth"),
        (None, None, EARTH, "It got None"),
        (np.ones((2, 2, 2)), None, PLANE, r"shape \(2, 2, 2\)"),
        (np.ones((0, 2)), None, PLANE, r"shape \(0, 2\)"),
        ([[1], [2, 3]], None, PLANE, "one length"),
        ([["a"]], None, PLANE, "real numbers"),
        (SQUARE, "EPSG:4326", PLANE, "Drop crs="),
        (SQUARE, None, Space("none"), "needs a space"),
    ],
)
def test_bad_sources_are_refused_with_the_cause(source, crs, space, cause):
    with pytest.raises(InputError, match=cause):
        read_raster("a", source, crs, space)


@pytest.mark.parametrize(
    "header",
    [
        "ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1",
        "north: 1\nsouth: 0\neast: 2\nwest: 0\nrows: 1\ncols: 2",
    ],
)
@pytest.mark.parametrize("cells", [[12345678901, 0.1], [12345678901, 1]])
def test_a_grid_of_text_keeps_its_digits(tmp_path, header, cells):
    (path := tmp_path / "a.asc").write_text(f"{header}\n{cells[0]} {cells[1]}\n")
    assert read_raster("a", path, "EPSG:4326", EARTH)["cells"].tolist() == [cells]


def test_digits_that_gdal_has_dropped_get_a_warning(tmp_path):
    (tmp_path / "a.xyz").write_text("0 1 1\n1 1 0.1\n0 0 3\n1 0 4\n")
    with pytest.warns(UserWarning, match="keeps 7 digits"):
        read_raster("a", tmp_path / "a.xyz", "EPSG:4326", EARTH)


def test_whole_numbers_that_no_float_holds_are_refused_unless_they_are_nodata(tmp_path):
    cells = np.array([[2**60, -(2**53) - 1]])
    for source in (write(tmp_path / "a.tif", cells), (cells, UTM)):
        with pytest.raises(InputError, match="holds -9007199254740993, and cells are 64-bit floats"):
            read_raster("a", source, 32635, EARTH)
    masked = read_raster("a", (np.ma.masked_less(cells, 0), UTM), 32635, EARTH)["cells"]
    np.testing.assert_array_equal(masked, [[2**60, np.nan]])


US_FOOT = 1200 / 3937


@pytest.mark.parametrize(("unit", "metres"), [("FEET", US_FOOT), ("METERS", 1), ("NO", 1)])
def test_an_old_projection_file_gives_the_heights_unit(tmp_path, unit, metres):
    (path := tmp_path / "a.asc").write_text("ncols 2\nnrows 1\nxllcorner 500000\nyllcorner 4500000\ncellsize 9\n1 2\n")
    path.with_suffix(".prj").write_text(
        f"Projection UTM\nZone 18\nDatum NAD83\nZunits {unit}\nUnits METERS\nParameters\n"
    )
    assert read_raster("a", path, None, EARTH)["grid"][raster_grid.HEIGHT_M] == metres


@pytest.mark.parametrize(
    ("own", "unit", "given", "metres"),
    [
        ("EPSG:26918+6360", None, None, US_FOOT),
        ("EPSG:26918+6360", None, "EPSG:26918", US_FOOT),
        ("EPSG:26918", None, "EPSG:26918+8228", 0.3048),
        ("EPSG:26918+6360", None, "EPSG:26918+5703", 1),
        ("EPSG:26918+6358", None, None, -US_FOOT),
        ("EPSG:26918", "Feet", None, 0.3048),
        ("EPSG:26918", "ft NAVD88", None, 0.3048),
        ("EPSG:26918", "feet (US)", None, US_FOOT),
        ("EPSG:26918", "survey feet above sea level", None, US_FOOT),
        ("EPSG:26918", "decimeters", None, 0.1),
        ("EPSG:26918", "dm", None, 0.1),
        ("EPSG:26918", "m/m", None, 1),
        ("EPSG:26918", "cm", None, 0.01),
        ("EPSG:26918", "people", None, 1),
    ],
)
def test_slopes_and_sight_lines_are_in_metres_whatever_the_heights_unit(tmp_path, own, unit, given, metres):
    ridge_m = np.tile([0.0, 10, 20, 30, 20, 10, 0], (3, 1))
    place = Affine(10, 0, 500_000, 0, -10, 4_500_000)
    with rasterio.open(path := write(tmp_path / "a.tif", ridge_m / metres, place, own), "r+") as file:
        if unit:
            file.units = [unit]
    ground = Raster(read_raster("a", path, given, EARTH), EARTH)
    lon, lat = Transformer.from_crs(26918, 4326, always_xy=True).transform(500_005 + 10 * np.arange(7), [4_499_985] * 7)
    assert ground.at(lon[3], lat[3]) == 30 / metres
    assert ground.slope(lon[1], lat[1]) == pytest.approx(45, abs=0.02)
    assert [ground.visible(lon[0], lat[0], eye, lon[6], lat[6], eye) for eye in (29.9, 30.1)] == [False, True]


@pytest.mark.parametrize(("crs", "expected"), [("EPSG:32635", 1), ("EPSG:32635+8228", 2)])
def test_only_a_run_with_heights_in_another_unit_is_of_format_2_and_so_is_its_fork(tmp_path, crs, expected):
    model = dg.Model("hills", space=dg.Earth())
    model.raster("ground", (SQUARE, UTM), crs)
    run = dg.run(model, 1, out=tmp_path / "a.dgsim")
    for path in (run.path, run.fork(at=0, out=tmp_path / "b.dgsim").path):
        with contextlib.closing(sqlite3.connect(path)) as file:
            assert file.execute("PRAGMA user_version").fetchone() == (expected,)
