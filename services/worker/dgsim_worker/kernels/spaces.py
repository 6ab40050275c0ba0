"""Offsets, distances and moves in each space. A space is one `Rules`.

Distances are measured between points: a position itself on a plane or a grid, and its Earth-centred coordinates on
Earth, where the antimeridian and the poles then need no special case. `shape` is (width, height, 1.0 if it wraps).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dgsim_shared import maths
from dgsim_shared.records.spec import Space
from dgsim_worker.kernels.jit import inlined, kernel, rare, tight

Point = tuple[float, float, float]
Shape = tuple[float, float, float]
Pair = tuple[float, float]

EQUATOR_RADIUS_M = 6_378_137.0
MEAN_RADIUS_M = 6_371_008.8
ECCENTRICITY_SQUARED = 6.694379990141317e-3
RADIAN = math.pi / 180
SHORT_CHORD_M = 300_000.0
_LONGEST_LEG_M = 500_000.0
_POLE_COSINE = maths.cos(math.pi / 2)
"""Not quite 0, so that a pole keeps the east that its longitude gives it."""
_SINE_TERMS, _COSINE_TERMS = (
    np.array([(-1) ** n / math.factorial(2 * n + odd) for n in range(8, -1, -1)]) for odd in (1, 0)
)


class Rules(NamedTuple):
    offset: Callable[[Point, Point, Shape], Pair]
    distance: Callable[[Point, Point, Shape], float]
    distance_to: Callable[[float, float, float, float, Shape], float]
    move: Callable[[float, float, float, float, Shape], Pair]
    move_toward: Callable[[float, float, float, float, float, Shape], tuple[float, float, bool]]


def shape_of(space: Space) -> Shape:
    return space.width, space.height, float(space.wrap)


def points_of(space: Space, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """The points' three coordinates. Flat spaces never read the third."""
    x, y = np.ascontiguousarray(x, np.float64), np.ascontiguousarray(y, np.float64)
    if not space.on_earth:
        return [x, y, y]
    a, b, c = np.empty((3, len(x)))
    _earth_points(read_only(x), read_only(y), a, b, c)
    return [a, b, c]


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles a kernel again for each mix of writable and read-only arguments, so inputs pass through here."""
    view = array.view()
    view.flags.writeable = False
    return view


@inlined
def _short_way(apart: float, size: float, wrap: float) -> float:
    half = size / 2 if wrap else math.inf
    if rare(abs(apart) > half):
        return apart - math.copysign(size, apart)
    return apart


@inlined
def _finite(a: float, b: float) -> None:
    if not (abs(a) < math.inf and abs(b) < math.inf):
        raise ValueError("A position must be finite, and this move or point is not.")


@tight
def flat_offset(p: Point, q: Point, shape: Shape) -> Pair:
    return _short_way(q[0] - p[0], shape[0], shape[2]), _short_way(q[1] - p[1], shape[1], shape[2])


@inlined
def _flat_offset_to(x: float, y: float, to_x: float, to_y: float, shape: Shape) -> Pair:
    _finite(to_x, to_y)
    if shape[2]:
        x, y, to_x, to_y = x % shape[0], y % shape[1], to_x % shape[0], to_y % shape[1]
    return flat_offset((x, y, 0.0), (to_x, to_y, 0.0), shape)


@inlined
def _inside(value: float, size: float, last: float, wrap: float) -> float:
    if not rare(not ((value >= 0) & (value < last))):
        return value
    _finite(value, 0.0)
    if not wrap:
        return min(max(value, 0.0), last)
    turned = value + size if value < 0 else value - size if value >= size else value  # as `%` gives, and far sooner
    return turned if 0 <= turned < size else value % size % size


@tight
def plane_distance(p: Point, q: Point, shape: Shape) -> float:
    dx, dy = flat_offset(p, q, shape)
    return math.sqrt(dx * dx + dy * dy)


@kernel
def plane_distance_to(x: float, y: float, to_x: float, to_y: float, shape: Shape) -> float:
    dx, dy = _flat_offset_to(x, y, to_x, to_y, shape)
    return math.sqrt(dx * dx + dy * dy)


@tight
def plane_move(x: float, y: float, dx: float, dy: float, shape: Shape) -> Pair:
    return _inside(x + dx, shape[0], shape[0], shape[2]), _inside(y + dy, shape[1], shape[1], shape[2])


@kernel
def plane_move_toward(
    x: float, y: float, to_x: float, to_y: float, most: float, shape: Shape
) -> tuple[float, float, bool]:
    dx, dy = _flat_offset_to(x, y, to_x, to_y, shape)
    apart = math.sqrt(dx * dx + dy * dy)
    if apart <= most or apart == 0:
        x, y = plane_move(to_x, to_y, 0.0, 0.0, shape)
        return x, y, True
    x, y = plane_move(x, y, dx / apart * most, dy / apart * most, shape)
    return x, y, False


@tight
def grid_distance(p: Point, q: Point, shape: Shape) -> float:
    dx, dy = flat_offset(p, q, shape)
    return max(abs(dx), abs(dy))


@kernel
def grid_distance_to(x: float, y: float, to_x: float, to_y: float, shape: Shape) -> float:
    if to_x % 1 or to_y % 1:
        raise ValueError("On a grid a position is two whole numbers.")
    dx, dy = _flat_offset_to(x, y, to_x, to_y, shape)
    return max(abs(dx), abs(dy))


@tight
def grid_move(x: float, y: float, dx: float, dy: float, shape: Shape) -> tuple[int, int]:
    if dx != np.floor(dx) or dy != np.floor(dy):  # which LLVM drops where they are made from integers
        _finite(dx, dy)
        raise ValueError("On a grid a move is two whole numbers: round them, or use dg.Plane.")
    x, y = _inside(x + dx, shape[0], shape[0] - 1, shape[2]), _inside(y + dy, shape[1], shape[1] - 1, shape[2])
    return int(x), int(y)


@kernel
def grid_move_toward(x: float, y: float, to_x: float, to_y: float, most: float, shape: Shape) -> tuple[int, int, bool]:
    apart = grid_distance_to(x, y, to_x, to_y, shape)
    if apart <= most or apart == 0:
        column, row = grid_move(to_x, to_y, 0.0, 0.0, shape)
        return column, row, True
    dx, dy = _flat_offset_to(x, y, to_x, to_y, shape)
    share = np.trunc(most) / apart
    column, row = grid_move(x, y, np.rint(dx * share), np.rint(dy * share), shape)
    return column, row, False


@tight
def sine_and_cosine(degrees: float) -> Pair:
    """Taylor's series about the nearest right angle. Unlike a call to the maths library, LLVM does several at once."""
    turns = np.rint(degrees / 90)
    angle = (degrees - 90 * turns) * RADIAN
    square, sine, cosine = angle * angle, 0.0, 0.0
    for place in range(len(_SINE_TERMS)):
        sine, cosine = sine * square + _SINE_TERMS[place], cosine * square + _COSINE_TERMS[place]
    quarter = turns - 4 * np.floor(turns / 4)
    sine, cosine = (cosine, -angle * sine) if (quarter == 1) | (quarter == 3) else (angle * sine, cosine)
    return (-sine, -cosine) if quarter >= 2 else (sine, cosine)


