"""Where many points lie on a raster. `points` has a row for each coordinate, and results go to `out`."""

import math

import numpy as np

from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_worker.kernels.jit import kernel
from dgsim_worker.layers.raster import kernels as rasters


@kernel
def locate(grid: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    for i in range(points.shape[1]):
        out[0, i], out[1, i] = rasters.locate(grid, points[0, i], points[1, i])


@kernel
def cell_numbers(cells: np.ndarray, grid: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = rasters.cell_number(cells, grid, points[0, i], points[1, i])


@kernel
def longest_cell(grid: np.ndarray, points: np.ndarray) -> float:
    """The greatest sum of a cell's two sides, over the ground, at any of the points."""
    longest = 0.0
    for i in range(points.shape[1]):
        a, b, c, d = rasters.cells_per_metre(grid, points[0, i], points[1, i])
        sides = (math.sqrt(a * a + c * c) + math.sqrt(b * b + d * d)) / abs(a * d - b * c)
        longest = sides if sides > longest else longest
    return longest


@kernel
def cell_areas(grid: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """The ground that a cell covers at each point."""
    for i in range(len(out)):
        a, b, c, d = rasters.cells_per_metre(grid, points[0, i], points[1, i])
        out[i] = 1 / abs(a * d - b * c)


@kernel
def refine_positions(grid: np.ndarray, places: np.ndarray, points: np.ndarray) -> None:
    """Move each guess in `points` to where `locate` gives its place, by Newton's method, or to NaN if there is none."""
    west, south, east, north = grid[geo.WEST], grid[geo.SOUTH], grid[geo.EAST], grid[geo.NORTH]
    for i in range(points.shape[1]):
        x, y = points[0, i], points[1, i]
        points[0, i] = points[1, i] = math.nan
        for _ in range(20):
            column, row = rasters.locate(grid, x, y)
            columns, rows = places[0, i] - column, places[1, i] - row
            if abs(columns) + abs(rows) < 1e-7:
                points[0, i], points[1, i] = x, y
                break
            a, b, c, d = rasters.cells_per_degree(grid, x, y)
            x += (d * columns - c * rows) / (a * d - b * c)
            y += (a * rows - b * columns) / (a * d - b * c)
            x = x if east - west >= 360 else west if x < west else east if x > east else x
            y = south if y < south else north if y > north else y
