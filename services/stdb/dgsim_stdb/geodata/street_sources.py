"""Reads any source of a network as streets, and undoes what OSMnx and ogr2ogr do to OpenStreetMap's."""

import json
import os
import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata import gis_files, graphml
from dgsim_stdb.geodata.encodings import check_encoding
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.osm import streets as osm_streets
from dgsim_stdb.geodata.osm.conversion import is_osm
from dgsim_stdb.geodata.osm.layers import STANDING_COLUMNS
from dgsim_stdb.geodata.osm.shapes import AREA_KEYS
from dgsim_stdb.geodata.osm.street_rules import BARRIER_KEYS, BOTH, STREET_KEYS, Tags, drawn_ways
from dgsim_stdb.geodata.osm.tag_sets import Streets, decided
from dgsim_stdb.geodata.rows import Rows, choose_layer
from dgsim_stdb.geodata.sources import checked_file, read_rows

_HSTORE = re.compile(r'"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"')


def read_streets(
    what: str, source: Any, layer: str | None, encoding: str | None, for_a_mode: bool, cost: str, way: str | None
) -> Streets:
    """`cost` and `way` are columns that the caller will look for."""
    check_encoding(what, encoding)
    columns = [name for name in (cost, way) if name is not None and name != "length"]

    def lines(layer: str | None) -> Rows:
        return read_rows(what, source, layer, "lines", ["oneway", "highway", cost], encoding)

    if not isinstance(source, str | os.PathLike):
        return _from_rows(lines(layer), cost, columns)
    label, path = checked_file(what, source)
    if is_osm(path):
        choose_layer(label, ["lines"], layer)
        if not len((streets := osm_streets.read_streets(label, path, for_a_mode, columns, encoding)).rows):
            raise InputError(f"{label} has no streets: no way has a highway tag and two of its nodes in the file.")
        return streets
    if path.suffix.lower() == ".graphml":
        choose_layer(label, ["edges"], layer)
        edges, nodes, is_directed = graphml.read_graphml(label, path, encoding)
        return _from_rows(edges, cost, columns, nodes if "barrier" in nodes.names else None, is_directed)
    layers = gis_files.columns_by_layer(path) if path.suffix.lower() in (".gpkg", ".sqlite") or path.is_dir() else {}
    if "osmid" in layers.get("edges", ()) and layers.keys() <= {"nodes", "edges"}:
        own, points = "edges", "nodes"
    elif "osm_id" in layers.get("lines", ()) and layers.keys() <= STANDING_COLUMNS.keys():
        own, points = "lines", "points"
    else:
        return _from_rows(lines(layer), cost, columns)
    streets = _from_rows(lines(layer or own), cost, columns)
    if not for_a_mode or layer not in (None, own):
        return streets
    if "barrier" in layers.get(points, ()):
        streets.barriers = gis_files.read_vectors(f"{label}, layer {points}", path, points, encoding, "barrier <> ''")
        _unpack_other_tags(streets.barriers, BARRIER_KEYS)
    if "other_tags" in layers.get("multipolygons", ()):
        areas = gis_files.read_vectors(label, path, "multipolygons", encoding, """other_tags LIKE '%"highway"%'""")
        _unpack_other_tags(areas, [*STREET_KEYS, *columns])
        return _with_squares(streets, areas)
    return streets


def _from_rows(
    rows: Rows, cost: str, columns: Collection[str], barriers: Rows | None = None, is_directed: bool = False
) -> Streets:
    streets = Streets(rows, rows.names, np.zeros(len(rows), bool), barriers)
    _unpack_other_tags(rows, [*STREET_KEYS, *columns])
    if is_directed or ({"osmid", "oneway"} <= set(rows.names) and rows.shapes is not None):
        streets = _without_twins(streets, cost, is_directed)
    if {"osmid", "reversed"} <= set(rows.names):
        _turn_tags(streets.rows)
    return streets


def _unpack_other_tags(rows: Rows, keys: Collection[str]) -> None:
    """ogr2ogr gives a few tags a column, and packs the rest into one, as hstore or as JSON."""
    if (column := rows.find("other_tags") or rows.find("all_tags")) is None:
        return
    if rows.frame[column].dtype == object:
        rows.frame[column] = [json.dumps(tags) if isinstance(tags, dict) else tags for tags in rows.frame[column]]
    (codes, texts), wanted = rows.distinct_texts(column), set(map(key, keys))
    found, is_cut, is_wanted = {"oneway": dict[int, str]()}, np.zeros(len(texts), bool), dict[str, bool]()
    for place, text in enumerate(texts):
        tags, is_cut[place] = _unpacked(text)
        for name, value in tags.items():
            if name not in is_wanted:
                is_wanted[name] = key(name) in wanted
            if is_wanted[name]:
                found.setdefault(name, {})[place] = value
    for name, values in found.items():
        if rows.find(name) is None:
            rows.frame[name] = pd.Categorical(pd.Series(values, dtype="string").reindex(range(len(texts))))[codes]
    if is_cut[codes].any():
        warnings.warn(
            f"{rows.label}: {column!r} is cut short in {rows.listed(is_cut[codes])}, so some tags are lost. "
            "A Shapefile holds 254 characters. Use a GeoPackage, or the OpenStreetMap file itself.",
            stacklevel=2,
        )


