"""Who may use a street, which way and how fast. Each table is one file, in which case n is a street of its own."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
import pyogrio
import pytest

import dgsim as dg
from stdb.geodata.osm_text import BLOCK_M, hops, node, nodes, relation, saved, square, way
from stdb.geodata.places import layer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MODES = ("walk", "bike", "drive")
ROAD = "highway=residential "
BOTH, AHEAD, BACK, SHUT = "<>", ">", "<", ""
STREETS = {  # tags: on foot, by bike, by car
    ROAD: (BOTH, BOTH, BOTH),
    "highway=footway": (BOTH, SHUT, SHUT),
    "highway=footway bicycle=yes": (BOTH, BOTH, SHUT),
    "highway=footway access=yes": (BOTH, SHUT, SHUT),
    "highway=cycleway": (BOTH, BOTH, SHUT),
    "highway=cycleway foot=no": (SHUT, BOTH, SHUT),
    "highway=track": (BOTH, BOTH, SHUT),
    "highway=track motor_vehicle=yes": (BOTH, BOTH, BOTH),
    "highway=pedestrian motor_vehicle=destination": (BOTH, SHUT, SHUT),
    "highway=motorway": (SHUT, SHUT, AHEAD),
    "highway=motorway vehicle=yes oneway=no": (SHUT, SHUT, BOTH),
    "highway=motorway foot=designated": (BOTH, SHUT, AHEAD),
    "highway=trunk motorroad=yes": (SHUT, SHUT, BOTH),
    "highway=proposed foot=yes": (SHUT, SHUT, SHUT),
    "waterway=river": (SHUT, SHUT, SHUT),
    **{
        f"{ROAD}access={value}": (SHUT, SHUT, SHUT)
        for value in ("no", "private", "agricultural", "forestry", "military", "emergency", "psv", "private;delivery")
    },
    **{f"{ROAD}access={value}": (BOTH, BOTH, BOTH) for value in ("destination", "forestry;destination", "unknown")},
    ROAD + "access=private foot=yes": (BOTH, SHUT, SHUT),
    ROAD + "access=no vehicle=yes motor_vehicle=no": (SHUT, BOTH, SHUT),
    ROAD + "vehicle=no motorcar=yes": (BOTH, SHUT, BOTH),
    ROAD + "motor_vehicle=yes motorcar=no": (BOTH, BOTH, SHUT),
    ROAD + "bicycle=use_sidepath foot=use_sidepath": (SHUT, SHUT, BOTH),
    ROAD + "bicycle=dismount": (BOTH, SHUT, BOTH),
    ROAD + "oneway=yes": (BOTH, AHEAD, AHEAD),
    ROAD + "oneway=-1": (BOTH, BACK, BACK),
    ROAD + "junction=roundabout": (BOTH, AHEAD, AHEAD),
    ROAD + "oneway=yes oneway:foot=yes": (AHEAD, AHEAD, AHEAD),
    ROAD + "oneway:foot=-1": (BACK, BOTH, BOTH),
    ROAD + "foot:backward=no": (AHEAD, BOTH, BOTH),
    ROAD + "oneway=yes oneway:bicycle=no": (BOTH, BOTH, AHEAD),
    ROAD + "oneway=yes cycleway=opposite_lane": (BOTH, BOTH, AHEAD),
    ROAD + "oneway=yes cycleway:left=lane cycleway:left:oneway=-1": (BOTH, BOTH, AHEAD),
    ROAD + "oneway=yes cycleway:right=lane cycleway:right:oneway=yes": (BOTH, AHEAD, AHEAD),
    ROAD + "oneway=yes bicycle:backward=yes": (BOTH, BOTH, AHEAD),
    ROAD + "oneway:motor_vehicle=yes": (BOTH, BOTH, AHEAD),
    ROAD + "motor_vehicle:forward=no": (BOTH, BOTH, BACK),
    ROAD + "oneway=yes motor_vehicle:forward=no": (BOTH, AHEAD, SHUT),
    "highway=steps oneway=yes": (AHEAD, SHUT, SHUT),
    "highway=steps conveying=backward": (BACK, SHUT, SHUT),
    "highway=footway bicycle=yes oneway=yes": (BOTH, AHEAD, SHUT),
}
BARRIERS = {  # tags: who gets through
    "barrier=bollard": "walk bike",
    "barrier=bollard access=no": "walk bike",
    "barrier=bollard motor_vehicle=yes": "walk bike drive",
    "barrier=block bicycle=no": "walk",
    "barrier=gate": "walk bike drive",
    "barrier=gate access=private": "",
    "barrier=gate access=no foot=yes": "walk",
    "barrier=gate locked=yes": "",
    "barrier=lift_gate motor_vehicle=private": "walk bike",
    "barrier=stile": "walk",
    "barrier=kerb": "walk bike drive",
    "barrier=wall": "",
    "highway=crossing": "walk bike drive",
}


def as_ogr2ogr_writes(path):
    """GDAL's own translation, layer by layer."""
    for name in ("points", "lines", "multipolygons"):
        frame = pyogrio.read_dataframe(path, layer=name)
        kind = {"points": "Point", "lines": "LineString", "multipolygons": "MultiPolygon"}[name]
        pyogrio.write_dataframe(frame, path.with_suffix(".gpkg"), layer=name, geometry_type=kind)
    return path.with_suffix(".gpkg")


