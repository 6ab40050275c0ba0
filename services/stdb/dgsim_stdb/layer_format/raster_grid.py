"""A raster's `grid`: the row of numbers that takes a position to a place among the cells, with no library's help.

An affine step takes (x, y) to (u, v). Without a lattice these are the column and the row, where cell [0, 0] spans 0 to
1 in both. With one they index its nodes, each a (column, row) from pyproj, and cubics through the nearest four by four
nodes give the place. The layout is part of the run-file format.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.records.geometry import extent, periods
from dgsim_shared.records.spec import Space

ON_EARTH = HEIGHT_M = 0  # 0 on a Plane or Grid, and on Earth the metres of height that a cell's value of 1 stands for
WEST, SOUTH, EAST, NORTH = range(1, 5)  # a box around the raster; on Earth its longitudes may pass ±180
PERIOD_X, PERIOD_Y, MIDDLE_X, MIDDLE_Y = range(5, 9)  # a position is brought within half a period of the middle
COLUMNS_WRAP, ROWS_WRAP = range(9, 11)  # whether the last lies beside the first
ORIGIN_X, ORIGIN_Y, U_PER_X, U_PER_Y, V_PER_X, V_PER_Y = range(11, 17)
NODES_U, NODES_V = range(17, 19)  # 0 without a lattice
NODES = 19  # from here on, [v][u][column, row]

TOLERANCE_CELLS = 1e-3
MAX_ERROR_CELLS = 0.5
MAX_NODES = 1_000_000

_Box = tuple[float, float, float, float]
_Mapping = Callable[[Any, Any], np.ndarray]


def affine_grid(shape: tuple[int, ...], transform: Any, space: Space) -> np.ndarray:
    """The grid of a raster whose `transform` takes (column, row) to the space's own coordinates."""
    rows, columns = shape
    x, y = _apply(transform, np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows]))
    grid = _header((x.min(), y.min(), x.max(), y.max()), space)
    if transform.b == transform.d == 0:
        spans = abs(transform.a) * columns, abs(transform.e) * rows
        for flag, period, span, count in zip(
            (COLUMNS_WRAP, ROWS_WRAP), periods(space), spans, shape[::-1], strict=True
        ):
            grid[flag] = abs(span - period) < span / count * TOLERANCE_CELLS
    inverse = ~transform
    grid[ORIGIN_X : V_PER_Y + 1] = transform.c, transform.f, inverse.a, inverse.b, inverse.d, inverse.e
    return grid


def earth_grid(label: str, cells: np.ndarray, transform: Any, crs: Any) -> np.ndarray:
    """The grid of a raster whose `transform` takes (column, row) to the pyproj CRS `crs`."""
    rows, columns = cells.shape
    samples = _samples(rows, columns)
    x, y = _apply(transform, *samples)
    _check_units(label, x, y, transform, crs)
    transformer = _transformer(label, crs, x, y)
    place = _placer(transformer, transform, crs, x.mean())
    if crs.is_geographic:
        lat = np.clip(y, -90, 90)
        moved = np.array(transformer.transform(x, lat)) - (x, lat)
        if np.abs(moved).max() < TOLERANCE_CELLS * abs(transform.determinant) ** 0.5:
            return affine_grid(cells.shape, transform, Space("earth"))

    lon, lat = transformer.transform(x, y, direction="INVERSE")
    on_map = np.abs(place(lon, lat) - samples).max(axis=0) < MAX_ERROR_CELLS
    if not on_map.any():
        raise _off_earth(label, crs)
    if (lost := _has_data(cells, samples[:, : _SIDE**2]) & ~on_map[: _SIDE**2]).mean() > 0.02:
        warnings.warn(
            f"{label}: about {lost.mean():.0%} of its cells have data but lie beyond the edge of the map in "
            f"{crs.name}, where no position can reach them.",
            stacklevel=2,
        )
    meridian = _central_meridian(crs)
    poles = [pole for pole in (-90.0, 90.0) if _is_inside(cells, place(meridian, pole))]
    box = _box(lon[on_map], np.append(lat[on_map], poles), meridian, bool(poles), complete=bool(on_map.all()))
    return _lattice_grid(label, cells, place, box, crs)


def parse_crs(label: str, given: Any) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    example = 'such as crs="EPSG:4326" for longitude and latitude'
    if given is None:
        raise InputError(f"{label} has no coordinate system. Put its .prj file beside it, or name one, {example}.")
    try:
        crs = CRS.from_user_input(given).to_2d()
    except CRSError:
        raise InputError(f"{label}: {given!r} is not a known coordinate system. Name one, {example}.") from None
    if not (crs.is_geographic or crs.is_projected):
        raise InputError(f"{label} is in {crs.name!r}, which is not a map of the Earth. Name one that is, {example}.")
    return crs


