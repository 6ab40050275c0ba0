"""A polygon or network layer as paths for the page to draw: rings or lines, thinned if there are very many points."""

from typing import Any

import numpy as np

from dgsim_stdb.layer_format import vectors
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.state.blobs import Table
from dgsim_viz.binary_layout import Arrays, pack
from dgsim_viz.cache import remembered
from dgsim_viz.reading import Reading

MOST_POINTS = 2_000_000

_Box = tuple[float, float, float, float]


def describe(reading: Reading, name: str) -> dict[str, Any]:
    layer = reading.spec.layers[name]
    box = remembered(("box", layer.blob), lambda: _box(reading, _table(reading, name)))
    return {"name": name, "kind": layer.kind, "box": box, "elevation": False}


def paths(reading: Reading, name: str) -> bytes:
    return remembered(("paths", reading.spec.layers[name].blob), lambda: _paths(reading, name), 12 * MOST_POINTS)


def _table(reading: Reading, name: str) -> Table:
    return read_layer(reading.file, reading.spec.layers[name])


def _box(reading: Reading, table: Table) -> _Box:
    west, south, east, north = vectors.bounds_of(table["points"], reading.spec.space.on_earth)
    return west, south, east - west, north - south


def _paths(reading: Reading, name: str) -> bytes:
    table, is_network = _table(reading, name), reading.spec.layers[name].kind == "network"
    box, starts = _box(reading, table), table["pieces" if is_network else "rings"]
    points = table["points"] - box[:2]
    if reading.spec.space.on_earth:
        points[points[:, 0] < 0, 0] += 360
    kept = np.arange(len(points)) % -(-len(points) // MOST_POINTS) == 0
    kept[starts[:-1]] = kept[starts[1:] - 1] = True
    arrays, starts = Arrays(), np.concatenate(([0], np.cumsum(kept)))[starts]
    parts = np.arange(len(starts)) if is_network else table["parts"]
    shares = points[kept] / [size or 1 for size in box[2:]]
    columns = {"points": np.rint(shares * (2**32 - 1)), "paths": starts, "parts": parts}
    columns["features"] = np.dot((2, 1), vectors.edge_pieces(table)) if is_network else table["shapes"]
    placed = {
        key: {"offset": arrays.add(values.astype("<u4")), "length": values.size} for key, values in columns.items()
    }
    return pack({"box": box, **placed}, arrays.joined())
