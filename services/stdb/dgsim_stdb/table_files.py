"""The formats that tables are exported in. Each writer takes at least one table, all with the same columns."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from dgsim_shared.errors import InputError

Writer = Callable[[BinaryIO, Iterable[pa.Table]], int]

_GROUP_ROWS = 131_072
_GROUP_TABLES = 1024


def writer_for(path: Path) -> Writer:
    """The function that writes tables in the format of `path`'s extension, and returns their number of rows."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"Can't tell what format {path} should have. End its name in {' or '.join(writers)}.")
    return writers[path.suffix.lower()]


def _write_parquet(stream: BinaryIO, tables: Iterable[pa.Table]) -> int:
    groups = _grouped(tables)
    first, rows = next(groups), 0
    with pyarrow.parquet.ParquetWriter(stream, first.schema, compression="zstd") as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            rows += group.num_rows
    return rows


def _write_csv(stream: BinaryIO, tables: Iterable[pa.Table]) -> int:
    rows = 0
    for number, group in enumerate(_grouped(tables)):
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


def _for_spreadsheets(column: pa.Array) -> pa.Array:
    """NaN becomes an empty cell, and text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if column.type == pa.string():
        return pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1", max_replacements=1)
    return pc.if_else(pc.is_nan(column), None, column) if column.type == pa.float64() else column


def _grouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Joins small tables, since a Parquet file of many tiny row groups is large and slow.

    Each is made contiguous: given a table that begins with an empty chunk, pyarrow's CSV writer emits stray bytes.
    """
    waiting: list[pa.Table] = []
    rows = 0
    for table in tables:
        waiting.append(table)
        rows += table.num_rows
        if rows >= _GROUP_ROWS or len(waiting) == _GROUP_TABLES:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
