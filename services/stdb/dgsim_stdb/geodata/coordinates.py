"""Brings a source's coordinates into the model's space, and refuses those that can't be what they claim."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.layer_format.raster_grid import parse_crs

_AREA_MARGIN_DEGREES = 10
_FINEST_STEP_M = 500.0
_MOST_STEPS = 1000


def system_of(rows: Rows, crs: Any, space: Space) -> Any:
    """The pyproj CRS of the rows, where `crs` overrides their own. On a Plane or Grid there is none."""
    if not space.axes:
        raise InputError(f"{rows.label} needs a space to lie in. Give the model dg.Earth() or dg.Plane(...).")
    if space.on_earth:
        return parse_crs(rows.label, rows.crs if crs is None else crs)
    if crs is not None:
        raise InputError(
            f"{rows.label}: a {space.kind.title()} has only its own x and y. Drop crs=, or use dg.Earth()."
        )
    return None


def densified(shapes: np.ndarray, system: Any) -> np.ndarray:
    """With enough vertices that a line which is straight on a projected map keeps its course in degrees."""
    import shapely

    if system is None or not system.is_projected or not np.isfinite(box := shapely.total_bounds(shapes)).all():
        return shapes
    finest = _FINEST_STEP_M / system.axis_info[0].unit_conversion_factor
    return shapely.segmentize(shapes, max(finest, (box[2:] - box[:2]).max() / _MOST_STEPS))


def into_space(label: str, points: np.ndarray, system: Any, who: Callable[[int], str]) -> np.ndarray:
    """Rows of x and y as longitude and latitude, if there is a `system`. A longitude may still pass ±180."""
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    def refuse_unless(fine: np.ndarray, problem: str) -> None:
        if not fine.all():
            row = int(fine.argmin())
            raise InputError(f"{who(row)}: the point ({points[row, 0]:.10g}, {points[row, 1]:.10g}) {problem}")

    refuse_unless(np.isfinite(points).all(axis=1), "is not a place. Give both its coordinates, or remove the row.")
    if system is None:
        return points
    x, y = np.abs(points.T)
    like_degrees = (x <= 360) & (y <= 90 + 1e-9)
    if system.is_geographic and system.axis_info[0].unit_name.lower() == "degree":
        advice = "Correct it, or if the coordinates are projected, name their system with crs=."
        if (x <= 90).all() and (y <= 360).all():
            advice = "Are longitude and latitude swapped? Longitude, or x, comes first."
        refuse_unless(like_degrees, f"is not on Earth, where a latitude lies between -90 and 90. {advice}")
        points = np.column_stack([points[:, 0], points[:, 1].clip(-90, 90)])
    elif system.is_projected and like_degrees.all():
        warnings.warn(
            f"{label} is labelled {system.name}, whose unit is the {system.axis_info[0].unit_name}, but its "
            f"coordinates look like degrees, such as ({points[0, 0]:g}, {points[0, 1]:g}). "
            'If they are, give crs="EPSG:4326".',
            stacklevel=2,
        )
    try:
        transform = Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform
    except ProjError:
        raise InputError(
            f"{label} is in {system.name}, which can't be placed on Earth. Name another with crs=."
        ) from None
    placed = np.column_stack(transform(*points.T))
    refuse_unless(np.isfinite(placed).all(axis=1), f"lies nowhere on Earth in {system.name}. Check crs=, and x and y.")
    if system.is_projected and not like_degrees.all() and not (usual := _in_area(system, *placed.T)).all():
        row = int(usual.argmin())
        swapped = _in_area(system, *transform(*points.T[::-1])).all()
        warnings.warn(
            f"{who(row)} lies at longitude {placed[row, 0]:.2f} and latitude {placed[row, 1]:.2f}, far from where "
            f"{system.name} is used. {'Are x and y swapped?' if swapped else 'Check its system, or give crs=.'}",
            stacklevel=2,
        )
    return placed


def _in_area(system: Any, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    if system.area_of_use is None:
        return np.ones(len(lon), bool)
    west, south, east, north = system.area_of_use.bounds
    margin = _AREA_MARGIN_DEGREES
    width = east - west + (360 if east < west else 0) + 2 * margin
    with np.errstate(invalid="ignore"):
        return ((lon - west + margin) % 360 <= width) & (south - margin <= lat) & (lat <= north + margin)
