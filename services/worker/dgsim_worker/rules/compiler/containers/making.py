"""numpy's functions that make an array or fill one: what they cast must fit, and nothing is left to chance."""

import functools
import math
import random
from typing import Any

import numpy as np
from numba import from_dtype
from numba.core import types
from numba.core.typing.npydecl import parse_dtype
from numba.np.numpy_support import as_dtype

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.elementwise import NUMBER, READ_ONLY, check_broadcast
from dgsim_worker.rules.compiler.containers.indexing import value_checker
from dgsim_worker.rules.compiler.containers.meanings import Check, array_method, compiled, is_absent, meaning, name_of
from dgsim_worker.rules.compiler.containers.widening import joined
from dgsim_worker.rules.compiler.stops import stop

_WEAK = {types.int64: 0, types.float64: 0.0}
"""A plain number gives way to an array's type."""


def dtype_of(kind: Any) -> Any:
    """The type that a `dtype=` names."""
    builtins: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
    return None if is_absent(kind) else builtins.get(getattr(kind, "typing_key", None)) or parse_dtype(kind)


def _result_type(*kinds: Any) -> Any:
    """Or None, unless all are numbers or arrays of them."""
    kinds = tuple(types.unliteral(kind) for kind in kinds if not is_absent(kind))
    if not all(isinstance(kind.dtype if isinstance(kind, types.Array) else kind, NUMBER) for kind in kinds):
        return None
    given = (_WEAK[kind] if kind in _WEAK else as_dtype(getattr(kind, "dtype", kind)) for kind in kinds)
    return from_dtype(np.result_type(*given))


@meaning(np.empty, np.empty_like)
def _empty(make: Any, like: Any, /, dtype: Any = None) -> Any:
    zeros = np.zeros if make is np.empty else np.zeros_like
    return (lambda like, dtype=None: zeros(like)) if is_absent(dtype) else lambda like, dtype: zeros(like, dtype)


@meaning(np.array, np.asarray, array_method("astype"))
def _convert(convert: Any, values: Any, /, dtype: Any = None) -> Any:
    check, kind = value_checker(values, dtype_of(dtype)), dtype_of(dtype) or getattr(values, "dtype", None)

    def copy(values: Any, dtype: Any = None) -> Any:
        check(values)
        return values.astype(kind)

    def of_rows(values: Any, dtype: Any = None) -> Any:
        """numba looks at the first row, and there may be none."""
        if not values:
            return np.zeros(nothing, element)
        check(values)
        return np.array(values, element)

    inner, nothing = values, tuple[int, ...]()
    while isinstance(inner, types.List | types.UniTuple):
        inner, nothing = inner.dtype, (*nothing, 0)
    if isinstance(inner, types.Tuple) and len(inner) and all(isinstance(part, NUMBER) for part in inner):
        inner, nothing = functools.reduce(joined, inner), (*nothing, 0)
    element = dtype_of(dtype) or inner
    if isinstance(values, types.List) and len(nothing) > 1 and isinstance(inner, NUMBER):
        return of_rows
    if convert is np.array and isinstance(values, types.Array):
        return copy
    return Check(lambda values, dtype=None: check(values)) if isinstance(dtype_of(dtype), types.Integer) else None


@meaning(np.full, np.full_like)
def _full(make: Any, like: Any, /, fill_value: Any, dtype: Any = None) -> Any:
    kind = dtype_of(dtype) or (getattr(like, "dtype", None) if make is np.full_like else None)
    check = value_checker(fill_value, kind)
    return Check(lambda like, fill_value, dtype=None: check(fill_value)) if isinstance(kind, types.Integer) else None


@meaning(array_method("fill"), np.fill_diagonal)
def _fill(_: Any, a: Any, /, val: Any, wrap: Any = None) -> Any:
    if not getattr(a, "mutable", False):
        raise InputError(READ_ONLY)
    check = value_checker(val, a.dtype)

    def check_fill(a: Any, val: Any, wrap: Any = False) -> None:
        if not np.asarray(val).size:
            stop("There is nothing to fill the array with. Write a number.")
        check(val)

    return None if isinstance(val, NUMBER) and isinstance(a.dtype, types.Float) else Check(check_fill)


@meaning(array_method("sort"))
def _sort(_: Any, a: Any, /) -> None:
    if not a.mutable:
        raise InputError(READ_ONLY)


