"""numpy's functions of a single number that is held in a wider type than it may have in Python, such as `b[i] or 0`.

numba computes them in the wider type. Where numpy would give something else, a plan computes that.
"""

import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_worker.rules.compiler.scalars import functions, operators
from dgsim_worker.rules.compiler.scalars.plans import WIDENED, Kind, Plan, Writer, kind_of_result
from dgsim_worker.rules.compiler.scalars.readings import Operand, Reading, every

_PICKING = (np.sign, np.clip, np.round, np.floor, np.ceil, np.trunc)
"""These give the same number in any type that holds it."""
_OPERATORS: dict[Any, Any] = {
    np.abs: abs, np.negative: operator.neg, np.positive: operator.pos, np.invert: operator.invert,
    np.remainder: operator.mod, np.floor_divide: operator.floordiv, np.power: operator.pow,
    np.bitwise_and: operator.and_, np.bitwise_or: operator.or_, np.bitwise_xor: operator.xor,
    np.left_shift: operator.lshift, np.right_shift: operator.rshift,
}  # fmt: skip


def is_met(function: Any, given: list[Operand]) -> bool:
    is_numpys = isinstance(function, np.ufunc) or any(function is each for each in _PICKING)
    return is_numpys and any(kind.type != each.stored for each in given for kind in each.kinds)


def results(function: Any, given: list[Operand]) -> dict[Reading, Kind]:
    """It leaves out the readings in which compiled code can't follow numpy, as into 16-bit floats."""
    found = {reading: kind_of_result(function, reading) for reading in every(given)}
    return {
        reading: kind
        for reading, kind in found.items()
        if kind and kind.type != types.float16
        if _is_as_held(function, kind, given) or _own_plan(function, reading, kind)
    }


def plan(function: Any, reading: Reading, given: list[Operand], result: Any, stored: Any) -> Plan:
    """For a reading that has a result. `result` is what numba has computed."""
    kind = kind_of_result(function, reading)
    assert kind is not None
    own = None if _is_as_held(function, kind, given) else _own_plan(function, reading, kind)
    return own or Plan(tuple(each.stored for each in given), kind.type, _narrowed, (result, stored, kind.type))


def _is_as_held(function: Any, result: Kind, given: list[Operand]) -> bool:
    if function in _PICKING and not (function is np.round and len(given) > 1 and result.type != types.int64):
        return True
    held = kind_of_result(function, tuple(Kind(each.stored) for each in given))
    return held is not None and held.type == result.type


def _own_plan(function: Any, reading: Reading, result: Kind) -> Plan | None:
    numpys = reading if any(kind.is_numpy for kind in reading) else tuple(Kind(kind.type, True) for kind in reading)
    if function in _OPERATORS:
        found = operators.plan_of(_OPERATORS[function], numpys, None)
    elif function is np.round:
        found = functions.plan_of(round, numpys)
    elif function is np.square:
        found = Plan((result.type,), result.type, _square)
    elif f"{'f' * len(reading)}->f" in function.types:
        found = Plan((types.float32,) * len(reading), types.float32, _in_singles, (function,))
    else:
        return None
    return found if found and found.gives == result.type else None


def _narrowed(w: Writer, _: Any, result: Any, stored: Any, gives: Any, *values: Any) -> Any:
    narrow = w.cast(result, stored, gives)
    if isinstance(gives, types.Integer):
        w.stop_if(w.differ(w.cast(narrow, gives, stored), result), WIDENED)
    return narrow


def _square(w: Writer, kind: Any, value: Any) -> Any:
    return (w.b.fmul if isinstance(kind, types.Float) else w.b.mul)(value, value)


def _in_singles(w: Writer, kind: Any, function: Any, *values: Any) -> Any:
    return w.call(function, kind, (kind,) * len(values), *values)
