"""Turns a raster's cells into the fields of agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.spec import AgentType, Cells, Space
from dgsim_stdb.state.blobs import Table
from dgsim_worker.layers.raster.layer import Raster

_BATCH = 1_000_000


def cell_fields(
    kind: AgentType, space: Space, layers: Mapping[str, Any], name: str, columns: Mapping[str, str] | None
) -> tuple[Table, np.ndarray, Cells]:
    """The fields of an agent for each cell with data, row by row; each one's row and column; and what to store."""
    rasters = {own: layer for own, layer in layers.items() if isinstance(layer, Raster)}
    if not isinstance(columns, Mapping | None):
        raise InputError('columns= maps fields to rasters, as in columns={"height": "terrain"}.')
    if columns is None:
        columns = {own: own for own in rasters if own in kind.fields}
    for wanted in (name, *columns.values()):
        if not isinstance(wanted, str) or wanted not in rasters:
            raise InputError(
                f"world.cells takes the names of rasters, and not {wanted!r}. {suggest(str(wanted), rasters)}"
            )
    if not kind.spatial:
        raise InputError(f"{kind.name} has no position, so it can't stand for a cell.")
    raster = rasters[name]
    places = np.argwhere(~np.isnan(raster.cells))
    if not len(places):
        raise InputError(f"Raster {name!r} has no data when the run begins. Make the cells from another raster.")
    parts = [raster._centres(places[first : first + _BATCH]) for first in range(0, len(places), _BATCH)]
    x, y = np.hstack([centres for centres, _ in parts])
    if (lost := raster._cell_numbers(x, y) != places @ (raster.cells.shape[1], 1)).any():
        row, column = places[lost.argmax()]
        raise InputError(
            f"Raster {name!r} has data in row {row}, column {column}, where no agent can stand: the cell is off the "
            "map, repeats another, or is finer than the Grid. Crop or resample the raster."
        )
    table = dict(zip(space.axes, (x, y), strict=True))
    table |= {kind.field(field).name: rasters[source].at(x, y) for field, source in columns.items()}
    return table, places, Cells(name, max(reach for _, reach in parts))
