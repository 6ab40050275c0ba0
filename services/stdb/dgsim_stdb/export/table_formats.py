"""The formats that tables are exported in. Each writer takes at least one table, all with the same columns."""

import csv
import io
import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from dgsim_shared.formula_guard import GUARDED
from dgsim_shared.long_integers import first_rounded
from dgsim_stdb.reading.queries import free_name

_GROUP_ROWS = 131_072
_GROUP_BYTES = 16 * 2**20
_GROUP_TABLES = 1024
_POINT = np.dtype([("is_little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])
SHAPE = "@shape"
"""A column of well-known binary, under a name that no field can have."""


@dataclass(frozen=True)
class Shapes:
    """Where a table's rows lie: at points, in two columns, or in shapes of some `kinds`, in the column `SHAPE`."""

    columns: tuple[str, ...]
    on_earth: bool
    kinds: tuple[str, ...] = ("Point",)

    @property
    def are_columns(self) -> bool:
        """Whether the table's own columns tell all."""
        return self.columns != (SHAPE,)

    def added(self, table: pa.Table, name: str) -> pa.Table:
        """The table with a last column of well-known binary, which is null for a row with no position."""
        if not self.are_columns:
            return table.drop_columns(SHAPE).append_column(name, table[SHAPE])
        points = np.ones(table.num_rows, _POINT)
        points["x"], points["y"] = (table[column].to_numpy() for column in self.columns)
        binary = pa.Array.from_buffers(pa.binary(_POINT.itemsize), len(points), [None, pa.py_buffer(points.tobytes())])
        return table.append_column(name, pc.if_else(np.isnan(points["x"]), None, binary.cast(pa.binary())))


def as_floats(column: pa.ChunkedArray, name: str, holder: str) -> pa.ChunkedArray:
    if column.type == pa.int64() and first_rounded(column.to_numpy()) is not None:
        warnings.warn(
            f"The field {name!r} has whole numbers that lose their last digits as the floats of {holder}. "
            "Export its type alone, with --type, as .parquet, .gpkg or .csv.",
            stacklevel=2,
        )
    return column.cast(pa.float64(), safe=False)


def write_parquet(stream: BinaryIO, tables: Iterable[pa.Table], shapes: Shapes | None) -> int:
    """With shapes it is GeoParquet."""
    groups = (_as_geoparquet(group, shapes) if shapes else group for group in _grouped(tables))
    first, rows = next(groups), 0
    with pyarrow.parquet.ParquetWriter(stream, first.schema, compression="zstd") as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            rows += group.num_rows
    return rows


def _as_geoparquet(table: pa.Table, shapes: Shapes) -> pa.Table:
    name = free_name("geometry", dict.fromkeys(set(table.column_names) - set(shapes.columns)))
    column: dict[str, object] = {"encoding": "WKB", "geometry_types": list(shapes.kinds)}
    if not shapes.on_earth:
        column["crs"] = None  # without the key, it is longitude and latitude
    about = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    return shapes.added(table, name).replace_schema_metadata({"geo": json.dumps(about)})


def write_csv(stream: BinaryIO, tables: Iterable[pa.Table], shapes: Shapes | None) -> int:
    """Lines go in a column named WKT, where GDAL looks for them."""
    rows = 0
    for number, group in enumerate(_grouped(tables)):
        if shapes and not shapes.are_columns:
            group = group.drop_columns(SHAPE).append_column("WKT", _as_text(group[SHAPE]))
        if number == 0:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(
                _for_spreadsheets(pa.array(group.column_names)).to_pylist()
            )
            stream.write(header.getvalue().encode())
        cells = pa.table([_for_spreadsheets(column) for column in group.columns], group.column_names)
        pyarrow.csv.write_csv(cells, stream, pyarrow.csv.WriteOptions(include_header=False))
        rows += group.num_rows
    return rows


def _as_text(lines: pa.ChunkedArray) -> pa.Array:
    """Well-known text with every digit, of which GEOS would drop the last."""
    import shapely

    shapes = shapely.from_wkb(lines.to_numpy())
    x, y = (pa.array(values).cast(pa.string()) for values in shapely.get_coordinates(shapes).T)
    starts = np.concatenate(([0], np.cumsum(shapely.get_num_coordinates(shapes))))
    points = pa.ListArray.from_arrays(starts, pc.binary_join_element_wise(x, y, " "))
    return pc.binary_join_element_wise("LINESTRING (", pc.binary_join(points, ", "), ")", "")


def _for_spreadsheets(column: pa.Array) -> pa.Array:
    """NaN becomes an empty cell, and text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if column.type == pa.string():
        return pc.replace_substring_regex(column, f"^({GUARDED})", r"'\1", max_replacements=1)
    return pc.if_else(pc.is_nan(column), None, column) if column.type == pa.float64() else column


def _grouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Joins small tables, since a Parquet file of many tiny row groups is large and slow.

    Each is made contiguous: given a table that begins with an empty chunk, pyarrow's CSV writer emits stray bytes.
    """
    waiting: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        waiting.append(table)
        rows, size = rows + table.num_rows, size + table.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES or len(waiting) == _GROUP_TABLES:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
