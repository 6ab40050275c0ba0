"""Operators and ufuncs on arrays, with numpy's types, its checks, and its care for operands that overlap the result."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import from_dtype
from numba.core import types
from numba.np.numpy_support import as_dtype

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.keyed import fits
from dgsim_worker.rules.compiler.containers.meanings import array_method, compiled, meaning

NUMBER = types.Integer | types.Float | types.Boolean
READ_ONLY = (
    "This array is read-only. A behaviour can change the vectors of `me`, and others' through ctx.set or ctx.add."
)

_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift,
}  # fmt: skip
_COMPARISONS = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip
_SIGNS = {"neg": np.negative, "pos": np.positive, "invert": np.invert}
_IN_PLACE = {getattr(operator, f"__i{name}__"): ufunc for name, ufunc in _ARITHMETIC.items()}
_OPERATORS = {getattr(operator, f"__{name}__"): ufunc for name, ufunc in (_ARITHMETIC | _COMPARISONS | _SIGNS).items()}
_OPERATORS[abs] = np.absolute
_LOGICAL = {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert}
_AS_ON_NUMBERS = {np.add, np.subtract, np.multiply, np.divide, np.negative, *_COMPARISONS.values(), *_LOGICAL}
"""numba fuses a chain of operators into one loop, in which each acts as it does on numbers. For these that is right."""
_UFUNCS = {each for each in vars(np).values() if isinstance(each, np.ufunc) and each.signature is None}
_PROMOTING = {*_IN_PLACE, *_OPERATORS, *_UFUNCS, np.where, np.clip, array_method("clip")}


class _NumpyWhole(types.Integer):
    pass


class _NumpyReal(types.Float):
    pass


_AS_NUMPYS = {types.int64: _NumpyWhole("int64"), types.float64: _NumpyReal("float64")}


def ufunc_of(operation: Any) -> Any:
    """The one that an operator stands for, or that the operation is. Else None."""
    return operation if isinstance(operation, np.ufunc) else _OPERATORS.get(operation) or _IN_PLACE.get(operation)


def with_owners(operation: Any, kinds: tuple[Any, ...], owners: Sequence[frozenset[bool]]) -> tuple[Any, ...]:
    """The types, with those of numpy's numbers set apart: they widen a narrow array, and Python's don't."""
    narrow = {kind.dtype for kind in kinds if isinstance(kind, types.Array)} - {types.boolean, *_AS_NUMPYS}
    if not narrow or len(owners) != len(kinds) or operation not in _PROMOTING:
        return kinds
    for kind, owner in zip(kinds, owners, strict=True):
        if len(owner) > 1 and (kind == types.int64 or (kind == types.float64 and types.float32 in narrow)):
            raise InputError(
                "This number may be Python's or numpy's, which changes the result. Write int() or float()."
            )
    return tuple(
        _AS_NUMPYS.get(kind, kind) if True in owner else kind for kind, owner in zip(kinds, owners, strict=True)
    )


def _loop(ufunc: np.ufunc, kinds: tuple[Any, ...]) -> list[Any]:
    """The types that numpy computes in, and then those of its results. A plain number gives way to an array's type."""

    def described(kind: Any) -> Any:
        if isinstance(kind, types.Array):
            return as_dtype(kind.dtype)
        is_exact = ufunc in _COMPARISONS.values() and all(getattr(k, "dtype", k) != types.float32 for k in kinds)
        weak = {} if is_exact else {types.int64: int, types.float64: float}
        return weak.get(kind) or as_dtype(kind)

    try:
        found = ufunc.resolve_dtypes((*map(described, kinds), *[None] * ufunc.nout))
    except TypeError:
        found = (np.dtype(np.float16),)
    if np.dtype(np.float16) in found:
        names = " and ".join(str(getattr(kind, "dtype", kind)) for kind in kinds)
        raise InputError(f"There is no `{ufunc.__name__}` for arrays of {names}. Write .astype(...) to convert them.")
    return list(map(from_dtype, found))


