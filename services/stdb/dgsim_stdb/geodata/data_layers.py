"""Reads the sources of the layers that lie nowhere, tables and arrays, into what is stored with a run."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.modeling.dates import Dates, check_rising, holds_times
from dgsim_stdb.state.blobs import Table

if TYPE_CHECKING:
    from dgsim_stdb.geodata.number_parsing import Numerals
    from dgsim_stdb.geodata.rows import Rows

MAX_DIMENSIONS = 8


def read_table(name: str, source: Any, time: Any, layer: str | None, encoding: str | None, dates: Dates) -> Table:
    """Every column as numbers or text, with dates as model times, and with `time` the rows' `times`."""
    import pandas as pd

    from dgsim_stdb.geodata.date_parsing import has_times, read_times
    from dgsim_stdb.geodata.features import attributes_of
    from dgsim_stdb.geodata.number_parsing import Numerals
    from dgsim_stdb.geodata.sources import read_rows

    label = f"Table {name!r}"
    if not isinstance(time, str | None):
        raise InputError(f'{label}: time= names a column, as in time="date", and is not {time!r:.60}.')
    if isinstance(source, dict | pd.Series):
        source = _frame(label, source)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"{label} needs a path, a DataFrame or a dict of columns, not {source!r:.80}.")
    if isinstance(source, pd.DataFrame) and (named := [n for n in source.index.names if n and n not in source]):
        source = source.reset_index(named)
    rows = read_rows(label, source, layer, "rows", [time] if time else [], encoding)
    table, clock, read = Table(), rows.require(time) if time else None, dict[str, np.ndarray]()
    if clock:
        table["times"] = read[clock] = read_times(rows, clock, dates)
        check_rising(table["times"], rows.who, lambda row: rows.texts(clock)[row])
    numerals = Numerals(rows)
    for column in filter(None, rows.names):
        if column == clock or column in rows.undecoded:
            continue
        is_timed = has_times(rows, rows.require(column))
        try:
            if is_timed:
                read[column] = read_times(rows, column, dates)
            elif (values := _numbers_among_text(rows, numerals, column)) is not None:
                read[column] = values
        except InputError as error:
            warnings.warn(f"{error} Until then, that column is kept as text.", stacklevel=2)
    rows.frame = rows.frame.copy()
    for column, values in read.items():
        rows.frame[column] = values
    if not (columns := attributes_of(rows, ())):
        raise InputError(f"{rows.label} has no columns with names. Give it a header.")
    return table | columns


def _numbers_among_text(rows: "Rows", numerals: "Numerals", column: str) -> np.ndarray | None:
    """Truths that are spelt out, or numbers that a gap such as N/A has made text of. So all formats agree."""
    from dgsim_stdb.geodata.number_parsing import MISSING

    if (cells := rows.frame[column]).dtype.kind != "O":
        return None
    if stray := numerals.stray(column):
        raise stray
    words = rows.texts(column).str.lower()
    is_true, is_false, is_missing = (words.isin(each).to_numpy() for each in (["true"], ["false"], MISSING))
    if (is_true | is_false | is_missing).all() and not is_missing.all():
        return np.where(is_missing, np.nan, is_true) if is_missing.any() else is_true
    if numerals.is_numeric(column) and not all(isinstance(cell, str) for cell in cells[~is_missing]):
        values = numerals.read_whole(column)
        return None if values.dtype == object else values
    return None


def _frame(label: str, source: Any) -> Any:
    import pandas as pd

    try:
        return pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"{label} needs columns that are lists of one length: {error}.") from None


def read_array(name: str, source: Any, dates: Dates) -> Table:
    """`values`: floats, whole numbers or booleans, in the source's shape."""
    label = f"Array {name!r}"
    if isinstance(source, str | os.PathLike):
        source = _load(label := f"{label} ({os.fspath(source)})", Path(os.path.expanduser(source)).absolute())
    for labels in getattr(source, "axes", ()):
        _check_labels(label, np.asarray(labels))
    try:
        values = with_nan(source)
    except ValueError:
        raise InputError(f"{label} needs rows that are all of one length.") from None
    if not (values.size and 1 <= values.ndim <= MAX_DIMENSIONS):
        raise InputError(
            f"{label} needs an array of 1 to {MAX_DIMENSIONS} dimensions that is not empty, or the path of a .npy "
            f"file. It got {f'one of shape {values.shape}' if values.ndim else repr(source)[:80]}."
        )
    shape = values.shape

    def who(place: int) -> str:
        return f"{label}, at {list(map(int, np.unravel_index(place, shape)))}"

    if holds_times(values):
        values = dates.seconds(values, who)
    elif values.dtype.kind not in "biuf":
        items = values.ravel().tolist()
        for place, item in enumerate(items):
            if not isinstance(item, int | float | np.integer | np.floating | np.bool_):
                raise InputError(f"{who(place)}: {item!r:.60} is not a real number. For text, use model.table.")
        values = np.array(items).reshape(shape)
    if values.dtype.kind in "uO" and (large := np.abs(values) >= 2**63).any():
        raise InputError(f"{who(int(large.argmax()))}: a whole number must fit in 64 bits. Give floats instead.")
    return {"values": values.astype({"b": "|b1", "i": "<i8", "u": "<i8"}.get(values.dtype.kind, "<f8"))}


def _check_labels(label: str, labels: np.ndarray) -> None:
    """Of a pandas axis. An array keeps only places, and a rule would take a zone's number for its place."""
    if labels.dtype.kind in "iuf" and (is_moved := labels != np.arange(len(labels))).any():
        place = int(is_moved.argmax())
        raise InputError(
            f"{label}: its row or column with the label {labels[place]} would get the index {place}, as an array "
            "counts from 0 with no gaps. To keep labels as indexes, fill the gaps, as in "
            ".reindex(index=range(n), columns=range(n), fill_value=0). To go by places, pass .to_numpy()."
        )


def _load(label: str, path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{label}: there is no file {path}. An array is read from a local .npy file.")
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{label} can't be read as a .npy file of numbers: {error}. Save it with np.save. "
            "Read any other table with model.table, and make the array from that layer."
        ) from None
