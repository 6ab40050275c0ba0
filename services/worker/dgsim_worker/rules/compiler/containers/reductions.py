"""Sums, and what is made of them, with numpy's order of additions and so with its rounding."""

from typing import Any

import numpy as np
from numba.core import types
from numba.np.unsafe.ndarray import to_fixed_tuple

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.elementwise import NUMBER
from dgsim_worker.rules.compiler.containers.making import dtype_of
from dgsim_worker.rules.compiler.containers.meanings import (
    WAY_OUT,
    array_method,
    chosen,
    compiled,
    is_absent,
    meaning,
    name_of,
)

_BLOCK = 128


@compiled
def _pairwise(row: Any, first: int, last: int, zero: Any) -> Any:
    """Halves, down to blocks. A block has eight running totals, and what is left over is added one by one."""
    total, whole = zero, last - (last - first) % 8
    if last - first > _BLOCK:
        middle = first + (last - first) // 16 * 8
        return _pairwise(row, first, middle, zero) + _pairwise(row, middle, last, zero)
    if whole > first:
        a = b = c = d = e = f = g = h = zero
        for at in range(first, whole, 8):
            a, b, c, d = a + row[at], b + row[at + 1], c + row[at + 2], d + row[at + 3]
            e, f, g, h = e + row[at + 4], f + row[at + 5], g + row[at + 6], h + row[at + 7]
        total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(whole, last):
        total += row[at]
    return total


@compiled
def _row_sum(row: Any, zero: Any) -> Any:
    """A short row costs no call."""
    if len(row) >= 8:
        return _pairwise(row, np.int64(0), len(row), zero)
    total = zero
    for number in row:
        total += number
    return total


@compiled
def _in_memory_order(array: Any) -> Any:
    if abs(array.strides[0]) < abs(array.strides[-1]):
        return array.T.ravel()
    return array.ravel()


def _summer(array: Any, axis: Any, kind: Any) -> Any:
    """A function of an array like this and an axis, whose result is of the type `kind`."""
    rest = array.ndim - 1

    def of_row(array: Any, axis: Any) -> Any:
        if axis is not None:
            checked_axis(axis, 1)
        return kind(_row_sum(array, kind(0)))

    def along(array: Any, axis: Any) -> Any:
        """numpy adds in pairs only along the axis whose elements lie closest in memory."""
        axis = checked_axis(axis, array.ndim)
        shape, before, after, is_closest = np.empty(rest, np.int64), 1, 1, True
        for other in range(array.ndim):
            if other != axis:
                shape[other - (other > axis)] = length = array.shape[other]
                before, after = (before * length, after) if other < axis else (before, after * length)
                is_closest &= length == 1 or abs(array.strides[other]) > abs(array.strides[axis])
        cube, sums = (
            np.ascontiguousarray(array).reshape(before, array.shape[axis], after),
            np.zeros((before, after), kind),
        )
        for i in range(before):
            for j in range(after):
                if is_closest:
                    sums[i, j] = _row_sum(cube[i, :, j], kind(0))
                else:
                    for number in cube[i, :, j]:
                        sums[i, j] += number
        return sums.reshape(to_fixed_tuple(shape, rest))

    if array.ndim == 1:
        return compiled(of_row)
    return compiled(
        (lambda array, axis: kind(_row_sum(_in_memory_order(array), kind(0)))) if is_absent(axis) else along
    )


@compiled
def checked_axis(axis: int, dimensions: int) -> int:
    if not -dimensions <= axis < dimensions:
        raise ValueError("The array has no such axis.")
    return axis % dimensions


