"""A space's extent, and boxes in it: what is needed to tell which chunks a query can reach."""

import numpy as np

from dgsim_shared.records.kinds import SPACES
from dgsim_shared.records.spec import Space
from dgsim_shared.records.versions import Box

SMALL_EARTH_RADIUS_M = 6_300_000.0
"""Below every radius of curvature of the ellipsoid, so an angle times this never overstates a distance."""


def extent(space: Space) -> tuple[float, float, float, float]:
    """The lowest x and y, the width and the height. A grid's positions are the centres of its cells."""
    if space.on_earth:
        return -180.0, -90.0, 360.0, 180.0
    origin = -0.5 if space.is_lattice else 0.0
    return origin, origin, space.width, space.height


def periods(space: Space) -> tuple[float, float]:
    """After how far each axis repeats, or 0 if it does not."""
    if space.on_earth:
        return 360.0, 0.0
    return (space.width, space.height) if space.wrap else (0.0, 0.0)


def box_around(space: Space, x: np.ndarray, y: np.ndarray) -> Box:
    """A box that holds the points. It stays small when they lie on both sides of a wrapping edge."""
    (cx, hx), (cy, hy) = map(_interval_around, (x, y), periods(space))
    return cx, cy, hx, hy


def _interval_around(values: np.ndarray, period: float) -> tuple[float, float]:
    low, high = float(values[values.argmin()]), float(values[values.argmax()])  # quicker than min and max
    if period and high - low > period / 2:
        shifted = np.where(values < (low + high) / 2, values + period, values)
        if (shifted_high := float(shifted.max())) - (shifted_low := float(shifted.min())) < high - low:
            low, high = shifted_low, shifted_high
    return (low + high) / 2, (high - low) / 2


def gap(space: Space, box: Box | np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each pair of boxes, which broadcast, a lower bound on the distance between their points."""
    box = np.asarray(box)
    apart = []
    for axis, (period, size) in enumerate(zip(periods(space), extent(space)[2:], strict=True)):
        between = np.abs(boxes[..., axis] - box[..., axis])
        if period:
            between = np.abs(between - period * np.rint(between / period))
        rounding = size * 1e-12
        apart.append(np.maximum(between - boxes[..., axis + 2] - box[..., axis + 2] - rounding, 0.0))
    if not space.on_earth:
        return np.linalg.norm(apart, SPACES[space.kind].norm, axis=0)
    nearest_pole = np.minimum(np.abs(boxes[..., 1]) + boxes[..., 3], np.abs(box[..., 1]) + box[..., 3]).clip(max=90.0)
    to_meridian = np.arcsin(np.cos(np.radians(nearest_pole)) * np.sin(np.radians(np.minimum(apart[0], 90.0))))
    return SMALL_EARTH_RADIUS_M * np.maximum(to_meridian, np.radians(apart[1]))
