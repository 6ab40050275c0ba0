"""The plan and the result of an operation whose operands may each be of several kinds. A reading picks one of each."""

import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler.scalars import functions, inference, operators
from dgsim_worker.rules.compiler.scalars.functions import SameClass
from dgsim_worker.rules.compiler.scalars.inference import kinds_of, number_type
from dgsim_worker.rules.compiler.scalars.plans import BOOL, FLOAT, INT, Kind, Plan

Reading = tuple[Kind, ...]

_KEEP_OWNER = {*operators.OPERATORS, round} - {operator.is_, operator.is_not}
SIGNING_ZEROS = (operator.neg, operator.mul, operator.floordiv, operator.mod, divmod)


@dataclass
class Operand:
    declared: Any
    kinds: list[Kind]
    value: Any = None
    tag: Any = None

    @property
    def stored(self) -> Any:
        return number_type(self.declared)


def every(given: list[Operand]) -> list[Reading]:
    return list(itertools.product(*(each.kinds for each in given)))


def plan(function: Any, reading: Reading, given: list[Operand]) -> Plan:
    """Python's integers stay in the floats that hold them, where they neither wrap nor lack negative powers."""
    as_held = tuple(kinds_of(o.stored, frozenset({k.is_numpy}))[0] for k, o in zip(reading, given, strict=True))
    is_blind = function in _KEEP_OWNER and not any(kind.is_numpy for kind in (*reading, *as_held))
    is_blind &= function is not round or len(reading) == 1
    found = (None if is_blind else _exact_plan(function, reading, given)) or _exact_plan(function, as_held, given)
    assert found is not None
    return found


def _exact_plan(function: Any, reading: Reading, given: list[Operand]) -> Plan | None:
    if isinstance(function, SameClass):
        return function.plan(reading[0], given[0].stored)
    return inference.plan_of(function, reading, inference.last_constant([given[-1].declared]))


def results(function: Any, given: list[Operand]) -> dict[Reading, Kind]:
    """Of a single number, or of both parts of a `divmod`."""
    if function is bool:
        return dict.fromkeys(every(given), BOOL)
    found = {}
    for reading in every(given):
        gives = (_exact_plan(function, reading, given) or plan(function, reading, given)).gives
        if number := number_type(gives.dtype if function is divmod and hasattr(gives, "dtype") else gives):
            is_numpy = any(kind.is_numpy for kind in reading) and function in _KEEP_OWNER
            is_numpy &= function is not round or len(reading) > 1
            found[reading] = kinds_of(number, frozenset({is_numpy or function in functions.NUMPYS}))[0]
    return found


def may_invert(function: Any, found: Iterable[Kind], given: list[Operand]) -> bool:
    """A power of integers that floats hold is a float if its exponent is negative, as in Python."""
    return function is operator.pow and INT in found and any(each.stored == FLOAT.type for each in given)


def may_sign_a_zero(function: Any, found: Iterable[Kind], stored: Any) -> bool:
    """Whether an integer's zero, being held in a float, may come out as -0.0."""
    is_float = isinstance(number_type(getattr(stored, "dtype", stored)), types.Float)
    return is_float and function in SIGNING_ZEROS and not all(kind.is_float for kind in found)
