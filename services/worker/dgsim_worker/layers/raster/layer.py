"""A raster layer as Python sees it: `world.layers.NAME` in setup, and `ctx.layers.NAME` in interpreted behaviours."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.clock import place_at
from dgsim_shared.records.geometry import extent
from dgsim_shared.records.spec import Space
from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_stdb.state.blobs import Table
from dgsim_worker.layers.methods import method
from dgsim_worker.layers.random_points import checked_rng
from dgsim_worker.layers.raster import kernels as native
from dgsim_worker.layers.raster import locating

_Box = tuple[float, float, float, float]
_Test = Callable[[np.ndarray, np.ndarray], Any]

_MAX_BATCH = 1_000_000
_MIN_ACCEPTED = 1e-4


class Raster:
    """A grid of values. Each method takes numbers, or arrays that broadcast together."""

    def __init__(
        self,
        table: Table,
        space: Space,
        rng: np.random.Generator | None = None,
        layers: Mapping[str, Any] | None = None,
    ) -> None:
        self.cells, self._grid = table["cells"].view(), table["grid"].view()
        self.cells.flags.writeable = self._grid.flags.writeable = False
        self._bands, self._times = table.get("bands"), table.get("times")
        self._space, self._rng, self._layers = space, rng, {} if layers is None else layers

    at = method(native.at, 2)
    interpolate = method(native.interpolate, 2)
    slope = method(native.slope, 2)
    visible = method(native.visible, 2)
    _STORED, _GROUPS = ("cells", "grid"), ()

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north. Across the antimeridian, east is above 180."""
        west, south, east, north = self._grid[geo.WEST : geo.NORTH + 1].tolist()
        if not self._space.on_earth:
            return west, south, east, north
        if east - west >= 360:
            west, east = -180.0, 180.0
        turns = (west + 180) // 360
        return west - 360 * turns, max(south, -90.0), east - 360 * turns, min(north, 90.0)

    def random_points(self, n: int, weight: "Raster | str | None" = None) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of `n` points on cells with data, evenly by area.

        With `weight`, each cell of that raster gets points in proportion to its value, as for a count of people.
        """
        rng = checked_rng(self._rng, n)
        if weight is not None:
            return self._layer(weight)._weighted_points(rng, n, self.bounds, self._has)
        draw = self._cell_sampler(rng, self._window(None), by_value=False)
        # Cells differ in area, so an even draw of cells is thinned in proportion to it.
        largest = np.nanmax(self._cell_areas(*self._positions(draw(4096))), initial=0) * 1.05
        return self._draw_points(n, draw, lambda x, y: rng.random(len(x)) * largest < self._cell_areas(x, y), self._has)

    def _cell_numbers(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        locating.cell_numbers(self.cells, self._grid, np.array([x, y], np.float64), numbers := np.empty(len(x), int))
        return numbers

    def _compiled_values(self) -> dict[str, Any]:
        """What compiled code reads, by path."""
        held = {"cells": self.cells} if self._times is None else {"bands": self._bands, "times": self._times}
        return held | {"grid": self._grid}

    def _at(self, time: float) -> "Raster":
        """For one that has times."""
        assert self._bands is not None
        (then := copy.copy(self)).cells = self._bands[place_at(self._times, time)]
        return then

    def _centres(self, places: np.ndarray) -> tuple[np.ndarray, float]:
        """The x and y of the cells at these (row, column), and how far apart points of adjacent ones can be."""
        points = self._positions(np.array(places.T[::-1] + 0.5, order="C"))
        return np.array(self._into_space(*points)[:2]), 2.2 * locating.longest_cell(self._grid, points)

    def _has(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(self.at(x, y))

    def _weighted_points(
        self, rng: np.random.Generator, n: int, box: _Box, holds: _Test
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points in proportion to this raster's values, on ground within `box` that `holds` them."""
        return self._draw_points(n, self._cell_sampler(rng, self._window(box), by_value=True), lambda x, y: True, holds)

    def _draw_points(
        self, n: int, draw: Callable[[int], Any], thin: _Test, holds: _Test
    ) -> tuple[np.ndarray, np.ndarray]:
        points, found, tried = [np.empty((2, 0))], 0, 0
        while found < n:
            if tried >= _MAX_BATCH and found < tried * _MIN_ACCEPTED:
                raise _nowhere()
            batch = min((n - found) * (tried + 1) // (found + 1) + 64, _MAX_BATCH)
            x, y = self._positions(draw(batch))
            keep = thin(x, y)
            x, y, in_space = self._into_space(x, y)
            points.append(np.array([x, y])[:, keep & in_space & holds(x, y)])
            found, tried = found + points[-1].shape[1], tried + batch
        x, y = np.hstack(points)[:, :n].astype(np.int64 if self._space.is_lattice else np.float64)
        return x, y

    def _stored(self) -> tuple[tuple[Any, ...], object]:
        return (self.cells, self._grid), None

    def _layer(self, weight: object) -> "Raster":
        if isinstance(weight, Raster):
            return weight
        if not isinstance(weight, str):
            raise InputError(f"weight= takes a raster layer or its name, not {type(weight).__name__}.")
        rasters = {name: layer for name, layer in self._layers.items() if isinstance(layer, Raster)}
        if weight not in rasters:
            raise InputError(f"There is no raster {weight!r} to weight by. {suggest(weight, rasters)}")
        return rasters[weight]

    def _places(self, points: np.ndarray) -> np.ndarray:
        places = np.empty(points.shape)
        locating.locate(self._grid, np.ascontiguousarray(points), places)
        return places

    def _window(self, box: _Box | None) -> np.ndarray:
        """The lowest and highest column, then row, that may lie in the box."""
        whole = np.array([[0, self.cells.shape[1]], [0, self.cells.shape[0]]], np.float64)
        if box in (None, self.bounds) or np.isnan(places := self._places(_mesh(box))).any():
            return whole
        window = np.stack([places.min(axis=1), places.max(axis=1)], axis=1)
        return np.clip(window + np.diff(window) * [-0.05, 0.05], 0, whole[:, 1:])

    def _cell_sampler(self, rng: np.random.Generator, window: np.ndarray, by_value: bool) -> Callable[[int], Any]:
        """A function that draws places in the window, in cells chosen evenly or by value."""
        left, top = window[:, 0].astype(int)
        right, bottom = np.ceil(window[:, 1]).astype(int)
        cells = self.cells[top:bottom, left:right]
        if by_value and (cells < 0).any():
            raise InputError(f"A weight can't be negative, and this raster goes down to {np.nanmin(cells):g}.")
        columns = np.clip(np.arange(left, right + 1), *window[0])
        rows = np.clip(np.arange(top, bottom + 1), *window[1])
        widths, heights = np.diff(columns), np.diff(rows)
        running = np.cumsum((np.nan_to_num(cells) if by_value else ~np.isnan(cells)) * widths * heights[:, None])
        if not (running.size and running[-1] > 0):
            raise _nowhere()

        def draw(count: int) -> np.ndarray:
            i, j = np.divmod(np.searchsorted(running, (1 - rng.random(count)) * running[-1]), len(widths))
            return np.array([columns[j] + rng.random(count) * widths[j], rows[i] + rng.random(count) * heights[i]])

        return draw

    def _positions(self, places: np.ndarray) -> np.ndarray:
        """The x and y of each (column, row), or NaN where it is off the map."""
        if not self._grid[geo.NODES_U]:
            x, y, a, b, c, d = self._grid[geo.ORIGIN_X : geo.V_PER_Y + 1]
            column, row = places / (a * d - b * c)
            return np.array([x + d * column - b * row, y + a * row - c * column])
        from scipy.spatial import KDTree

        mesh = _mesh(self._grid[geo.WEST : geo.NORTH + 1])
        known = self._places(mesh)
        on_map = ~np.isnan(known[0])
        points = np.ascontiguousarray(mesh[:, on_map][:, KDTree(known[:, on_map].T).query(places.T)[1]])
        locating.refine_positions(self._grid, places, points)
        return points

    def _cell_areas(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The ground that a cell would cover at each position."""
        areas = np.empty(len(x))
        locating.cell_areas(self._grid, np.array([x, y]), areas)
        return areas

    def _into_space(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions as an agent would hold them, and whether it could."""
        if self._space.on_earth:
            x = np.where(np.abs(x) < 180, x, (x + 180) % 360 - 180)
        elif self._space.is_lattice:
            x, y = np.floor(x + 0.5), np.floor(y + 0.5)
        left, bottom, width, height = extent(self._space)
        return x, y, (left <= x) & (x < left + width) & (bottom <= y) & (y < bottom + height)


def _mesh(box: Any) -> np.ndarray:
    """Positions spread over a box, none of them on a pole."""
    west, south, east, north = box
    parts = (np.arange(100) + 0.5) / 100
    return np.reshape(np.meshgrid(west + parts * (east - west), south + parts * (north - south)), (2, -1))


def _nowhere() -> InputError:
    return InputError(
        "random_points found next to no ground that has data, lies in the space and has a weight above 0. "
        "Check that the layers and the space overlap."
    )
