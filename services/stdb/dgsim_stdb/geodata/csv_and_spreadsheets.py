"""Reads CSV files and spreadsheets, whatever the delimiter and whatever stands above the header."""

import codecs
import csv
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_shared.formula_guard import GUARDED
from dgsim_stdb.geodata.encodings import MARKING, not_text
from dgsim_stdb.geodata.rows import Rows, check_count, choose_layer

IsExpected = Callable[[str], bool]
"""Whether a cell is the name of a column that the caller looks for."""

_HEADER_WITHIN = 100
_BATCH_ROWS = 65_536
_END = "\uffff"  # a last line of our own, which a quote that is never closed swallows


def read_text(label: str, path: Path, is_expected: IsExpected, encoding: str | None) -> Rows:
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole polygon
    codec = codecs.lookup(encoding or "utf-8").name
    try:
        with path.open(encoding="utf-8-sig" if codec == "utf-8" else codec, errors=MARKING, newline="") as file:
            top = list(islice(file, _HEADER_WITHIN))
            delimiter = max(",;\t|", key=lambda mark: _header(list(_records(top, mark)), is_expected)[0])
            if top and "\0" in top[0]:
                raise UnicodeError
            rows = _table(label, _closed(label, _records(chain(top, file, ["\n", _END]), delimiter)), is_expected)
    except UnicodeError:
        raise InputError(f"{label} {not_text(encoding)}") from None
    rows.delimiter, rows.encoding = delimiter, encoding
    rows.find_undecoded(range(len(rows.names)))
    for place in range(len(rows.names)):
        if (column := rows.frame.iloc[:, place]).str.startswith("'").any():
            rows.frame.isetitem(place, column.str.replace(f"^'({GUARDED})", r"\1", regex=True))
    return rows


def read_workbook(label: str, path: Path, layer: str | None, is_expected: IsExpected) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = (book.get_sheet_by_name(name) for name in book.sheet_names)
            tops = {sheet.name: sheet.to_python(nrows=_HEADER_WITHIN) for sheet in sheets if sheet.height}
            name = choose_layer(label, _with_tables(tops, is_expected) if layer is None else tops, layer, "sheet")
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{label} can't be read as a spreadsheet: {error}. Save it again, or as CSV.") from None
    rows = _table(label, iter(cells), is_expected, dtype=object)
    for place in range(len(rows.names)):
        column = rows.frame.iloc[:, place]
        if column.map(lambda cell: type(cell) in (int, float) or cell == "").all():
            rows.frame.isetitem(place, column.mask(column == "").astype(np.float64))
    return rows


def _with_tables(tops: dict[str, list[list[Any]]], is_expected: IsExpected) -> list[str]:
    """The sheets with a row of expected names. Notes may list those too, but one to a row."""
    expected = {name: _header(top, is_expected)[0][0] for name, top in tops.items()}
    return [name for name, count in expected.items() if count > 1] or list(tops)


def _records(lines: Any, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _closed(label: str, records: Iterator[list[str]]) -> Iterator[list[str]]:
    for number, record in enumerate(records, 1):
        if record and record[-1].endswith(_END):
            if record != [_END]:
                raise InputError(f'{label}, row {number}: a cell opens a quote (") that is never closed. Close it.')
            return
        yield record


def _header(records: Sequence[Sequence[Any]], is_expected: IsExpected) -> tuple[tuple[int, int], int]:
    """The score and place of the row with the most expected names. Of equals it is the fullest, then the first.

    The corner of a header is often left empty, so that counts as filled.
    """

    def score(record: Sequence[Any]) -> tuple[int, int]:
        texts = [text for cell in record if (text := str(cell).strip())]
        return sum(map(is_expected, texts)), len(texts) + (bool(texts) and _is_blank(record[:1]))

    scores = list(map(score, records)) or [(0, 0)]
    return max(scores), scores.index(max(scores))


def _table(label: str, records: Iterator[Sequence[Any]], is_expected: IsExpected, dtype: Any = "string") -> Rows:
    top = list(islice(records, _HEADER_WITHIN))
    (_, named), place = _header(top, is_expected)
    if not named:
        raise InputError(f"{label} is empty. It needs a header that names its columns, and rows below that.")
    names = [str(cell).strip() for cell in top[place]]
    while not names[-1]:
        names.pop()
    width, numbers = len(names), list[int]()

    def body() -> Iterator[Sequence[Any]]:
        for number, record in enumerate(chain(top[place + 1 :], records), place + 2):
            if len(record) > width and not _is_blank(record[width:]):
                raise InputError(
                    f"{label}, row {number}: it has {len(record)} cells, and the header in row {place + 1} names "
                    f'{width}. Put quotes around a cell that holds the delimiter, as in "1,5".'
                )
            if not _is_blank(record):
                numbers.append(number)
                yield record if len(record) == width else [*record, *[""] * width][:width]

    parts, filled = [], body()
    while batch := list(islice(filled, _BATCH_ROWS)):
        check_count(label, len(numbers))
        parts.append(pd.DataFrame(batch, columns=names, dtype=dtype))
    if not parts:
        raise InputError(f"{label} has no rows below its header, which is row {place + 1}: {', '.join(names)[:200]}.")
    return Rows(label, pd.concat(parts, ignore_index=True), np.array(numbers))


def _is_blank(cells: Sequence[Any]) -> bool:
    return not any(str(cell).strip() for cell in cells)
