"""Reads a layer's stored table. Compiled code indexes these arrays unchecked, so their shapes are checked here."""

import numpy as np

from dgsim_shared.records.clock import place_at
from dgsim_shared.records.spec import Layer
from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table, decode_table, has_array, require
from dgsim_stdb.state.store_contract import Blobs

_LARGEST = 1e150
"""Of a coordinate, so that its square is finite."""


def read_layer(store: Blobs, layer: Layer) -> Table:
    """A raster with `bands` and `times` is also given `cells`, which is the band in force when a run begins."""
    table = decode_table(store.get([layer.blob]))
    require(_has_times(table, layer), "a layer's times are not in order")
    if layer.kind == "raster" and "times" in table:
        require(has_array(table, "bands", "f", len(table["times"]), None, None), "a raster's times are not its bands'")
        table["cells"] = table["bands"][place_at(table["times"], 0.0)]
    require(_CHECKS[layer.kind](table), f"a layer's arrays are not those of its kind, {layer.kind}")
    if layer.kind == "network":
        nodes = range(int(table["piece_nodes"].max()) + 1)
        require(all(node in nodes for goal in layer.goals.values() for node in goal), "a goal lies off its network")
    return table


def format_of(table: Table) -> int:
    """The first run-file format in which a layer's table is read rightly."""
    has_other_heights = "grid" in table and table["grid"][geo.HEIGHT_M] not in (0, 1)
    return 2 if has_other_heights or vectors.BACKWARD_SPEED in table or "times" in table else 1


def _has_times(table: Table, layer: Layer) -> bool:
    """Those that its record says, which may be none."""
    if layer.last_time is None:
        return "times" not in table
    if not (layer.kind in ("raster", "table") and has_array(table, "times", "<f8", None) and len(table["times"])):
        return False
    return bool((np.diff(times := table["times"]) > 0).all() and times[0] <= 0 and times[-1] == layer.last_time)


def _is_table(table: Table) -> bool:
    is_typed = all(values.dtype.str in ("<f8", "<i8", "|O") and values.ndim == 1 for values in table.values())
    return is_typed and bool(vectors.attributes(table)) and len({len(values) for values in table.values()}) == 1


def _is_array(table: Table) -> bool:
    return "values" in table and table["values"].dtype.str in ("<f8", "<i8", "|b1") and table["values"].size > 0


def _is_raster(table: Table) -> bool:
    if not (
        has_array(table, "cells", "f", None, None) and table["cells"].size and has_array(table, "grid", "<f8", None)
    ):
        return False
    grid = table["grid"]
    if len(grid) < geo.NODES or not _are_finite(grid[: geo.NODES]):
        return False
    across, down = grid[geo.NODES_U], grid[geo.NODES_V]
    return (
        len(grid) == geo.NODES + 2 * across * down
        and (across == down == 0 or (min(across, down) >= 4 and across % 1 == down % 1 == 0))
        and grid[geo.WEST] < grid[geo.EAST]
        and grid[geo.SOUTH] < grid[geo.NORTH]
        and not (grid[geo.ON_EARTH] and (grid[geo.SOUTH] >= 90 or grid[geo.NORTH] <= -90))
        and ("transform" not in table or (has_array(table, "transform", "<f8", 6) and _are_finite(table["transform"])))
        and ("crs" not in table or has_array(table, "crs", "O", 1))
    )


def _is_polygons(table: Table) -> bool:
    return (
        _has_points(table)
        and _are_starts(table, "rings", len(table["points"]), 3)
        and _are_starts(table, "parts", len(table["rings"]) - 1, 1)
        and _are_starts(table, "shapes", len(table["parts"]) - 1, 0)
        and all(values.shape == (len(table["shapes"]) - 1,) for values in vectors.attributes(table).values())
    )


def _is_network(table: Table) -> bool:
    if not (_has_points(table) and _are_starts(table, "pieces", len(table["points"]), 2)):
        return False
    pieces, attributes = len(table["pieces"]) - 1, vectors.attributes(table).values()
    return (
        has_array(table, "along", "<f8", len(table["points"]))
        and has_array(table, "piece_cost", "<f8", pieces)
        and has_array(table, "piece_ways", "b", pieces, 2)
        and has_array(table, "piece_nodes", "i", pieces, 2)
        and has_array(table, "piece_row", "i", pieces)
        and all(_are_finite(table[name]) and table[name].min() >= 0 for name in ("along", "piece_cost", "piece_row"))
        and 0 <= table["piece_nodes"].min() <= table["piece_nodes"].max() < 2 * pieces
        and all(values.ndim == 1 and len(values) > table["piece_row"].max() for values in attributes)
        and (vectors.BACKWARD_SPEED not in table or _has_two_speeds(table))
    )


def _has_two_speeds(table: Table) -> bool:
    forward = f"{vectors.ATTRIBUTE}maxspeed"
    return has_array(table, forward, "<f8", None) and has_array(
        table, vectors.BACKWARD_SPEED, "<f8", len(table[forward])
    )


def _has_points(table: Table) -> bool:
    return has_array(table, "points", "<f8", None, 2) and len(table["points"]) > 0 and _are_finite(table["points"])


def _are_starts(table: Table, name: str, items: int, least: int) -> bool:
    """Of groups that have at least `least` of the `items` each."""
    if not (has_array(table, name, "i", None) and len(starts := table[name]) > 1):
        return False
    return bool(starts[0] == starts.min() == 0 and starts[-1] == items and np.diff(starts).min() >= least)


def _are_finite(values: np.ndarray) -> bool:
    return bool(values.min() > -_LARGEST and values.max() < _LARGEST)


_CHECKS = {
    "raster": _is_raster,
    "polygons": _is_polygons,
    "network": _is_network,
    "table": _is_table,
    "array": _is_array,
}
