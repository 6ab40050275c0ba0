"""What a value holds, in a form that is the same in every process that has read the same data."""

import collections
import datetime
import decimal
import enum
import fractions
import os
import sys
from array import array
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import xxhash

_NUMBERS = {type(None), bool, int, float, complex}
_PRINTED = (bytes, bytearray, range, slice, decimal.Decimal, fractions.Fraction, datetime.timedelta)
_OF_SCIPY = ("data", "indices", "indptr", "coords", "x", "y", "t", "c", "grid", "values", "points")
"""Where its sparse matrices, search trees and interpolators keep what they were made from."""


def contents(value: Any) -> tuple[str, list[Any]] | None:
    """A text, and the values inside. None for what is no data, such as a path, an open file or a lock."""
    match value:
        case enum.Enum():
            return f"member {value.name}", [value.value]
        case enum.EnumMeta():
            return "enum", [dict(value.__members__)]
        case np.ndarray() | np.generic() if not isinstance(value, str):
            return _of_array(value)
        case str():
            return None if os.path.isabs(value) else (repr(str(value)), [])
        case int() if not isinstance(value, bool):
            return hex(value), []
        case None | bool() | float() | complex():
            return repr(value), []
        case datetime.date() | datetime.time():
            return value.isoformat(), []
        case tuple() | list() | collections.deque() | array():
            return (repr(list(value)), []) if set(map(type, value)) <= _NUMBERS else ("row", list(value))
        case set() | frozenset():
            is_ordered = all(map(_place, value))
            return f"set of {len(value)}", sorted(value, key=_place) if is_ordered else []
        case dict() | MappingProxyType():  # its order may be that of a set of texts, which varies
            return "dict", [part for item in sorted(_items(value), key=lambda item: _place(item[0])) for part in item]
    return (repr(value), []) if isinstance(value, _PRINTED) else _of_library(value)


def _of_array(value: Any) -> tuple[str, list[Any]]:
    if hasattr(value, "filled"):
        return "masked", [np.asarray(value.filled()), np.ma.getmaskarray(value)]
    if value.dtype.names:  # the bytes between its fields may be anything
        return repr(value.dtype.names), [np.asarray(value[name]) for name in value.dtype.names]
    if value.dtype.hasobject or value.dtype == np.longdouble != np.float64:
        return f"{value.shape} objects", [str(item) if value.dtype.kind == "f" else item for item in value.flat]
    held: Any = np.ascontiguousarray(value).reshape(-1)
    return f"{value.dtype} {value.shape} {xxhash.xxh3_128_hexdigest(held.view(np.uint8) if held.nbytes else b'')}", []


def _items(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Merely reading a defaultdict adds to it. So what equals its default does not count, or nothing if that varies."""
    if (make := getattr(mapping, "default_factory", None)) is None:
        return list(mapping.items())
    is_constant = make in (int, float, bool, str, list, tuple, set, dict) or (
        hasattr(make, "__code__") and not (make.__code__.co_names or make.__code__.co_freevars)
    )
    default = contents(make()) if is_constant else None
    return [item for item in mapping.items() if default and not _is_default(item[1], default)]


def _is_default(value: Any, default: tuple[str, list[Any]]) -> bool:
    return repr(contents(value)) == repr(default)


def _place(key: Any) -> str:
    """What to sort by. Empty for an object that only its address tells from others."""
    text, parts = contents(key) or ("", [])
    places = list(map(_place, parts))
    return f"{text}{places}" if text and all(places) else ""


def _of_library(value: Any) -> tuple[str, list[Any]] | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "pandas" in packages:
        pandas = sys.modules["pandas"]
        if isinstance(value, pandas.DataFrame):
            return "table", [value.columns, value.index, *(column.to_numpy() for _, column in value.items())]
        if isinstance(value, pandas.Series):
            return "column", [value.index, value.to_numpy()]
        if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
            return "values", [value.to_numpy()]
    if "shapely" in packages and hasattr(value, "wkb"):
        return xxhash.xxh3_128_hexdigest(value.wkb), []
    if "shapely" in packages and hasattr(value, "geometries"):
        return "tree", [value.geometries]
    if "networkx" in packages and hasattr(value, "_adj"):
        return "graph", [value._node, value._adj]
    if "scipy" in packages and not isinstance(value, type):
        parts = [part for name in _OF_SCIPY if isinstance(part := getattr(value, name, None), np.ndarray | tuple)]
        return ("scipy", parts) if parts else None
    if "numpy" in packages and hasattr(value, "files") and hasattr(value, "zip"):
        return "archive", [{entry.filename: entry.CRC for entry in value.zip.infolist()}] if value.zip else []
    return None