def _is_right_in_numba(ufunc: np.ufunc, kinds: tuple[Any, ...], loop: list[Any], is_operator: bool) -> bool:
    given, taken = {getattr(kind, "dtype", kind) for kind in kinds}, set(loop[: ufunc.nin])
    if ufunc in _AS_ON_NUMBERS:
        is_wide = taken <= {types.int64, types.float64} and taken & given and types.uint64 not in given
        return bool(is_wide) or (taken == {types.boolean} and ufunc in _LOGICAL)
    if ufunc in (np.floor_divide, np.remainder, np.divmod, np.sign) or (is_operator and ufunc is not np.power):
        return False
    return taken == {types.float64} and types.float64 in given and given <= {types.float64, types.int64}


def _converter(kind: Any, wanted: Any) -> Any:
    def whole(number: Any) -> Any:
        if not fits(number, wanted):
            raise OverflowError("This number is out of bounds for the array's type.")
        return wanted(number)

    if getattr(kind, "dtype", kind) == wanted:
        return compiled(lambda value: value)
    if isinstance(kind, types.Array):
        return compiled(lambda array: array.astype(wanted))
    return compiled(whole if isinstance(wanted, types.Integer) else lambda number: wanted(number))


def _computer(ufunc: np.ufunc, kinds: tuple[Any, ...], loop: list[Any]) -> Callable[..., Any]:
    first, second = _converter(kinds[0], loop[0]), _converter(kinds[-1], loop[ufunc.nin - 1])
    kind = loop[-1]

    def whole_power(a: Any, b: Any) -> Any:
        result = np.power(first(a), second(b))
        if result.size and np.any(np.asarray(b) < 0):
            raise ValueError("Integers to negative integer powers are not allowed.")
        return result

    def floor_divide(a: Any, b: Any) -> Any:
        """From the exact remainder, as numpy's is."""
        top, bottom = first(a), second(b)
        rest = np.fmod(top, bottom)
        near = (top - rest) / bottom - ((rest != 0) & ((bottom < 0) != (rest < 0))).astype(kind)
        whole = np.floor(near) + (near - np.floor(near) > 0.5).astype(kind)
        return np.where(bottom == 0, top / bottom, np.where(near == 0, np.copysign(near, top / bottom), whole))

    def shift(a: Any, b: Any) -> Any:
        """A shift by the whole width or more is undefined in machine code."""
        beyond = np.right_shift(np.right_shift(first(a), kind(bits - 1)), kind(1)) * kind(keeps_sign)
        return np.where((b >= 0) & (b < bits), ufunc(first(a), second(b & (bits - 1))), beyond).astype(kind)

    bits, keeps_sign = getattr(kind, "bitwidth", 0), ufunc is np.right_shift
    if ufunc in (np.left_shift, np.right_shift):
        return shift
    if ufunc is np.floor_divide and isinstance(kind, types.Float):
        return floor_divide
    if ufunc is np.remainder and isinstance(kind, types.Float):  # a zero, too, has the divisor's sign
        return lambda a, b: np.copysign(np.remainder(first(a), second(b)), second(b))
    if ufunc is np.floor_divide and kind.signed:  # numba makes 0 of the least number over -1, which numpy wraps
        return lambda a, b: np.where(b == -1, np.negative(first(a)), np.floor_divide(first(a), second(b))).astype(kind)
    if ufunc is np.sign and isinstance(kind, types.Float):  # numba's would keep the sign of a zero
        return lambda a: np.sign(np.add(first(a), kind(0)))
    if ufunc is np.sign and isinstance(kind, types.Integer) and not kind.signed:
        return lambda a: (a != 0).astype(kind)
    if ufunc is np.reciprocal and isinstance(kind, types.Integer):
        raise InputError("np.reciprocal of whole numbers rounds them toward zero. Write 1 / a.")
    if ufunc is np.power and isinstance(kind, types.Integer):
        return whole_power
    if ufunc in (np.floor, np.ceil, np.trunc) and not isinstance(kind, types.Float):
        return lambda a: a.copy()
    if ufunc is np.divmod:
        quotient, rest = (compiled(_computer(each, kinds, loop)) for each in (np.floor_divide, np.remainder))
        return lambda a, b: (quotient(a, b), rest(a, b))
    return (lambda a: ufunc(first(a))) if ufunc.nin == 1 else lambda a, b: ufunc(first(a), second(b))


