"""The operators on single numbers, as Python computes them, or as numpy does if either side is numpy's."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython import numbers

from dgsim_worker.rules.compiler.scalars.plans import FLOAT, INT, Kind, Plan, Writer, kind_of_result, refused

COMPARISONS = {
    operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=", operator.eq: "==", operator.ne: "!=",
}  # fmt: skip
_INSTRUCTIONS = {
    operator.add: ("or_", "add", "fadd"),
    operator.sub: (None, "sub", "fsub"),
    operator.mul: ("and_", "mul", "fmul"),
    operator.and_: ("and_", "and_", None),
    operator.or_: ("or_", "or_", None),
    operator.xor: ("xor", "xor", None),
    operator.invert: ("not_", "not_", None),
    operator.neg: (None, "neg", "fneg"),
}
"""For bools, integers and floats. numba would promise LLVM that no integer overflows, and ours wrap."""
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
_SHIFTS = (operator.lshift, operator.rshift)
_IDENTITIES = (operator.is_, operator.is_not)
OPERATORS = (*COMPARISONS, *_INSTRUCTIONS, *_DIVISIONS, *_SHIFTS, operator.pow, operator.pos, abs, *_IDENTITIES)

_NEGATIVE_POWER = "In compiled code an integer can't be raised to a negative power. Write float(n) ** k."
_SAME_NUMBER = "Compiled code can't tell whether two equal numbers are one object. Write == in place of `is`."
_COMPLEX = "A negative number to a fractional power is complex. Write abs(x) ** y, or pass compiled=False."


def plan_of(function: Any, kinds: tuple[Kind, ...], last: int | None) -> Plan | None:
    """`last` is the last operand, if it is a constant integer. None leaves the operation to numba."""
    is_numpy = any(kind.is_numpy for kind in kinds)
    if function in _IDENTITIES:
        takes, is_negated = tuple(kind.type for kind in kinds), function is operator.is_not
        return Plan(takes, types.boolean, _identity, (kinds[0] if kinds[0] == kinds[1] else None, is_negated))
    if not is_numpy and Kind(types.uint64) in kinds:  # such an integer is beyond our limits already
        is_signed = function in (operator.sub, operator.neg, operator.invert)
        return Plan((types.int64,) * len(kinds), types.int64, _plain, (function,)) if is_signed else None
    if (result := kind_of_result(function, kinds)) is None:
        return refused(kinds, types.boolean) if is_numpy and not any(kind.is_float for kind in kinds) else None
    if function in COMPARISONS:
        return _comparison(function, kinds)
    gives = result.type
    if function is operator.pow and result == INT and last is not None and last < 0:
        gives = types.float64
    takes = (gives,) * len(kinds)
    if function in _DIVISIONS:
        return Plan(takes, types.UniTuple(gives, 2) if function is divmod else gives, _divide, (function, is_numpy))
    if function in _SHIFTS:
        return Plan(takes, gives, _shift, (function, is_numpy))
    if function is operator.pow and isinstance(gives, types.Float):
        return Plan(takes, gives, _float_power, (is_numpy, last == 2))
    if function is operator.pow:
        return Plan(takes, gives, _whole_power, (is_numpy,))
    return Plan(takes, gives, _plain, (function,))


def _plain(w: Writer, kind: Any, function: Any, *values: Any) -> Any:
    if function is operator.pos or (function is abs and kind == types.boolean):
        return values[0]
    if function is abs:
        return w.call(abs, kind, (kind,), *values)
    form = isinstance(kind, types.Integer) + 2 * isinstance(kind, types.Float)
    return getattr(w.b, str(_INSTRUCTIONS[function][form]))(*values)


def _identity(w: Writer, _: Any, shared: Kind | None, is_negated: bool, x: Any, y: Any) -> Any:
    """CPython has one object for each truth value, enum's member and small integer. Other equal numbers may be two."""
    b = w.b
    is_same = b.not_(b.or_(w.differ(x, y), w.differ_in_sign(x, y))) if shared else cgutils.false_bit
    if shared == INT:
        w.stop_if(b.and_(is_same, b.icmp_unsigned(">", b.add(x, x.type(5)), x.type(256 + 5))), _SAME_NUMBER)
    elif shared and not (shared.enum or shared.type == types.boolean):
        w.stop_if(is_same, _SAME_NUMBER)
    return b.not_(is_same) if is_negated else is_same


