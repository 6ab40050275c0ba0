"""What a plan for one operation on numbers is, and the instructions that plans are written with."""

import math
import warnings
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import typeof
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from dgsim_worker.rules.compiler import stops


class _Example(IntEnum):
    ONE = 1


class Kind(NamedTuple):
    """What a number would be in Python."""

    type: Any
    is_numpy: bool = False
    enum: str = ""
    """The name of the `IntEnum` that it is a member of."""

    @property
    def example(self) -> Any:
        one = as_dtype(self.type).type(1)
        return _Example.ONE if self.enum else one if self.is_numpy else one.item()

    @property
    def is_float(self) -> bool:
        return isinstance(self.type, types.Float)


BOOL, INT, FLOAT = Kind(types.boolean), Kind(types.int64), Kind(types.float64)


class Plan(NamedTuple):
    """Two that are equal compute the same."""

    takes: tuple[Any, ...]
    """The types that the operands are converted to."""
    gives: Any
    write: Callable[..., Any]
    """Takes a `Writer`, the first of `takes`, `details` and the operands."""
    details: tuple[Any, ...] = ()


def kind_of_result(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> Kind | None:
    """Python and numpy are asked, with ones. None if they refuse numbers of these kinds."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(*(kind.example for kind in kinds))
    except TypeError:
        return None
    result = result[0] if isinstance(result, tuple) else result
    return INT if result is _Example.ONE else Kind(typeof(result), isinstance(result, np.generic))


def refused(kinds: tuple[Kind, ...], gives: Any) -> Plan:
    """It raises only if it is reached, as in Python."""
    return Plan(tuple(kind.type for kind in kinds), gives, _refuse, (gives,))


def _refuse(w: "Writer", _: Any, gives: Any, *values: Any) -> Any:
    w.raise_if(cgutils.true_bit, TypeError, "This operation does not take numbers of these types.")
    return w.context.get_constant_null(gives)


EITHER = (
    "A number here comes from a collection that holds several kinds, such as integers and floats, or Python's and "
    "numpy's, and they give different answers. Write float(...) or int(...) around it, or around what is put in."
)
WIDENED = "This number's type changes from case to case, and numpy's answer depends on it. Write float(...) around it."


def _is_compound(value: Any) -> bool:
    return isinstance(value.type, ir.ArrayType | ir.LiteralStructType)


def _is_float(value: Any) -> bool:
    return isinstance(value.type, ir.FloatType | ir.DoubleType)


class Writer:
    def __init__(self, lower: Any, is_unsure: Any = None) -> None:
        """`is_unsure` says whether the operands may be of other kinds than the plan is for."""
        self._lower, self._is_unsure = lower, is_unsure
        self.context, self.b = lower.context, lower.builder

    def stop_if(self, condition: Any, message: str) -> None:
        stops.stop_if(self._lower, condition, message)

    def raise_if(self, condition: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.b, condition):
            if self._is_unsure is not None:
                self.stop_if(self._is_unsure, EITHER)
            self.context.call_conv.return_user_exc(self.b, error, (message,))

    def cast(self, value: Any, old: Any, new: Any) -> Any:
        return self.context.cast(self.b, value, old, new)

    def check_fit(self, value: Any, kind: Any) -> None:
        """numpy refuses a Python integer that its type can't hold."""
        for side, bound in (("<", kind.minval), (">", kind.maxval)):
            if -(2**63) < bound < 2**63 - 1:
                is_out = self.b.icmp_signed(side, value, value.type(bound))
                self.raise_if(is_out, OverflowError, f"This integer is out of bounds for {kind}.")

    def call(self, function: Any, gives: Any, takes: tuple[Any, ...], *values: Any) -> Any:
        """numba's own implementation."""
        called = self.context.typing_context.resolve_value_type(function)
        signature = called.get_call_type(self.context.typing_context, takes, {})
        given = [self.cast(*each) for each in zip(values, takes, signature.args, strict=True)]
        result = self.context.get_function(called, signature)(self.b, given)
        return self.cast(result, signature.return_type, gives)

    def intrinsic(self, name: str, value: Any) -> Any:
        return self.b.call(self.b.module.declare_intrinsic(f"llvm.{name}", [value.type]), [value])

    def is_beyond(self, value: Any, bound: float = math.inf) -> Any:
        """Also true of NaN."""
        return self.b.fcmp_unordered(">=", self.intrinsic("fabs", value), value.type(bound))

    def is_nan(self, value: Any) -> Any:
        return self.b.fcmp_unordered("uno", value, value)

    def differ(self, a: Any, b: Any) -> Any:
        """In value, where one NaN is like another. Of texts, only the lengths are compared."""
        if _is_compound(a):
            return self.any_of(map(self.differ, *(cgutils.unpack_tuple(self.b, each) for each in (a, b))))
        if not _is_float(a):
            return self.b.icmp_signed("!=", a, b) if isinstance(a.type, ir.IntType) else cgutils.false_bit
        are_nan = self.b.and_(self.is_nan(a), self.is_nan(b))
        return self.b.and_(self.b.fcmp_unordered("!=", a, b), self.b.not_(are_nan))

    def differ_in_sign(self, a: Any, b: Any) -> Any:
        """Whether the first is a zero, and the second has the other sign."""
        if _is_compound(a):
            return self.any_of(map(self.differ_in_sign, *(cgutils.unpack_tuple(self.b, each) for each in (a, b))))
        if not _is_float(a):
            return cgutils.false_bit
        word = ir.IntType(64 if isinstance(a.type, ir.DoubleType) else 32)
        signs = self.b.xor(self.b.bitcast(a, word), self.b.bitcast(b, word))
        return self.b.and_(cgutils.is_scalar_zero(self.b, a), cgutils.is_neg_int(self.b, signs))

    def with_zeros(self, value: Any, condition: Any, zero: float) -> Any:
        """If the condition holds, each float in the value that is a zero becomes that one."""
        if _is_compound(value):
            for place, part in enumerate(cgutils.unpack_tuple(self.b, value)):
                value = self.b.insert_value(value, self.with_zeros(part, condition, zero), place)
        elif _is_float(value):
            return self.b.select(self.b.and_(condition, cgutils.is_scalar_zero(self.b, value)), value.type(zero), value)
        return value

    def any_of(self, conditions: Any) -> Any:
        result = cgutils.false_bit
        for condition in conditions:
            result = self.b.or_(result, condition)
        return result