def cells_at(label: str, shape: tuple[int, ...], transform: Any, crs: Any, lon: Any, lat: Any) -> np.ndarray:
    """The column and row of each position, by the same operation that `earth_grid` follows."""
    x, y = _apply(transform, *_samples(*shape))
    return _placer(_transformer(label, crs, x, y), transform, crs, x.mean())(lon, lat)


def _placer(transformer: Any, transform: Any, crs: Any, middle_x: float) -> _Mapping:
    def place(lon: Any, lat: Any) -> np.ndarray:
        crs_x, crs_y = transformer.transform(lon, lat)
        with np.errstate(invalid="ignore"):
            if crs.is_geographic:
                turn = 2 * np.pi / crs.axis_info[0].unit_conversion_factor
                crs_x = crs_x - turn * np.round((crs_x - middle_x) / turn)
            places = _apply(~transform, crs_x, crs_y)
        return np.where(np.isfinite(places), places, np.nan)

    return place


def _apply(transform: Any, x: Any, y: Any) -> np.ndarray:
    a, b, c, d, e, f = transform[:6]
    return np.array([a * x + b * y + c, d * x + e * y + f])


def _header(box: _Box, space: Space) -> np.ndarray:
    grid = np.zeros(NODES)
    grid[ON_EARTH] = space.on_earth
    grid[WEST : NORTH + 1] = box
    grid[PERIOD_X : PERIOD_Y + 1] = periods(space)
    left, bottom, width, height = extent(space)
    grid[MIDDLE_X] = (box[0] + box[2]) / 2 if space.on_earth else left + width / 2
    grid[MIDDLE_Y] = bottom + height / 2
    return grid


_SIDE = 101


def _samples(rows: int, columns: int) -> np.ndarray:
    """Places all over the raster, then many along its rim, where longitude and latitude reach their extremes."""
    mesh = np.reshape(np.meshgrid(*[np.linspace(0, 1, _SIDE)] * 2), (2, -1))
    along = np.linspace(0, 1, 2001)
    low, high = np.zeros_like(along), np.ones_like(along)
    return np.hstack([mesh, (along, low), (along, high), (low, along), (high, along)]) * [[columns], [rows]]


def _check_units(label: str, x: np.ndarray, y: np.ndarray, transform: Any, crs: Any) -> None:
    span = f"x runs from {x.min():.10g} to {x.max():.10g} and y from {y.min():.10g} to {y.max():.10g}"
    # Global grids often centre their outer cells on the poles.
    overhang = (abs(transform.d) + abs(transform.e)) * 0.51
    like_degrees = np.abs(x).max() <= 361 + abs(transform.a) and np.abs(y).max() <= 90 + overhang
    if crs.is_projected and like_degrees:
        warnings.warn(
            f"{label} is labelled {crs.name}, whose unit is the {crs.axis_info[0].unit_name}, but its coordinates look "
            f'like degrees: {span}. If they are, give crs="EPSG:4326".',
            stacklevel=3,
        )
    if crs.is_geographic and crs.axis_info[0].unit_name.lower() == "degree" and not like_degrees:
        raise InputError(
            f"{label} should be in degrees of longitude and latitude, but {span}. "
            "If it is projected, name its system with crs=. Otherwise check that longitude comes first."
        )


def _transformer(label: str, crs: Any, x: np.ndarray, y: np.ndarray) -> Any:
    """One operation for the whole raster. PROJ would choose a datum shift for each point, which leaves seams."""
    from pyproj import Transformer
    from pyproj.exceptions import ProjError
    from pyproj.transformer import AreaOfInterest, TransformerGroup

    try:
        lon, lat = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except ProjError:
        raise _off_earth(label, crs) from None
    known = np.flatnonzero(np.isfinite(lon) & (np.abs(lat) <= 90))
    if not len(known):
        raise _off_earth(label, crs)
    centre = known[np.argmin(np.hypot(x - x.mean(), y - y.mean())[known])]
    here = ((lon[centre] + 180) % 360 - 180, lat[centre])
    with warnings.catch_warnings(action="ignore"):  # that a finer shift exists in a grid file which is not installed
        for area in (AreaOfInterest(*here, *here), None):  # a raster may lie outside its system's area of use
            if found := TransformerGroup("EPSG:4326", crs, always_xy=True, area_of_interest=area).transformers:
                return found[0]
    raise _off_earth(label, crs)


