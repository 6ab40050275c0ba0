"""Files as other programs write them: their encodings, their long numbers, their shapes and their names."""

import json
import shutil

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

import dgsim as dg
from dgsim_stdb.geodata.gis_files import _check_sidecars
from stdb.geodata.places import layer, loaded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LONG, ODD = 5221366315540807681, 2**53 + 1
SQUARES = [shapely.box(n, 0, n + 1, 1) for n in range(3)]
FORMATS = ["csv", "gpkg", "geojson", "shp", "fgb", "parquet", "geoparquet", "frame", "objects", "categories"]


class Site(dg.Agent):
    name: str = ""
    code: int = 0
    share: float = 0.0


def squares(folder, suffix, encoding=None, **columns):
    """A source with a square for each row. A column is an Arrow array, so that no library makes floats of it."""
    table, path = pa.table(columns), folder / f"sites.{suffix}"
    shapes = SQUARES[: len(table)]
    with_shapes = table.append_column("geometry", pa.array(shapely.to_wkb(shapes)))
    frame = gpd.GeoDataFrame(table.to_pandas(types_mapper=pd.ArrowDtype), geometry=shapes, crs=4326)
    match suffix:
        case "frame":
            return frame
        case "objects" | "categories":
            made = {name: pd.Series(values.to_pylist(), dtype=object) for name, values in columns.items()}
            return frame.assign(**made).astype(dict.fromkeys(made, "category" if suffix == "categories" else object))
        case "csv":
            frame.to_csv(path, index=False, encoding=encoding)
        case "parquet":
            pq.write_table(with_shapes, path)
        case "geoparquet":
            about = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
            pq.write_table(with_shapes.replace_schema_metadata({"geo": json.dumps(about)}), path)
        case _:
            options = {"SPATIAL_INDEX": "NO"} if suffix == "fgb" else {}  # which would sort the rows
            shape = {"geometry_name": "geometry", "geometry_type": "Polygon", "crs": "EPSG:4326"}
            pyogrio.write_arrow(with_shapes, path, encoding=encoding, layer_options=options, **shape)
    return path


def written(folder, content, name="sites.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("suffix", FORMATS)
def test_whole_numbers_keep_all_64_bits_also_beside_a_gap(tmp_path, suffix):
    codes = [LONG, 2**63 - 2, -LONG]
    source = squares(tmp_path, suffix, code=pa.array(codes), name=pa.array([617700169958293503, None, 7]))
    sites = loaded(Site, source, crs=4326)
    assert sites.code.tolist() == codes and sites.name.tolist() == ["617700169958293503", "", "7"]
    if suffix not in ("objects", "categories"):  # which a layer keeps as text in any case
        with pytest.warns(UserWarning, match="'name' is kept as text.*can't be missing"):
            rows = layer("polygons", source, crs=4326).rows
        assert rows.code.tolist() == codes and rows.name.tolist() == ["617700169958293503", "", "7"]


@pytest.mark.parametrize(
    "cells", [[f"{ODD}", "2.0"], [f"{ODD}.00", "2e0"], ["9 007 199 254 740 993", "+2"], [f'"{ODD},0"', '"2,0"']]
)
def test_a_long_number_is_exact_whatever_stands_below_it(tmp_path, cells):
    path = written(tmp_path, "lon,lat,code\n" + "".join(f"1,2,{cell}\n" for cell in cells))
    assert loaded(Site, path).code.tolist() == [ODD, 2]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_long_number_in_geojson_is_exact_above_a_float(tmp_path, zipped):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}}
    features = [point | {"properties": {"code": code, "share": code * 1.0}} for code in (ODD, 2.0)]
    (inner := tmp_path / "inner").mkdir()
    path = written(inner, json.dumps({"type": "FeatureCollection", "features": features}), "a.geojson")
    sites = loaded(Site, shutil.make_archive(tmp_path / "a", "zip", inner) if zipped else path)
    assert sites.code.tolist() == [ODD, 2] and sites.share.tolist() == [2.0**53, 2]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "frame"])
