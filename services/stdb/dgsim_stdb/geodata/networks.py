"""Reads a network layer's source into the table that is stored with a run: lines, cut where they meet."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata import osm_tags
from dgsim_stdb.geodata.coordinates import into_space, system_of
from dgsim_stdb.geodata.features import attributes_of, credit_of, parts_of
from dgsim_stdb.geodata.gis_files import is_osm
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.sources import read_rows
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table

_JOIN_DECIMALS = 8  # a millimetre, on Earth
_LONGEST_SEGMENT_M = 10_000.0  # between its points a piece is a chord, which here dips 2 m below the ground
_EDGE_MEMBERS = ("length", "start", "end", "cost", "row", "reverse")


def read_network(
    name: str,
    space: Space,
    source: Any,
    crs: Any,
    layer: str | None,
    mode: str | None,
    oneway: bool | str,
    cost: str,
    encoding: str | None,
) -> tuple[Table, str | None]:
    """The table, and the credit line that the source is known to need."""
    if space.is_lattice:
        raise InputError(f"Network {name!r} has positions between a Grid's cells. Use dg.Plane(...) or dg.Earth().")
    rows = read_rows(f"Network {name!r}", source, layer, "lines", ["oneway", "highway", cost], encoding)
    if isinstance(source, str | os.PathLike) and is_osm(Path(source)) and "highway" in rows.names:
        rows = osm_tags.with_tags(rows)
    if mode is not None:
        rows = osm_tags.usable(rows, mode)
    lines, row_of = parts_of(rows, 1)
    points, line_of = shapely.get_coordinates(lines, return_index=True)
    points = into_space(rows.label, points, system_of(rows, crs, space), lambda at: rows.who(row_of[line_of[at]]))
    if space.on_earth:
        points[:, 0] = np.where(np.abs(points[:, 0]) <= 180, points[:, 0], (points[:, 0] + 180) % 360 - 180)
    points, pieces, nodes, line_of_piece = _cut(rows, points, line_of, space)
    points, pieces, along = _measured(points, pieces, space)
    piece_row, lengths = row_of[line_of_piece], along[pieces[1:] - 1]
    ways = osm_tags.ways_of(rows, "oneway" if oneway is True else oneway) if oneway else np.ones((len(rows), 2), bool)
    table = {"points": points, "along": along, "pieces": pieces, "piece_nodes": nodes.astype(np.int32)}
    table |= {"piece_row": piece_row.astype(np.int32), "piece_ways": ways[piece_row]}
    table["piece_cost"] = lengths if cost == "length" else _costs(rows, cost, piece_row, lengths)
    limits = {f"{vectors.ATTRIBUTE}maxspeed": osm_tags.speed_limits(rows)}
    return table | attributes_of(rows, _EDGE_MEMBERS) | limits, credit_of(rows)


def _cut(rows: Rows, points: np.ndarray, line_of: np.ndarray, space: Space) -> tuple[np.ndarray, ...]:
    """The pieces' points, where each piece begins, its two nodes, and its line. Nodes are numbered patch by patch."""
    x, y = np.round(points, _JOIN_DECIMALS).T
    if space.on_earth:
        x = np.where(np.abs(y) == 90, 0, np.where(x == 180, -180, x))
    _, first_met, place = np.unique(x + 1j * y, return_index=True, return_inverse=True)
    kept = np.concatenate(([True], (np.diff(place) != 0) | (np.diff(line_of) != 0)))
    kept &= np.bincount(line_of[kept])[line_of] > 1
    if not kept.any():
        raise InputError(f"{rows.label} has no line with any length.")
    place, line_of = place[kept], line_of[kept]
    begins, ends = np.diff(line_of, prepend=-1) != 0, np.diff(line_of, append=-1) != 0
    is_node = np.bincount(place) > 1
    is_node[place[begins | ends]] = True
    firsts, lasts = np.flatnonzero(is_node[place] & ~ends), np.flatnonzero(is_node[place] & ~begins)
    pieces = np.concatenate(([0], np.cumsum(lasts - firsts + 1)))
    taken = np.arange(pieces[-1]) + np.repeat(firsts - pieces[:-1], np.diff(pieces))
    numbers = np.zeros(len(is_node), np.int64)
    numbers[np.flatnonzero(is_node)[_z_order(points[first_met[is_node]])]] = np.arange(is_node.sum())
    nodes = numbers[place[np.column_stack([firsts, lasts])]]
    return points[first_met[place[taken]]], pieces, nodes, line_of[firsts]


def _z_order(points: np.ndarray) -> np.ndarray:
    """A search then finds the nodes that are near each other on the ground near each other in memory."""
    x, y = ((points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1) * 65_535).astype(np.int64).T
    return np.argsort(sum(((x >> bit & 1) | (y >> bit & 1) << 1) << 2 * bit for bit in range(16)), kind="stable")


def _measured(points: np.ndarray, pieces: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With each point's distance along its piece. On Earth, long segments first get points along their geodesics."""
    if space.on_earth:
        from pyproj import Geod

        earth: Any = Geod(ellps="WGS84")
        headings, _, steps = earth.inv(*points.T, *np.roll(points, -1, axis=0).T)
        steps[pieces[1:] - 1] = 0
        counts = np.maximum(np.ceil(steps / _LONGEST_SEGMENT_M), 1).astype(np.int64)
        firsts = np.concatenate(([0], np.cumsum(counts)))
        source, pieces = vectors.owners(firsts), firsts[pieces]
        points, steps, nth = points[source], (steps / counts)[source], np.arange(firsts[-1]) - firsts[source]
        if (new := nth > 0).any():
            points[new] = np.column_stack(earth.fwd(*points[new].T, headings[source][new], (nth * steps)[new])[:2])
    else:
        steps = np.hypot(*(np.roll(points, -1, axis=0) - points).T)
    steps = np.roll(steps, 1)
    steps[pieces[:-1]] = 0
    return points, pieces, pd.Series(steps).groupby(vectors.owners(pieces)).cumsum().to_numpy()


def _costs(rows: Rows, cost: str, piece_row: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A row's cost is shared among its pieces by their lengths."""
    costs = Numerals(rows).read(column := rows.require(cost)).astype(np.float64)
    if not (fine := (costs >= 0) & (costs < np.inf)).all():
        row = int(fine.argmin())
        raise InputError(f"{rows.who(row)}: its cost, in column {column!r}, is {costs[row]:g}. Give 0 or more.")
    return costs[piece_row] * (lengths / np.bincount(piece_row, lengths)[piece_row])
