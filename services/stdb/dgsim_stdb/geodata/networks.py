"""Reads a network layer's source into the table that is stored with a run: lines, cut where they meet."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.coordinates import into_space, system_of
from dgsim_stdb.geodata.features import attributes_of, credit_of, parts_of
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.osm import street_use
from dgsim_stdb.geodata.osm.street_rules import MODES
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.street_sources import read_streets
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table

_JOIN_DECIMALS = 8  # a millimetre, on Earth
_OSM_DECIMALS = 7
_LONGEST_SEGMENT_M = 10_000.0  # between its points a piece is a chord, which here dips 2 m below the ground
_EDGE_MEMBERS = ("length", "start", "end", "cost", "row", "reverse")


def read_network(
    name: str,
    space: Space,
    source: Any,
    crs: Any,
    layer: str | None,
    mode: str | None,
    oneway: bool | str | None,
    cost: str,
    connected: bool,
    encoding: str | None,
) -> tuple[Table, str | None]:
    """The table, and the credit line that the source is known to need."""
    if space.is_lattice:
        raise InputError(f"Network {name!r} has positions between a Grid's cells. Use dg.Plane(...) or dg.Earth().")
    if mode not in (None, *MODES):
        raise InputError(f'Network {name!r}: mode= is "walk", "bike", "drive" or None, not {mode!r}.')
    if connected not in (True, False):
        raise InputError(f"Network {name!r}: connected= is True or False, not {connected!r:.60}.")
    way = oneway if isinstance(oneway, str) else None
    streets = read_streets(f"Network {name!r}", source, layer, encoding, mode is not None, cost, way)
    streets = streets if mode is None else street_use.usable(streets, mode)
    ways = street_use.ways_of(streets, mode, oneway)
    if not (is_open := ways[:, 0] | ways[:, 1]).any():
        raise InputError(f"{streets.rows.label} has no street that is open in any direction for mode={mode!r}.")
    streets, ways = streets.take(is_open), ways[is_open]
    rows = streets.rows
    lines, row_of = parts_of(rows, 1)
    points, line_of = shapely.get_coordinates(lines, return_index=True)
    del lines
    rows.shapes = None  # they take more memory than all the rest
    points = _placed(rows, points, crs, space, lambda at: rows.who(row_of[line_of[at]]))
    is_barred = np.zeros(len(points), bool)
    if mode is not None and streets.barriers and (barriers := street_use.closed_barriers(streets.barriers, mode)):
        spots, row_of_spot = shapely.get_coordinates(barriers.shapes, return_index=True)
        spots = _placed(barriers, spots, crs, space, lambda at: barriers.who(row_of_spot[at]))
        is_barred = pd.Index(_places(points, _OSM_DECIMALS, space)).isin(_places(spots, _OSM_DECIMALS, space))
    points, pieces, nodes, line_of_piece = _cut(rows, points, line_of, is_barred, space)
    points, pieces, along = _measured(points, pieces, space)
    piece_row, lengths = row_of[line_of_piece], along[pieces[1:] - 1]
    table = {"points": points, "along": along, "pieces": pieces, "piece_nodes": nodes.astype(np.int32)}
    table |= {"piece_row": piece_row.astype(np.int32), "piece_ways": ways[piece_row]}
    table["piece_cost"] = lengths if cost == "length" else _costs(rows, cost, piece_row, lengths)
    table = _largest_part(rows.label, table) if connected else table
    forward, backward = np.array(street_use.speed_limits(rows).T, order="C")
    rows.frame = rows.frame.loc[:, rows.frame.columns.isin(streets.stored)]
    table |= attributes_of(rows, _EDGE_MEMBERS) | {f"{vectors.ATTRIBUTE}maxspeed": forward}
    if not np.array_equal(forward, backward, equal_nan=True):
        table[vectors.BACKWARD_SPEED] = backward
    return table, credit_of(rows)


def _largest_part(label: str, table: Table) -> Table:
    """Its nodes and pieces keep their order, and its rows their numbers."""
    ends, sizes = table["piece_nodes"], np.diff(table["pieces"])
    piece, is_backward = np.nonzero(table["piece_ways"])
    is_inside = vectors.components(ends.max() + 1, ends[piece, is_backward], ends[piece, 1 - is_backward]) == 0
    if not (is_kept := is_inside[ends].all(axis=1)).any():
        raise InputError(
            f"{label} has no two nodes that can reach each other, so connected=True leaves nothing. Drop that."
        )
    kept = {name: values[is_kept] for name, values in table.items() if name.startswith("piece_")}
    kept |= {name: table[name][is_kept.repeat(sizes)] for name in ("points", "along")}
    kept["piece_nodes"] = (np.cumsum(is_inside, dtype=np.int32) - 1)[kept["piece_nodes"]]
    return kept | {"pieces": np.concatenate(([0], np.cumsum(sizes[is_kept])))}


def _placed(rows: Rows, points: np.ndarray, crs: Any, space: Space, who: Callable[[int], str]) -> np.ndarray:
    points = into_space(rows.label, points, system_of(rows, crs, space), who)
    if space.on_earth:
        points[:, 0] = np.where(np.abs(points[:, 0]) <= 180, points[:, 0], (points[:, 0] + 180) % 360 - 180)
    return points


def _places(points: np.ndarray, decimals: int, space: Space) -> np.ndarray:
    """One number for each point, which is the same for those that are at one spot."""
    x, y = np.round(points, decimals).T
    if space.on_earth:
        x = np.where(np.abs(y) == 90, 0, np.where(x == 180, -180, x))
    return x + 1j * y


def _cut(
    rows: Rows, points: np.ndarray, line_of: np.ndarray, is_barred: np.ndarray, space: Space
) -> tuple[np.ndarray, ...]:
    """The pieces' points, where each piece begins, its two nodes, and its line. Nodes are numbered patch by patch.

    At a barred point, each piece ends in a node of its own.
    """
    _, first_met, place = np.unique(_places(points, _JOIN_DECIMALS, space), return_index=True, return_inverse=True)
    kept = np.concatenate(([True], (np.diff(place) != 0) | (np.diff(line_of) != 0)))
    kept &= np.bincount(line_of[kept])[line_of] > 1
    if not kept.any():
        raise InputError(f"{rows.label} has no line with any length.")
    place, line_of, is_barred = place[kept], line_of[kept], is_barred[first_met]
    begins, ends = np.diff(line_of, prepend=-1) != 0, np.diff(line_of, append=-1) != 0
    is_node = (np.bincount(place, minlength=len(first_met)) > 1) | is_barred
    is_node[place[begins | ends]] = True
    firsts, lasts = np.flatnonzero(is_node[place] & ~ends), np.flatnonzero(is_node[place] & ~begins)
    pieces = np.concatenate(([0], np.cumsum(lasts - firsts + 1)))
    taken = np.arange(pieces[-1]) + np.repeat(firsts - pieces[:-1], np.diff(pieces))
    tips = place[np.column_stack([firsts, lasts])]
    apart = tips[is_barred[tips]]
    tips[is_barred[tips]] = len(is_node) + np.arange(len(apart))
    is_node, first_met = (
        np.append(is_node & ~is_barred, np.ones(len(apart), bool)),
        np.append(first_met, first_met[apart]),
    )
    numbers = np.zeros(len(is_node), np.int64)
    numbers[np.flatnonzero(is_node)[_z_order(points[first_met[is_node]])]] = np.arange(is_node.sum())
    return points[first_met[place[taken]]], pieces, numbers[tips], line_of[firsts]


def _z_order(points: np.ndarray) -> np.ndarray:
    """A search then finds the nodes that are near each other on the ground near each other in memory."""
    x, y = ((points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1) * 65_535).astype(np.int64).T
    return np.argsort(sum(((x >> bit & 1) | (y >> bit & 1) << 1) << 2 * bit for bit in range(16)), kind="stable")


def _measured(points: np.ndarray, pieces: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With each point's distance along its piece. On Earth, long segments first get points along their geodesics."""
    if space.on_earth:
        from pyproj import Geod

        earth: Any = Geod(ellps="WGS84")
        headings, steps = np.zeros((2, len(points)))
        inner = np.delete(np.arange(len(points)), pieces[1:] - 1)
        headings[inner], _, steps[inner] = earth.inv(*points[inner].T, *points[inner + 1].T)
        if steps.max() > _LONGEST_SEGMENT_M:
            counts = np.maximum(np.ceil(steps / _LONGEST_SEGMENT_M), 1).astype(np.int64)
            firsts = np.concatenate(([0], np.cumsum(counts)))
            source, pieces = vectors.owners(firsts), firsts[pieces]
            points, steps, nth = points[source], (steps / counts)[source], np.arange(firsts[-1]) - firsts[source]
            new = nth > 0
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
