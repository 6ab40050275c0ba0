"""Reads an OpenStreetMap file as rows: its tagged points, its lines, its areas or its other relations.

The layers, their order and their standing columns are those of GDAL, which QGIS shows for the same file.
"""

import json
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.number_parsing import plain_numbers
from dgsim_stdb.geodata.osm import shapes
from dgsim_stdb.geodata.osm.elements import NODE, RELATION, WAY, Elements, OsmFile, opened
from dgsim_stdb.geodata.rows import Rows, choose_layer

MAX_TAG_CELLS = 20_000_000
"""A large file has thousands of keys, most of them on a few rows. The commonest get columns, up to this size."""

DEFAULT_LAYERS = {"points": "points", "lines": "lines", "polygons": "multipolygons"}
STANDING_COLUMNS = {
    "points": ("name", "barrier", "highway", "ref", "address", "is_in", "place", "man_made"),
    "lines": ("name", "highway", "waterway", "aerialway", "barrier", "man_made", "railway"),
    "multilinestrings": ("name", "type"),
    "multipolygons": ("name", "type", "admin_level", "barrier", "land_area", "man_made", *shapes.AREA_KEYS),
    "other_relations": ("name", "type"),
}
_REMARKS = {"created_by", "converted_by", "source", "time", "ele", "attribution"}
"""Tags about the mapping, which alone don't make a thing of an element."""
_NOTES = ("note", "todo", "fixme", "FIXME")
_ROUTE = "type=(?:route|multilinestring)(?:,|$)"


def read_layer(
    label: str, path: Path, layer: str | None, wanted: str, keys: Collection[str], encoding: str | None
) -> Rows:
    """`keys` stand for the columns that the caller will look for."""
    layer = choose_layer(label, STANDING_COLUMNS, layer or DEFAULT_LAYERS[wanted])
    with opened(label, path, encoding) as file:
        if layer == "points":
            elements, rows = _points(file)
        elif layer == "lines":
            elements, rows = _lines(file)
        elif layer == "multipolygons":
            elements, rows = _areas(file)
        else:
            elements, rows = _relations(file, are_routes=layer == "multilinestrings")
    standing = STANDING_COLUMNS[layer]
    own = [name for name in elements.keys() if name not in (*standing, *rows.names, "other_tags")]  # noqa: SIM118
    room = MAX_TAG_CELLS // max(len(rows), 1)
    tags = {name: elements.column(name) for place, name in enumerate(own) if place < room or key(name) in keys}
    if wanted == "polygons":
        tags = {name: plain_numbers(values) for name, values in tags.items()}
        if len(tags) < len(own):
            warnings.warn(
                f"{label} has {len(own):,} kinds of tag, and only the {len(tags):,} commonest have columns. The rest, "
                f"such as {own[room]!r}, are in the column other_tags. For a column of each, cut out a smaller area.",
                stacklevel=2,
            )
    columns = {name: elements.column(name) for name in standing}
    if wanted == "polygons" or key("other_tags") in keys:
        others = ({name: each[name] for name in each if name not in standing} for each in elements.tag_lists())
        columns["other_tags"] = [json.dumps(each, ensure_ascii=False) if each else "" for each in others]
    rows.frame = pd.concat([rows.frame, pd.DataFrame(columns | tags)], axis=1)
    return rows


def rows_of(file: OsmFile, elements: Elements, noun: str, found: np.ndarray) -> Rows:
    frame = pd.DataFrame({"osm_id": elements.ids})
    return Rows(file.label, frame, elements.ids, noun, found, "EPSG:4326", are_tags=True)


def warn_of_gaps(rows: Rows, lacking: np.ndarray) -> None:
    if lacking.any():
        warnings.warn(
            f"{rows.label} lacks some nodes of {rows.listed(lacking)}, as happens at the edge of an extract. "
            "Only the stretches between the nodes that it has are kept.",
            stacklevel=2,
        )


def _are_things(elements: Elements, *also_idle: str) -> np.ndarray:
    idle = _REMARKS | set(also_idle)
    return np.array([not idle.issuperset(tags) for tags in elements.tag_lists()], bool)


