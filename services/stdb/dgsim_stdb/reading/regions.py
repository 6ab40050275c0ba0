"""The `bbox` or `within` of a query on a stored run: which chunks it can touch, and which positions lie in it."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.records.geometry import extent, periods
from dgsim_shared.records.spec import Space
from dgsim_shared.records.versions import Box


class Region:
    """West, south, east and north, edges included. Where an axis wraps, a start beyond the end crosses the edge."""

    def __init__(self, space: Space, bbox: Sequence[float]) -> None:
        if not space.axes:
            raise InputError("This model has no space, so a bbox can't select from it.")
        self._space = space
        west, south, east, north = _four_numbers(bbox)
        if space.on_earth and not (max(abs(south), abs(north)) <= 90 and max(abs(west), abs(east)) <= 360):
            raise InputError(f"The bbox {bbox!r} is not on Earth. Give degrees, in the order west, south, east, north.")
        self._ranges = self._axis(0, west, east), self._axis(1, south, north)

    def touches(self, box: Box) -> bool:
        """False only if no position in a chunk with this box can lie in the region."""
        for axis, period in enumerate(periods(self._space)):
            reach = box[axis + 2] + extent(self._space)[axis + 2] * 1e-12
            centres = (box[axis] - period, box[axis], box[axis] + period)
            if not any(low - reach <= centre <= high + reach for low, high in self._ranges[axis] for centre in centres):
                return False
        return True

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        in_x, in_y = (
            np.logical_or.reduce([(low <= values) & (values <= high) for low, high in ranges])
            for values, ranges in zip((x, y), self._ranges, strict=True)
        )
        return in_x & in_y

    def _axis(self, axis: int, start: float, end: float) -> list[tuple[float, float]]:
        lowest, size = extent(self._space)[axis::2]
        if self._space.on_earth and axis == 0:
            turn = 360 if start > end else 0
            return [(start + shift, end + (shift + turn)) for shift in (-720, -360, 0, 360)]
        if start <= end:
            return [(start, end)]
        if periods(self._space)[axis]:
            return [(start, lowest + size), (lowest, end)]
        raise InputError(
            f"In the bbox, {self._space.axes[axis]} starts at {start:g}, beyond its end at {end:g}. "
            "The order is west, south, east, north."
        )


class Outline:
    """A shapely shape in the space's coordinates, or the shapes of a GeoSeries or GeoDataFrame in any system."""

    def __init__(self, space: Space, within: Any) -> None:
        import shapely

        if hasattr(within, "crs") and hasattr(within, "geometry"):
            shapes = within.geometry.to_crs("EPSG:4326") if space.on_earth and within.crs else within.geometry
            within = shapely.union_all(shapely.make_valid(shapes.to_numpy()))
        if not isinstance(within, shapely.Geometry):
            raise InputError(f"within= takes a shapely shape or a GeoDataFrame, not {within!r:.80}.")
        if space.on_earth and (np.abs(within.bounds) > np.array([360, 90, 360, 90]) + 1e-6).any():
            raise InputError("within= takes longitude and latitude, in that order, or a GeoDataFrame with its own crs.")
        self._shape, self._slack = copy.copy(within), extent(space)[2] * 1e-12
        self._shifts = [(0.0, -period, period) if period else (0.0,) for period in periods(space)]
        shapely.prepare(self._shape)

    def touches(self, box: Box) -> bool:
        import shapely

        x, y = np.meshgrid(*(box[axis] + np.array(shifts) for axis, shifts in enumerate(self._shifts)))
        across, up = box[2] + self._slack, box[3] + self._slack
        return bool(shapely.intersects(self._shape, shapely.box(x - across, y - up, x + across, y + up)).any())

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        import shapely

        shifts = itertools.product(*self._shifts)
        return np.logical_or.reduce([shapely.intersects_xy(self._shape, x + dx, y + dy) for dx, dy in shifts])


def _four_numbers(bbox: Sequence[float]) -> list[float]:
    try:
        numbers = [] if isinstance(bbox, str) else [float(value) for value in bbox]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 4 or any(map(math.isnan, numbers)):
        raise InputError(f"A bbox is four numbers, west, south, east and north, not {bbox!r}.")
    return numbers