def test_a_number_past_63_bits_never_wraps_round(tmp_path, suffix):
    source = squares(tmp_path, suffix, cell=pa.array([2**64 - 1, 1], pa.uint64()))
    assert loaded(Site, source, crs=4326, columns={"name": "cell"}).name.tolist() == [str(2**64 - 1), "1"]
    with pytest.raises(dg.InputError, match=f"code can't be {2**64 - 1}. That does not fit in int64"):
        loaded(Site, source, crs=4326, columns={"code": "cell"})
    with pytest.warns(UserWarning, match="'cell' is kept as text.*so large"):
        assert layer("polygons", source, crs=4326).rows.cell.tolist() == [str(2**64 - 1), "1"]


def test_large_floats_stay_floats_in_a_layer(tmp_path):
    path = written(tmp_path, f'WKT,mass,debt\n"{SQUARES[0]}",5.97e24,{10**18}\n"{SQUARES[1]}",1,\n')
    rows = layer("polygons", path, crs=4326).rows
    np.testing.assert_array_equal([rows.mass, rows.debt], [[5.97e24, 1], [1e18, np.nan]])


def test_a_workbook_keeps_long_numbers_as_text_and_is_doubted_where_it_has_made_floats_of_them(tmp_path):
    book = openpyxl.Workbook()
    for row in [["lon", "lat", "code", "name", "rounded"], [1, 2, str(LONG), "00100", LONG], [1, 2, 2, 12345, "x"]]:
        book.active.append(row)
    book.save(path := tmp_path / "sites.xlsx")
    assert loaded(Site, path)[["code", "name"]].values.tolist() == [[LONG, "00100"], [2, "12345"]]
    with pytest.warns(UserWarning, match="'rounded' has a float of over 15 digits in row 2"):
        loaded(Site, path, columns={"name": "rounded"})
    with pytest.warns(UserWarning, match="'code' has a float of over 15 digits in row 0"):
        loaded(Site, pd.DataFrame({"lon": 1, "lat": 2, "code": [float(LONG)]}))


def in_windows_1252(folder, suffix):
    """Two squares, with `Cañon` in the column `town`, in a file that does not own up to its encoding."""
    path = squares(folder, suffix, code=pa.array([1, 2]), town=pa.array([b"Ca?on", b"Ely"]).cast(pa.string()))
    if suffix == "parquet":
        pq.write_table(pq.read_table(path).set_column(1, "town", pa.array([b"Ca\xf1on", b"Ely"])), path)
    else:
        texts = path.with_suffix(".dbf") if suffix == "shp" else path
        texts.write_bytes(texts.read_bytes().replace(b"Ca?on", b"Ca\xf1on"))
    return path


@pytest.mark.parametrize("suffix", ["csv", "shp", "geojson", "gpkg", "parquet"])
def test_text_in_another_encoding_does_harm_only_where_it_is_read(tmp_path, suffix):
    path = in_windows_1252(tmp_path, suffix)
    assert loaded(Site, path, crs=4326).code.tolist() == [1, 2]
    with pytest.raises(dg.InputError, match=r"column 'town' is not UTF-8 text.*encoding="):
        loaded(Site, path, crs=4326, columns={"name": "town"})
    with pytest.warns(UserWarning, match="column 'town' is left out.*encoding="):
        assert dir(layer("polygons", path, crs=4326).rows) == ["code", "geometry"]
    assert loaded(Site, path, crs=4326, columns={"name": "town"}, encoding="cp1252").name.tolist() == ["Cañon", "Ely"]
    assert layer("polygons", path, crs=4326, encoding="windows-1252").rows.town[0] == "Cañon"


