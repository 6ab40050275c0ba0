"""Turns a network's edges, or a layer's polygons, into the fields of agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.records.geometry import extent
from dgsim_shared.records.spec import AgentType, Space, Spec
from dgsim_stdb.geodata.field_values import column_values
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.state.blobs import Table


def edge_fields(
    kind: AgentType, spec: Spec, layers: Mapping[str, Any], name: str, columns: Mapping[str, str] | None, dates: Dates
) -> tuple[Table, Rows]:
    """The fields of an agent halfway along each edge, and the rows that can name one in a message."""
    _check("world.edges", "network", kind, spec, name)
    network = layers[name]
    rows = _rows(f"Network {name!r}", "edge", network.edges)
    spots = network.point(rows.numbers, network.edges.length / 2)
    return dict(zip(spec.space.axes, spots, strict=True)) | _filled(kind, spec.space, rows, columns, dates), rows


def area_fields(
    kind: AgentType, spec: Spec, layers: Mapping[str, Any], name: str, columns: Mapping[str, str] | None, dates: Dates
) -> tuple[Table, Rows]:
    """The same, at a spot inside each polygon."""
    _check("world.areas", "polygons", kind, spec, name)
    polygons = layers[name]
    rows = _rows(f"Polygons {name!r}", "row", polygons.rows)
    spots = _spots_inside(np.asarray(polygons.rows.geometry), spec.space, rows)
    return dict(zip(spec.space.axes, spots, strict=True)) | _filled(kind, spec.space, rows, columns, dates), rows


def _check(taker: str, wanted: str, kind: AgentType, spec: Spec, name: str) -> None:
    known = [own for own, layer in spec.layers.items() if layer.kind == wanted]
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"{taker} takes the name of a layer from model.{wanted}, and not {name!r:.60}. {suggest(str(name), known)}"
        )
    if not kind.spatial:
        raise InputError(f"{taker} gives each agent a position, and {kind.name} has none. Drop its spatial=False.")


def _rows(label: str, noun: str, columns: Any) -> Rows:
    """With their own numbers as the column `noun`."""
    table = {name: np.asarray(getattr(columns, name)) for name in dir(columns) if name != "geometry"}
    numbers = np.arange(len(columns))
    frame = pd.DataFrame({name: pd.Series(each, dtype=each.dtype) for name, each in (table | {noun: numbers}).items()})
    return Rows(label, frame, numbers, noun)


def _filled(kind: AgentType, space: Space, rows: Rows, columns: Mapping[str, str] | None, dates: Dates) -> Table:
    if not isinstance(given := {} if columns is None else columns, Mapping):
        raise InputError('columns= maps fields to the layer\'s columns, as in columns={"people": "POP2020"}.')
    fillable = [own for own, field in kind.fields.items() if own not in ("id", *space.axes) and field.kind != "vector"]
    for name in given:
        if kind.field(name).name not in fillable:
            raise InputError(f"columns= can't fill {name}, nor any id, position or vector. Use world.set afterwards.")
    named = {name: rows.require(str(given[name])) if name in given else rows.find(name) for name in fillable}
    numerals = Numerals(rows)
    return {
        name: column_values(rows, numerals, kind.fields[name], column, dates)
        for name, column in named.items()
        if column
    }


def _spots_inside(shapes: np.ndarray, space: Space, rows: Rows) -> np.ndarray:
    if not space.on_earth:
        left, bottom, width, height = extent(space)
        shapes = shapely.intersection(shapes, shapely.box(left, bottom, left + width, bottom + height))
    if (absent := ~(shapely.area(shapes) > 0)).any():
        raise InputError(
            f"{rows.who(int(absent.argmax()))} has no area{'' if space.on_earth else ' within the space'} to place an "
            "agent in. Remove the row from the source."
        )
    spots = shapely.get_coordinates(shapely.point_on_surface(shapes))
    if space.is_lattice:
        spots = np.floor(spots + 0.5)
        for row in np.flatnonzero(~shapely.intersects_xy(shapes, spots)).tolist():
            spots[row] = _cell_inside(shapes[row], spots[row], rows.who(row))
    return spots.T


def _cell_inside(shape: Any, near: np.ndarray, who: str) -> np.ndarray:
    west, south, east, north = shape.bounds
    cells = np.mgrid[np.ceil(west) : np.floor(east) + 1, np.ceil(south) : np.floor(north) + 1].reshape(2, -1).T
    if not len(cells := cells[shapely.intersects_xy(shape, cells)]):
        raise InputError(
            f"{who} holds the centre of no cell, so no agent can stand in it. Use a finer Grid or a Plane."
        )
    return cells[np.hypot(*(cells - near).T).argmin()]
