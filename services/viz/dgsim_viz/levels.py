"""Codes a column in 16 bits an agent, for its colour or its height."""

from typing import Any

import numpy as np

from dgsim_shared.records.spec import Field
from dgsim_viz.binary_layout import Arrays

MISSING = 65535
_REF_KEYS = 2**15


def levels(values: np.ndarray, arrays: Arrays) -> dict[str, Any]:
    numbers = values.astype(float)
    finite = np.isfinite(numbers)
    present = numbers if finite.all() else numbers[finite]
    low, high = (float(present.min()), float(present.max())) if len(present) else (0.0, 0.0)
    exact = values.dtype.kind != "f" and high - low < MISSING
    scale = 1.0 if exact else (high / (MISSING - 1) - low / (MISSING - 1)) or 1.0
    # In halves, since the difference of two finite numbers need not be finite.
    numbers /= 2
    numbers -= low / 2
    numbers /= scale
    numbers *= 2
    codes = np.where(finite, np.rint(numbers).clip(0, MISSING - 1), MISSING).astype("<u2")
    return _added(codes, arrays) | {"low": low, "scale": scale, "high": high}


def keyed_levels(field: Field, values: np.ndarray, arrays: Arrays) -> dict[str, Any]:
    """For a field whose values have no order, and may lie too far apart for `levels` to keep them distinct."""
    if field.kind == "ref":
        keys, codes = _REF_KEYS, np.where(values < 0, MISSING, values % _REF_KEYS)
    elif field.members:
        numbers = np.array(list(dict.fromkeys(field.members.values())))
        order, keys = np.argsort(numbers), len(numbers)
        places = order[np.searchsorted(numbers[order], values).clip(max=keys - 1)]
        codes = np.where(numbers[places] == values, places, MISSING)
    else:
        return levels(values, arrays)
    return _added(codes.astype("<u2"), arrays) | {"low": 0, "scale": 1, "high": keys - 1}


def _added(codes: np.ndarray, arrays: Arrays) -> dict[str, Any]:
    return {"offset": arrays.add(codes), "missing": int(np.count_nonzero(codes == MISSING))}
