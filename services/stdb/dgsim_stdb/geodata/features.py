"""What polygon and network layers share: their shapes, their attributes and their credit line."""

import keyword
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import shapely

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.encodings import UNDECODED, not_text
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.sources import shapes_from_text
from dgsim_stdb.layer_format.vectors import ATTRIBUTE
from dgsim_stdb.state.blobs import Table

MAX_VERTICES = 10_000_000
OSM_CREDIT = "© OpenStreetMap contributors"

_NAMES = {1: "lines", 2: "polygons"}


def parts_of(rows: Rows, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """The single lines (1) or polygons (2) that the rows hold, and the row of each."""
    if rows.shapes is None and not shapes_from_text(rows):
        raise InputError(f"{rows.label} has no shapes. Give a GIS file, or a table with a column named WKT.")
    if (vertices := int(shapely.get_num_coordinates(rows.shapes).sum())) > MAX_VERTICES:
        raise InputError(
            f"{rows.label} has {vertices:,} vertices, and a layer may have {MAX_VERTICES:,}. "
            "Crop or simplify it, for example with ogr2ogr -spat or -simplify."
        )
    parts, owners = single_parts(rows.shapes, dimension)
    if not len(parts):
        held = {shape.geom_type for shape in rows.shapes[:1000] if shape is not None and not shape.is_empty}  # type: ignore[index]
        raise InputError(
            f"{rows.label} has no {_NAMES[dimension]}: it holds {' and '.join(sorted(held)) or 'only empty'} shapes. "
            "Check the file, and layer= if it has several."
        )
    if (without := np.bincount(owners, minlength=len(rows)) == 0).any():
        warnings.warn(f"{rows.label} has no {_NAMES[dimension]} in {rows.listed(without)}.", stacklevel=2)
    return parts, owners


def single_parts(shapes: Any, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    parts, owners = np.asarray(shapes, object), np.arange(len(shapes))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    kept = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def attributes_of(rows: Rows, reserved: tuple[str, ...]) -> Table:
    """Every column as 64-bit numbers or as text, under a name that can follow a dot."""
    numerals, table = Numerals(rows), Table()
    for column in filter(None, rows.names):
        if column in rows.undecoded or UNDECODED in column:
            shown = column.replace(UNDECODED, "?")
            warnings.warn(f"{rows.label}: column {shown!r} is left out, as it {not_text(rows.encoding)}", stacklevel=2)
            continue
        rows.voice_doubt(column)
        name = re.sub(r"\W+", "_", rows.require(column)).strip("_")
        name = name if name.isidentifier() else f"n{name}"
        while keyword.iskeyword(name) or name in reserved or ATTRIBUTE + name in table:
            name += "_"
        if rows.frame[column].dtype.kind in "biuf" or (rows.delimiter and numerals.is_numeric(column)):
            table[ATTRIBUTE + name] = _numbers(rows, column, numerals.read_whole(column))
        else:
            places, texts = rows.distinct_texts(column)
            table[ATTRIBUTE + name] = texts[places]
    return table


def _numbers(rows: Rows, column: str, values: np.ndarray) -> np.ndarray:
    """Floats or integers. Whole numbers that neither can hold, such as long ids with gaps, are kept as text."""
    if values.dtype.kind == "f":
        return values.astype(np.float64)
    missing = pd.isna(values)
    if not missing.any() and int(values.min()) >= -(2**63) and int(values.max()) < 2**63:
        return values.astype(np.int64)
    if all(float(number) == number for number in values[~missing].tolist()):
        return values.astype(np.float64)
    warnings.warn(
        f"{rows.label}: column {column!r} is kept as text, as a float would lose digits of its whole numbers, and "
        f"an integer can't {'be missing, as in ' + rows.listed(missing) if missing.any() else 'be so large'}.",
        stacklevel=3,
    )
    return np.array(["" if gap else str(number) for number, gap in zip(values, missing, strict=True)], object)


def credit_of(rows: Rows) -> str | None:
    """GDAL, Geofabrik and OSMnx all keep OpenStreetMap's ids, whose licence asks for this line."""
    return OSM_CREDIT if {"osm_id", "osmid"} & set(rows.names) else None