def _shaped(elements: Elements, rows: Rows, chosen: np.ndarray) -> tuple[Elements, Rows]:
    chosen = chosen & ~shapely.is_missing(rows.shapes)
    if "osm_way_id" not in rows.names:
        rows.frame["osm_id"] = rows.frame["osm_id"].astype("string")
    return elements.take(chosen), rows.take(chosen)


def _points(file: OsmFile) -> tuple[Elements, Rows]:
    nodes = file.tagged(NODE, ".")
    rows = rows_of(file, nodes, "node", shapes.points_of(nodes))
    chosen = _are_things(nodes)
    if (unplaced := chosen & shapely.is_missing(rows.shapes)).any():
        raise InputError(
            f"{file.label} gives no place for {rows.listed(unplaced)}. "
            "From Overpass, ask for `out body`, and not `out tags`."
        )
    if (others := file.counts[WAY] + file.counts[RELATION]) and file.counts[NODE] == len(nodes):
        warnings.warn(  # with no bare node to draw them from, they were most likely meant as points
            f"{file.label} also has ways or relations, {others:,} in all. Only nodes are read as points, and not the "
            "centres that Overpass's `out center` gives. Export the answer as GeoJSON to have those too.",
            stacklevel=2,
        )
    return _shaped(nodes, rows, chosen)


def _lines(file: OsmFile) -> tuple[Elements, Rows]:
    ways = file.tagged(WAY, ".")
    vertices = file.vertices(ways)[0]
    chosen = ~shapes.are_areas(ways, vertices)
    warn_of_gaps(rows := rows_of(file, ways, "way", shapes.lines_of(vertices)), chosen & ~vertices.is_whole)
    return _shaped(ways, rows, chosen)


def _relations(file: OsmFile, are_routes: bool) -> tuple[Elements, Rows]:
    relations = file.tagged(RELATION, ".")
    relations = relations.take((relations.have(_ROUTE) == are_routes) & ~relations.have(shapes.MULTIPOLYGON))
    found, is_whole = shapes.members_of(file, relations, with_nodes=not are_routes)
    warn_of_gaps(rows := rows_of(file, relations, "relation", found), ~is_whole)
    return _shaped(relations, rows, np.ones(len(rows), bool))


def _areas(file: OsmFile) -> tuple[Elements, Rows]:
    """Multipolygons, and then the closed ways that are not the outline of one."""
    relations, ways = file.tagged(RELATION, shapes.MULTIPOLYGON), file.tagged(WAY, shapes.AREA_TAGS)
    members = relations.members().query("kind == @WAY and role != 'subarea'")
    found = shapes.assembled(file, members, len(relations))
    outlines = members[(members.role == "outer") & ~shapely.is_missing(found)[members.owner]]
    vertices = file.vertices(ways)[0]
    alone = shapes.are_areas(ways, vertices) & _are_things(ways, "area", *_NOTES) & ~np.isin(ways.ids, outlines.id)
    elements = _with_outlines_tags(relations, ways, outlines) + ways
    rows = rows_of(file, elements, "area", np.concatenate([found, shapes.rings_of(vertices, alone)]))
    ids, is_way = rows.frame["osm_id"].astype("string"), np.arange(len(rows)) >= len(relations)
    rows.frame = pd.DataFrame({"osm_id": ids.mask(is_way, ""), "osm_way_id": ids.where(is_way, "")})
    chosen = np.concatenate([np.ones(len(relations), bool), alone])
    if (broken := chosen & shapely.is_missing(rows.shapes)).any():
        warnings.warn(
            f"{file.label} has no whole outline for {rows.listed(broken)}, which are left out. That happens at the "
            "edge of an extract, which `osmium extract --strategy smart` avoids, and where an outline crosses itself.",
            stacklevel=2,
        )
    return _shaped(elements, rows, chosen)


def _with_outlines_tags(relations: Elements, ways: Elements, outlines: pd.DataFrame) -> Elements:
    """Until 2017, a multipolygon could leave its tags to its outer way."""
    tagged = outlines[ways.places_of(outlines.id.to_numpy()) >= 0].drop_duplicates("owner")
    bare = tagged[~_are_things(relations, "type", *_NOTES)[tagged.owner]]
    source = np.arange(len(relations))
    source[bare.owner] = len(relations) + ways.places_of(bare.id.to_numpy())
    return Elements(relations.ids, (relations + ways).tags.take(source), relations.bodies)
