"""Compares the networks that dgsim and OSMnx make of one OpenStreetMap file, for each mode.

    pip install osmnx
    python scripts/compare_osmnx.py helsinki.osm.pbf

Every way on which the two differ must have a tag, listed in REASONS, that says why. With those ways and the barriers
changed in OSMnx's graph, the total length and 100 routes must agree to a millimetre in a kilometre. If they don't, it
exits with 1. OSMnx measures on a sphere, so its edges are measured again on the ellipsoid.
"""

import argparse
import collections
import itertools
import math
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import osmium
import osmnx
import pyproj
import shapely

import dgsim as dg

ROUTES = 100
TOLERANCE = 1e-6
NETWORK_TYPES = {"walk": "walk", "bike": "bike", "drive": "drive_service"}
CLOSED = "no|private|permit|delivery|psv|bus|taxi|emergency|military|agricultural|forestry|use_sidepath|dismount"
OPEN = "yes|designated|permissive|official|destination"
REASONS = {
    # For each mode: the tags that keep a way only in dgsim, only in OSMnx, or in other directions.
    "walk": (
        f"area=yes|type=multipolygon|highway=(cycleway|platform)|sidewalk(:.+)?=separate|foot=({OPEN})",
        f"(foot|access)=({CLOSED})|highway=busway|motorroad=yes",
        "oneway:foot=.+|conveying=(forward|backward)|oneway=yes",
    ),
    "bike": (
        f"bicycle=({OPEN})|area=yes|type=multipolygon",
        f"(bicycle|vehicle|access)=({CLOSED})|highway=(pedestrian|bridleway|busway|trail|crossing)|motorroad=yes",
        "oneway:bicycle=.+|cycleway(:.+)?=opposite.*|cycleway:.*oneway=.+|bicycle:(for|back)ward=.+|junction=circular",
    ),
    "drive": (
        f"service=(parking_aisle|parking|emergency_access)|(motorcar|motor_vehicle|vehicle)=({OPEN})",
        f"(motorcar|motor_vehicle|vehicle|access)(:forward)?=({CLOSED})|highway=(busway|trail|crossing)",
        "oneway:.+=.+|.*(vehicle|motorcar):(for|back)ward=.+|junction=circular",
    ),
}
BARRIER_REASONS = (
    f"(access|foot|bicycle|vehicle|motor_vehicle|motorcar)=({CLOSED})|locked=yes|barrier=(?!.*gate|kerb).+"
)
EARTH = pyproj.Geod(ellps="WGS84")
Tags = dict[str, str]


class Town:
    """The file as plain Python: places and tags by node, and tags and segments by way or square."""

    def __init__(self, path: Path) -> None:
        self.places, self.barriers = dict[int, tuple[float, float]](), dict[int, Tags]()
        self.tags, self.segments, every_way = dict[int, Tags](), dict[int, list[tuple[int, int]]](), {}
        for each in osmium.FileProcessor(str(path)):
            tags = dict(each.tags)
            if each.is_node():
                self.places[each.id] = each.lon, each.lat
                if "barrier" in tags:
                    self.barriers[each.id] = tags
                continue
            if each.is_way():
                pairs = itertools.pairwise(node.ref for node in each.nodes)
                segments = every_way[each.id] = [(a, b) for a, b in pairs if a in self.places and b in self.places]
            else:
                segments = [pair for one in each.members if one.type == "w" for pair in every_way.get(one.ref, [])]
            if "highway" in tags and segments and (each.is_way() or tags.get("type") == "multipolygon"):
                assert each.id not in self.tags, "a way and a relation share an id"
                self.tags[each.id], self.segments[each.id] = tags, segments

    def metres(self, a: int, b: int) -> float:
        return EARTH.inv(*self.places[a], *self.places[b])[2]


def osmnx_graph(town: Town, mode: str) -> nx.MultiDiGraph:
    """OSMnx leaves its filter to the Overpass server, so that is applied here. It refuses ways with gaps, so each
    segment is written as a way."""
    refused = re.findall(r'\["([^"]+)"!~"([^"]+)"\]', osmnx._overpass._get_network_filter(NETWORK_TYPES[mode]))
    kept = [
        way
        for way, tags in town.tags.items()
        if tags.get("type") != "multipolygon" and not any(re.search(bad, tags.get(key, "")) for key, bad in refused)
    ]
    with tempfile.TemporaryDirectory() as folder:
        with osmium.SimpleWriter(path := f"{folder}/kept.osm") as writer:
            for node in sorted({node for way in kept for pair in town.segments[way] for node in pair}):
                writer.add_node(osmium.osm.mutable.Node(id=node, location=town.places[node]))
            segments = [(way, pair) for way in kept for pair in town.segments[way]]
            for number, (way, pair) in enumerate(segments, 1):
                writer.add_way(osmium.osm.mutable.Way(id=number, nodes=pair, tags=town.tags[way] | {"ref": str(way)}))
        graph = osmnx.graph_from_xml(path, bidirectional=mode == "walk", simplify=False, retain_all=True)
    for a, b, own in graph.edges(data=True):
        own.update(way=int(own["ref"]), metres=town.metres(a, b))
    return graph


def dgsim_network(path: Path, mode: str) -> Any:
    model, found = dg.Model("comparison", space=dg.Earth()), []
    model.network("streets", path, mode=mode, oneway=True)
    model.setup(lambda world, _: found.append(world.layers.streets))
    with warnings.catch_warnings(action="ignore"):
        dg.run(model, 0)
    return found[0]


