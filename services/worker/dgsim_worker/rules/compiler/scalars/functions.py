"""The builtins and `math` on single numbers: Python's types, its rounding, and an error wherever it raises one."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import from_dtype
from numba.core import cgutils, types

from dgsim_worker.kernels.jit import tight
from dgsim_worker.rules.compiler.scalars.plans import INT, Kind, Plan, Writer, kind_of_result, refused

_TO_WHOLE = {int: None, math.trunc: None, math.floor: "floor", math.ceil: "ceil", round: "rint"}
_FALLIBLE = "exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan asin acos sinh cosh acosh atanh gamma lgamma"
_TOTAL = "atan asinh tanh erf erfc fabs degrees radians"
_OF_FLOATS = {
    **{getattr(math, name): (1, True) for name in _FALLIBLE.split()},
    **{getattr(math, name): (1, False) for name in _TOTAL.split()},
    **dict.fromkeys((math.atan2, math.hypot, math.copysign, math.nextafter), (2, False)),
    math.pow: (2, True),
}
"""How many arguments each takes, and whether it can raise."""
_NUMPY_WHOLES = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
_PROMOTING = (np.maximum, np.minimum, np.fmax, np.fmin, np.add, np.subtract, np.multiply, np.divide, np.hypot)
NUMPYS = (*_NUMPY_WHOLES, *_PROMOTING)
FUNCTIONS = (*_TO_WHOLE, *_OF_FLOATS, *NUMPYS, math.ldexp, math.frexp, math.gcd, float, range, str, repr)

_TOO_LARGE = "This number is too large for an integer of 64 bits. Write it as a float, or pass compiled=False."
_NOT_IN_TYPE = "This number does not fit the integer type. Write a test of its range first."
_NO_TEXT = "Compiled code can't make this text of this kind of number. Write float(...) or int(...) around it."
_OTHER_CLASS = "isinstance() can't tell this number's class in compiled code. Write the test on its value."


@dataclass(frozen=True)
class SameClass:
    """Goes before `isinstance`, which numba answers from the variable's type alone."""

    classes: tuple[type, ...]

    def plan(self, kind: Kind, stored: Any) -> Plan:
        classes = self.classes
        numbas = {bool: types.boolean, int: types.int64, float: types.float64}
        says = any(stored == (from_dtype(c) if issubclass(c, np.generic) else numbas.get(c)) for c in classes)
        return Plan((kind.type,), types.none, _check_class, (says != isinstance(kind.example, classes),))


def _check_class(w: Writer, _: Any, is_wrong: bool, value: Any) -> Any:
    w.stop_if(cgutils.bool_t(is_wrong), _OTHER_CLASS)
    return w.context.get_dummy_value()


def plan_of(function: Any, kinds: tuple[Kind, ...]) -> Plan | None:
    """None leaves it to numba."""
    first, count = kinds[0], len(kinds)
    if function in _OF_FLOATS:
        takes, is_fallible = _OF_FLOATS[function]
        if function is math.log and count == 2:
            return Plan((types.float64,) * 2, types.float64, _logarithm)
        return Plan((types.float64,) * takes, types.float64, _math, (function, is_fallible)) if count == takes else None
    if function in _PROMOTING:  # numpy gives a number of Python's the type of the other side
        result = kind_of_result(function, kinds) if count == 2 else None
        is_known = result is not None and result.type != types.float16
        return Plan((result.type,) * 2, result.type, _math, (function, False)) if result and is_known else None
    if function is float and count == 1:
        return Plan((types.float64,), types.float64, _cast, (types.float64,))
    if function is range and count <= 3:
        if kind_of_result(lambda *each: range(*each).step, kinds) is not None:
            return Plan((types.int64,) * count, types.range_state64_type, _range)
        return refused(kinds, types.range_state64_type)
    if function in (str, repr):
        is_plain = first.type != types.float32 and not (function is repr and (first.is_numpy or first.enum))
        return Plan((first.type,), types.unicode_type, _text, (is_plain,)) if count == 1 else None
    if function in (math.frexp, math.ldexp, math.gcd):
        return _plan_of_parts(function, kinds)
    if count > 1 + (function is round) or (count == 2 and kinds[1].is_float):
        return None
    if (result := kind_of_result(function, kinds)) is None:
        return refused(kinds, types.int64)
    if count == 2:
        return Plan((result.type, types.int64), result.type, _round, (first.is_numpy,))
    if first.is_float:
        return Plan((types.float64,), result.type, _whole, (_TO_WHOLE.get(function), result.type, first.is_numpy))
    if function in _NUMPY_WHOLES:
        return Plan((first.type if first.is_numpy else result.type,), result.type, _cast, (result.type,))
    gives = types.uint64 if first.type == types.uint64 else types.int64
    return Plan((gives,), gives, _cast, (gives,))


