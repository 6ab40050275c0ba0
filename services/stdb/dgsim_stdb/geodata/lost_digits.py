"""Reads again the long whole numbers of a vector file that came out of GDAL or pyogrio as floats."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.long_integers import are_long
from dgsim_stdb.geodata.geojson_text import properties_of


def restore_digits(frame: pd.DataFrame, read: Callable[..., Any], driver: str, path: Path, address: str) -> None:
    """`read` is pyogrio's, for the layer that `frame` came from, and `address` is what GDAL calls the file."""
    floats = [name for name, values in frame.items() if values.dtype.kind == "f"]
    if not (names := [name for name in floats if are_long(frame[name].to_numpy(np.float64)).any()]):
        return
    properties = properties_of(path, address) if driver == "GeoJSON" else []
    for name in names:
        values = _as_written(properties, frame[name]) if len(properties) == len(frame) else _filled(read, driver, name)
        if values.dtype.kind == "i":
            frame[name] = values.astype("Int64")


def _filled(read: Callable[..., Any], driver: str, name: str) -> pd.Series:
    """A null makes floats of a column, and so does a Shapefile's width of over 18 places."""
    options = {"ADJUST_TYPE": "YES"} if driver == "ESRI Shapefile" else {}
    where = '"{}" IS NOT NULL'.format(name.replace('"', '""'))
    with warnings.catch_warnings(action="ignore"):  # the first reading gave them
        return read(columns=[name], where=where, read_geometry=False, **options)[name]


def _as_written(properties: list[dict[str, Any]], floats: pd.Series) -> pd.Series:
    """In GeoJSON, one `2.0` makes floats of a column too, and so does a negative number of 19 digits.

    They stay floats unless all are whole, and the long ones are written so.
    """
    numbers: list[int | None] = []
    for row, rounded in zip(properties, floats.tolist(), strict=True):
        if type(written := row.get(floats.name)) is int and float(written) == rounded and -(2**63) <= written < 2**63:
            numbers.append(written)
        elif rounded != rounded or (rounded.is_integer() and not are_long(np.array(rounded))):
            numbers.append(int(rounded) if rounded == rounded else None)
        else:
            return floats
    return pd.Series(numbers, floats.index, "Int64")
