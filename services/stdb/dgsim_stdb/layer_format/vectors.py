"""The stored tables of polygon and network layers, whose layout is part of the run-file format.

Both have `points`, a row of x and y for each vertex, and a column for each attribute of the source's rows.

Polygons have `rings`, `parts` and `shapes`: where each ring's points, each part's rings and each row's parts begin,
with one more entry for the end. A part's first ring is its outline. On Earth, no part crosses the antimeridian.

A network has `pieces`, where the points of each stretch between two nodes begin, with one more for the end. `along` is
each point's distance from the start of its piece. A piece has a `piece_row`, `piece_nodes` (first and last), a
`piece_cost`, and `piece_ways`: whether it may be travelled forwards, and backwards.
"""

import numpy as np

from dgsim_stdb.state.blobs import Table

ATTRIBUTE = "."
"""Begins the name of an attribute's column."""
BACKWARD_SPEED = "row_maxspeed_backward"
"""Only a network whose speed limits differ by direction has this. Its attribute `maxspeed` then holds forwards."""


def attributes(table: Table) -> Table:
    return {name.removeprefix(ATTRIBUTE): values for name, values in table.items() if name.startswith(ATTRIBUTE)}


def bounds_of(points: np.ndarray, on_earth: bool) -> tuple[float, float, float, float]:
    """West, south, east and north. Across the antimeridian, east is above 180."""
    (west, south), (east, north) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if on_earth and east - west > 180 and (turned := points[:, 0] % 360).max() - turned.min() < 180:
        inner = turned[np.abs(points[:, 0]) < 180]
        if len(inner) and inner.min() > 0:  # a box around the whole world has vertices only on the antimeridian
            west, east = float(turned.min()), float(turned.max())
    return west, south, east, north


def edge_pieces(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """For each of a network's edges, its piece, and 1 if it runs along that backwards."""
    piece, is_backward = np.nonzero(table["piece_ways"])
    order = np.argsort(table["piece_nodes"][piece, is_backward], kind="stable")
    return piece[order], is_backward[order]


def owners(starts: np.ndarray) -> np.ndarray:
    """For each item, the group that it is in, given where the groups begin."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def starts(owners: np.ndarray, groups: int) -> np.ndarray:
    """The reverse of `owners`."""
    return np.concatenate(([0], np.cumsum(np.bincount(owners, minlength=groups))))


def components(nodes: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Sets of nodes that can all reach each other, numbered from the largest, then by their lowest node."""
    from scipy.sparse import csgraph, csr_array

    links = csr_array((np.ones(len(start), bool), (start, end)), (nodes, nodes))
    labels = csgraph.connected_components(links, connection="strong")[1]
    _, lowest, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((lowest, -sizes)))[labels]