def _plan_of_parts(function: Any, kinds: tuple[Kind, ...]) -> Plan | None:
    plans = {
        math.frexp: Plan((types.float64,), types.Tuple((types.float64, types.int64)), _frexp),
        math.ldexp: Plan((types.float64, types.int64), types.float64, _ldexp),
        math.gcd: Plan((types.int64, types.int64), types.int64, _gcd),
    }
    if len(kinds) != len((plan := plans[function]).takes):
        return None
    return refused(kinds, plan.gives) if kind_of_result(function, kinds) is None else plan


def _cast(w: Writer, kind: Any, gives: Any, value: Any) -> Any:
    return w.cast(value, kind, gives)


def _whole(w: Writer, _: Any, rounding: str | None, gives: Any, is_numpy: bool, value: Any) -> Any:
    b = w.b
    if gives == INT.type:
        is_out = w.is_beyond(value, 2.0**63)
    else:
        low, high = (value.type(float(bound)) for bound in (gives.minval - 1, gives.maxval + 1))
        is_out = b.or_(b.fcmp_unordered("<=", value, low), b.fcmp_ordered(">=", value, high))
    with cgutils.if_unlikely(b, is_out):
        if gives == INT.type:
            w.stop_if(b.not_(w.is_beyond(value)), _TOO_LARGE)
        elif is_numpy:  # numpy's result depends on the processor
            w.stop_if(is_out, _NOT_IN_TYPE)
        w.raise_if(is_out, ValueError, "This number is NaN, infinite or too large, and so can't become an integer.")
    return w.cast(w.intrinsic(rounding, value) if rounding else value, types.float64, gives)


def _math(w: Writer, kind: Any, function: Any, is_fallible: bool, *values: Any) -> Any:
    b = w.b
    if function is math.sqrt:  # LLVM then drops the C library's own test
        w.raise_if(b.fcmp_ordered("<", values[0], values[0].type(0)), ValueError, "math domain error")
        return w.intrinsic("sqrt", values[0])
    result = w.call(function, kind, (kind,) * len(values), *values)
    return _checked(w, result, *values) if is_fallible else result


def _checked(w: Writer, result: Any, *values: Any) -> Any:
    """Python raises where NaN comes of numbers, and where infinity comes of finite ones."""
    b = w.b
    with cgutils.if_unlikely(b, w.is_beyond(result)):
        is_due = b.select(w.is_nan(result), w.any_of(map(w.is_nan, values)), w.any_of(map(w.is_beyond, values)))
        w.raise_if(b.not_(is_due), ValueError, "math domain error, or range error")
    return result


def _logarithm(w: Writer, kind: Any, value: Any, base: Any) -> Any:
    above, below = (_math(w, kind, math.log, True, each) for each in (value, base))
    w.raise_if(cgutils.is_scalar_zero(w.b, below), ZeroDivisionError, "division by zero")
    return w.b.fdiv(above, below)


def _frexp(w: Writer, kind: Any, value: Any) -> Any:
    return w.call(math.frexp, types.Tuple((kind, types.int64)), (kind,), value)


def _ldexp(w: Writer, kind: Any, value: Any, power: Any) -> Any:
    for side, bound in (("<", -9999), (">", 9999)):  # it is about to be cut to 32 bits
        power = w.b.select(w.b.icmp_signed(side, power, power.type(bound)), power.type(bound), power)
    return _checked(w, w.call(math.ldexp, kind, (kind, types.int64), value, power), value)