def _comparison(function: Any, kinds: tuple[Kind, ...]) -> Plan:
    if any(kind.is_float for kind in kinds):
        takes = ((kind_of_result(operator.add, kinds) or FLOAT).type,) * 2
    else:
        takes = tuple(kind.type if kind.type == types.uint64 else types.int64 for kind in kinds)
    return Plan(takes, types.boolean, _compare, (COMPARISONS[function], takes))


def _compare(w: Writer, kind: Any, sign: str, takes: tuple[Any, ...], *values: Any) -> Any:
    if isinstance(kind, types.Float):
        return (w.b.fcmp_unordered if sign == "!=" else w.b.fcmp_ordered)(sign, *values)
    if types.uint64 in takes:
        wide = ir.IntType(128)
        values = tuple((w.b.sext if of.signed else w.b.zext)(v, wide) for v, of in zip(values, takes, strict=True))
    return w.b.icmp_signed(sign, *values)


def _divide(w: Writer, kind: Any, function: Any, is_numpy: bool, x: Any, y: Any) -> Any:
    b, is_zero = w.b, cgutils.is_scalar_zero(w.b, y)
    is_numpy |= not w.context.error_model.raise_on_fp_zero_division  # as in a helper under `numba.vectorize`
    if not is_numpy:
        w.raise_if(is_zero, ZeroDivisionError, "division by zero")
    if function is operator.truediv:
        return b.fdiv(x, y)
    if isinstance(kind, types.Float):
        parts = list(numbers.real_divmod(w.context, b, x, y))
        parts[0] = b.select(is_zero, b.fdiv(x, y), parts[0]) if is_numpy else parts[0]
    else:
        parts = list(numbers.int_divmod(w.context, b, kind, x, b.select(is_zero, y.type(1), y) if is_numpy else y))
        if is_numpy:
            wrapped = b.select(b.icmp_signed("==", y, y.type(-1)), b.neg(x), parts[0]) if kind.signed else parts[0]
            parts[0] = b.select(is_zero, y, wrapped)
    return cgutils.pack_array(b, parts) if function is divmod else parts[function is operator.mod]


def _shift(w: Writer, kind: Any, function: Any, is_numpy: bool, x: Any, count: Any) -> Any:
    """LLVM's result is undefined from the type's width up."""
    b, most = w.b, count.type(kind.bitwidth - 1)
    if not is_numpy:
        w.raise_if(b.icmp_signed("<", count, count.type(0)), ValueError, "negative shift count")
    is_far = b.icmp_unsigned(">", count, most)
    if function is operator.rshift and kind.signed:
        return b.ashr(x, b.select(is_far, most, count))
    return b.select(is_far, x.type(0), (b.shl if function is operator.lshift else b.lshr)(x, count))


def _whole_power(w: Writer, kind: Any, is_numpy: bool, base: Any, power: Any) -> Any:
    b = w.b
    if kind.signed and is_numpy:
        w.raise_if(b.icmp_signed("<", power, power.type(0)), ValueError, "numpy has no negative powers of integers.")
    elif kind.signed:
        w.stop_if(b.icmp_signed("<", power, power.type(0)), _NEGATIVE_POWER)
    result, square, rest = (cgutils.alloca_once_value(b, each) for each in (base.type(1), base, power))
    step, done = b.append_basic_block("squaring"), b.append_basic_block("raised")
    b.branch(step)
    b.position_at_end(step)
    factor = b.select(b.trunc(b.load(rest), cgutils.bool_t), b.load(square), base.type(1))
    b.store(b.mul(b.load(result), factor), result)
    b.store(b.mul(b.load(square), b.load(square)), square)
    b.store(b.lshr(b.load(rest), power.type(1)), rest)
    b.cbranch(cgutils.is_null(b, b.load(rest)), done, step)
    b.position_at_end(done)
    return b.load(result)


def _float_power(w: Writer, kind: Any, is_numpy: bool, is_square: bool, base: Any, power: Any) -> Any:
    b = w.b
    result = b.fmul(base, base) if is_square else w.call(math.pow, kind, (kind, kind), base, power)
    if not is_numpy:
        # LLVM spends four instructions on a test against infinity, and two on one against a finite bound.
        is_huge = b.fcmp_ordered(">", result, result.type(1e38)) if is_square else w.is_beyond(result)
        with cgutils.if_unlikely(b, is_huge):
            is_fault = b.and_(w.is_beyond(result), b.not_(w.any_of(map(w.is_beyond, (base, power)))))
            w.stop_if(b.and_(is_fault, w.is_nan(result)), _COMPLEX)
            w.raise_if(is_fault, OverflowError, "This power is infinite.")
    return result
