import warnings

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely

import dgsim as dg
from stdb.geodata.places import in_setup, layer
from surroundings import real_data

RING = shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 3, 3))
ISLANDS = shapely.MultiPolygon([shapely.box(1.5, 1.5, 2.5, 2.5), shapely.box(10, 0, 12, 1)])
ZONES = gpd.GeoDataFrame(
    {"Name": ["ring", "islands", "under"], "POP 2020": [30, 10, 0], "share": [0.5, 1.5, np.nan]},
    geometry=[RING, ISLANDS, shapely.box(3, 3, 5, 5)],
    crs=4326,
)


def first_rows(shapes, x, y):
    points, rows = shapely.STRtree(shapes).query(shapely.points(x, y), "covered_by")
    np.minimum.at(first := np.full(len(x), len(shapes)), points, rows)
    return np.where(first == len(shapes), -1, first)


def test_find_matches_shapely_in_holes_overlaps_and_on_outlines():
    x, y = np.mgrid[-1:13:0.25, -1:6:0.25].reshape(2, -1)
    zones = layer("polygons", ZONES)
    np.testing.assert_array_equal(zones.find(x, y), first_rows(ZONES.geometry.values, x, y))
    assert [zones.find(2, 2), zones.find(1.2, 2), zones.find(362, 2), zones.find(np.nan, 2)] == [1, -1, 1, -1]
    with pytest.raises(IndexError, match="none was found"):
        zones.rows.share[ZONES.index - 1]
    assert shapely.equals(zones.rows.geometry, ZONES.geometry.values).all()


@pytest.mark.parametrize("name", ["countries_110m.geojson", "ny_census_tracts_1980.gpkg"])
def test_find_matches_shapely_on_real_polygons_in_their_own_system(name):
    frame = gpd.read_file(path := real_data(name))
    with warnings.catch_warnings(action="ignore"):
        shapes = layer("polygons", path)
    x, y = np.random.default_rng(0).uniform(frame.total_bounds[:2], frame.total_bounds[2:], (50_000, 2)).T
    expected = first_rows(frame.geometry.make_valid().values, x, y)
    found = shapes.find(*pyproj.Transformer.from_crs(frame.crs, 4326, always_xy=True).transform(x, y))
    assert len(set(expected)) > 100
    np.testing.assert_array_equal(found, expected)


def test_the_antimeridian_however_it_is_drawn():
    lon = [175, 180, -180, -175, 185, 0, 169, -169, -179]
    halves = shapely.MultiPolygon([shapely.box(170, -5, 180, 5), shapely.box(-180, -5, -170, 5)])
    jumping = shapely.Polygon(
        [(170, -5), (-170, -5), (-170, 5), (170, 5)], [[(178, 1), (-178, 1), (-178, 3), (178, 3)]]
    )
    with pytest.warns(UserWarning, match="row 0, and is taken the short way"):
        holed = layer("polygons", jumping)
    assert holed.find([179, -179, 177], 2).tolist() == [-1, -1, 0]
    for shapes in (layer("polygons", halves), layer("polygons", shapely.box(170, -5, 190, 5)), holed):
        assert shapes.find(lon, 0).tolist() == [0, 0, 0, 0, 0, -1, -1, -1, 0]
        assert shapes.bounds == (170, -5, 190, 5)
    world = layer("polygons", shapely.box(-180, -60, 180, 60))
    assert (world.find(lon, 0) == 0).all() and world.bounds == (-180, -60, 180, 60)


def test_a_projected_polygon_around_a_pole():
    cap = layer("polygons", shapely.box(-1e6, -1e6, 1e6, 1e6), crs=3031)
    x, y = np.random.default_rng(0).uniform(-1.5e6, 1.5e6, (2, 5000))
    found = cap.find(*pyproj.Transformer.from_crs(3031, 4326, always_xy=True).transform(x, y))
    np.testing.assert_array_equal(found == 0, np.maximum(abs(x), abs(y)) <= 1e6)


def test_invalid_and_missing_shapes_are_said_and_keep_their_rows():
    bow = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    with pytest.warns(UserWarning) as said:
        shapes = layer("polygons", gpd.GeoSeries([None, bow, shapely.box(5, 0, 6, 2)], crs=4326))
    assert "no polygons in row 0" in str(said[0].message) and "repaired in row 1 (Self-inter" in str(said[1].message)
    assert shapes.find([0.2, 1.8, 1, 5.5], [1, 1, 0.2, 1]).tolist() == [1, 1, -1, 2]


