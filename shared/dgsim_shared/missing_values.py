"""Gives every way of saying that a number is missing one form, NaN, which only a float field takes."""

import math
import sys
from typing import Any

import numpy as np


def with_nan(value: Any) -> np.ndarray:
    """An array with NaN for what is masked, for NA and NaT, and for None among other values."""
    masked = _masked_arrays()
    if masked and isinstance(value, list | tuple) and any(issubclass(kind, masked) for kind in set(map(type, value))):
        value = [with_nan(item) for item in value]  # numpy would drop their masks
    values, has_mask = np.asarray(value), is_masked(value)
    if values.dtype.kind in "biuf":
        return np.where(value.mask, math.nan, values) if has_mask else values
    missing = value.mask if has_mask else np.False_
    if values.dtype.kind in "mM":
        missing = missing | np.isnat(values)
    elif values.dtype == object and value is not None:  # a lone None is more often a forgotten `return`
        missing = missing | np.array([is_missing(item) for item in values.flat], bool).reshape(values.shape)
    if not missing.any():
        return values
    items = np.fromiter(values.flat, object).reshape(values.shape)  # `astype` makes integers of fine times
    items[missing] = math.nan
    return items


def as_python(value: Any) -> Any:
    """A value of numpy's or pandas' as plain lists, numbers and times, with NaN for what is missing."""
    values = with_nan(value)
    if values.dtype.kind in "mM":  # `tolist` gives the bare count of a fine unit
        values = values.astype(f"{values.dtype.kind}8[us]")
    return values.tolist()


def is_masked(value: Any) -> bool:
    """Whether a mask hides any of it."""
    return isinstance(value, _masked_arrays()) and not value.dtype.names and bool(value.mask.any())


def is_missing(item: Any) -> bool:
    if isinstance(item, np.datetime64 | np.timedelta64):
        return bool(np.isnat(item))
    pandas = sys.modules.get("pandas")
    return item is None or is_masked(item) or (pandas is not None and (item is pandas.NA or item is pandas.NaT))


def _masked_arrays() -> tuple[Any, ...]:
    """Their class, if anyone has imported it. Doing so would slow every start."""
    return (kind,) if (kind := getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)) else ()
