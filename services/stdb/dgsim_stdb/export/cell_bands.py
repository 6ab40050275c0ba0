"""Puts agents that stand for a raster's cells back on that raster's grid, a band for each field."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import Spec
from dgsim_stdb.export.table_formats import as_floats
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.layer_format.raster_grid import cells_at, parse_crs
from dgsim_stdb.state.blobs import require
from dgsim_stdb.state.store_contract import Blobs

MAX_BANDS = 65_535


def cell_type(spec: Spec, wanted: str | None) -> str:
    """The type to export, which is the only one made of cells unless one is `wanted`."""
    if not spec.cells:
        raise InputError("A GeoTIFF holds agents that world.cells made, and this run has none. Use .gpkg or .csv.")
    name = spec.type(wanted).name if wanted else next(iter(spec.cells)) if len(spec.cells) == 1 else None
    rasters = {spec.cells[own].layer for own in (spec.types[name].covers if name else ()) if own in spec.cells}
    if name is None or len(rasters) != 1:
        raise InputError(f"A GeoTIFF holds the cells of one raster. Give --type with one of: {', '.join(spec.cells)}.")
    return name


class CellBands:
    def __init__(self, store: Blobs, spec: Spec, type_name: str) -> None:
        from affine import Affine

        made = spec.cells_of(type_name)
        assert made is not None
        raster = read_layer(store, spec.layers[made.layer])
        require("transform" in raster and not Affine(*raster["transform"]).is_degenerate, "a raster has no transform")
        self._axes, self._shape, self.rows = spec.space.axes, raster["cells"].shape, 0
        self._transform, self._crs = Affine(*raster["transform"]), raster["crs"][0] if "crs" in raster else None
        # The identity is how a GeoTIFF says that it has no place, and it is then read with its first row at the top.
        self._flips = self._transform == Affine.identity()
        place = Affine(1, 0, 0, 0, -1, self._shape[0]) if self._flips else self._transform
        self.grid = {"height": self._shape[0], "width": self._shape[1], "transform": place, "crs": self._crs}
        self._system = None if self._crs is None else parse_crs("The run's raster", self._crs)

    def bands(self, tables: Iterable[pa.Table], fields: list[str]) -> Iterator[np.ndarray]:
        """Each table is an interval. A cell with no agent is NaN."""
        for table in tables:
            cells = self._cells(*(table[name].to_numpy() for name in (*self._axes, "id")))
            self.rows += table.num_rows
            for name in fields:
                band = np.full(self._shape, np.nan)
                band.flat[cells] = as_floats(table[name], name, "a GeoTIFF's bands").to_numpy()
                yield band[::-1] if self._flips else band

    def _cells(self, x: np.ndarray, y: np.ndarray, ids: np.ndarray) -> np.ndarray:
        if self._crs is None:
            a, b, c, d, e, f = (~self._transform)[:6]
            column, row = a * x + b * y + c, d * x + e * y + f
        else:
            column, row = cells_at("The raster", self._shape, self._transform, self._system, x, y)
        rows, columns = self._shape
        if not (inside := (column >= 0) & (column < columns) & (row >= 0) & (row < rows)).all():
            raise InputError(
                f"Agent {ids[inside.argmin()]} has left its raster. Leave it out with --where, or use .gpkg."
            )
        cells = row.astype(np.int64) * columns + column.astype(np.int64)
        order = np.argsort(cells, kind="stable")
        if len(shared := np.flatnonzero(np.diff(cells[order]) == 0)):
            first, second = ids[order[shared[0] : shared[0] + 2]]
            raise InputError(f"Agents {first} and {second} share a cell. Leave one out with --where, or use .gpkg.")
        return cells
