"""A run's stored layer, in the form that a GIS library takes."""

from typing import Any

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.reading.queries import free_name
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import Table, require


def stored_layer(file: RunFile, name: str) -> Any:
    import pandas as pd

    spec = file.spec()
    if not isinstance(name, str) or name not in spec.layers:
        raise InputError(f"Model {spec.name!r} has no layer {name!r}. {suggest(str(name), spec.layers)}")
    layer = spec.layers[name]
    table = read_layer(file, layer)
    if layer.kind == "raster":
        return _raster(table)
    if not layer.is_spatial:
        return table["values"].copy() if layer.kind == "array" else pd.DataFrame(vectors.attributes(table))

    import geopandas

    from dgsim_stdb.layer_format.shapes import edge_lines, row_shapes

    if layer.kind == "polygons":
        columns, shapes = vectors.attributes(table), row_shapes(table)
    else:
        from dgsim_worker.layers.opening import open_layer

        edges = vars(open_layer(name, layer, spec.space, file))["edges"]
        columns, shapes = (
            {own: np.array(getattr(edges, own)) for own in edges._makers},
            edge_lines(table, spec.space.on_earth),
        )
    column, crs = free_name("geometry", columns), "EPSG:4326" if spec.space.on_earth else None
    return geopandas.GeoDataFrame(columns | {column: shapes}, geometry=column, crs=crs)


def _raster(table: Table) -> tuple[np.ndarray, Any, Any]:
    from affine import Affine
    from pyproj import CRS

    require("transform" in table, "a raster has no transform")
    cells, crs = table.get("bands", table["cells"]), CRS.from_wkt(table["crs"][0]) if "crs" in table else None
    return cells.astype(np.float64), Affine(*table["transform"].tolist()), crs