def test_random_points_follow_area_a_column_or_a_raster():
    def draw(world):
        zones = world.layers.zones
        tall = world.layers.tall.random_points(4000)[1]
        return tall, *(zones.find(*zones.random_points(4000, weight)) for weight in (None, "POP_2020", "people"))

    people = ([[1, 3]], (-1, 0, 13, 1))  # the ring has 4 of the first cell's 7 squares, and an island 2 of the second's
    tall = shapely.box(0, 0, 1, 90)
    lat, by_area, by_column, by_raster = in_setup(
        draw, zones=("polygons", ZONES.iloc[:2]), tall=("polygons", tall), people=("raster", people)
    )
    assert (lat < 30).mean() == pytest.approx(0.5, abs=0.03)
    assert np.bincount(by_area) / 4000 == pytest.approx([12 / 15, 3 / 15], abs=0.03)
    assert np.bincount(by_column).tolist() == [3000, 1000]
    assert np.bincount(by_raster) / 4000 == pytest.approx([0.4, 0.6], abs=0.03)
    for weight, message in [("share", "weight of row 2 is nan"), ("pop", "no column 'pop'"), ("Name", "of numbers")]:
        with pytest.raises(dg.InputError, match=message):
            in_setup(lambda world, weight=weight: world.layers.it.random_points(5, weight), it=("polygons", ZONES))


class Visitor(dg.Agent):
    people: int
    area: float


def visitors(lon, lat):
    model = dg.Model("visit", space=dg.Earth())
    model.polygons("zones", ZONES)
    model.setup(lambda world, params: world.spawn(Visitor, len(lon), lon=lon, lat=lat))
    return model


def look_up(me, ctx):
    zones = ctx.layers.zones
    me.people = zones.rows.POP_2020[zones.find(me.lon, me.lat)] + len(zones.rows) + len(zones.rows.share)


@pytest.mark.parametrize("compiled", [True, False])
def test_behaviours_read_rows_and_minus_one_is_never_the_last_row(compiled):
    model = visitors([0.5, 11], [0.5, 0.5])
    model.behavior(Visitor)(look_up)

    @model.behavior(Visitor, compiled=False)
    def measure(me, ctx):
        me.area = ctx.layers.zones.rows.geometry[ctx.layers.zones.find(me.lon, me.lat)].area

    found = dg.run(model, 1, compiled=compiled).agents(Visitor)
    assert found.people.tolist() == [36, 16] and found.area.tolist() == [12, 3]
    model = visitors([7], [1])
    model.behavior(Visitor)(look_up)
    with pytest.raises(dg.RunError, match="-1 means that none was found"):
        dg.run(model, 1, compiled=compiled)


def test_compiled_code_is_told_what_it_cannot_read():
    def misspelt(me, ctx):
        me.area = ctx.layers.zones.rows.shar[0]

    def text(me, ctx):
        me.area = len(ctx.layers.zones.rows.Name[0])

    for rule, message in [(misspelt, "Did you mean 'share'"), (text, "Name is text.*compiled=False")]:
        (model := visitors([0], [0])).behavior(Visitor)(rule)
        with pytest.raises(dg.InputError, match=message):
            dg.run(model, 1)


def test_agents_far_from_their_layer_are_pointed_out():
    (model := visitors([50, 51], [50, 50])).behavior(Visitor)(look_up)
    with pytest.warns(UserWarning, match="2 of 2 Visitor agents start far from layer 'zones'"):
        dg.run(model, 0)
    (model := visitors([0.5], [11])).behavior(Visitor)(look_up)
    with pytest.raises(dg.InputError, match=r"Agent 0 is at lon 0.5000, lat 11.0000.*swapped"):
        dg.run(model, 0)


def test_at_matches_rasterio_on_real_terrain():
    with rasterio.open(real_data("mongon_desert_dem.tif")) as dem:
        x, y = np.random.default_rng(0).uniform(dem.bounds[:2], dem.bounds[2:], (2000, 2)).T
        expected = np.ravel(list(dem.sample(zip(x, y, strict=True))))
        found = layer("raster", dem).at(*pyproj.Transformer.from_crs(dem.crs, 4326, always_xy=True).transform(x, y))
    np.testing.assert_array_equal(found, expected)


def test_a_column_named_like_a_keyword_can_follow_a_dot():
    rows = layer("polygons", ZONES.iloc[:2].assign(**{"class": [4, 7], "from": ["a", "b"]})).rows
    assert (rows.class_.tolist(), rows.from_.tolist()) == ([4, 7], ["a", "b"])