@pytest.mark.parametrize("zipped", [False, True])
def test_a_shapefile_in_gbk_with_no_cpg(tmp_path, zipped):
    (inner := tmp_path / "inner").mkdir()
    lines = gpd.GeoDataFrame({"name": ["长安街"], "车道": [8]}, geometry=[SQUARES[0].exterior.reverse()], crs=4326)
    lines.set_geometry([shapely.LineString([(0, 0), (1, 1)])], crs=4326).to_file(inner / "a.shp", encoding="gbk")
    (inner / "a.cpg").unlink()
    path = shutil.make_archive(tmp_path / "a", "zip", inner) if zipped else inner / "a.shp"
    sites = loaded(Site, path, encoding="gbk", columns={"code": "车道"})
    assert (sites.name[0], sites.code[0]) == ("长安街", 8)
    assert layer("network", path, encoding=lambda p: "gbk").edges.name[0] == "长安街"
    with pytest.warns(UserWarning, match="names no encoding, so column 'name' was read as ISO-8859-1.*encoding="):
        loaded(Site, path)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("latin_1", "Åby"), ("mac_roman", "Cañon"), ("euc_kr", "서울"), ("koi8_r", "Омск"), ("cp932", "表ソ")],
)
def test_a_shapefile_takes_any_of_pythons_names_for_an_encoding(tmp_path, encoding, name):
    path = squares(tmp_path, "shp", qqqqqqqq=pa.array(["q" * 8, None]))
    table = path.with_suffix(".dbf").read_bytes().replace(b"q" * 8, name.encode(encoding).ljust(8, b"\0"))
    path.with_suffix(".dbf").write_bytes(table)
    assert loaded(Site, path, encoding=encoding, columns={"name": name}).name.tolist() == [name, ""]


def test_a_shapefiles_text_that_does_not_fit_the_named_encoding_is_refused(tmp_path):
    with pytest.raises(dg.InputError, match="feature 0: column 'town' is not ascii text"):
        loaded(Site, in_windows_1252(tmp_path, "shp"), encoding="ascii", columns={"name": "town"})


@pytest.mark.parametrize("encoding", ["utf-8", "UTF8", "utf-16", "cp1252", "mac_roman"])
def test_a_table_in_a_named_encoding(tmp_path, encoding):
    text = "\ufeff" * ("8" in encoding) + '"lon"\tlat\tname\taño\r\n1\t2\tCañon\t3\r\n'
    sites = loaded(Site, written(tmp_path, text.encode(encoding)), encoding=encoding, columns={"code": "año"})
    assert sites[["lon", "name", "code"]].values.tolist() == [[1, "Cañon", 3]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("lon,lat\n1,2\n".encode("utf-16"), {}, r"sites.csv\) is not UTF-8 text.*encoding="),
        ("lon,lat,año\n1,2,3\n".encode("cp1252"), {"columns": {"code": "año"}}, r"'a\?o' is not UTF-8.*encoding="),
        ("经度,纬度\n1,2\n".encode("gbk"), {}, "the name of its column .* is not UTF-8.*encoding="),
        ("lon,lat\n1°,2°\n".encode("cp1252"), {}, "row 2: column 'lon' is not UTF-8.*encoding="),
        (b"lon,lat,name\n1,2,a\n1,2,\x81\n", {"encoding": "cp1252"}, "row 3: column 'name' is not cp1252 text"),
        (b"lon,lat\n1,2\n", {"encoding": "ANSI 1252"}, "'ANSI 1252' is not an encoding of text"),
        (b"lon,lat\n1,2\n", {"encoding": "hex"}, "'hex' is not an encoding of text"),
    ],
)
def test_a_wrong_encoding_is_refused_by_the_options_name(tmp_path, content, options, message):
    with pytest.raises(dg.InputError, match=message):
        loaded(Site, written(tmp_path, content), **options)


def test_a_replacement_character_that_the_file_itself_holds_is_text(tmp_path):
    assert loaded(Site, written(tmp_path, "lon,lat,name\n1,2,Ca\ufffdon\n")).name[0] == "Ca\ufffdon"


def test_well_known_binary_in_parquet_with_no_metadata_or_in_hexadecimal(tmp_path):
    hexadecimal = written(tmp_path, "code,the_geom\n" + "".join(f"1,{shape.wkb_hex}\n" for shape in SQUARES[:2]))
    for path in (squares(tmp_path, "parquet", code=pa.array([1, 2])), hexadecimal):
        assert loaded(Site, path, crs=4326)[["lon", "lat"]].values.tolist() == [[0.5, 0.5], [1.5, 0.5]]
        assert layer("polygons", path, crs=4326).find(1.5, 0.5) == 1
    with pytest.raises(dg.InputError, match=r"row 1: in column 'geometry', b'\\x01' is not a shape"):
        loaded(Site, pd.DataFrame({"geometry": [SQUARES[0].wkb, b"\1", None]}), crs=4326)


