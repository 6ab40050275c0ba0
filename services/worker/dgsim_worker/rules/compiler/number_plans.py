"""What a plan for one operation on numbers is, and the instructions that plans are written with."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import typeof
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from dgsim_worker.rules.compiler import stops


class Kind(NamedTuple):
    """What a number would be in Python."""

    type: Any
    is_numpy: bool = False

    @property
    def example(self) -> Any:
        one = as_dtype(self.type).type(1)
        return one if self.is_numpy else one.item()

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
    return Kind(typeof(result), isinstance(result, np.generic))


def refused(kinds: tuple[Kind, ...], gives: Any) -> Plan:
    """It raises only if it is reached, as in Python."""
    return Plan(tuple(kind.type for kind in kinds), gives, _refuse, (gives,))


def _refuse(w: "Writer", _: Any, gives: Any, *values: Any) -> Any:
    w.raise_if(cgutils.true_bit, TypeError, "This operation does not take numbers of these types.")
    return w.context.get_constant_null(gives)


EITHER = (
    "A number here may be Python's or numpy's, and the two give different answers. "
    "Write float(...) or int(...) around it, or around what is taken from an array."
)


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

    def any_of(self, conditions: Any) -> Any:
        result = cgutils.false_bit
        for condition in conditions:
            result = self.b.or_(result, condition)
        return result
