"""Reads columns of text as numbers, with a decimal point or a decimal comma, and refuses what could be either."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.rows import Rows

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    return rf"[+-]?(?:(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)"


class _Column:
    def __init__(self, rows: Rows, name: str, is_degrees: bool) -> None:
        self.written = rows.texts(name)
        text = self.written.str.lower().str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
        self.text = text.str.replace("\u2212", "-").str.replace("\u2019", "'")
        if is_degrees:
            self.text = self.text.str.removesuffix("°")
        self.missing = self.text.isin(_MISSING).to_numpy()
        self.fits = {mark: self.text.str.fullmatch(_pattern(mark)).to_numpy(bool) | self.missing for mark in ".,"}
        self.has = {mark: self.text.str.contains(mark, regex=False).to_numpy(bool) for mark in ".,"}
        if is_degrees:  # which never reach a thousand
            self.fits = {mark: fits & ~self.has[_OTHER[mark]] for mark, fits in self.fits.items()}
        self.marks = [mark for mark, fits in self.fits.items() if fits.all()]
        """The decimal marks with which every cell is a number."""

    def read(self, mark: str) -> np.ndarray:
        plain = self.text.str.replace(f"[{_OTHER[mark]} ']|^[+]", "", regex=True).str.replace(",", ".")
        if plain.str.fullmatch(r"-?\d{1,18}").all():
            return plain.astype("int64[pyarrow]").to_numpy(np.int64)
        return plain.mask(self.missing).astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


class Numerals:
    """The numbers of one source. What one column shows of its decimal mark settles the columns that fit both."""

    def __init__(self, rows: Rows, degrees: Collection[str] = ()) -> None:
        self._rows, self._degrees = rows, degrees
        self._columns: dict[str, _Column] = {}

    def is_numeric(self, name: str) -> bool:
        """False for codes such as 00100, whose zeros a number would lose."""
        column = self._column(name)
        return bool(column.marks) and not column.missing.all() and not column.text.str.match(r"0\d").any()

    def read(self, name: str) -> np.ndarray:
        """Integers or floats, with NaN for a missing value."""
        values = self._rows.frame[name]
        if values.dtype.kind in "biuf":
            return values.to_numpy(np.float64, na_value=np.nan) if values.hasnans else np.array(values)
        column = self._column(name)
        if not column.marks:
            raise self._not_a_number(name, column)
        unsure = column.has["."] | column.has[","]
        if len(column.marks) == 1 or not unsure.any():
            return column.read(column.marks[0])
        if len(self._shown) == 1:
            return column.read(*self._shown)
        if self._rows.delimiter in (",", None) and not column.has[","].any():
            return column.read(".")
        row = int(unsure.argmax())
        raise InputError(
            f"{self._rows.who(row)}: in column {name!r}, {column.written[row]!r} could have a decimal mark or a "
            "thousands separator, and the other rows don't settle it. Save the file without thousands separators, "
            "with commas between cells and decimal points."
        )

    @cached_property
    def _shown(self) -> set[str]:
        columns: Iterable[_Column] = (self._column(name) for name in self._texts())
        return {column.marks[0] for column in columns if len(column.marks) == 1}

    def _texts(self) -> list[str]:
        names, frame = self._rows.names, self._rows.frame
        return [name for name in names if names.count(name) == 1 and not pd.api.types.is_numeric_dtype(frame[name])]

    def _column(self, name: str) -> _Column:
        if name not in self._columns:
            self._columns[name] = _Column(self._rows, name, name in self._degrees)
        return self._columns[name]

    def _not_a_number(self, name: str, column: _Column) -> InputError:
        neither = ~(column.fits["."] | column.fits[","])
        row = int((neither if neither.any() else ~max(column.fits.values(), key=np.sum)).argmax())
        problem = "is not a number. Write a plain number, or remove the row."
        if not neither.any():
            problem = "has another decimal mark than the rest. Use points throughout, or commas throughout."
        return InputError(f"{self._rows.who(row)}: in column {name!r}, {column.written[row][:60]!r} {problem}")