@tight
def earth_point(lon: float, lat: float) -> Point:
    (sine, cosine), (east, ahead) = sine_and_cosine(lat), sine_and_cosine(lon)
    across = EQUATOR_RADIUS_M / math.sqrt(1 - ECCENTRICITY_SQUARED * sine * sine)
    from_axis = across * max(cosine, _POLE_COSINE)
    return from_axis * ahead, from_axis * east, across * (1 - ECCENTRICITY_SQUARED) * sine


@tight
def _earth_points(lon: np.ndarray, lat: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    for row in range(len(lon)):
        a[row], b[row], c[row] = earth_point(lon[row], lat[row])


@inlined
def short_arc(squared_chord: float) -> float:
    return math.sqrt(squared_chord) * (1 + squared_chord / (24 * MEAN_RADIUS_M * MEAN_RADIUS_M))


@kernel
def earth_distance(p: Point, q: Point, shape: Shape) -> float:
    """The chord, bent by the angle that it spans at the Earth's centre. It is symmetric, and never below the chord."""
    x, y, z = q[0] - p[0], q[1] - p[1], q[2] - p[2]
    squared = x * x + y * y + z * z
    if squared < SHORT_CHORD_M * SHORT_CHORD_M:
        return short_arc(squared)
    x, y, z = p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]
    half = math.atan2(math.sqrt(x * x + y * y + z * z), p[0] * q[0] + p[1] * q[1] + p[2] * q[2]) / 2
    return math.sqrt(squared) * half / math.sin(half)


