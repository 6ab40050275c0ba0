"""A world in tiles: the legs of its interval, how far its queries reach, and which points lie in or near an area."""

import math

import numpy as np

from dgsim_shared.records.geometry import SMALL_EARTH_RADIUS_M, extent, gap, periods
from dgsim_shared.records.spec import Query, Space, Spec
from dgsim_shared.records.tasks import Area
from dgsim_shared.records.versions import Box

EVERYWHERE: Area = (-math.inf, -math.inf, math.inf, math.inf)


def legs_of(spec: Spec) -> list[list[int]]:
    """The stages, in runs of which only the first may look at others. So a run needs no news from other tiles."""
    legs: list[list[int]] = []
    for stage in sorted({behavior.stage for behavior in spec.behaviors}):
        if not legs or any(behavior.queries for behavior in spec.behaviors if behavior.stage == stage):
            legs.append([])
        legs[-1].append(stage)
    return legs


def reach_of(spec: Spec, query: Query) -> float:
    """It finds nobody farther away."""
    if query.kind == "adjacent":
        return made.reach if (made := spec.cells_of(query.type)) else 1.0
    if query.kind == "under" and (made := spec.cells_of(query.type)):
        return made.reach
    return query.radius if query.is_spatial else math.inf


def box_of(space: Space, area: Area) -> Box:
    left, bottom, width, height = extent(space)
    x0, y0, x1, y1 = max(area[0], left), max(area[1], bottom), min(area[2], left + width), min(area[3], bottom + height)
    return (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2


def inside(area: Area, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    found = np.ones(len(x), bool)
    for values, low, high in ((x, area[0], area[2]), (y, area[1], area[3])):
        if low > -math.inf:
            found &= values >= low
        if high < math.inf:
            found &= values < high
    return found


def near(space: Space, area: Area, reach: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """True for every point within `reach` of the area, and perhaps for some a little beyond."""
    found = inside(area, x, y)
    spots = np.zeros((len(rows := np.flatnonzero(~found)), 4))
    spots[:, 0], spots[:, 1] = x[rows], y[rows]
    found[rows] = gap(space, box_of(space, area), spots) <= reach
    return found


def core_of(space: Space, area: Area, reach: float, y: np.ndarray) -> Area:
    """A part of the area in which no point that has one of these `y` is within `reach` of another area."""
    margins = [reach, reach]
    if space.on_earth:
        angle, farthest = reach / SMALL_EARTH_RADIUS_M, max(y.max(initial=0.0), -y.min(initial=0.0))
        sine = angle / math.cos(math.radians(farthest))
        margins = [math.degrees(math.asin(sine)) if sine < 0.9 else 360.0, math.degrees(angle)]
    core, bounds = list(area), extent(space)
    for axis, (margin, period) in enumerate(zip(margins, periods(space), strict=True)):
        low, high, size = area[axis], area[axis + 2], bounds[axis + 2]
        if period and (low > -math.inf or high < math.inf):  # another area lies round the edge
            low, high = max(low, bounds[axis]), min(high, bounds[axis] + size)
        margin = min(margin, 2 * size) + size * 1e-9
        core[axis], core[axis + 2] = low + margin, high - margin
    return core[0], core[1], core[2], core[3]
