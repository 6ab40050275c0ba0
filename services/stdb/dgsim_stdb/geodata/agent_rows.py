"""Reads a table or a point file as the fields of one type of agent."""

import difflib
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import shapely

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.records.spec import AgentType, Space
from dgsim_stdb.geodata.coordinates import into_space, system_of
from dgsim_stdb.geodata.edge_lists import edge_rows, end_ids, is_graph
from dgsim_stdb.geodata.field_values import column_values, filled, tag_values
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.sources import axis_of, read_rows, shapes_from_text
from dgsim_stdb.state.blobs import Table

_GTFS_PLACES = (["stop_lon", "stop_lat"], ["shape_pt_lon", "shape_pt_lat"])


def read_agents(
    kind: AgentType,
    space: Space,
    source: Any,
    crs: Any,
    layer: str | None,
    columns: Mapping[str, str] | None,
    encoding: str | None,
    optional: Collection[str],
    dates: Dates,
    ids: Any = None,
) -> tuple[Table, Rows]:
    """The fields that the source has columns for, and its rows, which can name an agent in a message.

    `optional` names the fields that were declared with a default. `ids` maps the labels of links' ends to ids.
    """
    if not isinstance(given := {} if columns is None else columns, Mapping):
        raise InputError('columns= maps fields to columns, as in columns={"people": "POP2020"}.')
    if "id" in given:
        raise InputError("An agent's id can't be given. Keep the column in a field with another name.")
    if not kind.is_link and (ids is not None or is_graph(source)):
        raise InputError(f"ids= and graphs are for links, and {kind.name} does not extend dg.Link.")
    axes = space.axes if kind.spatial else ()
    vectors = {name for name in given if kind.field(name).kind == "vector"}
    what, wanted = f"The source of {kind.name}", "lines" if kind.is_link else "points"
    if (rows := edge_rows(what, source) if kind.is_link else None) is None:
        rows = read_rows(what, source, layer, wanted, [*kind.fields, *given.values()], encoding)
    elif not len(rows):
        return {}, rows
    named = {name: rows.require(column) for name, column in given.items() if name not in vectors}
    others = [field for field in kind.fields.values() if field.name not in ("id", *axes) and field.kind != "vector"]
    named |= {field.name: column for field in others if field.name not in named and (column := rows.find(field.name))}
    labels = [named[field.name] for field in others if field.kind == "label" and field.name in named]
    labels += [named[name] for name in kind.ends if name in named and ids is not None]
    table, numerals = _positions(rows, space, crs, named, labels) if axes else ({}, Numerals(rows, (), labels))
    table |= end_ids(rows, numerals, kind, named, ids)
    for field in kind.fields.values():
        if field.name in ("id", *axes, *kind.ends):
            continue
        if field.kind == "vector":
            stem = given.get(field.name, field.name)
            if field.name in given or rows.find(f"{stem}_0"):
                elements = [numerals.read(rows.require(f"{stem}_{place}")) for place in range(field.width)]
                table[field.name] = np.column_stack(elements)
        elif (column := named.get(field.name)) in rows.names:
            if rows.are_tags and field.kind != "label":
                table[field.name] = tag_values(rows, field, column, has_default=field.name in optional)
            else:
                table[field.name] = column_values(rows, numerals, field, column, dates)
    if not table:
        rows.check_names()
        raise InputError(
            f"{rows.label} has no column for any field of {kind.name}. Its columns are {', '.join(rows.names)[:300]}. "
            'Match them with columns={"field": "column"}.'
        )
    unused = {key(column): column for column in rows.names if column not in named.values()}
    for name in (name for name in kind.fields if name not in ("id", *space.position, *table)):
        if close := difflib.get_close_matches(key(name), unused, n=1, cutoff=0.75):
            advice = f"To fill it from {unused[close[0]]!r}, give columns={{{name!r}: {unused[close[0]]!r}}}."
        elif name not in optional:
            advice = f"Name its column with columns=, or if that is meant, give {kind.name}.{name} a default."
        else:
            continue
        start = f"{name} starts as {kind.fields[name].default!r}"
        warnings.warn(f"{rows.label} has no column {name!r}, so {start}. {advice}", stacklevel=3)
    return table, rows


def _positions(rows: Rows, space: Space, crs: Any, named: dict[str, str], labels: list[str]) -> tuple[Table, Numerals]:
    """From the columns that were named, or else the shapes, or else columns with the usual names."""
    pair = None
    if rows.shapes is None or not named.keys().isdisjoint(space.axes):
        pair = _position_columns(rows, space, named)
        if pair is None and not shapes_from_text(rows) and (pair := _gtfs_columns(rows, space)) is None:
            rows.check_names()
            first, second = space.axes
            raise InputError(
                f"{rows.label} has no columns for {first} and {second}. Its columns are {', '.join(rows.names)[:300]}. "
                f'Name the two, as in columns={{"{first}": "A", "{second}": "B"}}.'
            )
    if pair and space.on_earth:
        in_degrees = not {axis_of(column) for column in pair} & {"x", "y"}
        rows.crs = "EPSG:4326" if in_degrees else None
        if crs is None and not in_degrees:
            raise InputError(
                f"{rows.label} does not say what system its columns {pair[0]!r} and {pair[1]!r} are in. "
                'Name it, such as crs="EPSG:4326" for longitude and latitude.'
            )
    system = system_of(rows, crs, space)
    numerals = Numerals(rows, pair if pair and system and system.is_geographic else (), labels)
    if pair:
        named.update(zip(space.axes, pair, strict=True))
        points = np.column_stack([filled(rows, column, numerals.read(column)) for column in pair]).astype(np.float64)
    else:
        if (absent := shapely.is_missing(rows.shapes) | shapely.is_empty(rows.shapes)).any():
            raise InputError(f"{rows.who(int(absent.argmax()))} has no shape to place an agent at. Remove the row.")
        points = shapely.get_coordinates(shapely.point_on_surface(rows.shapes))
    return dict(zip(space.axes, into_space(rows.label, points, system, rows.who).T, strict=True)), numerals


def _position_columns(rows: Rows, space: Space, named: Mapping[str, str]) -> list[str] | None:
    for axes in dict.fromkeys([space.axes, ("x", "y")]):
        found = [
            [named[own]] if own in named else _axis_columns(rows, axis, named.values())
            for own, axis in zip(space.axes, axes, strict=True)
        ]
        if all(found):
            for own, candidates in zip(space.axes, found, strict=True):
                if len(candidates) > 1:
                    raise InputError(
                        f"{rows.label} has several columns that could be {own}: {', '.join(candidates)}. "
                        f"Remove all but one, or choose, as in columns={{{own!r}: {candidates[0]!r}}}."
                    )
            return [candidates[0] for candidates in found]
    return None


def _axis_columns(rows: Rows, axis: str, taken: Collection[str]) -> list[str]:
    """A column that fills another field, such as `north`, counts only if there is no other."""
    found = [column for column in rows.names if axis_of(column) == axis]
    return [column for column in found if column not in taken] or found


def _gtfs_columns(rows: Rows, space: Space) -> list[str] | None:
    return next((pair for pair in _GTFS_PLACES if space.on_earth and set(pair) <= set(rows.names)), None)
