"""A stored layer's polygons or edges as shapely shapes."""

from collections.abc import Sequence

import numpy as np
import shapely

from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table


def row_shapes(table: Table) -> np.ndarray:
    """For each row a polygon, which may be empty, or a multipolygon."""
    firsts, offsets = table["shapes"], tuple(np.array(table[name]) for name in ("rings", "parts"))
    parts = shapely.from_ragged_array(shapely.GeometryType.POLYGON, np.array(table["points"]), offsets)
    shapes = shapely.multipolygons(
        parts, indices=vectors.owners(firsts), out=np.full(len(firsts) - 1, shapely.Polygon(), object)
    )
    single = np.diff(firsts) == 1
    shapes[single] = parts[firsts[:-1][single]]
    return shapes


def edge_lines(table: Table, on_earth: bool) -> np.ndarray:
    """For each edge its line, from its start to its end."""
    piece, is_backward = vectors.edge_pieces(table)
    lines = short_lines(np.array(table["points"]), vectors.owners(table["pieces"]), (360.0 * on_earth, 0.0))[piece]
    return np.where(is_backward, shapely.reverse(lines), lines)


def short_lines(points: np.ndarray, owners: np.ndarray, periods: Sequence[float]) -> np.ndarray:
    """A line for each of the rising `owners`. It goes the short way round, and so may pass 180° or a wrapping edge.

    That is done to `points` in place.
    """
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    for values, period in zip(points.T, periods, strict=True):
        if period:
            turns = np.cumsum(np.round(np.diff(values, prepend=0) / period))
            values -= period * (turns - turns[firsts][owners])
    return np.array(shapely.linestrings(points, indices=owners) if len(owners) else [], object)