@pytest.fixture(params=["osm", "ogr2ogr"])
def source(request, tmp_path):
    convert = as_ogr2ogr_writes if request.param == "ogr2ogr" else lambda path: path
    return lambda *elements: convert(saved(tmp_path, *elements))


def one_each(table):
    return [
        nodes(*range(1, 2 * len(table) + 1)),
        *(way(n, [2 * n - 1, 2 * n], tags) for n, tags in enumerate(table, 1)),
    ]


def test_tags_say_who_may_use_a_street_and_which_way(source):
    path = source(*one_each(STREETS))
    for place, mode in enumerate(MODES):
        edges = set(hops(path, mode=mode, oneway=True))
        found = {
            tags: "<" * ((2 * n, 2 * n - 1) in edges) + ">" * ((2 * n - 1, 2 * n) in edges)
            for n, tags in enumerate(STREETS, 1)
        }
        assert found == {tags: ways[place] for tags, ways in STREETS.items()}, mode


def test_with_no_mode_every_built_street_is_kept_whole(tmp_path):
    ways = [way(1, [1, 2, 3], ROAD + "access=no"), way(2, [4, 5], "highway=proposed")]
    assert hops(saved(tmp_path, node(1), node(2, "barrier=wall"), nodes(3, 4, 5), *ways)) == [(1, 3), (3, 1)]


def test_a_barrier_stops_those_it_is_built_for(source):
    middles = np.arange(len(BARRIERS)) * 3 + 2
    points = [node(n - 1) + node(n, tags) + node(n + 1) for n, tags in zip(middles, BARRIERS, strict=True)]
    path = source(*points, *(way(n, [n - 1, n, n + 1]) for n in middles))
    for mode in MODES:
        streets = layer("network", path, mode=mode, oneway=False)
        apart = streets.distance(*(streets.nearest((middles + side) / 1000, 0) for side in (-1, 1)))
        assert apart.tolist() == pytest.approx([2 * BLOCK_M if mode in who else np.inf for who in BARRIERS.values()])
        assert streets.edges.length.sum() == pytest.approx(4 * BLOCK_M * len(BARRIERS)), "each side leads up to it"


def test_a_barrier_where_ways_meet_parts_them_all(tmp_path):
    points = [node(1), node(2, "barrier=bollard"), node(3), node(4, at=(2, 1))]
    path = saved(tmp_path, *points, way(1, [1, 2]), way(2, [2, 3]), way(3, [4, 2]))
    assert np.bincount(layer("network", path, mode="drive").nodes.component).tolist() == [2, 2, 2]


def test_the_outline_of_a_square_can_be_walked(source):
    path = source(
        *(square(1, 0.5, 1), square(5, 2, 2), square(11, 5, 4), square(21, 10, 8), square(31, 20, 16)),
        way(1, [1, 2, 3, 4, 1], "highway=pedestrian area=yes"),
        way(2, [5, 6, 7], ""),
        way(3, [7, 8, 5], ""),
        way(4, [11, 12, 13, 14, 11], "highway=service area=yes"),
        way(5, [21, 22, 23, 24, 21], "highway=primary foot=no landuse=grass"),
        way(6, [31, 32], ROAD),
        relation(1, {2: "outer", 3: "outer"}, "type=multipolygon highway=pedestrian"),
    )
    for mode, blocks in [("walk", 4 + 8 + 16 + 16), ("drive", 32 + 16), (None, 16)]:
        length = layer("network", path, mode=mode).edges.length.sum() / 2
        assert length == pytest.approx(blocks * BLOCK_M, rel=0.005), mode


