"""Reads columns of text as numbers, with a decimal point or a decimal comma, and refuses what could be either."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_shared.long_integers import are_long
from dgsim_stdb.geodata.rows import Rows

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_SILENT = ("integer", "floating", "boolean", "bytes")
"""The kinds of column that show no decimal mark."""
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    return rf"[+-]?(?:(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)"


def plain_numbers(texts: pd.Categorical) -> np.ndarray | pd.Categorical:
    """For text that programs wrote: numbers if every value is one that loses nothing, with NaN where it is empty."""
    values = pd.Series(texts.categories, dtype="string")
    if (values == "").all() or not values.str.fullmatch(r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e-\d+)?|nan)?").all():
        return texts
    return _parsed(values.mask(values == "", "nan"))[texts.codes]


class _Column:
    def __init__(self, rows: Rows, name: str, is_degrees: bool) -> None:
        self.written = rows.texts(name)
        text = self.written.str.lower().str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
        self.text = text.str.replace("\u2212", "-").str.replace("\u2019", "'")
        if is_degrees:
            self.text = self.text.str.removesuffix("°")
        self.missing = self.text.isin(MISSING).to_numpy()
        self.fits = {mark: self.text.str.fullmatch(_pattern(mark)).to_numpy(bool) | self.missing for mark in ".,"}
        self.has = {mark: self.text.str.contains(mark, regex=False).to_numpy(bool) for mark in ".,"}
        if is_degrees:  # which never reach a thousand
            self.fits = {mark: fits & ~self.has[_OTHER[mark]] for mark, fits in self.fits.items()}
        self.is_number = (self.fits["."] | self.fits[","]) & ~self.missing
        self.marks = [mark for mark, fits in self.fits.items() if fits.all()]
        """The decimal marks with which every cell is a number."""

    def plain(self, mark: str) -> pd.Series:
        """The cells as Python writes numbers."""
        plain = self.text.str.replace(f"[{_OTHER[mark]} ']|^[+]", "", regex=True).str.replace(",", ".")
        return plain.mask(self.missing, "nan")


def _parsed(plain: pd.Series) -> np.ndarray:
    if plain.str.fullmatch(r"-?\d{1,18}").all():
        return plain.astype("int64[pyarrow]").to_numpy(np.int64)
    return plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


class Numerals:
    """The numbers of one source. What one column shows of its decimal mark settles the columns that fit both."""

    def __init__(self, rows: Rows, degrees: Collection[str] = (), labels: Collection[str] = ()) -> None:
        """`labels` are columns that are known to be text, whatever they look like."""
        self._rows, self._degrees, self._labels = rows, degrees, labels
        self._columns: dict[str, _Column] = {}

    def is_numeric(self, name: str) -> bool:
        """False for codes such as 00100, whose zeros a number would lose."""
        column = self._column(name)
        return bool(column.marks) and not column.missing.all() and not column.text.str.match(r"0\d").any()

    def has_a_number(self, name: str) -> bool:
        return bool(self._column(name).is_number.any())

    def stray(self, name: str) -> InputError | None:
        """What keeps a column from being numbers, if most of it is."""
        column = self._column(name)
        is_spoilt = not column.marks and 2 * column.is_number.sum() > (~column.missing).sum()
        return self._not_a_number(name, column) if is_spoilt else None

    def read(self, name: str) -> np.ndarray:
        """Integers or floats, with NaN for a missing value."""
        values = self._rows.frame[name]
        if values.dtype.kind in "biuf":
            return values.to_numpy(np.float64, na_value=np.nan) if values.hasnans else np.array(values)
        return _parsed(self._plain(name))

    def read_whole(self, name: str) -> np.ndarray:
        """As `read`, unless its floats would lose digits of whole numbers. Then it is Python's integers, and NaN."""
        values, source = self.read(name), self._rows.frame[name]
        if values.dtype.kind != "f" or source.dtype.kind == "f" or not (long := are_long(values)).any():
            return values
        if not ((values == np.floor(values)) | np.isnan(values))[~long].all():
            return values
        written = (self._rows.texts(name) if source.dtype.kind in "iu" else self._plain(name))[long]
        if not written.str.fullmatch(r"-?\d{1,20}(?:\.0*)?").all():
            return values
        whole, short = values.astype(object), ~long & ~np.isnan(values)
        whole[short], whole[long] = values[short].astype(np.int64), [int(text.partition(".")[0]) for text in written]
        return whole

    def _plain(self, name: str) -> pd.Series:
        column = self._column(name)
        if not column.marks:
            raise self._not_a_number(name, column)
        unsure = column.has["."] | column.has[","]
        if len(column.marks) == 1 or not unsure.any():
            return column.plain(column.marks[0])
        if len(self._shown) == 1:
            return column.plain(*self._shown)
        if self._rows.delimiter in (",", None) and not column.has[","].any():
            return column.plain(".")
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
        names, frame, passed = self._rows.names, self._rows.frame, {*self._labels, *self._rows.undecoded}
        single = (name for name in names if names.count(name) == 1 and name not in passed)
        return [name for name in single if pd.api.types.infer_dtype(frame[name]) not in _SILENT]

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
