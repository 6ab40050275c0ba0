"""What a raster layer answers, for compiled behaviours and for Python alike. `raster_grid` lays out `grid`.

Every test of a range is written so that NaN fails it, which is what keeps reads inside the arrays.
"""

import math

import numpy as np

from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.spaces import ECCENTRICITY_SQUARED, EQUATOR_RADIUS_M, MEAN_RADIUS_M, RADIAN

_RIM_CELLS = 1e-6  # the outer edges belong to the raster, whatever the rounding
_NUDGE_CELLS = 1e-9  # and an inner edge to the cell that it starts
_MARGIN_NODES = 0.1  # the lattice's box has no margin, so its outer cubics reach a little beyond it
_STRAIGHT_CELLS = 0.02
_SHORTEST_LEG = 2.0**-14
_GRAZE_M = 1e-6


@kernel
def at(cells: np.ndarray, grid: np.ndarray, x: float, y: float) -> float:
    """The value of the cell that holds the point."""
    column, row = locate(grid, x, y)
    i, j = index_of(cells, column, row)
    return np.float64(cells[i, j]) if i >= 0 else math.nan


@kernel
def interpolate(cells: np.ndarray, grid: np.ndarray, x: float, y: float) -> float:
    """Bilinear between the centres of the four nearest cells, of those that have data."""
    column, row = locate(grid, x, y)
    return _surface(cells, grid, column, row)


@kernel
def slope(cells: np.ndarray, grid: np.ndarray, x: float, y: float) -> float:
    """The steepness of the cell that holds the point, in degrees, by Horn's method."""
    column, row = locate(grid, x, y)
    i, j = index_of(cells, column, row)
    if i < 0 or math.isnan(cells[i, j]):
        return math.nan
    no, yes = i - i, i - i + 1  # numba would compile `_rise` again for each literal
    per_column, per_row = _rise(cells, grid, i, j, no, yes), _rise(cells, grid, i, j, yes, no)
    column_east, row_east, column_north, row_north = cells_per_metre(grid, x, y)
    east = per_column * column_east + per_row * row_east
    north = per_column * column_north + per_row * row_north
    return math.atan(math.sqrt(east * east + north * north) * abs(_height_unit(grid))) / RADIAN


@kernel
def visible(
    cells: np.ndarray, grid: np.ndarray, x: float, y: float, height: float, x2: float, y2: float, height2: float
) -> bool:
    """Whether the line between two points above the ground clears it. Unknown ground blocks nothing.

    The line's track over the cells may bend, or jump at a seam, so it is followed in legs, each halved until straight.
    """
    if x2 < x or (x2 == x and (y2 < y or (y2 == y and height2 < height))):  # the same arithmetic from either end
        x, y, height, x2, y2, height2 = x2, y2, height2, x, y, height
    column, row = locate(grid, x, y)
    last_column, last_row = locate(grid, x2, y2)
    unit = _height_unit(grid)
    level = _surface(cells, grid, column, row) * unit + height
    climb = _surface(cells, grid, last_column, last_row) * unit + height2 - level
    if math.isnan(climb):
        return True
    if grid[geo.ON_EARTH]:
        ax, ay, az = _upward(x, y)
        bx, by, bz = _upward(x2, y2)
        dx, dy, dz = bx - ax, by - ay, bz - az
        bulge = (dx * dx + dy * dy + dz * dz) * MEAN_RADIUS_M / 2
    else:
        ax, ay, az, dz, bulge = x, y, 0.0, 0.0, 0.0
        dx, dy = _wrapped(x2 - x, 0.0, grid[geo.PERIOD_X]), _wrapped(y2 - y, 0.0, grid[geo.PERIOD_Y])
    done, leg = 0.0, 1.0
    while done < 1:
        end, middle = done + leg, done + leg / 2
        end_column, end_row = last_column, last_row
        if end < 1:
            end_column, end_row = _locate_along(grid, ax + end * dx, ay + end * dy, az + end * dz)
        mid_column, mid_row = _locate_along(grid, ax + middle * dx, ay + middle * dy, az + middle * dz)
        columns, rows = end_column - column, end_row - row
        if abs(column + columns / 2 - mid_column) + abs(row + rows / 2 - mid_row) < _STRAIGHT_CELLS:
            # The surface's creases are the lines through the cells' centres: first the columns', then the rows'.
            for axis in range(2):
                start, change = (row, rows) if axis else (column, columns)
                low, high = (start, start + change) if change > 0 else (start + change, start)
                crease = np.ceil(low - 0.5) + 0.5 if low > 0 else 0.5
                while change != 0 and crease <= high and crease < cells.shape[1 - axis]:
                    part = (crease - start) / change
                    t = done + part * leg
                    ground = _surface(cells, grid, column + part * columns, row + part * rows) * unit
                    if ground + bulge * t * (1 - t) > level + t * climb + _GRAZE_M:
                        return False
                    crease += 1
        elif leg > _SHORTEST_LEG:
            leg /= 2
            continue
        done, column, row = end, end_column, end_row
        if done % (2 * leg) == 0:  # legs stay aligned to powers of two, so the last ends at exactly 1
            leg *= 2
    return True


