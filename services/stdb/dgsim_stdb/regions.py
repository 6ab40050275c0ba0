"""The `bbox` of a query on a stored run: which chunks it can touch, and which positions lie in it."""

import math
from collections.abc import Sequence

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.geometry import extent, periods
from dgsim_shared.spec import Space
from dgsim_shared.versions import Box


class Region:
    """West, south, east and north, edges included. Where an axis wraps, a start beyond the end crosses the edge."""

    def __init__(self, space: Space, bbox: Sequence[float]) -> None:
        if space.kind == "none":
            raise InputError("This model has no space, so a bbox can't select from it.")
        self._space = space
        west, south, east, north = _four_numbers(bbox)
        if space.kind == "earth" and not (max(abs(south), abs(north)) <= 90 and max(abs(west), abs(east)) <= 360):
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
        if self._space.kind == "earth" and axis == 0:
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


def _four_numbers(bbox: Sequence[float]) -> list[float]:
    try:
        numbers = [] if isinstance(bbox, str) else [float(value) for value in bbox]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 4 or any(map(math.isnan, numbers)):
        raise InputError(f"A bbox is four numbers, west, south, east and north, not {bbox!r}.")
    return numbers