@compiled
def check_broadcast(shape: Any, onto: Any) -> None:
    for axis in range(len(shape)):
        if axis >= len(onto) or (shape[-1 - axis] != 1 and shape[-1 - axis] != onto[-1 - axis]):
            raise ValueError("operands could not be broadcast together")


@compiled
def _extent(array: Any) -> tuple[Any, Any]:
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        span = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(span, 0), high + max(span, 0)
    return low, high + array.itemsize


def _writer(ufunc: np.ufunc, kinds: tuple[Any, ...], out: Any) -> Any:
    """A function of the inputs and then the array that takes the result."""
    loop = _loop(ufunc, kinds)
    if not out.mutable:
        raise InputError(READ_ONLY)
    if not np.can_cast(as_dtype(loop[-1]), as_dtype(out.dtype), "same_kind"):
        raise InputError(f"An array of {out.dtype} can't take a result of {loop[-1]} in place. Write a = a + b.")
    compute = compiled(_computer(ufunc, kinds, loop))

    def write(*given: Any) -> Any:
        result = np.asarray(compute(*given[:-1]))
        check_broadcast(result.shape, given[-1].shape)
        given[-1][...] = result
        return given[-1]

    return compiled(write)


@meaning(*_IN_PLACE)
def _in_place(operation: Any, a: Any, b: Any) -> Any:
    ufunc, b = _IN_PLACE[operation], types.unliteral(b)
    if not (isinstance(a, types.Array) and _are_numbers((a, b))):
        return None
    write, loop = _writer(ufunc, (a, b), a), _loop(ufunc, (a, b))

    def directly(a: Any, b: Any) -> Any:
        check_broadcast(b.shape, a.shape)
        (a_low, a_high), (b_low, b_high) = _extent(a), _extent(b)
        if a_low < b_high and b_low < a_high:
            return operation(a, b.copy())
        return operation(a, b)

    if loop[-1] == a.dtype and _is_right_in_numba(ufunc, (a, b), loop, is_operator=True):
        if not isinstance(b, types.Array):
            return None
        if 0 < b.ndim <= a.ndim:
            return directly
    return lambda a, b: write(a, b, a)


@meaning(*_OPERATORS, *_UFUNCS)
def _apply(operation: Any, *given: Any, **keywords: Any) -> Any:
    ufunc, kinds = _OPERATORS.get(operation, operation), tuple(map(types.unliteral, given))
    if not any(isinstance(kind, types.Array) for kind in (*kinds, *keywords.values())):
        is_sign = ufunc is np.sign and len(kinds) == 1 and isinstance(kinds[0], types.Float)
        return _computer(ufunc, kinds, [kinds[0]] * 2) if is_sign else None
    if not _are_numbers(kinds) or len(kinds) < ufunc.nin:
        return None
    outs = [*kinds[ufunc.nin :], *keywords.values()]
    if not outs:
        loop = _loop(ufunc, kinds)
        is_right = _is_right_in_numba(ufunc, kinds, loop, operation is not ufunc)
        return None if is_right else _computer(ufunc, kinds, loop)
    if len(outs) > 1 or ufunc.nout > 1 or set(keywords) - {"out"} or not isinstance(outs[0], types.Array):
        raise InputError(f"In compiled code `{ufunc.__name__}` takes only its inputs, and one array for out=.")
    write = _writer(ufunc, kinds[: ufunc.nin], outs[0])
    return (lambda a, out: write(a, out)) if ufunc.nin == 1 else lambda a, b, out: write(a, b, out)


def _are_numbers(kinds: tuple[Any, ...]) -> bool:
    return all(isinstance(kind.dtype if isinstance(kind, types.Array) else kind, NUMBER) for kind in kinds)
