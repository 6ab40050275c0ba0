"""Reads any source of rows, a file or data in memory, and finds each row's shape."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata import csv_and_spreadsheets, gis_files
from dgsim_stdb.geodata.encodings import check_encoding
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.osm.conversion import PACKED, is_osm
from dgsim_stdb.geodata.osm.layers import read_layer
from dgsim_stdb.geodata.rows import SHAPE_COLUMNS, Rows, check_count

MAX_FILE_BYTES = 2_000_000_000
MAX_PACKED_BYTES = 500_000_000
"""For workbooks, once unzipped, and OpenStreetMap's compressed files, which take many times their size to read."""

_TEXT = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_AXES = {
    "lon": ("lon", "lng", "long", "longitude", "decimallongitude", "longitud"),
    "lat": ("lat", "latitude", "decimallatitude", "latitud"),
    "x": ("x", "easting", "east", "pointx", "xcoord", "xcoordinate"),
    "y": ("y", "northing", "north", "pointy", "ycoord", "ycoordinate"),
}
_UNIT = r"\(.*\)|\[.*\]|[\W_](deg|degrees|dd|wgs84)$"


def read_rows(
    what: str, source: Any, layer: str | None, wanted: str, columns: Collection[str] = (), encoding: str | None = None
) -> Rows:
    """`what` says who asks, as in "Network 'streets'". `wanted` is "points", "lines", "polygons" or "rows".

    `columns` are names that the caller will look for, which tell a table's header from a title above it.
    """
    check_encoding(what, encoding)
    if isinstance(source, str | os.PathLike):
        rows = _read_file(*checked_file(what, source), layer, wanted, set(map(key, columns)), encoding)
    elif layer is not None:
        raise InputError(f"{what}: layer= picks a layer of a file, and this source is data in memory. Drop it.")
    else:
        rows = _read_memory(what, source, encoding)
    if not len(rows):
        raise InputError(f"{rows.label} is empty: it has no {wanted}. Check the file, and layer= if it has several.")
    check_count(rows.label, len(rows))
    return rows


def axis_of(name: str) -> str | None:
    """ "lon", "lat", "x" or "y" if a column with this name usually holds that."""
    bare = key(re.sub(_UNIT, "", name.strip(), flags=re.IGNORECASE))
    return next((axis for axis, names in _AXES.items() if bare in names), None)


def shapes_from_text(rows: Rows) -> bool:
    """Take a table's shapes from its column of well-known text or binary, and tell whether it has one."""
    name = next((name for name in rows.names if key(name) in SHAPE_COLUMNS), None)
    if name is None:
        return False
    if is_binary := pd.api.types.infer_dtype(rows.frame[rows.require(name)]) == "bytes":
        cells = rows.frame[name].to_numpy(object, na_value=b"")
    else:
        texts = rows.texts(name)
        cells, is_binary = texts.to_numpy(object), texts.str.match("0[01]|$").all()  # in hexadecimal, as from PostGIS
    rows.shapes = (shapely.from_wkb if is_binary else shapely.from_wkt)(cells, on_invalid="ignore")
    if (unread := shapely.is_missing(rows.shapes) & cells.astype(bool)).any():
        row = int(unread.argmax())
        raise InputError(
            f"{rows.who(row)}: in column {name!r}, {cells[row][:60]!r} is not a shape in well-known text or binary."
        )
    rows.frame = rows.frame.drop(columns=name)
    return True


def checked_file(what: str, source: str | os.PathLike[str]) -> tuple[str, Path]:
    """What messages call the file, and where it is."""
    label = f"{what} ({os.fspath(source)})"
    if not os.path.exists(path := Path(os.path.expanduser(source)).absolute()):
        raise InputError(f"{label}: there is no file {path}. A source is a local file.")
    suffix = path.suffix.lower()
    size = gis_files.unpacked_bytes(label, path) if suffix in (".zip", ".kmz", ".xlsx", ".ods") else path.stat().st_size
    if size > (most := MAX_PACKED_BYTES if suffix in (*_WORKBOOKS, *PACKED) else MAX_FILE_BYTES):
        raise InputError(
            f"{label} holds {size:,} bytes, and such a file may hold {most:,}. "
            "Cut out the part that the model needs, for example with ogr2ogr -spat or osmium extract."
        )
    return label, path


def _read_file(label: str, path: Path, layer: str | None, wanted: str, keys: set[str], encoding: str | None) -> Rows:
    if is_osm(path):
        if wanted == "rows":
            raise InputError(
                f"{label} is a map, and not a table. Read it with model.network, model.polygons or world.load."
            )
        return read_layer(label, path, layer, wanted, keys, encoding)
    suffix = path.suffix.lower()

    def is_expected(cell: str) -> bool:
        if len(cell) >= 200:
            return False
        return key(cell) in keys or (wanted != "rows" and (key(cell) in SHAPE_COLUMNS or axis_of(cell) is not None))

    if suffix in _WORKBOOKS:
        return csv_and_spreadsheets.read_workbook(label, path, layer, is_expected)
    if suffix not in (*_TEXT, ".parquet", ".geoparquet"):
        return gis_files.read_vectors(label, path, layer, encoding)
    if layer is not None:
        raise InputError(f"{label} is one table, and has no layer {layer!r}. Drop layer=.")
    return (
        csv_and_spreadsheets.read_text(label, path, is_expected, encoding)
        if suffix in _TEXT
        else gis_files.read_parquet(label, path, encoding)
    )


def _read_memory(label: str, source: Any, encoding: str | None) -> Rows:
    if hasattr(source, "crs") and isinstance(source, pd.Series):
        source = source.to_frame("geometry").set_geometry("geometry")
    if isinstance(source, pd.DataFrame):
        return gis_files.from_frame(label, source, np.arange(len(source)), "row", encoding)
    shapes = np.array([source] if isinstance(source, shapely.Geometry) else source, dtype=object)
    if shapes.ndim != 1 or not shapely.is_geometry(shapes).all():
        raise InputError(f"{label} needs a path, a DataFrame, a GeoDataFrame or shapely shapes, not {source!r:.80}.")
    return Rows(label, pd.DataFrame(index=range(len(shapes))), np.arange(len(shapes)), shapes=shapes, crs="EPSG:4326")
