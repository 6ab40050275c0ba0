"""Reads one column of a source as the values of one field."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_shared.long_integers import are_long
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.records.clock import NEEDS_START
from dgsim_shared.records.spec import NOBODY, Field
from dgsim_stdb.geodata.date_parsing import has_times, read_times
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows

_TRUTHS = dict.fromkeys(("true", "yes", "y", "t"), 1) | dict.fromkeys(("false", "no", "n", "f"), 0)
_WHOLE_TAG, _FLOAT_TAG = r"[+-]?[0-9]{1,19}(?:\.0*)?", r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"


def column_values(rows: Rows, numerals: Numerals, field: Field, column: str, dates: Dates | None = None) -> np.ndarray:
    """With `dates`, a float field takes a column of those as model times."""
    if field.kind == "label":
        rows.voice_doubt(column)
        _doubt_digits(rows, column, rows.frame[column])
        return rows.texts(column).to_numpy(object)
    if field.kind in ("bool", "enum"):
        return _choices(rows, field, column)
    if field.kind in ("int", "ref"):
        _doubt_digits(rows, column, values := numerals.read_whole(column))
        return filled(rows, column, values) if field.kind == "int" else np.where(pd.isna(values), NOBODY, values)
    if dates is None or not has_times(rows, column):
        values = numerals.read(column)
    elif dates.start:
        values = read_times(rows, column, dates)
    else:
        raise InputError(f"{rows.label}: column {column!r} has times, for a field to hold as seconds. {NEEDS_START}")
    if (missing := np.isnan(values)).any():
        warnings.warn(
            f"{rows.label}: {column!r} has no value in {rows.listed(missing)}, and read as NaN.", stacklevel=4
        )
    return values


def tag_values(rows: Rows, field: Field, column: str, has_default: bool) -> np.ndarray:
    """Most elements lack any one tag, and mappers write what they like in it. Neither refuses a city."""
    texts = rows.texts(column)
    if field.kind in ("bool", "enum"):
        fits = ~np.isnan(_meanings(field, texts))
    else:
        fits = texts.str.fullmatch(_FLOAT_TAG if field.kind == "float" else _WHOLE_TAG).to_numpy(bool)
    instead = np.nan if field.kind == "float" and not has_default else field.default
    starts, is_lacking = f"so {field.name} starts as {instead!r} there", (texts == "").to_numpy(bool)
    if (odd := ~fits & ~is_lacking).any():
        warnings.warn(
            f"{rows.label}: {column!r} has a value that does not fit its field in {rows.listed(odd)}, such as "
            f"{texts[odd.argmax()][:60]!r}, {starts}. To keep every value, read it into a str field.",
            stacklevel=4,
        )
    if is_lacking.any() and not has_default:
        warnings.warn(
            f"{rows.label} has no tag {column!r} in {rows.listed(is_lacking)}, {starts}. "
            "If that is meant, give the field a default.",
            stacklevel=4,
        )
    values = np.full(len(rows), instead, object)
    if len(fitting := rows.take(fits)):
        values[fits] = column_values(fitting, Numerals(fitting), field, column)
    return np.array(values.tolist())


def _doubt_digits(rows: Rows, column: str, values: Any) -> None:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = np.array([cell if isinstance(cell, float) else 0.0 for cell in values])
    if values.dtype.kind == "f" and (long := are_long(pd.Series(values).to_numpy(np.float64, na_value=np.nan))).any():
        warnings.warn(
            f"{rows.label}: {column!r} has a float of over 15 digits in {rows.listed(long)}, so its last digits may "
            "have been lost. Save long numbers as text, or in a column that holds only integers.",
            stacklevel=5,
        )


def _meanings(field: Field, texts: pd.Series) -> np.ndarray:
    """The numbers of a bool or an enum, and NaN for a text that names none."""
    members = field.members or _TRUTHS
    known = {key(name): number for name, number in members.items()}
    numbers = {str(number): number for number in members.values()}
    meanings = {
        text: numbers.get(text.replace(",", ".").partition(".")[0]) if _is_whole(text) else known.get(key(text))
        for text in texts.unique()
    }
    return texts.map(meanings).to_numpy(np.float64, na_value=np.nan)


def _choices(rows: Rows, field: Field, column: str) -> np.ndarray:
    values = _meanings(field, texts := rows.texts(column))
    if (unknown := np.isnan(values)).any():
        row = int(unknown.argmax())
        choices = (
            f"{', '.join(field.members)}, or their numbers" if field.members else "true or false, yes or no, 1 or 0"
        )
        raise InputError(f"{rows.who(row)}: in column {column!r}, {texts[row][:60]!r} is none of {choices}.")
    return values.astype(np.int64)


def _is_whole(text: str) -> bool:
    whole, _, decimals = text.replace(",", ".").partition(".")
    return whole.removeprefix("-").isdigit() and not decimals.strip("0")


def filled(rows: Rows, column: str, values: np.ndarray) -> np.ndarray:
    if (missing := pd.isna(values)).any():
        raise InputError(
            f"{rows.who(int(missing.argmax()))}: column {column!r} has no value. Fill it, or remove the row."
        )
    return values
