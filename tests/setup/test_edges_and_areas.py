import enum

import geopandas as gpd
import numpy as np
import pytest
import shapely

import dgsim as dg
from stdb.geodata.places import in_setup

PLANE = dg.Plane(100, 100)
LINES = gpd.GeoDataFrame(
    {"Name": ["High St", "Low Rd"], "oneway": ["no", "yes"], "lanes": [2, 1], "use": ["main", "side"]},
    geometry=shapely.from_wkt(["LINESTRING (0 0, 30 0, 30 10)", "LINESTRING (30 10, 30 50)"]),
)
SHAPES = gpd.GeoDataFrame(
    {"POP 2020": [5, 7, 9], "code": ["001", "002", "003"]},
    geometry=[
        shapely.box(0, 0, 40, 40) - shapely.box(5, 5, 35, 35),
        shapely.box(50, 0, 60, 10) | shapely.box(50, 50, 55, 55),
        shapely.box(90, 90, 300, 300),
    ],
)
LAYERS = {"streets": ("network", LINES, {"oneway": True}), "zones": ("polygons", SHAPES)}


class Use(enum.IntEnum):
    SIDE = 0
    MAIN = 1


class Street(dg.Agent):
    edge: int
    row: int
    name: str
    use: Use
    oneway: bool
    seconds: float
    jam: float = 3.0


class Zone(dg.Agent):
    row: int
    people: int
    code: str


def made(work, space=PLANE, **layers):
    return in_setup(work, space, [Street, Zone], **(layers or LAYERS))


def test_an_agent_stands_halfway_along_each_edge_with_its_columns():
    def work(world):
        world.spawn(Zone, 2)
        return world.edges(Street, "streets", {"seconds": "length"}), world.agents(Street), world.layers.streets.edges

    ids, streets, edges = made(work)
    assert ids.tolist() == streets.id.tolist() == [2, 3, 4]
    assert (streets.edge.tolist(), streets.row.tolist()) == ([0, 1, 2], edges.row.tolist())
    assert sorted(map(tuple, streets[["name", "x", "y", "use", "oneway", "seconds", "jam"]].values)) == [
        *[("High St", 20, 0, Use.MAIN, False, 40, 3)] * 2,
        ("Low Rd", 30, 30, Use.SIDE, True, 40, 3),
    ]


@pytest.mark.parametrize("space", [PLANE, dg.Grid(100, 100)])
def test_an_agent_stands_inside_each_polygon_and_the_space(space):
    def work(world):
        world.areas(Zone, "zones", {"people": "POP 2020"})
        zones = world.agents(Zone)
        return zones, world.layers.zones.find(zones.x, zones.y)

    zones, found = made(work, space, zones=LAYERS["zones"])
    assert found.tolist() == zones.row.tolist() == [0, 1, 2]
    assert (zones.people.tolist(), zones.code.tolist()) == ([5, 7, 9], ["001", "002", "003"])


def test_on_a_grid_a_thin_polygon_has_its_agent_in_a_cell_that_it_holds():
    thin = [shapely.box(1.2, 0, 1.4, 9) | shapely.box(0.9, 8.9, 1.3, 9.1)]
    zones = made(lambda w: (w.areas(Zone, "it"), w.agents(Zone))[1], dg.Grid(10, 10), it=("polygons", thin))
    assert zones[["x", "y"]].values.tolist() == [[1, 9]]


def test_random_points_fall_in_the_listed_rows_in_order():
    rows = np.random.default_rng(0).integers(3, size=200)
    found = made(lambda w: w.layers.zones.find(*w.layers.zones.random_points(200, rows=rows)))
    assert found.tolist() == rows.tolist()


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda w: w.edges(Street, "street"), "Did you mean 'streets'"),
        (lambda w: w.areas(Zone, "streets"), "a layer from model.polygons"),
        (lambda w: [w.edges(Street, "streets") for _ in "ab"], "already stands for the edges of 'streets'"),
        (lambda w: w.edges(Street, "streets", {"seconds": "lenght"}), "Did you mean 'length'"),
        (lambda w: w.edges(Street, "streets", {"seconds": "name"}), r"'streets', edge \d.*High St"),
        (lambda w: w.edges(Street, "streets", {"x": "length"}), "can't fill x"),
        (lambda w: w.layers.zones.random_points(2, rows=[0, -1]), r"rows\[1\] is -1"),
        (lambda w: w.layers.zones.random_points(2, rows=[0]), "for each of the 2 points"),
        (lambda w: w.layers.zones.random_points(1, "POP_2020", rows=[0]), "not both"),
    ],
)
def test_mistakes_are_named(work, message):
    with pytest.raises(dg.InputError, match=message):
        made(work)


def test_a_polygon_outside_the_space_is_refused():
    with pytest.raises(dg.InputError, match="row 2 has no area within the space"):
        made(lambda world: world.areas(Zone, "zones"), dg.Plane(80, 80))
