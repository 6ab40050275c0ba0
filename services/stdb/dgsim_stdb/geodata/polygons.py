"""Reads a polygon layer's source into the table that is stored with a run."""

import warnings
from typing import Any

import numpy as np
import shapely

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.coordinates import densified, into_space, system_of
from dgsim_stdb.geodata.features import attributes_of, credit_of, parts_of, single_parts
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.sources import read_rows
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table


def read_polygons(
    name: str, space: Space, source: Any, crs: Any, layer: str | None, encoding: str | None
) -> tuple[Table, str | None]:
    """The table, and the credit line that the source is known to need."""
    rows = read_rows(f"Polygons {name!r}", source, layer, "polygons", encoding=encoding)
    parts, owners = parts_of(rows, 2)
    system = system_of(rows, crs, space)
    parts = shapely.force_2d(parts)
    sound = shapely.is_valid(parts)  # GEOS would mend the others in its own way while it adds vertices
    parts[sound] = densified(parts[sound], system)
    points, part_of = shapely.get_coordinates(parts, return_index=True)
    points = into_space(rows.label, points, system, lambda point: rows.who(owners[part_of[point]]))
    parts = shapely.set_coordinates(parts, points)
    if system is not None:
        _cut_at_antimeridian(rows, parts, owners, warn=system.is_geographic)
    if (invalid := ~shapely.is_valid(parts)).any():
        chosen = np.isin(np.arange(len(rows)), owners[invalid])
        reason = shapely.is_valid_reason(parts[invalid][0])
        warnings.warn(
            f"{rows.label}: invalid polygons were repaired in {rows.listed(chosen)} ({reason}).", stacklevel=2
        )
        parts[invalid] = _repaired(parts[invalid])
    parts, within = single_parts(parts, 2)
    if not len(parts):
        raise InputError(f"{rows.label} has no polygon with any area.")
    _, points, (rings, firsts) = shapely.to_ragged_array(parts)
    table = {"points": points, "rings": rings.astype(np.int64), "parts": firsts.astype(np.int64)}
    table["shapes"] = vectors.starts(owners[within], len(rows))
    return table | attributes_of(rows, ("geometry",)), credit_of(rows)


def _repaired(shapes: Any) -> Any:
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _cut_at_antimeridian(rows: Rows, parts: np.ndarray, owners: np.ndarray, warn: bool) -> None:
    rings, part_of = shapely.get_rings(parts, return_index=True)
    points, ring_of = shapely.get_coordinates(rings, return_index=True)
    jumping = np.unique(part_of[ring_of[1:][(_turns(points[:, 0]) != 0) & (np.diff(ring_of) == 0)]])
    if warn and len(jumping):
        warnings.warn(
            f"{rows.label}: an edge spans over 180° of longitude in "
            f"{rows.listed(np.isin(np.arange(len(rows)), owners[jumping]))}, and is taken the short way, across the "
            "antimeridian. For the long way, add a vertex along it.",
            stacklevel=2,
        )
    for part in np.union1d(jumping, part_of[ring_of[np.abs(points[:, 0]) > 180 + 1e-9]]):
        outline, *holes = map(_filled, shapely.get_rings(parts[part]))
        parts[part] = shapely.difference(outline, shapely.union_all(holes))


def _turns(lon: np.ndarray) -> np.ndarray:
    """For each edge, the whole turns that make it the short way. One drawn to the map's own rim is meant as it is."""
    steps, on_rim = np.diff(lon), np.abs(np.abs(lon) - 180) < 1e-9
    limit = np.where(on_rim[1:] | on_rim[:-1], 350, 180)
    return np.where((np.abs(steps) > limit) & (np.abs(np.abs(steps) - 360) > 1e-8), -np.round(steps / 360), 0)


def _filled(ring: Any) -> Any:
    """The inside of a ring, between -180 and 180. A ring that goes round the Earth holds the nearer pole."""
    lon, lat = shapely.get_coordinates(ring).T
    turns = np.concatenate(([0], np.cumsum(_turns(lon))))
    points = np.column_stack([lon + 360 * turns, lat])
    if turns[-1]:
        pole = np.copysign(90, lat.mean())
        points = np.vstack([points, (points[-1, 0], pole), (points[0, 0], pole)])
    shifted = _repaired([shapely.Polygon(points + np.array([shift, 0])) for shift in (-720, -360, 0, 360, 720)])
    return shapely.union_all(single_parts(shapely.intersection(shifted, shapely.box(-180, -90, 180, 90)), 2)[0])
