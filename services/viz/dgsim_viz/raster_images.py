"""A raster layer resampled to its space's own axes, so that the page needs no projections."""

import math
import re
from typing import Any

import numpy as np
from werkzeug.exceptions import NotFound

from dgsim_shared.caching import recent
from dgsim_shared.records.clock import place_at
from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.state.blobs import Table
from dgsim_viz.binary_layout import pack
from dgsim_viz.cache import remembered
from dgsim_viz.reading import Reading

DEFAULT_SIDE, MAX_SIDE = 1024, 2048

_ELEVATION_WORDS = {"terrain", "elevation", "dem", "dtm", "dsm", "relief", "altitude"}
_ROWS_AT_ONCE = 64
_recent_series = recent(2**29, lambda table: max(table["bands"].nbytes, 2**26))


def describe(reading: Reading, name: str) -> dict[str, Any]:
    layer = reading.spec.layers[name]
    box = remembered(("box", layer.blob), lambda: _box(_table(reading, name)["grid"]))
    return {"name": name, "kind": layer.kind, "box": box, "elevation": _is_elevation(reading, name)}


def resampled(reading: Reading, name: str, side: int, band: int | None) -> bytes:
    """With no `band`, the one in force when the run begins."""
    smooth = _is_elevation(reading, name)
    if band is not None and band >= (count := len(_series(reading, name).get("times", [0]))):
        raise NotFound(f"Raster {name!r} has no band {band}. Its bands are 0 to {count - 1}.")
    key = "raster", reading.spec.layers[name].blob, side, smooth, band
    return remembered(key, lambda: _resample(_series(reading, name), side, smooth, band), 4 * side**2)


def band_at(reading: Reading, name: str, interval: int) -> int:
    """Of a raster with times."""
    times = remembered(("times", reading.spec.layers[name].blob), lambda: np.array(_series(reading, name)["times"]))
    return place_at(times, interval * reading.spec.dt)


def cell_sides(reading: Reading, name: str) -> list[float]:
    """How x and y change from one column to the next, and then from one row to the next, in the raster's middle."""

    def measure() -> list[float]:
        left, bottom, width, height = _box(grid := _table(reading, name)["grid"])
        steps = np.array([width, height]) * 1e-4
        x, y = np.meshgrid(left + width / 2 + np.array([0, steps[0]]), bottom + height / 2 + np.array([0, steps[1]]))
        places = np.array(_locate(grid, x, y))
        per_unit = np.column_stack([places[:, 0, 1] - places[:, 0, 0], places[:, 1, 0] - places[:, 0, 0]]) / steps
        return np.linalg.pinv(np.nan_to_num(per_unit)).T.ravel().tolist()

    return remembered(("sides", reading.spec.layers[name].blob), measure)


def _table(reading: Reading, name: str) -> Table:
    return read_layer(reading.file, reading.spec.layers[name])


def _series(reading: Reading, name: str) -> Table:
    """The table. One with times is asked for band after band, so it is kept, with the `range` of them all."""
    if (layer := reading.spec.layers[name]).last_time is None:
        return _table(reading, name)

    def read() -> Table:
        bands = (table := _table(reading, name))["bands"]
        return table | {"range": np.array([np.fmin.reduce(bands, None), np.fmax.reduce(bands, None)])}

    return _recent_series(layer.blob, read)


def _is_elevation(reading: Reading, name: str) -> bool:
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return reading.spec.space.on_earth and not words.isdisjoint(_ELEVATION_WORDS)


def _box(grid: np.ndarray) -> tuple[float, float, float, float]:
    west, south, east, north = grid[geo.WEST : geo.NORTH + 1].tolist()
    if grid[geo.ON_EARTH]:
        south, north = max(south, -90.0), min(north, 90.0)
        return (west + 180) % 360 - 180, south, min(east - west, 360.0), north - south
    return west, south, east - west, north - south