def _gcd(w: Writer, kind: Any, *values: Any) -> Any:
    return w.call(math.gcd, kind, (kind, kind), *values)


def _range(w: Writer, _: Any, *values: Any) -> Any:
    if len(values) == 3:
        w.raise_if(cgutils.is_null(w.b, values[2]), ValueError, "range() arg 3 must not be zero")
    return w.call(range, types.range_state64_type, (types.int64,) * len(values), *values)


def _round(w: Writer, kind: Any, is_numpy: bool, value: Any, digits: Any) -> Any:
    b = w.b
    if isinstance(kind, types.Integer):
        return w.call(_rounded_whole, kind, (types.int64,) * 2, w.cast(value, kind, types.int64), digits)
    if is_numpy:
        return w.call(_rounded_as_numpy, kind, (kind, types.int64, kind), value, digits, value.type(1))
    result = cgutils.alloca_once_value(b, w.call(_rounded, kind, (kind, types.int64), value, digits))
    with cgutils.if_unlikely(b, b.and_(w.is_nan(b.load(result)), b.not_(w.is_nan(value)))):
        with _asking(w, kind, value, "__round__", digits) as (python, answer):
            is_missing = cgutils.is_null(b, answer)
            with b.if_then(b.not_(is_missing)):
                b.store(python.float_as_double(answer), result)
        w.raise_if(is_missing, OverflowError, "rounded value too large to represent")
    return b.load(result)


@tight
def _rounded(value: float, digits: int) -> float:
    """The float nearest to the exact value rounded, with ties to even. NaN where that takes longer arithmetic."""
    if not -22 <= digits <= 22:
        return math.nan
    scale = 1.0
    for _ in range(abs(digits)):
        scale *= 10.0
    size = abs(value)
    scaled = size * scale if digits >= 0 else size / scale
    if not scaled < 2.0**52:
        return value if not scaled <= 2.0**53 else math.nan
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:  # what the product or the quotient has lost decides
        lost = _excess(size, scale, scaled) if digits >= 0 else -_excess(scaled, scale, size)
        whole = whole if lost == 0 else scaled + math.copysign(0.5, lost)
    return math.copysign(whole / scale if digits >= 0 else whole * scale, value)


@tight
def _excess(a: float, b: float, near: float) -> float:
    """`a * b - near` with its exact sign. Each factor is split into halves, whose products are exact."""
    a_high, b_high = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return (product - near) + (((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low)


@tight
def _rounded_as_numpy(value: Any, digits: int, one: Any) -> Any:
    """numpy scales, rounds and scales back, all in the value's own type."""
    wide = 1.0
    for _ in range(min(abs(digits), 400)):
        wide *= 10.0
    scale = type(one)(wide)
    return np.rint(value * scale) / scale if digits >= 0 else np.rint(value / scale) * scale


@tight
def _rounded_whole(value: int, digits: int) -> int:
    if digits >= 0 or digits < -18:
        return value if digits >= 0 else 0
    scale = 10**-digits
    times, rest = divmod(value, scale)
    return (times + (2 * rest + times % 2 > scale)) * scale


def _text(w: Writer, kind: Any, is_plain: bool, value: Any) -> Any:
    """numba writes a float or a bool as the name of its type."""
    if not is_plain:
        w.stop_if(cgutils.true_bit, _NO_TEXT)
        return w.context.get_constant_null(types.unicode_type)
    if isinstance(kind, types.Integer):
        return w.call(str, types.unicode_type, (kind,), value)
    with _asking(w, kind, value, "__repr__") as (python, answer):
        return python.to_native_value(types.unicode_type, answer).value


@contextlib.contextmanager
def _asking(w: Writer, kind: Any, value: Any, method: str, *wholes: Any) -> Iterator[tuple[Any, Any]]:
    """Call a method of the number in Python itself. The answer is null if it raises."""
    python = w.context.get_python_api(w.b)
    lock = python.gil_ensure()
    given = [python.from_native_value(kind, value), *map(python.long_from_longlong, wholes)]
    answer = python.call_method(given[0], method, given[1:])
    python.err_clear()
    yield python, answer
    for each in (*given, answer):
        python.decref(each)
    python.gil_release(lock)