def hops_by_way(town: Town, streets: Any) -> dict[int, set[tuple[int, int]]]:
    """The directed segments of each way that dgsim keeps."""
    hops = {}
    for way, edge in zip(*np.unique(streets.edges.osm_id, return_index=True), strict=True):
        drawn = set(town.segments[way])
        against = {(b, a) for a, b in drawn}
        if streets.edges.reverse[edge] >= 0:
            hops[int(way)] = drawn | against
        else:
            line = shapely.MultiLineString([[town.places[node] for node in pair] for pair in town.segments[way]])
            first, second = (line.project(shapely.Point(streets.point(edge, offset))) for offset in (0.01, 0.02))
            hops[int(way)] = drawn if first < second else against
    return hops


def reason(tags: Tags, pattern: str) -> str:
    """The tag that matches the earliest of the pattern's choices."""
    said = [f"{key}={value}" for key, value in tags.items()]
    choices = re.split(r"\|(?![^(]*\))", pattern)
    return next((tag for choice in choices for tag in said if re.fullmatch(choice, tag)), f"UNEXPLAINED {tags}")


def amended(town: Town, graph: nx.MultiDiGraph, streets: Any, mode: str) -> tuple[nx.MultiDiGraph, dict[Any, str]]:
    """OSMnx's graph with dgsim's choice of ways; and the reason for each way and barrier that differs."""
    own, theirs = hops_by_way(town, streets), collections.defaultdict(set)
    for a, b, way in graph.edges(data="way"):
        theirs[way].add((a, b))
    reasons: dict[Any, str] = {}
    for way in own.keys() | theirs.keys():
        if own.get(way) != theirs.get(way):
            kind = 0 if way not in theirs else 1 if way not in own else 2
            reasons[way] = ("+ ", "- ", "<> ")[kind] + reason(town.tags[way], REASONS[mode][kind])
    result = graph.copy()
    result.remove_edges_from([edge for *edge, way in graph.edges(keys=True, data="way") if way in reasons])
    for way in reasons.keys() & own.keys():
        for a, b in [*town.segments[way], *((b, a) for a, b in town.segments[way])]:
            if (a, b) in own[way]:
                result.add_edge(a, b, way=way, metres=town.metres(a, b))
    nodes_at = collections.Counter(zip(streets.nodes.lon.tolist(), streets.nodes.lat.tolist(), strict=True))
    for node, tags in town.barriers.items():
        if nodes_at[town.places[node]] > 1:
            reasons["node", node] = "x " + reason(tags, BARRIER_REASONS)
    return result, reasons


def route(graph: nx.MultiDiGraph, start: int, end: int, reasons: dict[Any, str]) -> tuple[float, set[str]]:
    """Its length, and the reasons that lie along it."""
    try:
        metres, nodes = nx.bidirectional_dijkstra(graph, start, end, "metres")
    except nx.NetworkXNoPath:
        return math.inf, set()
    met = [own["way"] for a, b in itertools.pairwise(nodes) for own in graph[a][b].values()]
    return metres, {reasons[each] for each in [*met, *(("node", node) for node in nodes)] if each in reasons}


def compare(path: Path, town: Town, mode: str) -> bool:
    streets, graph = dgsim_network(path, mode), osmnx_graph(town, mode)
    changed, reasons = amended(town, graph, streets, mode)
    totals = [streets.edges.length.sum(), graph.size("metres"), changed.size("metres")]
    print("\n{}: edges of {:,.1f} m in dgsim, {:,.1f} m in OSMnx, {:,.1f} m once amended".format(mode, *totals))
    changed.remove_nodes_from([key[1] for key in reasons if isinstance(key, tuple)])
    node_at = {place: node for node, place in enumerate(zip(streets.nodes.lon, streets.nodes.lat, strict=True))}
    joined = max(nx.strongly_connected_components(graph), key=len)
    common = [node for node in sorted(joined) if node in changed and town.places[node] in node_at]
    common = [node for node in common if streets.nodes.component[node_at[town.places[node]]] == 0]
    alike, agreed, blamed = 0, 0, collections.Counter[str]()
    for start, end in np.random.default_rng(0).choice(common, (ROUTES, 2)).tolist():
        own = streets.distance(node_at[town.places[start]], node_at[town.places[end]])
        (theirs, on_theirs), (expected, on_ours) = (route(each, start, end, reasons) for each in (graph, changed))
        agreed += math.isclose(own, expected, rel_tol=TOLERANCE)
        if math.isclose(own, theirs, rel_tol=TOLERANCE):
            alike += 1
        else:
            blamed.update((on_theirs if theirs < own else on_ours) or ["UNEXPLAINED route"])
    print(f"of {ROUTES} routes, {alike} agree as they are, and {agreed} once amended")
    print("  places  routes  + only in dgsim, - only in OSMnx, <> other directions, x a barrier")
    counts = collections.Counter(reasons.values())
    for why in sorted(counts | blamed):
        print(f"{counts[why]:8}{blamed[why]:8}  {why}")
    is_explained = not any("UNEXPLAINED" in why for why in counts | blamed)
    return is_explained and agreed == ROUTES and math.isclose(totals[0], totals[2], rel_tol=TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="an OpenStreetMap file in the usual order")
    path = parser.parse_args().file
    town = Town(path)
    results = [compare(path, town, mode) for mode in NETWORK_TYPES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
