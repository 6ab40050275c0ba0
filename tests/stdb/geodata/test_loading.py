import enum
import json
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyproj
import pytest
import shapely

import dgsim as dg
from dgsim_stdb.geodata import rows, sources
from stdb.geodata.places import layer, loaded
from surroundings import real_data


class Size(enum.IntEnum):
    SMALL = 0
    VERY_BIG = 3


class Town(dg.Agent):
    name: str
    people: int
    share: float
    port: bool
    size: Size
    visits: int = 7


CLEAN = "name,lon,lat,people,share,port,size\nÅby,24.5,60.25,1200,0.125,1,0\nOulu,-3.75,-5,200500,1.5,0,3\n"
TOWNS = pd.DataFrame(
    {"id": [0, 1], "lon": [24.5, -3.75], "lat": [60.25, -5], "alt": 0.0, "name": ["Åby", "Oulu"]}
    | {"people": [1200, 200500], "share": [0.125, 1.5], "port": [True, False], "size": [0, 3], "visits": 7}
)
POINTS = gpd.GeoDataFrame(TOWNS.iloc[:, 4:-1], geometry=gpd.points_from_xy(TOWNS.lon, TOWNS.lat), crs=4326)


def written(folder, text, name="towns.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\t\n"),
        "Towns, 2020,,,,,\nname\n\n" + CLEAN.replace("\n", "\n,,,,,,\n \n"),
        "sep=;\n" + CLEAN.replace(",", " ; "),
        CLEAN.replace("1200", '"1,200"').replace("200500", '"200,500"').replace("-", "\u2212"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("200500", "200.500"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u00a0200"),
        'LATITUDE,Longitude (°),Name,People,Share,Port,Size\n60.25,24.5,"Åby" ,1.2e3,.125,Yes,small\n'
        "-5,-3.75,Oulu,+200500.0,1.5,FALSE,Very big",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    pd.testing.assert_frame_equal(loaded(Town, written(tmp_path, text)), TOWNS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-5,", "95,"), r"towns.csv\), row 3: the point \(-3.75, 95\) is not on Earth.*swapped"),
        (
            CLEAN.replace("24.5", "385000").replace("60.25", "6672000"),
            "row 2: .*projected, name their system with crs=",
        ),
        (CLEAN.replace("lon,lat", "x,y"), "does not say what system its columns 'x' and 'y' are in"),
        (CLEAN.replace("lon,", "across,"), "no columns for lon and lat. Its columns are name, across"),
        (CLEAN.replace("share", "Longitude"), "several columns that could be lon: lon, Longitude"),
        (CLEAN.replace("people,share", "PEOPLE,People "), "2 columns named .people."),
        (CLEAN.replace("share", "people"), "2 columns named 'people'"),
        (CLEAN.replace("60.25", ""), "row 2: column 'lat' has no value"),
        (CLEAN.replace("200500", "many"), "row 3: in column 'people', 'many' is not a number"),
        (CLEAN.replace("200500", "2.5"), "row 3: people can't be 2.5"),
        (CLEAN.replace("1.5", '"1,5"'), "another decimal mark than the rest"),
        (CLEAN.replace("1.5", "1,5"), "row 3: it has 8 cells, and the header in row 1 names 7"),
        (CLEAN.replace("Åby", '"Åby'), "row 2: a cell opens a quote"),
        (CLEAN.replace("0,3\n", "0,2\n"), "row 3: in column 'size', '2' is none of SMALL, VERY_BIG"),
        ("lon;lat;share\n1;2;1.234\n", "row 2: in column 'share', '1.234' could have a decimal mark or a thousands"),
        (CLEAN.encode("cp1252"), "row 2: column 'name' is not UTF-8 text.*encoding="),
        ("\n\n", "is empty"),
        ("lon,lat\n", "no rows below its header"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_row_and_column(tmp_path, text, message):
    with pytest.raises(dg.InputError, match=message):
        loaded(Town, written(tmp_path, text))


def test_what_is_left_unfilled_is_said(tmp_path):
    with pytest.warns(UserWarning, match="'share' has no value in row 3"):
        assert np.isnan(loaded(Town, written(tmp_path, CLEAN.replace("1.5", "NA"))).share[1])
    with pytest.warns(UserWarning, match="no column 'port', so port starts as False") as said:
        loaded(Town, written(tmp_path, CLEAN.replace("port", "river")))
    assert len(said) == 1, "`visits` has a default of its own"
    misspelt = written(tmp_path, CLEAN.replace("people", "peeple"))
    with pytest.warns(UserWarning, match="columns={'people': 'peeple'}"):
        loaded(Town, misspelt)
    pd.testing.assert_frame_equal(loaded(Town, misspelt, columns={"people": "peeple"}), TOWNS)
    with pytest.raises(dg.InputError, match=r"no column 'pepole'. Did you mean 'peeple'"):
        loaded(Town, misspelt, columns={"people": "pepole"})


def test_a_workbook_with_a_title_and_a_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Towns"], [], [None, *TOWNS.columns], *([None, *row] for row in TOWNS.itertuples(index=False))]:
        book.active.append(row)
    book.create_sheet("Blank")
    book.save(path := tmp_path / "towns.xlsx")
    pd.testing.assert_frame_equal(loaded(Town, path), TOWNS)
    book.create_sheet("Notes", 0).append(["people", "From the census"])
    book.save(path)
    pd.testing.assert_frame_equal(loaded(Town, path), TOWNS)
    book.create_sheet("Ports").append(["lon", "lat"])
    book.save(path)
    with pytest.raises(dg.InputError, match=r"several sheets: Sheet, Ports. Name one"):
        loaded(Town, path)
    pd.testing.assert_frame_equal(loaded(Town, path, layer="Sheet"), TOWNS)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "zip", "geojson", "kml", "parquet", "frame"])
def test_every_format_in_any_system_gives_the_same_agents(tmp_path, suffix):
    points = POINTS if suffix == "kml" else POINTS.to_crs("+proj=laea +lat_0=30 +lon_0=10 +datum=WGS84 +units=us-ft")
    source = points if suffix == "frame" else tmp_path / f"towns.{suffix}"
    if suffix == "parquet":
        points.to_parquet(source)
    elif suffix == "zip":
        (tmp_path / "export/inner").mkdir(parents=True)
        points.to_file(tmp_path / "export/inner/towns.shp")
        shutil.make_archive(tmp_path / "towns", "zip", tmp_path / "export")
    elif suffix != "frame":
        (points.to_crs(3857) if suffix == "geojson" else points).to_file(source)
    pd.testing.assert_frame_equal(loaded(Town, source), TOWNS, atol=1e-7, rtol=0)


@pytest.mark.filterwarnings("ignore:.*has no column")
def test_a_table_in_feet_and_one_on_a_plane(tmp_path):
    path = written(tmp_path, "Northing,Easting\n200000,990000\n")
    expected = pyproj.Transformer.from_crs(2263, 4326, always_xy=True).transform(990000, 200000)
    assert tuple(loaded(Town, path, crs=2263).loc[0, ["lon", "lat"]]) == expected
    assert tuple(loaded(Town, path, dg.Plane(1e6, 1e6)).loc[0, ["x", "y"]]) == (990000, 200000)


@pytest.mark.filterwarnings("ignore:.*has no column")
def test_coordinates_that_do_not_suit_their_system_get_a_warning():
    with pytest.warns(UserWarning, match=r"Pseudo-Mercator.*look like degrees"):
        loaded(Town, POINTS.set_crs(3857, allow_override=True))
    with pytest.warns(UserWarning, match=r"row 0 lies at .* Are x and y swapped"):
        loaded(Town, pd.DataFrame({"x": [6_672_000], "y": [385_000]}), crs=3067)


@pytest.mark.parametrize(("lost", "message"), [("prj", "no coordinate system"), ("dbf", "towns.dbf"), ("shx", "s.shx")])
def test_a_missing_sidecar_is_named(tmp_path, lost, message):
    POINTS.to_file(tmp_path / "towns.shp")
    (tmp_path / f"towns.{lost}").unlink()
    with pytest.raises(dg.InputError, match=message):
        loaded(Town, tmp_path / "towns.shp")


def test_a_layer_must_be_named_be_there_and_hold_the_right_shapes(tmp_path):
    POINTS.to_file(path := tmp_path / "two.gpkg", layer="towns")
    POINTS.iloc[:0].to_file(path, layer="nothing")
    POINTS.to_file(path, layer="ports")
    for name, message in [(None, "layers: towns, ports. Name"), ("town", "mean 'towns'"), ("nothing", "is empty")]:
        with pytest.raises(dg.InputError, match=message):
            loaded(Town, path, layer=name)
    with pytest.raises(dg.InputError, match="has no lines: it holds Point shapes"):
        layer("network", path, layer="towns")


@pytest.mark.parametrize("name", ["a.gpkg", "a.zip", "a.xlsx", "a.xls", "a.parquet", "a.osm.pbf", "a.geojson"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(
        dg.InputError, match=rf"^Setup failed. The source of Town \(.*{name}\) (can't be read|is damaged)"
    ):
        loaded(Town, written(tmp_path, b"\0\1 nonsense", name))


def test_sizes_past_the_limits_are_refused_before_reading(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.MAX_FILE_BYTES + 1)
    with pytest.raises(dg.InputError, match="may hold 2,000,000,000"):
        loaded(Town, tmp_path / "huge.csv")
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.geojson", " " * 200_000)
    POINTS.to_file(tmp_path / "towns.gpkg")
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 150_000)
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    for name, message in [("packed.zip", "holds 200,000 bytes"), ("towns.gpkg", "has over 1 rows")]:
        with pytest.raises(dg.InputError, match=message):
            loaded(Town, tmp_path / name)


def test_a_feature_with_no_shape_is_not_dropped(tmp_path):
    shapes = [json.loads(shapely.to_geojson(shapely.Point(1, 2))), None]
    features = [{"type": "Feature", "properties": {}, "geometry": shape} for shape in shapes]
    with pytest.raises(dg.InputError, match="feature 1 has no shape"):
        loaded(Town, written(tmp_path, json.dumps({"type": "FeatureCollection", "features": features}), "a.geojson"))


@pytest.mark.filterwarnings("ignore:.*has no column")
def test_the_city_table_reads_as_pandas_reads_it():
    expected = pd.read_csv(path := real_data("world_cities.csv"), keep_default_na=False)
    towns = loaded(Town, path, columns={"people": "population", "port": "is_capital"})
    found = towns[["name", "lon", "lat", "people", "port"]].to_numpy().tolist()
    assert found == expected[["name", "lon", "lat", "population", "is_capital"]].to_numpy().tolist()


def test_a_vector_reads_numbered_columns_under_its_own_name_or_another():
    class Voter(dg.Agent, spatial=False):
        q: dg.Vector = dg.zeros(2)

    table = pd.DataFrame({"q_0": [1], "q_1": [2], "Trust 0": [3], "Trust 1": [4]})
    assert loaded(Voter, table)[["q_0", "q_1"]].values.tolist() == [[1, 2]]
    assert loaded(Voter, table, columns={"q": "trust"})[["q_0", "q_1"]].values.tolist() == [[3, 4]]
    with pytest.raises(dg.InputError, match="no column 'turst_0'"):
        loaded(Voter, table, columns={"q": "turst"})