def _resample(table: Table, side: int, smooth: bool, band: int | None) -> bytes:
    cells, grid = table["cells"] if band is None or "bands" not in table else table["bands"][band], table["grid"]
    left, bottom, width, height = box = _box(grid)
    columns, rows = _shape(cells, grid, side)
    x = left + (np.arange(columns) + 0.5) * (width / columns)
    y = bottom + height - (np.arange(rows) + 0.5) * (height / rows)
    values = np.empty((rows, columns), "<f4")
    with np.errstate(over="ignore", invalid="ignore"):
        for first in range(0, rows, _ROWS_AT_ONCE):
            places = _locate(grid, *np.meshgrid(x, y[first : first + _ROWS_AT_ONCE]))
            values[first : first + _ROWS_AT_ONCE] = (_surface if smooth else _nearest)(cells, *places)
        values *= grid[geo.HEIGHT_M] if smooth else 1
    spanned = table["range"] * (grid[geo.HEIGHT_M] if smooth else 1) if "range" in table else values
    present = spanned[np.isfinite(spanned)]
    low, high = (float(present.min()), float(present.max())) if len(present) else (None, None)
    return pack({"box": box, "width": columns, "height": rows, "low": low, "high": high}, values.tobytes())


def _shape(cells: np.ndarray, grid: np.ndarray, side: int) -> tuple[int, int]:
    """A raster that lies along the axes keeps its own cells if they fit. Another is sampled twice as finely."""
    if grid[geo.NODES_U] or grid[geo.U_PER_Y] or grid[geo.V_PER_X]:
        _, bottom, width, height = _box(grid)
        aspect = width / height * (math.cos(math.radians(bottom + height / 2)) if grid[geo.ON_EARTH] else 1)
        columns, rows = 2 * math.sqrt(cells.size * aspect), 2 * math.sqrt(cells.size / aspect)
    else:
        rows, columns = cells.shape
    shrink = min(side / max(columns, rows), 1)
    return max(round(columns * shrink), 1), max(round(rows * shrink), 1)


def _locate(grid: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and row of points in the raster's box, as `dgsim_stdb.layer_format.raster_grid` defines them."""
    if grid[geo.ON_EARTH]:
        x = x - 360 * np.floor((x - grid[geo.MIDDLE_X]) / 360 + 0.5)
    x, y = x - grid[geo.ORIGIN_X], y - grid[geo.ORIGIN_Y]
    u, v = grid[geo.U_PER_X] * x + grid[geo.U_PER_Y] * y, grid[geo.V_PER_X] * x + grid[geo.V_PER_Y] * y
    across, down = int(grid[geo.NODES_U]), int(grid[geo.NODES_V])
    if not across:
        return u, v
    # A lattice lies along the axes, so its cubics can be taken down first and then across.
    nodes = grid[geo.NODES :].reshape(down, across, 2)
    places = _cubic(_cubic(nodes, v[:, 0]).swapaxes(0, 1), u[0])
    return places[..., 0].T, places[..., 1].T


def _cubic(nodes: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Along the first axis, through the four nodes around each `u`."""
    first = (np.floor(u) - 1).clip(0, len(nodes) - 4).astype(int)
    a, b, c, d = ((u - first - node)[:, None, None] for node in range(4))
    weights = -b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6
    return np.sum([weight * nodes[first + node] for node, weight in enumerate(weights)], axis=0)


def _nearest(cells: np.ndarray, column: np.ndarray, row: np.ndarray) -> np.ndarray:
    inside = (column >= 0) & (column < cells.shape[1]) & (row >= 0) & (row < cells.shape[0])
    i, j = (np.where(inside, place, 0).astype(int) for place in (row, column))
    return np.where(inside, cells[i, j], np.nan)


def _surface(cells: np.ndarray, column: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Bilinear between the centres of the four nearest cells that have data: the ground that models stand on."""
    left, top = np.floor(column - 0.5), np.floor(row - 0.5)
    across, down = column - 0.5 - left, row - 0.5 - top
    total, weights = np.zeros(column.shape), np.zeros(column.shape)
    for i, along_rows in enumerate((1 - down, down)):
        for j, along_columns in enumerate((1 - across, across)):
            values = _nearest(cells, left + j, top + i)
            weights += (weight := np.where(np.isnan(values), 0, along_rows * along_columns))
            total += weight * np.nan_to_num(values)
    return np.where(np.isnan(_nearest(cells, column, row)), np.nan, total / weights)
