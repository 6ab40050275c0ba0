"""Graphs laid out as OSMnx saves them: a two-way street has an edge for each direction, and merged ways have lists."""

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest
import shapely

import dgsim as dg
from stdb.geodata.osm_text import BLOCK_M, hops
from stdb.geodata.places import layer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def graph():
    streets = nx.MultiDiGraph(crs="epsg:4326", created_with="OSMnx 2")
    for node in range(1, 7):
        streets.add_node(node, x=node / 1000, y=0.0, **({"barrier": "bollard"} if node == 5 else {}))
    streets.nodes[2]["access"] = "private"  # of an entrance, which is no barrier

    def add(u, v, oneway=False, back=None, **tags):
        line = shapely.LineString([(n / 1000, 0) for n in (u, (u + v) / 2, v)])
        streets.add_edge(u, v, oneway=oneway, reversed=False, geometry=line, minutes=1.0, **tags)
        if not oneway:
            tags = {"minutes": 1.0} | tags | (back or {})
            streets.add_edge(v, u, oneway=False, reversed=True, geometry=line.reverse(), **tags)

    add(1, 2, osmid=[10, 11], highway=["residential", "tertiary"], maxspeed=["50", "30"], back={"osmid": [11, 10]})
    add(3, 2, True, osmid=12, highway="primary")
    add(3, 4, osmid=[13, 14], highway=["residential", "footway"], back={"minutes": 5.0})
    add(5, 4, osmid=15, highway="service", **{"maxspeed:forward": "20", "maxspeed:backward": "10"})
    add(5, 6, osmid=[16, 17], highway="service", access=["yes", "destination"])
    add(6, 1, True, osmid=[18, 19], highway="service", access=["yes", "private"])
    streets.edges[6, 1, 0]["geometry"] = shapely.LineString([(0.006, 0), (0.003, 0.001), (0.001, 0)])
    del streets.edges[3, 2, 0]["geometry"]
    return streets


def frames(streets):
    places = {node: shapely.Point(own["x"], own["y"]) for node, own in streets.nodes.items()}
    nodes = [{"osmid": node, **own, "geometry": places[node]} for node, own in streets.nodes.items()]
    edges = [
        {"u": u, "v": v, "geometry": shapely.LineString([places[u], places[v]])} | own
        for u, v, own in streets.edges(data=True)
    ]
    return gpd.GeoDataFrame(nodes, crs=4326), gpd.GeoDataFrame(edges, crs=4326)


def as_graphml(streets, folder):
    for own in [*streets.nodes.values(), *streets.edges.values()]:
        own.update({name: str(value) for name, value in own.items()})
    nx.write_graphml(streets, folder / "graph.graphml")
    return folder / "graph.graphml"


def as_geopackage(streets, folder, directed=True):
    nodes, edges = frames(streets)
    edges = edges if directed else edges[edges.oneway | edges.reversed]
    for name, frame in {"nodes": nodes, "edges": edges}.items():
        texts = {column: frame[column].fillna("").map(str) for column in frame.select_dtypes(["object", "string"])}
        frame.assign(**texts).to_file(folder / "graph.gpkg", layer=name)
    return folder / "graph.gpkg"


FORMS = {
    "graphml": as_graphml,
    "directed": as_geopackage,
    "undirected": lambda streets, folder: as_geopackage(streets, folder, False),
    "frame": lambda streets, folder: frames(streets)[1],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_street_is_there_once_with_the_rules_of_its_ways(tmp_path, form):
    source = FORMS[form](graph(), tmp_path)
    assert hops(source, mode="drive", oneway=True) == [(1, 2), (2, 1), (3, 2), (4, 5), (5, 4), (5, 6), (6, 5)]
    assert len(hops(source, mode="walk", oneway=True)) == 10
    streets = layer("network", source, mode="drive", oneway=True)
    edges, through = streets.edges, streets.distance(*streets.nearest([0.004, 0.006], 0))
    assert through == pytest.approx(2 * BLOCK_M if form == "frame" else np.inf), "the nodes tell of the bollard"
    assert streets.distance(*streets.nearest([0.003, 0.001], 0)) == pytest.approx(2 * BLOCK_M)
    ends = zip(*(np.round(streets.nodes.lon[end] * 1000).tolist() for end in (edges.start, edges.end)), strict=True)
    limits = dict(zip(ends, edges.maxspeed, strict=True))
    assert [limits[hop] for hop in [(1, 2), (2, 1), (5, 4), (4, 5)]] == [30, 30, 20, 10]


@pytest.mark.parametrize("form", ["graphml", "directed"])
def test_a_cost_that_differs_by_direction_is_kept(tmp_path, form):
    streets = layer("network", FORMS[form](graph(), tmp_path), oneway=True, cost="minutes")
    three, four = streets.nearest([0.003, 0.004], 0)
    assert [streets.distance(three, four), streets.distance(four, three)] == pytest.approx([1, 5])


def test_a_directed_graph_with_no_tags_is_one_way_where_an_edge_has_no_opposite(tmp_path):
    streets = nx.DiGraph([(1, 2), (2, 1), (2, 3)])
    nx.set_node_attributes(streets, {node: {"x": node / 1000, "y": 0.0} for node in streets})
    nx.write_graphml(streets, path := tmp_path / "plain.graphml")
    assert hops(path, oneway=True, crs=4326) == [(1, 2), (2, 1), (2, 3)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</graphml>", "", "can't be read as GraphML"),
        ('attr.name="x"', 'attr.name="across"', "does not say where its nodes are"),
        ('target="6"', 'target="60"', r"edge \d ends at a node that the file does not have"),
        ('<node id="2"', '<node id="1"', "node 1 is in the file twice"),
        (">0.004<", ">east<", "node 4: in column 'x', 'east' is not a number"),
        ('attr.name="crs"', 'attr.name="note"', "no coordinate system"),
    ],
)
def test_a_faulty_graph_is_refused_with_the_cause(tmp_path, old, new, message):
    path = as_graphml(graph(), tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(dg.InputError, match=message):
        layer("network", path)
