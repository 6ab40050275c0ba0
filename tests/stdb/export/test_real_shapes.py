"""Agents that stand for edges and areas leave with the shapes that came in."""

import json

import geopandas as gpd
import pandas as pd
import pyarrow.parquet
import pyogrio
import pytest
import shapely

import dgsim as dg
from stdb.export.test_round_trip import written

BEND = shapely.LineString([(179.99, 10), (179.995, 10.01), (180.01, 10.01)])
ZONES = [shapely.box(179, 9, 179.5, 9.5) - shapely.box(179.1, 9.1, 179.2, 9.2), shapely.box(178, 9, 178.5, 9.5)]
ZONES += [shapely.box(177, 9, 177.5, 9.5) | shapely.box(177, 10, 177.5, 10.5)]


class Street(dg.Agent):
    edge: int


class Zone(dg.Agent):
    row: int


class Office(dg.Agent, spatial=False):
    pass


def redraw(me, ctx):
    ctx.remove(me)
    ctx.spawn(Zone, lon=178, lat=9, row=-1)


@pytest.fixture(scope="module")
def run():
    model = dg.Model("coast", space=dg.Earth())
    model.network("streets", BEND)
    model.polygons("zones", ZONES)
    model.setup(lambda world, _: (world.spawn(Office), world.edges(Street, "streets"), world.areas(Zone, "zones")))
    model.behavior(Zone, where="row == 1")(redraw)
    model.show(Street)
    model.show(Office)
    return dg.run(model, 1, compiled=False)


def read(path):
    return gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path)


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet"])
def test_each_agent_has_its_own_shape(run, tmp_path, suffix):
    streets = read(written(run, tmp_path / f"streets{suffix}", type="Street"))
    nodes = shapely.get_coordinates(BEND)[[0, -1]]
    assert all(line.hausdorff_distance(BEND) < 1e-9 for line in streets.geometry)
    assert sorted(line.coords[0][0] for line in streets.geometry) == pytest.approx(nodes[:, 0])
    zones = read(written(run, tmp_path / f"zones{suffix}", type="Zone", first=0, last=0))
    assert set(zones.geom_type) == {"MultiPolygon"} and shapely.equals(zones.geometry.array, ZONES).all()
    everyone = read(written(run, tmp_path / f"all{suffix}"))
    assert everyone.geom_type.fillna("").tolist() == ["", *["LineString"] * 2, *["MultiPolygon"] * 2, "Point"]
    assert everyone.geometry[4].equals(ZONES[2]) and everyone.geometry[5] == shapely.Point(178, 9)


def test_a_file_says_what_kinds_of_shape_it_has(run, tmp_path):
    assert pyogrio.read_info(written(run, tmp_path / "a.gpkg", type="Street"))["geometry_type"] == "LineString"
    assert pyogrio.read_info(written(run, tmp_path / "b.gpkg", type="Zone"))["geometry_type"] == "Unknown"
    about = json.loads(pyarrow.parquet.read_schema(written(run, tmp_path / "c.parquet", type="Zone")).metadata[b"geo"])
    assert about["columns"]["geometry"]["geometry_types"] == ["MultiPolygon", "Point"]
    assert list(pd.read_csv(written(run, tmp_path / "d.csv", type="Zone")))[-4:] == ["lon", "lat", "alt", "row"]


def test_python_reads_the_same_shapes(run):
    zones = run.agents(Zone, geo=True)
    assert zones.crs == 4326 and shapely.equals(zones.geometry.array, [*ZONES[::2], shapely.Point(178, 9)]).all()
    assert run.agents(Zone, where="row > 5", geo=True).empty


class Port(dg.Agent):
    pass


class Route(dg.Link):
    source: dg.Ref["Port"]
    target: dg.Ref["Port"]


def sail(me, ctx):
    me.lat += 1


def test_a_link_is_a_line_between_its_ends_the_short_way_round(tmp_path):
    model = dg.Model("routes", space=dg.Earth())
    model.behavior(Port)(sail)
    model.show(Route)

    @model.setup
    def setup(world, params):
        world.spawn(Port, 3, lon=[170, -170, 100], lat=[0, 10, 20])
        world.spawn(Route, 2, source=[0, 2], target=[1, 0])

    run = dg.run(model, 1, compiled=False)
    lines = ["(170 0, 190 10)", "(100 20, 170 0)", "(170 1, 190 11)", "(100 21, 170 1)"]
    routes = read(written(run, tmp_path / "routes.gpkg", type="Route", first=0))
    assert routes.geometry.to_wkt().tolist() == [f"LINESTRING {line}" for line in lines]
    assert run.agents(Route, geo=True).geometry.tolist() == routes.geometry[2:].tolist()
    assert read(written(run, tmp_path / "all.geojson")).geom_type.tolist() == ["Point"] * 3 + ["LineString"] * 2
