import bz2
import gzip
import json
import random
import warnings

import numpy as np
import osmium
import pandas as pd
import pyogrio
import pytest
import shapely

import dgsim as dg
from dgsim_stdb.geodata.osm import conversion, elements, layers
from stdb.geodata.osm_text import BLOCK_M, document, hops, node, nodes, relation, saved, square, tagged, way
from stdb.geodata.places import layer, loaded
from surroundings import real_data

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TOWN = [
    *(node(n, at=(n % 3, n // 3)) for n in range(1, 9)),
    way(1, [1, 2, 5, 8], {"highway": "primary", "name": "Åby, 100% = 日本 <\n>", "lanes": "2", "width": "3.5 m"}),
    way(2, [3, 4, 5], "highway=footway"),
    way(3, [6, 7, 4, 1], "highway=service oneway=yes maxspeed=20"),
]
CLEAN = document(*TOWN)


def everything(source, **options):
    streets = layer("network", source, oneway=True, **options)
    return [pd.DataFrame({name: getattr(part, name) for name in dir(part)}) for part in (streets.nodes, streets.edges)]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return everything(saved(tmp_path_factory.mktemp("clean"), *TOWN))


def as_pbf(text, path):
    with osmium.SimpleWriter(str(path)) as writer:
        osmium.apply(osmium.io.Reader(osmium.io.FileBuffer(text.encode(), "osm")), writer)


OVERPASS = document(
    '<note>From OpenStreetMap</note><meta osm_base="2024-01-01T00:00:00Z"/>',
    *(each.replace("<nd", '<center lat="0" lon="0"/><nd', 1) for each in TOWN[8:]),
    '<relation id="1"><member type="way" ref="1" role=""><nd lat="0" lon="0"/><nd/></member></relation>',
    '<count id="0"><tag k="total" v="11"/></count><area id="3600000001"/>',
    f'<area id="3600000002">{tagged({"highway": "path", "name": "Mill " * 30})}</area>',
    *TOWN[7::-1],
    way(2, [3, 4, 5], ""),
    TOWN[0],
)
EDITED = document(
    *TOWN,
    node(9, also="action='delete' visible='true'"),
    way(4, [1, 8], also="timestamp='2008-01-01T10:00:00+01:00' action='delete' visible='true' version='3'"),
    way(5, [2, 6], also='action="delete"'),
    way(6, [2, 7], also='visible="false"'),
    way(7, [3, 8], also='version="1"'),
    way(7, [3, 8], "waterway=ditch note=delete", also='version="2" action="modify"'),
)
SAVED_AS = {
    "shuffled.osm": document(*random.Random(1).sample(TOWN, len(TOWN))).encode(),
    "interpreter": OVERPASS.encode(),
    "edited.osm": EDITED.encode(),
    "by hand.xml": b"\xef\xbb\xbf" + CLEAN.replace(' version="0.6"', "").replace("\n<", "\r\n<").encode(),
    "town.osm.gz": gzip.compress(EDITED.encode()),
    "Töwn!.OSM.BZ2": bz2.compress(CLEAN[:300].encode()) + bz2.compress(CLEAN[300:].encode()),
}


@pytest.mark.parametrize("name", [*SAVED_AS, "town.osm.pbf"])
def test_a_town_is_the_same_however_it_was_saved(tmp_path, monkeypatch, clean, name):
    monkeypatch.setattr(conversion, "BLOCK_BYTES", 97)
    monkeypatch.setattr(elements, "BLOCK_BYTES", 41)
    if name in SAVED_AS:
        (tmp_path / name).write_bytes(SAVED_AS[name])
    else:
        as_pbf(CLEAN, tmp_path / name)
    for found, expected in zip(everything(tmp_path / name), clean, strict=True):
        pd.testing.assert_frame_equal(found, expected)


def test_the_edges_keep_their_tags(clean):
    main = clean[1].query("osm_id == 1").iloc[0]
    assert (main["name"], main.lanes, main.width, main.surface) == ("Åby, 100% = 日本 <\n>", 2, 3.5, "")
    assert len(clean[0]) == 6 and len(clean[1]) == 10


@pytest.mark.parametrize(("stated", "used"), [("UTF-8", "cp1252"), ("windows-1252", "cp1252"), ("UTF-16", "utf-16")])
def test_xml_in_another_encoding_needs_it_named(tmp_path, stated, used):
    text = document(nodes(1, 2), way(1, [1, 2], "highway=path name=Cañon")).replace("UTF-8", stated)
    (path := tmp_path / "town.osm").write_bytes(text.encode(used))
    with pytest.raises(dg.InputError, match='encoding="cp1252"'):
        layer("network", path)
    assert layer("network", path, encoding=used).edges.name[0] == "Cañon"


@pytest.mark.parametrize(
    ("order", "refs"), [((3, 1, 2), (1, 2, 3)), ((-1, -2, -3), (-1, -2, -3)), ((-2, 3, 1), (1, -2, 3))]
)
def test_nodes_in_any_order_and_with_an_editors_ids_make_one_street(tmp_path, order, refs):
    edges = layer("network", saved(tmp_path, nodes(*order), way(refs[0], refs))).edges
    assert edges.length.tolist() == pytest.approx([2 * BLOCK_M] * 2) and edges.osm_id[0] == refs[0]


def test_ninety_thousand_ways_before_their_nodes_are_all_kept(tmp_path):
    count = 90_000
    path = saved(tmp_path, *(way(n, [n, n + 1]) for n in range(1, count + 1)), nodes(*range(1, count + 2)))
    edges = layer("network", path).edges
    assert len(edges) == 2 * count and edges.length.sum() == pytest.approx(2 * count * BLOCK_M)


def test_ways_that_carry_their_nodes_places_need_no_nodes(tmp_path):
    refs = "".join(f'<nd ref="{n}" lat="0" lon="{n / 1000}"/>' for n in (1, 2, 3))
    assert hops(saved(tmp_path, f'<way id="1">{refs}<tag k="highway" v="path"/></way>')) == [(1, 3), (3, 1)]


@pytest.mark.parametrize("third", ["", node(3, also="action='delete'")])
def test_a_street_is_cut_where_the_file_lacks_a_node(tmp_path, third):
    path = saved(tmp_path, nodes(1, 2, 4, 5), third, way(7, [1, 2, 3, 4, 5]), way(8, [1, 3, 5]), way(9, [1]))
    with pytest.warns(UserWarning, match="lacks some nodes of ways 7, 8,"):
        assert hops(path) == [(1, 2), (2, 1), (4, 5), (5, 4)]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.osm", CLEAN[:-40], "can't be read as an OpenStreetMap file: XML parsing error"),
        ("a.osm", "", "not XML that begins with <osm>"),
        ("a.osm", '{"elements": []}', r"ask for \[out:xml\]"),
        ("a.osm.gz", gzip.compress(CLEAN.encode())[:-20], "can't be read as an OpenStreetMap file"),
        ("a.osm.bz2", CLEAN, "can't be read as an OpenStreetMap file"),
        ("a.osm", document(*TOWN, "<remark> runtime error: Query timed out. </remark>"), "Overpass cut short"),
        ("a.osm", document('<way id="1"><nd ref="1" lat="95" lon="1"/></way>'), "invalid location"),
        ("a.osm", document(node(1, at=(0, 95_000)), node(2), way(4, [1, 2])), r"way 4: the point \(0, 95\) is not on"),
        ("a.osm", document(nodes(1, 2), way(1, [1, 2], "waterway=river")), "has no streets"),
        ("a.osm", document(), "has no streets"),
    ],
)
def test_a_file_that_is_broken_or_has_no_streets_is_refused(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    with pytest.raises(dg.InputError, match=message):
        layer("network", tmp_path / name, mode="walk")


class Place(dg.Agent):
    amenity: str = ""
    addr_street: str = ""
    beds: int = 7
    open: bool = True


def test_any_tag_fills_a_field_and_a_node_without_it_keeps_the_default(tmp_path):
    path = saved(
        tmp_path,
        node(2, {"amenity": "clinic", "addr:street": "Mill Lane", "capacity:beds": "12"}),
        node(1, "amenity=bench open=no"),
        node(3, "source=survey"),
        node(4),
        node(2),
    )
    places = loaded(Place, path, columns={"beds": "capacity:beds"})
    assert places[["lon", "amenity", "addr_street", "beds", "open"]].values.tolist() == [
        [0.001, "bench", "", 7, False],
        [0.002, "clinic", "Mill Lane", 12, True],
    ]


@pytest.mark.parametrize(("tag", "odd"), [("beds", "1;2"), ("beds", "2.5"), ("beds", "1,500"), ("open", "limited")])
def test_a_tag_that_does_not_fit_its_field_gets_a_warning_and_the_default(tmp_path, tag, odd):
    path = saved(tmp_path, node(1, "beds=3 open=no"), node(2, {tag: odd}))
    with pytest.warns(UserWarning, match=f"'{tag}' has a value that does not fit its field in node 2, such as '{odd}'"):
        assert loaded(Place, path)[["beds", "open"]].values.tolist() == [[3, False], [7, True]]


def test_a_missing_tag_gets_a_warning_if_its_field_declares_no_default(tmp_path):
    class Ward(dg.Agent):
        beds: int
        height: float

    with pytest.warns(UserWarning, match=r"has no tag '\w+' in node [12], so \w+ starts as (0|nan) there") as said:
        wards = loaded(Ward, saved(tmp_path, node(1, "beds=3"), node(2, "height=2.5")))
    np.testing.assert_array_equal(wards[["beds", "height"]], [[3, np.nan], [0, 2.5]])
    assert len(said) == 2


def test_ways_that_have_only_a_centre_are_not_left_out_in_silence(tmp_path):
    clinic = f'<way id="2"><center lat="60" lon="25"/><nd ref="7"/>{tagged("amenity=clinic")}</way>'
    with pytest.warns(UserWarning, match="also has ways or relations, 1 in all.*out center"):
        assert len(loaded(Place, saved(tmp_path, node(1, "amenity=clinic"), clinic))) == 1


def test_a_node_with_tags_and_no_place_is_refused(tmp_path):
    path = saved(tmp_path, node(1, "amenity=bench"), f'<node id="2">{tagged("amenity=clinic")}</node>')
    with pytest.raises(dg.InputError, match=r"gives no place for node 2. From Overpass"):
        loaded(Place, path)


AREAS = [
    *(square(1, 0, 10), square(5, 2, 2), square(11, 20, 1), square(21, 30, 1)),
    way(-1, [3, 4, 1], ""),
    way(2, [3, 2, 1], ""),
    way(3, [5, 6, 7, 8, 5], "natural=water"),
    way(4, [11, 12, 13, 14, 11], "building=yes building:levels=3 addr:postcode=00100"),
    way(5, [21, 22, 23, 24, 21], "highway=service"),
    relation(-9, {-1: "outer", 3: "inner", 2: "outer"}, "type=multipolygon leisure=park population=40"),
]


@pytest.mark.parametrize("step", [1, -1])
def test_areas_have_their_holes_and_a_column_for_every_tag(tmp_path, step):
    rows = layer("polygons", saved(tmp_path, *AREAS[::step])).rows
    assert [shape.area * 1e6 for shape in rows.geometry] == pytest.approx([96, 4, 1])
    assert (rows.osm_id.tolist(), rows.osm_way_id.tolist()) == (["-9", "", ""], ["", "3", "4"])
    assert (rows.leisure.tolist(), rows.addr_postcode.tolist()) == (["park", "", ""], ["", "", "00100"])
    np.testing.assert_array_equal([rows.population, rows.building_levels], [[40, np.nan, np.nan], [np.nan, np.nan, 3]])


def test_an_area_that_the_extract_cuts_is_left_out_and_not_closed_across_the_gap(tmp_path):
    cut = [way(6, [21, 22, 99, 24, 21], "building=yes"), relation(8, {2: "outer", 77: "outer"}, "type=boundary name=A")]
    with pytest.warns(UserWarning, match="no whole outline for areas 8, 6,"):
        assert len(layer("polygons", saved(tmp_path, *AREAS, *cut)).rows) == 3


def test_an_old_multipolygon_has_the_tags_of_its_outer_way(tmp_path):
    ways = [way(1, [1, 2, 3, 4, 1], "landuse=forest"), way(2, [5, 6, 7, 8, 5], "")]
    path = saved(tmp_path, *AREAS[:2], *ways, relation(1, {1: "outer", 2: "inner"}, "type=multipolygon"))
    rows = layer("polygons", path).rows
    assert rows.landuse.tolist() == ["forest"] and rows.geometry[0].area == pytest.approx(96e-6)


def test_rare_tags_of_a_large_file_stay_in_other_tags(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "MAX_TAG_CELLS", 6)
    with pytest.warns(UserWarning, match="such as 'population', are in the column other_tags"):
        rows = layer("polygons", saved(tmp_path, *AREAS)).rows
    assert json.loads(rows.other_tags[0]) == {"population": "40"}


@pytest.mark.filterwarnings("ignore:.*has no column")
@pytest.mark.parametrize(
    ("name", "count"), [("lines", 1), ("multipolygons", 3), ("multilinestrings", 1), ("other_relations", 1)]
)
def test_agents_come_from_any_layer(tmp_path, name, count):
    others = [relation(1, {5: "", 2: ""}, "type=route"), relation(2, {5: ""}, "type=site")]
    assert len(loaded(Place, saved(tmp_path, *AREAS, *others), layer=name)) == count


def test_helsinki_has_the_streets_points_and_whole_areas_that_gdal_finds():
    path = real_data("helsinki.osm.pbf")
    warnings.simplefilter("ignore")  # the extract cuts streets and areas
    lines = pyogrio.read_dataframe(path, layer="lines", where="highway <> 'construction'")
    (own_nodes, own), expected = everything(path), layer("network", lines)
    assert set(own.osm_id) == set(expected.edges.osm_id.astype(int))
    np.testing.assert_array_equal(own_nodes.lon, expected.nodes.lon)
    points = pyogrio.read_dataframe(path, layer="points")
    assert layers.read_layer("", path, None, "points", [], None).numbers.tolist() == points.osm_id.astype(int).tolist()
    areas = pyogrio.read_dataframe(path, layer="multipolygons", on_invalid="fix").fillna(
        {"osm_id": "", "osm_way_id": ""}
    )
    rows = layers.read_layer("", path, None, "polygons", [], None)
    same = areas.set_index(["osm_id", "osm_way_id"]).loc[pd.MultiIndex.from_frame(rows.frame[["osm_id", "osm_way_id"]])]
    assert len(rows) > 900
    np.testing.assert_allclose(shapely.area(rows.shapes), shapely.area(same.geometry.to_numpy()), rtol=1e-9)
