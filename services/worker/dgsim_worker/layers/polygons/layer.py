"""A polygon layer as Python sees it: `world.layers.NAME` in setup, and `ctx.layers.NAME` in interpreted behaviours."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Space
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels.box_tree import curve_order, tree_of
from dgsim_worker.kernels.packed_arrays import Packed
from dgsim_worker.layers.layer_columns import Columns
from dgsim_worker.layers.methods import method
from dgsim_worker.layers.polygons import kernels as native
from dgsim_worker.layers.random_points import checked_rng, deal, weights_of
from dgsim_worker.layers.raster.layer import Raster

_BATCH = 1_000_000
_MOST_IDLE_TRIES = 20_000_000


class Polygons:
    """`rows` has the source's columns, and `rows.geometry` each row's shapely shape."""

    _rng: np.random.Generator | None = None
    _layers: Mapping[str, Any] = {}

    def __init__(self, name: str, table: Table, space: Space) -> None:
        self._name, self._table, self._space = name, table, space
        points, part_points = table["points"], table["rings"][table["parts"]]
        self._lows, self._highs = (fold.reduceat(points, part_points[:-1]) for fold in (np.minimum, np.maximum))
        self._part_rows = vectors.owners(table["shapes"])
        is_edge = np.ones(len(points), bool)
        is_edge[table["rings"][1:] - 1] = False
        ends = points, points[np.arange(len(points)) + is_edge]
        order = curve_order((self._lows + self._highs) / 2)
        self._packed = Packed(
            native.Shapes(
                on_earth=space.on_earth,
                part_tree=tree_of(self._lows[order], self._highs[order], order),
                part_boxes=np.hstack([self._lows, self._highs]),
                part_rows=self._part_rows,
                part_points=part_points,
                edge_tree=tree_of(np.minimum(*ends), np.maximum(*ends), np.arange(len(points))),
                points=points,
                is_edge=is_edge,
            )
        )
        columns = {column: partial(np.asarray, values) for column, values in vectors.attributes(table).items()}
        self.rows = Columns(f"Polygons {name!r}", len(table["shapes"]) - 1, {**columns, "geometry": self._shapes})

    find = method(native.find)
    _STORED, _GROUPS = ("address",), ("rows",)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north. Across the antimeridian, east is above 180."""
        return vectors.bounds_of(self._table["points"], self._space.on_earth)

    def random_points(self, n: int, weight: Any = None, *, rows: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of `n` points inside the polygons, evenly by area.

        `weight` is a column, by name or as an array, that gives each row its share; or a raster layer, by name or
        itself, that gives each of its cells its share. Or `rows` lists the row of each point, in order.
        """
        rng, firsts = checked_rng(self._rng, n), self._table["shapes"]
        if rows is not None:
            rows = self._listed_rows(n, weight, rows)
            return self._scatter(rng, firsts[rows], firsts[rows + 1])
        if isinstance(weight, str) and weight not in dir(self.rows):
            weight = self._layers.get(weight, weight)
        if isinstance(weight, Raster):
            return weight._weighted_points(rng, n, self.bounds, lambda x, y: self.find(x, y) >= 0)
        if weight is None:
            return self._scatter(rng, np.zeros(n, np.int64), np.full(n, firsts[-1]))
        weights = weights_of(weight, self.rows, "row")
        if (shapeless := (weights > 0) & (np.diff(firsts) == 0)).any():
            raise InputError(f"Row {shapeless.argmax()} of {self._name!r} has a weight but no shape. Give it weight 0.")
        rows = deal(rng, n, weights)
        return self._scatter(rng, firsts[rows], firsts[rows + 1])

    def _listed_rows(self, n: int, weight: Any, listed: Any) -> np.ndarray:
        if weight is not None:
            raise InputError("random_points takes weight= or rows=, and not both.")
        rows = np.asarray(listed)
        if rows.dtype.kind not in "iuf" or rows.shape != (n,):
            raise InputError(
                f"rows= takes a row's number for each of the {n:,} points, such as np.repeat(np.arange(len(counts)), "
                f"counts), and not an array of {rows.dtype} with the shape {rows.shape}."
            )
        if not (fine := np.isin(rows, np.flatnonzero(np.diff(self._table["shapes"])))).all():
            raise InputError(
                f"rows[{fine.argmin()}] is {rows[fine.argmin()]}, and {self._name!r} has no such row with a shape. "
                f"Its rows are 0 to {len(self.rows) - 1:,}."
            )
        return rows.astype(np.int64)

    def _compiled_values(self) -> dict[str, Any]:
        """What compiled code reads, by path."""
        columns = vectors.attributes(self._table)
        return {"address": self._packed.address, "rows": len(self.rows)} | {f"rows.{k}": v for k, v in columns.items()}

    def _stored(self) -> tuple[tuple[Any, ...], object]:
        return (self._packed.address,), None

    def _shapes(self) -> np.ndarray:
        from dgsim_stdb.layer_format.shapes import row_shapes

        return row_shapes(self._table)

    def _scatter(self, rng: np.random.Generator, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A point in each range of parts: drawn evenly from the parts' boxes, until one falls inside."""
        lows, highs, on_earth = self._lows.copy(), self._highs.copy(), self._space.on_earth
        if on_earth:  # where equal steps in the sine of the latitude hold equal ground
            lows[:, 1], highs[:, 1] = np.sin(np.radians([lows[:, 1], highs[:, 1]]))
        running = np.concatenate(([0], np.cumsum((highs - lows).prod(axis=1))))
        points, waiting, tries, idle = np.empty((2, len(firsts))), np.arange(len(firsts)), 1, 0
        while len(waiting):
            if idle > _MOST_IDLE_TRIES:
                row = self._part_rows[firsts[waiting[0]]]
                raise InputError(f"Row {row} of {self._name!r} is too thin to put a point in. Give it weight 0.")
            owners = np.repeat(waiting[: _BATCH // tries], tries)
            first, end = firsts[owners], ends[owners]
            drawn = rng.uniform(running[first], running[end])
            parts = (np.searchsorted(running, drawn, "right") - 1).clip(first, end - 1)
            x, y = np.array(rng.uniform(lows[parts], highs[parts]).T, order="C")
            if on_earth:
                y = np.degrees(np.arcsin(y))
            elif self._space.is_lattice:
                x, y = np.floor(x + 0.5), np.floor(y + 0.5)
            native.holds_each(self._packed.address, parts, x, y, inside := np.empty(len(x), bool))
            placed, chosen = np.unique(owners[inside], return_index=True)
            points[:, placed] = x[inside][chosen], y[inside][chosen]
            waiting, idle = np.setdiff1d(waiting, placed, assume_unique=True), 0 if len(placed) else idle + len(x)
            tries = min(2 * tries, _BATCH) if 2 * len(placed) * tries < len(x) else tries
        x, y = points.astype(np.int64 if self._space.is_lattice else np.float64)
        return x, y