@kernel
def earth_offset(p: Point, q: Point, shape: Shape) -> Pair:
    """East and north in the plane that touches the ground at p, stretched to the distance."""
    x, y, z = q[0] - p[0], q[1] - p[1], q[2] - p[2]
    from_axis, up = math.sqrt(p[0] * p[0] + p[1] * p[1]), p[2] / (1 - ECCENTRICITY_SQUARED)
    east = (p[0] * y - p[1] * x) / from_axis
    north = (from_axis * z - up * (p[0] * x + p[1] * y) / from_axis) / math.sqrt(from_axis * from_axis + up * up)
    level, distance = math.sqrt(east * east + north * north), earth_distance(p, q, shape)
    return (east * (distance / level), north * (distance / level)) if level > 0 else (0.0, distance)


@inlined
def earth_place(lon: float, lat: float) -> Point:
    _finite(lon, lat)
    if abs(lat) > 90:
        raise ValueError("A latitude lies between -90 and 90. Points are given as (lon, lat).")
    return earth_point(lon, lat)


@inlined
def earth_position(x: float, y: float, z: float) -> Pair:
    """The longitude and latitude of a point on the ground, or within metres of it."""
    return math.atan2(y, x) / RADIAN, math.atan2(z, (1 - ECCENTRICITY_SQUARED) * math.sqrt(x * x + y * y)) / RADIAN


@kernel
def earth_distance_to(lon: float, lat: float, to_lon: float, to_lat: float, shape: Shape) -> float:
    return earth_distance(earth_place(lon, lat), earth_place(to_lon, to_lat), shape)


@kernel
def earth_move(lon: float, lat: float, east: float, north: float, shape: Shape) -> Pair:
    """Along the geodesic that sets out in this direction, in legs over which the curvature hardly changes."""
    _finite(east, north)
    legs = min(math.ceil(math.sqrt(min(east * east + north * north, 1e18)) / _LONGEST_LEG_M), 100)
    east, north = east / max(legs, 1), north / max(legs, 1)
    for _ in range(legs):
        sine, cosine = math.sin(lat * RADIAN), math.cos(lat * RADIAN)
        squeeze = 1 - ECCENTRICITY_SQUARED * sine * sine
        across = EQUATOR_RADIUS_M / math.sqrt(squeeze)
        along = across * (1 - ECCENTRICITY_SQUARED) / squeeze
        e, n = east / across, north / along
        angle = math.sqrt(e * e + n * n)
        if angle < 1e-4 * cosine:  # second order is good to a part in 1e8, and saves four calls to the maths library
            lon += e / cosine * (1 + n * sine / cosine) / RADIAN
            lat += (n - e * e * sine / cosine / 2) / RADIAN
            continue
        ahead, level = math.sin(angle) / angle, math.cos(angle)
        x, y, z = cosine * level - n * ahead * sine, e * ahead, sine * level + n * ahead * cosine
        from_axis = math.sqrt(x * x + y * y)
        lon, lat = lon + math.atan2(y, x) / RADIAN, math.atan2(z, from_axis) / RADIAN
        if from_axis > 0:
            rising = north * cosine * level - math.sqrt(east * east + north * north) * sine * math.sin(angle)
            east, north = east * cosine / from_axis, rising / from_axis
    return (lon + 180) % 360 - 180 if abs(lon) > 180 else lon, lat


@kernel
def earth_move_toward(
    lon: float, lat: float, to_lon: float, to_lat: float, most: float, shape: Shape
) -> tuple[float, float, bool]:
    east, north = earth_offset(earth_place(lon, lat), earth_place(to_lon, to_lat), shape)
    apart = math.sqrt(east * east + north * north)
    if apart <= most + 1e-6 or apart == 0:  # a point's coordinates are good to nanometres, not to the last bit
        lon, lat = earth_move(to_lon, to_lat, 0.0, 0.0, shape)
        return lon, lat, True
    lon, lat = earth_move(lon, lat, east / apart * most, north / apart * most, shape)
    return lon, lat, False


RULES = {
    "plane": Rules(flat_offset, plane_distance, plane_distance_to, plane_move, plane_move_toward),
    "grid": Rules(flat_offset, grid_distance, grid_distance_to, grid_move, grid_move_toward),
    "earth": Rules(earth_offset, earth_distance, earth_distance_to, earth_move, earth_move_toward),
}
