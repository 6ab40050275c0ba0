"""Checks a number that a user gave, in a declaration or as an argument."""

import math
import numbers
from typing import Any

from dgsim_shared.errors import InputError


def number(value: Any, what: str, least: float = 0.0, *, above: bool = False, finite: bool = True) -> float:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real or not (value > least if above else value >= least) or (finite and math.isinf(value)):
        raise InputError(f"{what} must be a number {'above' if above else 'of at least'} {least:g}, not {value!r}.")
    return float(value)


def whole(value: Any, what: str, least: int, most: int = 2**53) -> int:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real or value % 1 or not least <= value <= most:
        limit = f"from {least} to {most}" if real and value > most else f"of at least {least}"
        raise InputError(f"{what} must be a whole number {limit}, not {value!r}.")
    return int(value)