def _is_numbers(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim > 0 and isinstance(array.dtype, NUMBER)


def _real(array: Any) -> Any:
    return types.float32 if array.dtype == types.float32 else types.float64


def _total(array: Any) -> Any:
    if isinstance(array.dtype, types.Float):
        return array.dtype
    return types.int64 if getattr(array.dtype, "signed", True) else types.uint64


def _check_axis(operation: Any, axis: Any) -> None:
    if not (is_absent(axis) or isinstance(axis, types.Integer)):
        raise InputError(f"In compiled code the axis of `{name_of(operation)}` is one whole number. {WAY_OUT}")


@meaning(np.sum, array_method("sum"))
def _sum(operation: Any, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    if not _is_numbers(a):
        return None
    _check_axis(operation, axis)
    if is_absent(dtype):
        add = _summer(a, axis, _total(a))
        return lambda a, axis=None, dtype=None: add(a, axis)
    kind = dtype_of(dtype)
    if not isinstance(kind, types.Float) and (isinstance(a.dtype, types.Float) or not isinstance(kind, types.Integer)):
        raise InputError("Compiled code can't sum this array with that dtype. Write a.astype(...).sum().")
    add = _summer(a, axis, kind)
    return lambda a, axis=None, dtype=None: add(a.astype(kind), axis)


def _averager(a: Any, axis: Any) -> Any:
    add, kind = _summer(a, axis, _real(a)), _real(a)
    if is_absent(axis):
        return compiled(lambda a, axis: kind(add(a, axis) / a.size))
    return compiled(lambda a, axis: add(a, axis) / kind(a.shape[checked_axis(axis, a.ndim)]))


@meaning(np.mean, array_method("mean"))
def _mean(operation: Any, a: Any, axis: Any = None) -> Any:
    if not _is_numbers(a):
        return None
    _check_axis(operation, axis)
    mean = _averager(a, axis)
    return lambda a, axis=None: mean(a, axis)


@meaning(np.var, array_method("var"), np.std, array_method("std"))
def _spread(operation: Any, a: Any) -> Any:
    if not _is_numbers(a):
        return None
    mean, is_root = _averager(a, None), name_of(operation) == "std"

    def spread(a: Any) -> Any:
        apart = a - mean(a, None)
        variance = mean(apart * apart, None)
        return np.sqrt(variance) if is_root else variance

    return spread


@meaning(np.nansum, np.nanmean, np.nanvar, np.nanstd)
def _without_nan(operation: Any, a: Any) -> Any:
    if not _is_numbers(a):
        return None
    add, kind, is_root = _summer(a, None, _total(a)), _real(a), operation is np.nanstd

    def total(a: Any) -> Any:
        return add(np.where(np.isnan(a), kind(0), a), None)

    def mean(a: Any) -> Any:
        return kind(add_up(a) / np.count_nonzero(~np.isnan(a)))

    def spread(a: Any) -> Any:
        apart = np.where(np.isnan(a), kind(0), a - average(a))
        variance = kind(add(apart * apart, None) / np.count_nonzero(~np.isnan(a)))
        return np.sqrt(variance) if is_root else variance

    if not isinstance(a.dtype, types.Float):
        plain = getattr(np, operation.__name__.removeprefix("nan"))
        return chosen(plain, (a,), {})
    add_up = compiled(total)
    average = compiled(mean)
    return {np.nansum: add_up, np.nanmean: average}.get(operation, spread)


@meaning(np.average)
def _average(operation: Any, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if not is_absent(axis):
        raise InputError("In compiled code np.average takes no axis. Write (a * weights).sum(axis) / weights.sum().")
    shape = a if isinstance(a, types.Array) else types.Array(types.float64, 1, "C")
    is_single = all(getattr(kind, "dtype", None) == types.float32 for kind in (a, weights or a))
    kind = types.float32 if is_single else types.float64
    add = _summer(shape, None, kind)

    def weighted(a: Any, axis: Any = None, weights: Any = None) -> Any:
        values, shares = np.asarray(a).astype(kind), np.asarray(weights).astype(kind)
        if values.shape != shares.shape:
            raise TypeError("The weights must have the shape of the array.")
        if add(shares, None) == 0:
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        return add(values * shares, None) / add(shares, None)

    def plain(a: Any, axis: Any = None, weights: Any = None) -> Any:
        values = np.asarray(a)
        return kind(add(values, None) / values.size)

    return plain if is_absent(weights) else weighted


@meaning(np.trapezoid)
def _trapezoid(_: Any, y: Any, x: Any = None, dx: Any = None) -> Any:
    if any(getattr(kind, "ndim", 1) != 1 or getattr(kind, "dtype", kind) == types.float32 for kind in (y, x)):
        raise InputError(f"In compiled code np.trapezoid takes rows of float64 or of whole numbers. {WAY_OUT}")
    widths = compiled((lambda x, dx: dx) if is_absent(x) else lambda x, dx: np.diff(np.asarray(x)))
    return lambda y, x=None, dx=1.0: _row_sum(widths(x, dx) * (np.asarray(y)[1:] + np.asarray(y)[:-1]) / 2.0, 0.0)


@meaning(np.ptp)
def _range(_: Any, a: Any) -> Any:
    kind: Any = getattr(a, "dtype", None)
    return (lambda a: kind(a.max() - a.min())) if _is_numbers(a) and kind != types.boolean else None


@meaning(np.trace)
def _trace(_: Any, a: Any, offset: Any = None) -> Any:
    if not (_is_numbers(a) and a.ndim == 2):
        return None
    kind = _total(a)
    return lambda a, offset=0: _row_sum(np.diag(a, offset), kind(0))