def _off_earth(label: str, crs: Any) -> InputError:
    return InputError(f"{label} lies nowhere on Earth when read as {crs.name}. Name its true system with crs=.")


def _central_meridian(crs: Any) -> float:
    """The map is cut open opposite this longitude."""
    projection = (crs.source_crs if crs.is_bound else crs).coordinate_operation
    for parameter in projection.params if projection else ():
        if parameter.name.startswith("Longitude of"):
            return float(np.degrees(parameter.value * parameter.unit_conversion_factor))
    return 0.0


def _box(lon: np.ndarray, lat: np.ndarray, meridian: float, has_pole: bool, complete: bool) -> _Box:
    """A box around the samples. It has no margin unless some are missing, since a margin could cross the map's cut."""
    south, north = lat.min(), lat.max()
    lon = np.sort(lon % 360)
    gaps = np.diff(lon, append=lon[0] + 360)
    widest = gaps.argmax()
    west = (lon[(widest + 1) % len(lon)] + 180) % 360 - 180
    east = west + 360 - gaps[widest]
    if not complete:
        margin = (north - south) / 10
        south, north = max(south - margin, -90), min(north + margin, 90)
    if has_pole or not complete or gaps[widest] < 1:
        west, east = meridian - 180, meridian + 180
    return west, south, east, north


def _lattice_grid(label: str, cells: np.ndarray, place: _Mapping, box: _Box, crs: Any) -> np.ndarray:
    # A node exactly on the map's cut could land on either side of the map.
    west, south, east, north = box[0] + 1e-9, box[1], box[2] - 1e-9, box[3]
    steps = [4, 4]
    while True:
        lon, lat = np.linspace(west, east, 2 * steps[0] + 1), np.linspace(south, north, 2 * steps[1] + 1)
        fine = place(*np.meshgrid(lon, lat))
        nodes = fine[:, ::2, ::2]
        checks = [
            (fine[:, ::2, 1::2], _halfway(nodes)),
            (fine[:, 1::2, ::2].swapaxes(1, 2), _halfway(nodes.swapaxes(1, 2))),
        ]
        # Until the lattice is fine, the places that it is checked at may all miss the raster.
        errors = [_error(true, found, np.isfinite(true[0]) if min(steps) < 64 else _is_inside(cells, true))
                  for true, found in checks]  # fmt: skip
        if sum(errors) < TOLERANCE_CELLS or 2 * nodes[0].size > MAX_NODES:
            break
        steps[np.argmax(errors) if max(errors) < np.inf else np.argmin(steps)] *= 2
    error = sum(_error(true, found, _has_data(cells, true) | _has_data(cells, found)) for true, found in checks)
    if error > MAX_ERROR_CELLS:
        raise InputError(
            f"{label} has data where {crs.name} is torn or too distorted to follow. "
            "Reproject it first: gdalwarp -t_srs EPSG:4326 IN OUT."
        )
    if error > 10 * TOLERANCE_CELLS:
        warnings.warn(f"{label}: where {crs.name} is most distorted, places are {error:.2g} cells off.", stacklevel=3)
    grid = _header(box, Space("earth"))
    grid[ORIGIN_X : V_PER_Y + 1] = west, south, steps[0] / (east - west), 0, 0, steps[1] / (north - south)
    grid[NODES_U], grid[NODES_V] = steps[0] + 1, steps[1] + 1
    return np.concatenate([grid, nodes.transpose(1, 2, 0).ravel()])


def _halfway(nodes: np.ndarray) -> np.ndarray:
    """What the cubics give halfway between neighbours along the last axis."""
    fours = np.lib.stride_tricks.sliding_window_view(nodes, 4, axis=-1)
    first, inner, last = fours[..., :1, :] @ [5, 15, -5, 1], fours @ [-1, 9, 9, -1], fours[..., -1:, :] @ [1, -5, 15, 5]
    return np.concatenate([first, inner, last], axis=-1) / 16


def _error(true: np.ndarray, found: np.ndarray, where: np.ndarray) -> float:
    return float(np.nan_to_num(np.abs(true - found)[:, where], nan=np.inf, posinf=np.inf).max(initial=0))


def _is_inside(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    (column, row), (rows, columns) = places, cells.shape
    return (column >= 0) & (column <= columns) & (row >= 0) & (row <= rows)


def _has_data(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    inside = _is_inside(cells, places)
    column, row = np.where(inside, places, 0).astype(np.int64)
    return inside & ~np.isnan(cells[np.minimum(row, cells.shape[0] - 1), np.minimum(column, cells.shape[1] - 1)])
