"""Reads the streets of an OpenStreetMap file, with the squares and the barriers among them."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.osm import shapes
from dgsim_stdb.geodata.osm.elements import NODE, RELATION, WAY, Elements, OsmFile, opened
from dgsim_stdb.geodata.osm.layers import rows_of, warn_of_gaps
from dgsim_stdb.geodata.osm.street_rules import BARRIER_KEYS, STREET_KEYS, UNBUILT
from dgsim_stdb.geodata.osm.tag_sets import Streets
from dgsim_stdb.geodata.rows import Rows

_STORED = (
    *("name", "highway", "oneway", "junction", "access", "foot", "vehicle", "motor_vehicle", "motorcar"),
    *("bridge", "tunnel", "surface", "maxspeed", "lanes", "width"),
)


def read_streets(label: str, path: Path, for_a_mode: bool, columns: Collection[str], encoding: str | None) -> Streets:
    """`columns` are tags that the caller will look for. Areas and barriers matter only to a mode."""
    with opened(label, path, encoding) as file:
        ways = _built(file.tagged(WAY, "highway="))
        vertices, nodes = file.vertices(ways)
        gates = nodes.take(nodes.have("barrier="))
        del nodes
        lines, is_whole, noun = shapes.lines_of(vertices), vertices.is_whole, "way"
        if for_a_mode:
            is_area = vertices.is_closed & ways.have("area=yes(?:,|$)")
            squares = _built(file.tagged(RELATION, "highway="))
            if len(squares := squares.take(squares.have(shapes.MULTIPOLYGON))):
                outlines, are_whole = shapes.members_of(file, squares)
                ways, lines, is_whole = ways + squares, np.append(lines, outlines), np.append(is_whole, are_whole)
                is_area = np.append(is_area, np.ones(len(squares), bool))
                gates, noun = file.tagged(NODE, "barrier="), "OSM id"
        else:
            is_area = shapes.are_areas(ways, vertices)
    chosen = for_a_mode | ~is_area
    rows, keys = rows_of(file, ways, noun, lines), ways.keys()
    warn_of_gaps(rows, chosen & ~is_whole)
    asked = [name for name in keys if key(name) in {key(column) for column in columns} - set(map(key, _STORED))]
    stored = ["osm_id", *_STORED, *asked]
    for name in dict.fromkeys([*_STORED, *asked, *(name for name in keys if name in STREET_KEYS)]):
        rows.frame[name] = ways.column(name)
    for name in ("lanes", "width"):
        said = rows.frame[name].cat
        numbers = pd.Series(said.categories).str.extract(r"^(\d+(?:\.\d+)?)(?: ?m)?$")[0]
        rows.frame[name] = numbers.to_numpy(np.float64, na_value=np.nan)[said.codes]
    return Streets(rows, stored, is_area, _barriers(file, gates)).take(chosen & ~shapely.is_missing(lines))


def _built(elements: Elements) -> Elements:
    return elements.take(~elements.have(f"highway=(?i:{'|'.join(UNBUILT)})(?:,|$)"))


def _barriers(file: OsmFile, nodes: Elements) -> Rows:
    rows = rows_of(file, nodes, "node", shapes.points_of(nodes))
    rows.frame = pd.DataFrame({name: nodes.column(name) for name in BARRIER_KEYS})
    return rows