@meaning(np.arange)
def _arange(_: Any, start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    """numpy steps by the difference of the first two numbers, which is not quite `step`."""
    is_real, kind = any(isinstance(each, types.Float) for each in (start, stop, step)), dtype_of(dtype)
    if not is_real:
        return None
    if kind not in (None, types.float64):
        raise InputError("In compiled code np.arange of floats gives float64. Write .astype(...) after it.")

    def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
        first, last = (0.0, float(start)) if stop is None else (float(start), float(stop))
        by = 1.0 if step is None else float(step)
        count = (last - first) / by
        if not abs(count) < 2.0**62:
            raise ValueError("arange: cannot compute length")
        is_one = count == 0 and last != first and math.copysign(1, count) > 0
        numbers = first + np.arange(1 if is_one else max(math.ceil(count), 0)) * ((first + by) - first)
        numbers[:1], numbers[1:2] = first, first + by
        return numbers

    return arange


@compiled
def evenly(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    if num < 0:
        raise ValueError("Number of samples must be non-negative.")
    span, steps = float(stop) - float(start), max(num - 1 if endpoint else num, 1)
    numbers = (np.arange(num) / steps * span if span / steps == 0 else np.arange(num) * (span / steps)) + start
    if endpoint and num > 1:
        numbers[-1] = stop
    return numbers


@meaning(np.linspace)
def _linspace(_: Any, start: Any, stop: Any, num: Any = None, endpoint: Any = None) -> Any:
    return evenly if isinstance(start, NUMBER) and isinstance(stop, NUMBER) else None


@meaning(np.outer, np.isposinf, np.isneginf)
def _no_out(function: Any, *given: Any, **keywords: Any) -> None:
    if len(given) > 1 + (function is np.outer) or "out" in keywords:
        raise InputError(f"In compiled code np.{function.__name__} takes no out=. Write out[:] = ... instead.")


@meaning(np.where)
def _where(_: Any, condition: Any, *choices: Any) -> Any:
    kind = choices and _result_type(*choices)
    if not kind or kind in (types.int64, types.float64):
        return None
    return lambda condition, a, b: np.asarray(np.where(condition, a, b)).astype(kind)


@meaning(np.clip, array_method("clip"))
def _clip(_: Any, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
    """numba keeps the array's type whatever the limits are, and passes over a limit that is NaN."""
    if not (kind := _result_type(a, a_min, a_max)):
        return None
    is_narrow = isinstance(a, types.Array) and kind not in (types.int64, types.float64)
    narrowed = compiled((lambda result: result.astype(kind)) if is_narrow else lambda result: result)
    above = compiled((lambda a, limit: a) if is_absent(a_min) else lambda a, limit: np.maximum(a, limit))
    below = compiled((lambda a, limit: a) if is_absent(a_max) else lambda a, limit: np.minimum(a, limit))

    def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
        return narrowed(below(above(a, a_min), a_max))

    def into(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
        result = clipped(a, a_min, a_max)
        check_broadcast(result.shape, out.shape)
        out[...] = result
        return out

    clipped = compiled(clip)
    if is_absent(a_min) and is_absent(a_max):
        raise InputError("np.clip needs a limit.")
    if not is_absent(out) and not (out.mutable and np.can_cast(as_dtype(kind), as_dtype(out.dtype), "same_kind")):
        raise InputError(f"This array can't take the result, of {kind}, in place. Write a = np.clip(a, ...).")
    return clipped if is_absent(out) else into


@meaning(np.round, np.around)
def _round(_: Any, a: Any, decimals: Any = None, out: Any = None) -> Any:
    """numpy scales, rounds to even and scales back, in the array's own type."""
    kind = getattr(a, "dtype", a)
    if not is_absent(out):
        raise InputError("In compiled code np.round takes no out=. Write out[:] = np.round(...).")
    if not isinstance(a, types.Array | types.Float) or not isinstance(kind, NUMBER):
        return None

    def of_whole(a: Any, decimals: int = 0) -> Any:
        return a.copy() if decimals >= 0 else (np.rint(a / _ten_to(-decimals)) * _ten_to(-decimals)).astype(kind)

    def of_real(a: Any, decimals: int = 0) -> Any:
        scale = kind(_ten_to(abs(decimals)))
        return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale

    return of_real if isinstance(kind, types.Float) else of_whole


@compiled
def _ten_to(power: int) -> float:
    result = 1.0
    for _ in range(min(power, 309)):
        result *= 10.0
    return result


@meaning(*(each for module in (random, np.random) for each in map(vars(module).get, module.__all__) if callable(each)))
def _no_other_draws(draw: Any, *_: Any, **__: Any) -> None:
    raise InputError(f"`{name_of(draw)}` would give other numbers in each run. Draw from ctx.rng.")


@meaning(np.lib.stride_tricks.as_strided, np.frombuffer, np.nditer)
def _no_raw_memory(function: Any, *_: Any, **__: Any) -> None:
    raise InputError(
        f"Compiled code can't check what `{name_of(function)}` reads. Write slices, or pass compiled=False."
    )