@kernel
def locate(grid: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """The column and row of a position, with fractions."""
    if grid[geo.ON_EARTH] and not abs(y) <= 90:
        return math.nan, math.nan
    x = _wrapped(x, grid[geo.MIDDLE_X], grid[geo.PERIOD_X])
    y = _wrapped(y, grid[geo.MIDDLE_Y], grid[geo.PERIOD_Y])
    return _project(grid, x, y)


@kernel
def cells_per_metre(grid: np.ndarray, x: float, y: float) -> tuple[float, float, float, float]:
    """How the column and the row change with a step east, and then with a step north."""
    if not grid[geo.ON_EARTH]:
        return grid[geo.U_PER_X], grid[geo.V_PER_X], grid[geo.U_PER_Y], grid[geo.V_PER_Y]
    y = math.copysign(89.9999, y) if abs(y) > 89.9999 else y  # at a pole, no way is east
    column_x, row_x, column_y, row_y = cells_per_degree(grid, x, y)
    sine = math.sin(y * RADIAN)
    squeeze = 1 - ECCENTRICITY_SQUARED * sine * sine
    degree_m = EQUATOR_RADIUS_M / math.sqrt(squeeze) * RADIAN
    east_m, north_m = degree_m * math.cos(y * RADIAN), degree_m * (1 - ECCENTRICITY_SQUARED) / squeeze
    return column_x / east_m, row_x / east_m, column_y / north_m, row_y / north_m


@kernel
def cells_per_degree(grid: np.ndarray, lon: float, lat: float) -> tuple[float, float, float, float]:
    """How the column and the row change with longitude, and then with latitude."""
    lon = _wrapped(lon, grid[geo.MIDDLE_X], 360.0)
    east, north = (grid[geo.EAST] - grid[geo.WEST]) * 1e-7, (grid[geo.NORTH] - grid[geo.SOUTH]) * 1e-7
    column, row = _project(grid, lon, lat)
    column_x, row_x = _project(grid, lon + east, lat)
    column_y, row_y = _project(grid, lon, lat + north)
    return (column_x - column) / east, (row_x - row) / east, (column_y - column) / north, (row_y - row) / north


@kernel
def _project(grid: np.ndarray, x: float, y: float) -> tuple[float, float]:
    x, y = x - grid[geo.ORIGIN_X], y - grid[geo.ORIGIN_Y]
    u, v = grid[geo.U_PER_X] * x + grid[geo.U_PER_Y] * y, grid[geo.V_PER_X] * x + grid[geo.V_PER_Y] * y
    across, down = grid[geo.NODES_U], grid[geo.NODES_V]
    if across == 0:
        return u, v
    if not (-_MARGIN_NODES <= u <= across - 1 + _MARGIN_NODES and -_MARGIN_NODES <= v <= down - 1 + _MARGIN_NODES):
        return math.nan, math.nan
    first_u, (a, b, c, d) = _cubic(u, across)
    first_v, weights = _cubic(v, down)
    node = geo.NODES + 2 * int(first_v * across + first_u)
    column = row = 0.0
    for weight in weights:
        column += weight * (a * grid[node] + b * grid[node + 2] + c * grid[node + 4] + d * grid[node + 6])
        row += weight * (a * grid[node + 1] + b * grid[node + 3] + c * grid[node + 5] + d * grid[node + 7])
        node += 2 * int(across)
    return column, row


@inlined
def _height_unit(grid: np.ndarray) -> float:
    return grid[geo.HEIGHT_M] if grid[geo.ON_EARTH] else 1.0


@inlined
def _cubic(u: float, nodes: float) -> tuple[float, tuple[float, float, float, float]]:
    """The first of the four nodes around `u`, and their Lagrange weights."""
    first = 0.0 if u < 1 else nodes - 4 if u >= nodes - 2 else np.floor(u) - 1
    a = u - first
    b, c, d = a - 1, a - 2, a - 3
    return first, (b * c * d * (-1 / 6), a * c * d * 0.5, a * b * d * -0.5, a * b * c * (1 / 6))


@inlined
def _wrapped(value: float, middle: float, period: float) -> float:
    if period == 0 or -period <= 2 * (value - middle) < period:
        return value
    return value - period * np.floor((value - middle) / period + 0.5)


@inlined
def index_of(cells: np.ndarray, column: float, row: float) -> tuple[int, int]:
    """The cell's row and column, or -1 outside."""
    rows, columns = cells.shape
    if not (-_RIM_CELLS <= column <= columns + _RIM_CELLS and -_RIM_CELLS <= row <= rows + _RIM_CELLS):
        return -1, -1
    i, j = int(row + _NUDGE_CELLS), int(column + _NUDGE_CELLS)
    return i - (i == rows), j - (j == columns)


@inlined
def cell_number(cells: np.ndarray, grid: np.ndarray, x: float, y: float) -> int:
    """The row times the number of columns, plus the column; or -1 outside. It reads no cell."""
    column, row = locate(grid, x, y)
    i, j = index_of(cells, column, row)
    return i * cells.shape[1] + j if i >= 0 else -1


@inlined
def _cell(cells: np.ndarray, grid: np.ndarray, i: int, j: int) -> float:
    """A cell that may be one step beyond the rim."""
    rows, columns = cells.shape
    if not 0 <= i < rows:
        if not grid[geo.ROWS_WRAP]:
            return math.nan
        i = rows - 1 if i < 0 else 0
    if not 0 <= j < columns:
        if not grid[geo.COLUMNS_WRAP]:
            return math.nan
        j = columns - 1 if j < 0 else 0
    return np.float64(cells[i, j])


@kernel
def _surface(cells: np.ndarray, grid: np.ndarray, column: float, row: float) -> float:
    i, j = index_of(cells, column, row)
    if i < 0 or math.isnan(cells[i, j]):
        return math.nan
    own = np.float64(cells[i, j])
    down, across = row - i - 0.5, column - j - 0.5
    other_i, other_j = i + 1 if down > 0 else i - 1, j + 1 if across > 0 else j - 1
    down, across = abs(down), abs(across)
    # Summing differences from the point's own cell keeps level ground exactly level.
    total, weights = 0.0, (1 - down) * (1 - across)
    for near_i, near_j, weight in (
        (i, other_j, (1 - down) * across),
        (other_i, j, down * (1 - across)),
        (other_i, other_j, down * across),
    ):
        value = _cell(cells, grid, near_i, near_j)
        if not math.isnan(value):
            total += weight * (value - own)
            weights += weight
    return own + total / weights


@kernel
def _rise(cells: np.ndarray, grid: np.ndarray, i: int, j: int, step_i: int, step_j: int) -> float:
    """The rise for one step, over three parallel lines weighted 1, 2, 1. A line with a gap uses the cells it has."""
    total = weights = 0.0
    for side in range(-1, 2):
        first = last = 0.0
        first_at = last_at = -2
        for along in range(-1, 2):
            value = _cell(cells, grid, i + side * step_j + along * step_i, j + side * step_i + along * step_j)
            if not math.isnan(value):
                last, last_at = value, along
                if first_at == -2:
                    first, first_at = value, along
        if last_at > first_at:
            weight = 1.0 if side else 2.0
            total += weight * (last - first) / (last_at - first_at)
            weights += weight
    return total / weights if weights else 0.0


@inlined
def _upward(lon: float, lat: float) -> tuple[float, float, float]:
    from_axis = math.cos(lat * RADIAN)
    return from_axis * math.cos(lon * RADIAN), from_axis * math.sin(lon * RADIAN), math.sin(lat * RADIAN)


@kernel
def _locate_along(grid: np.ndarray, x: float, y: float, z: float) -> tuple[float, float]:
    """`locate` for a point of a sight line, which on Earth is a direction from the centre."""
    if grid[geo.ON_EARTH]:
        x, y = math.atan2(y, x) / RADIAN, math.atan2(z, math.sqrt(x * x + y * y)) / RADIAN
    return locate(grid, x, y)
