"""Makes shapes of OpenStreetMap's ways and relations."""

import numpy as np
import pandas as pd
import shapely

from dgsim_stdb.geodata.osm.elements import NODE, WAY, Elements, OsmFile, Vertices, any_key, groups_of

AREA_KEYS = (
    *("aeroway", "amenity", "boundary", "building", "craft", "geological", "historic", "landuse", "leisure"),
    *("military", "natural", "office", "place", "shop", "sport", "tourism"),
)
AREA_TAGS = f"{any_key(AREA_KEYS)}|(?:area=yes|highway=platform|public_transport=platform)(?:,|$)"
"""A closed way with one of these is an area, unless it has `area=no`."""
MULTIPOLYGON = "type=(?:multipolygon|boundary)(?:,|$)"
_NOTHING = np.array([None])


def are_areas(ways: Elements, vertices: Vertices) -> np.ndarray:
    return vertices.is_closed & ways.have(AREA_TAGS) & ~ways.have("area=no(?:,|$)")


def points_of(nodes: Elements) -> np.ndarray:
    """None for a node that the file gives no place, as after Overpass's `out tags`."""
    points = nodes.points()
    return np.where(np.isnan(points[:, 0]), _NOTHING, shapely.points(points))


def lines_of(vertices: Vertices) -> np.ndarray:
    """For each way, the stretches between the nodes that the file lacks, or None."""
    placed = ~np.isnan(vertices.points[:, 0])
    joined = np.zeros(len(placed) + 1, bool)  # to the vertex before
    joined[1:-1] = placed[1:] & placed[:-1] & (np.diff(vertices.way) == 0)
    kept, begins = joined[:-1] | joined[1:], ~joined[:-1] & joined[1:]
    if not kept.any():
        return np.full(vertices.ways, None)
    lines = shapely.linestrings(vertices.points[kept], indices=np.cumsum(begins)[kept] - 1)
    return gathered(lines, vertices.way[begins], vertices.ways)


def gathered(shapes: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """For each owner, its one shape, a collection of its several, or None. `owners` ascend."""
    found = np.full(count, None)
    found[owners] = shapes
    if (several := np.bincount(owners, minlength=count)[owners] > 1).any():
        are_lines = (shapely.get_type_id(shapes[several]) == shapely.GeometryType.LINESTRING).all()
        collect = shapely.multilinestrings if are_lines else shapely.geometrycollections
        collect(shapes[several], indices=owners[several], out=found)
    return found


def members_of(file: OsmFile, relations: Elements, with_nodes: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each relation, its members' lines and points together, and whether the file has all its ways whole."""
    members = relations.members().query("kind == @WAY or (kind == @NODE and @with_nodes)")
    ids, owners, is_way = members.id.to_numpy(), members.owner.to_numpy(), (members.kind == WAY).to_numpy()
    ways, nodes = file.get(WAY, ids[is_way]), file.get(NODE, ids[~is_way])
    vertices, shapes, way_of = file.vertices(ways)[0], np.full(len(ids), None), ways.places_of(ids[is_way])
    shapes[is_way] = np.append(lines_of(vertices), _NOTHING)[way_of]
    shapes[~is_way] = np.append(points_of(nodes), _NOTHING)[nodes.places_of(ids[~is_way])]
    lacking = owners[is_way][~np.append(vertices.is_whole, False)[way_of]]
    parts, within = shapely.get_parts(shapes, return_index=True)
    return gathered(parts, owners[within], len(relations)), np.bincount(lacking, minlength=len(relations)) == 0


def rings_of(vertices: Vertices, chosen: np.ndarray) -> np.ndarray:
    """For each chosen closed way, its polygon. It is None for the others, and for one that lacks a node."""
    found = np.full(vertices.ways, None)
    if (kept := (chosen & vertices.is_whole & (vertices.counts > 3))[vertices.way]).any():
        ways, ring_of = np.unique(vertices.way[kept], return_inverse=True)
        found[ways] = shapely.polygons(shapely.linearrings(vertices.points[kept], indices=ring_of))
    return found


def assembled(file: OsmFile, members: pd.DataFrame, count: int) -> np.ndarray:
    """The polygon that osmium makes of each relation's ways, or None if some are lacking or they form no rings."""
    import osmium

    ways = file.get(WAY, members.id.to_numpy())
    vertices, way_of = file.vertices(ways)[0], ways.places_of(members.id.to_numpy())
    lines = []  # numbered anew, as osmium's assembler needs ids that are positive and in order
    for way, own in enumerate(groups_of(vertices.way, len(ways))):
        if vertices.is_whole[way]:
            nodes = zip(vertices.node[own].tolist(), vertices.points[own].tolist(), strict=True)
            lines.append(f"w{way + 1} N" + ",".join(f"n{node}x{x:.7f}y{y:.7f}" for node, (x, y) in nodes))
    for relation, own in enumerate(groups_of(members.owner.to_numpy(), count)):
        if len(own) and way_of[own].min() >= 0:
            lines.append(f"r{relation + 1} Ttype=multipolygon M" + ",".join(f"w{way + 1}@" for way in way_of[own]))
    found, areas, wkb = np.full(count, None), osmium.area.AreaManager(), osmium.geom.WKBFactory()

    class Collector:
        def area(self, area: osmium.osm.Area) -> None:
            if area.num_rings()[0]:
                found[area.orig_id() - 1] = shapely.from_wkb(wkb.create_multipolygon(area))

    text = "\n".join([*lines, ""]).encode()
    osmium.apply(osmium.io.Reader(osmium.io.FileBuffer(text, "opl")), areas.first_pass_handler())
    osmium.apply(osmium.io.Reader(osmium.io.FileBuffer(text, "opl")), areas.second_pass_handler(Collector()))
    return found
