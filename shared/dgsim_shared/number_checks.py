"""Checks a number that a user gave, in a declaration or as an argument."""

import math
import numbers
from typing import Any

from dgsim_shared.errors import InputError


def number(
    value: Any, what: str, least: float = 0.0, *, above: bool = False, finite: bool = True, most: float = math.inf
) -> float:
    if (real := _is_real(value)) and value > most:
        raise InputError(f"{what} must be a number of at most {most:g}, not {value!r}.")
    if not real or not (value > least if above else value >= least) or (finite and math.isinf(value)):
        raise InputError(f"{what} must be a number {'above' if above else 'of at least'} {least:g}, not {value!r}.")
    return float(value)


def whole(value: Any, what: str, least: int, most: int = 2**53) -> int:
    real = _is_real(value)
    if not real or value % 1 or not least <= value <= most:
        limit = f"from {least} to {most}" if real and value > most else f"of at least {least}"
        raise InputError(f"{what} must be a whole number {limit}, not {value!r}.")
    return int(value)


def _is_real(value: Any) -> bool:
    """numpy counts a span of time among the integers."""
    return isinstance(value, numbers.Real) and type(value).__name__ not in ("bool", "timedelta64")