def test_of_a_gpx_files_layers_the_one_with_rows_is_read(tmp_path):
    gpx = '<?xml version="1.0"?><gpx version="1.1" creator="a" xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'
    path = written(tmp_path, gpx.format('<wpt lat="60.25" lon="24.5"><name>Hut</name></wpt>'), "walk.gpx")
    assert loaded(Site, path)[["lon", "lat", "name"]].values.tolist() == [[24.5, 60.25, "Hut"]]
    track = '<trk><trkseg><trkpt lat="0" lon="0"/><trkpt lat="0" lon="1"/></trkseg></trk>'
    with pytest.raises(dg.InputError, match=r"several layers: tracks, track_points. Name one"):
        loaded(Site, written(tmp_path, gpx.format(track), "walk.gpx"))


def test_the_stops_of_a_gtfs_feed_unless_a_table_has_a_position_of_its_own(tmp_path):
    stops = written(tmp_path, "stop_id,stop_name,stop_lat,stop_lon\n1,Pier,60.25,24.5\n", "stops.txt")
    assert loaded(Site, stops)[["lon", "lat"]].values.tolist() == [[24.5, 60.25]]
    riders = written(tmp_path, "stop_lat,stop_lon,lon,lat\n60.25,24.5,1,2\n")
    assert loaded(Site, riders)[["lon", "lat"]].values.tolist() == [[1, 2]]


def test_a_shapefiles_parts_are_found_however_their_accents_are_composed(tmp_path):
    """macOS finds a file by either spelling, and may list another than was typed."""
    path = squares(tmp_path, "shp", code=pa.array([7]))
    for part in list(tmp_path.iterdir()):
        part.rename(tmp_path / f"A\u030aby{part.suffix}")
    _check_sidecars("Sites", "\u00c5by.shp", [part.name for part in path.parent.iterdir()])
    with pytest.raises(dg.InputError, match="needs Aby"):
        _check_sidecars("Sites", "Aby.shp", [part.name for part in path.parent.iterdir()])


@pytest.mark.parametrize("odd", [{"type": "FEATURE"}, {"type": "Point"}, {}])
def test_a_geojson_feature_that_gdal_would_pass_over_is_refused(tmp_path, odd):
    point = {"properties": {}, "geometry": {"type": "Point", "coordinates": [1, 2]}}
    text = json.dumps({"type": "FeatureCollection", "features": [{"type": "Feature"} | point, odd | point]})
    with pytest.raises(dg.InputError, match='feature 1, counting from 0, lacks "type": "Feature"'):
        loaded(Site, written(tmp_path, text, "a.geojson"))


def test_a_label_is_no_evidence_of_the_decimal_mark(tmp_path):
    assert loaded(Site, written(tmp_path, 'lon,lat,name,share\n1,2,"1,2",1.234\n')).share[0] == 1.234


@pytest.mark.parametrize("name", ["new!/sites", "old.zip!/a;b", "50% #1?/sites!"])
@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "zip", "csv", "geoparquet"])
def test_a_path_is_never_taken_for_a_url(tmp_path, name, suffix):
    (plain := tmp_path / "plain").mkdir()
    (tmp_path / name).parent.mkdir()
    squares(plain, "shp" if suffix == "zip" else suffix, name=pa.array(["Åby"]))
    if suffix == "zip":
        shutil.make_archive(tmp_path / name, "zip", plain)
    for part in plain.iterdir():
        part.rename(f"{tmp_path / name}{part.suffix}")
    options = {"crs": 4326} if suffix == "csv" else {}
    assert loaded(Site, f"{tmp_path / name}.{suffix}", **options)[["lon", "name"]].values.tolist() == [[0.5, "Åby"]]