def _unpacked(text: str) -> tuple[dict[str, str], bool]:
    """The tags, and whether there is more to the text than whole tags."""
    if text.startswith("{"):
        try:
            return {name: str(value) for name, value in json.loads(text).items()}, False
        except ValueError:
            return {}, True
    pairs = _HSTORE.findall(text)
    return dict(pairs), sum(len(name) + len(value) + 7 for name, value in pairs) < len(text.replace('", "', '","'))


def _with_squares(streets: Streets, areas: Rows) -> Streets:
    """ogr2ogr puts a closed street among the areas if it has `area=yes`, or any tag that areas have."""
    rows = streets.rows
    if not len(areas) or areas.find("highway") is None:
        return streets
    is_area = np.all([areas.texts(name) == "" for name in AREA_KEYS if name in areas.names], axis=0)
    if {"osm_id", "osm_way_id"} <= set(areas.names):
        is_area |= (is_relation := (areas.texts("osm_way_id") == "").to_numpy(bool))
        areas.frame["osm_id"] = areas.frame["osm_id"].where(is_relation, areas.frame["osm_way_id"])
    shared = [name for name in areas.names if name in (*rows.names, *STREET_KEYS)]
    rows.frame = pd.concat([rows.frame, areas.frame[shared]], ignore_index=True)
    rows.numbers = np.append(rows.numbers, areas.numbers)
    rows.shapes = np.append(rows.shapes, shapely.boundary(areas.shapes))  # type: ignore[arg-type]
    return Streets(rows, streets.stored, np.append(streets.is_area, is_area), streets.barriers)


def _without_twins(streets: Streets, cost: str, is_directed: bool) -> Streets:
    """A directed graph has a two-way street twice. One line serves for both, unless their costs differ."""
    rows = streets.rows
    is_two_way = np.ones(len(rows), bool)
    if rows.find("oneway"):
        is_two_way = decided(rows, ["oneway"], lambda tags: drawn_ways(tags, "oneway") == BOTH, None)
    places = np.flatnonzero(is_two_way & ~shapely.is_missing(rows.shapes))
    lines = rows.shapes[places]  # type: ignore[index]
    drawn, turned = np.split(pd.factorize(shapely.to_wkb(np.append(lines, shapely.reverse(lines))))[0], 2)
    ends = pd.DataFrame({"row": places, "drawn": drawn, "turned": turned, "nth": 0})
    ends["nth"] = ends.groupby("drawn").cumcount()  # two ways may follow the same nodes
    pairs = ends.merge(ends, left_on=["drawn", "nth"], right_on=["turned", "nth"]).query("row_x < row_y")
    first, second = pairs.row_x.to_numpy(), pairs.row_y.to_numpy()
    if "osmid" in rows.names:
        ids = rows.texts("osmid").map(lambda text: " ".join(sorted(re.findall(r"\d+", text)))).to_numpy(object)
        same = ids[first] == ids[second]
        first, second = first[same], second[same]
    if is_directed:
        rows.frame[rows.find("oneway") or "oneway"] = ~np.isin(np.arange(len(rows)), [first, second])
    streets.is_directed, kept = np.zeros(len(rows), bool), np.ones(len(rows), bool)
    if cost != "length":
        costs = pd.to_numeric(rows.frame[rows.require(cost)].astype(object), errors="coerce").to_numpy(np.float64)
        differ = ~np.isclose(costs[first], costs[second], rtol=1e-9, atol=0)
        streets.is_directed[first[differ]] = streets.is_directed[second[differ]] = True
        second = second[~differ]
    kept[second] = False
    return streets.take(kept)


def _turn_tags(rows: Rows) -> None:
    """OSMnx draws some edges against their ways, and keeps the tags that go by the way's own direction."""
    said = decided(rows, ["reversed"], _reversals, None)
    is_turned, is_mixed = said == 2, said == 3
    blank = pd.Series("", rows.frame.index)
    for name in STREET_KEYS:
        stem, _, direction = name.rpartition(":")
        if direction == "forward" and (rows.find(name) or rows.find(f"{stem}:backward")):
            columns = [rows.find(each) or each for each in (name, f"{stem}:backward")]
            ahead, back = (rows.texts(each) if each in rows.names else blank for each in columns)
            either = "['" + ahead + "', '" + back + "']"  # as a merged street, for which the stricter holds
            rows.frame[columns[0]] = ahead.mask(is_turned, back).mask(is_mixed & (ahead + back != ""), either)
            rows.frame[columns[1]] = back.mask(is_turned, ahead).mask(is_mixed & (ahead + back != ""), either)
        elif "oneway" in name and name != "oneway" and (column := rows.find(name)):
            ways = rows.texts(column)
            rows.frame[column] = ways.mask(is_turned, ways.replace({"yes": "-1", "-1": "yes"}))


def _reversals(tags: Tags) -> int:
    """1 if the edge follows its ways, 2 if it goes against them, and 3 if it does both."""
    words = tags.words("reversed")
    return bool(words & {"false", "0"}) + 2 * bool(words & {"true", "1"})