def test_one_way_streets_that_are_not_obeyed_get_a_warning_unless_that_is_meant(source):
    path = source(*one_each([ROAD, ROAD + "oneway=yes"]))
    with pytest.warns(UserWarning, match=r"has one-way streets, in \w+ 2, .* oneway=True"):
        assert len(hops(path, mode="drive")) == 4
    assert len(hops(path, mode="drive", oneway=False)) == len(hops(path, mode="walk")) == 4


def test_no_warning_asks_for_an_option_that_the_source_has_no_column_for():
    road = pd.DataFrame({"highway": ["motorway"], "WKT": "LINESTRING (0.001 0, 0.002 0)"})
    assert hops(road, mode="drive", crs=4326) == [(1, 2), (2, 1)]
    assert hops(road.assign(oneway=""), mode="drive", crs=4326, oneway=np.True_) == [(1, 2)]


@pytest.mark.parametrize("tags", ["oneway=yes;no", "oneway=maybe", "motorcar=sometimes", "maxspeed=fast"])
def test_one_odd_value_gets_a_warning_with_its_row(tmp_path, tags):
    path, (key, value) = saved(tmp_path, *one_each([ROAD + "oneway=yes", ROAD + tags])), tags.split("=")
    with pytest.warns(
        UserWarning, match=f"'{key}' has a value that is not understood in way 2, such as '{value}'"
    ) as said:
        assert hops(path, mode="drive", oneway=True) == [(1, 2), (3, 4), (4, 3)]
    assert len(said) == 1


SPEEDS = [
    ({"maxspeed": "10 knots"}, 18.52, 18.52),
    ({"maxspeed": "30 mph"}, 48.28032, 48.28032),
    ({"maxspeed:forward": "60", "maxspeed:backward": "40"}, 60, 40),
    ({"maxspeed": "50", "maxspeed:backward": "30"}, 50, 30),
    ({"maxspeed": "50", "maxspeed:forward": "none"}, np.nan, 50),
    ({"maxspeed": "50;30"}, 30, 30),
    ({"maxspeed": "DE:zone:30"}, np.nan, np.nan),
]


def test_speed_limits_go_by_direction_and_unit(source):
    streets = layer("network", source(*one_each([{"highway": "primary"} | tags for tags, *_ in SPEEDS])))
    by_start = streets.edges.maxspeed[np.argsort(streets.nodes.lon[streets.edges.start])]
    np.testing.assert_allclose(by_start, [speed for _, *both in SPEEDS for speed in both])


class Sign(dg.Agent):
    edge: int
    limit: float


@pytest.mark.parametrize(("backward", "format"), [(50, 1), (30, 2)])
def test_a_run_with_limits_by_direction_has_a_format_that_older_releases_refuse(tmp_path, backward, format):
    model = dg.Model("signs", space=dg.Earth())
    model.network("streets", saved(tmp_path, *one_each([f"{ROAD}maxspeed=50 maxspeed:backward={backward}"])))
    model.setup(lambda world, params: world.spawn(Sign, 2, lon=0.001, lat=0, edge=[0, 1]))

    @model.behavior(Sign)
    def read(me, ctx):
        me.limit = ctx.layers.streets.edges.maxspeed[me.edge]

    run = dg.run(model, 1, out=tmp_path / "run.dgsim")
    assert run.agents(Sign).limit.tolist() == [50, backward]
    run.fork(1, out=tmp_path / "fork.dgsim")
    for name in ("run", "fork"):
        with contextlib.closing(sqlite3.connect(tmp_path / f"{name}.dgsim")) as file:
            assert file.execute("PRAGMA user_version").fetchone() == (format,)


def test_tags_that_a_shapefile_cut_short_get_a_warning(tmp_path):
    frame = pyogrio.read_dataframe(
        saved(tmp_path, *one_each([ROAD + "access=no", ROAD + "surface=gravel"])), layer="lines"
    )
    frame.loc[1, "other_tags"] = frame.other_tags[1][:-3]
    frame.to_file(tmp_path / "lines.shp")
    with pytest.warns(UserWarning, match="'other_tags' is cut short in feature 1"):
        assert hops(tmp_path / "lines.shp", mode="drive") == [(3, 4), (4, 3)]
