"""numpy's functions that put numbers in order or in bins.

How numpy leaves ties, and the parts of a partition, depends on the processor. Here a stable sort decides.
"""

from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.indexing import check_places
from dgsim_worker.rules.compiler.containers.making import evenly
from dgsim_worker.rules.compiler.containers.meanings import WAY_OUT, Check, array_method, compiled, meaning, name_of
from dgsim_worker.rules.compiler.containers.sorting import stable_sorter
from dgsim_worker.rules.compiler.stops import stop

_order = stable_sorter(compiled(lambda a, b: a < b or (b != b and a == a)))


def _check_row(operation: Any, a: Any) -> None:
    if getattr(a, "ndim", 1) != 1:
        raise InputError(f"In compiled code `{name_of(operation)}` takes one row of numbers. {WAY_OUT}")


@meaning(np.argsort, array_method("argsort"))
def _argsort(operation: Any, a: Any, *, kind: Any = None) -> Any:
    _check_row(operation, a)
    return lambda a, kind=None: _order(np.asarray(a))


@meaning(np.partition, np.argpartition)
def _partition(operation: Any, a: Any, kth: Any) -> Any:
    _check_row(operation, a)
    arranged = compiled((lambda row: row[_order(row)]) if operation is np.partition else lambda row: _order(row))

    def partition(a: Any, kth: Any) -> Any:
        if len(a):
            check_places(kth, len(a))
        return arranged(np.asarray(a))

    return partition


def _sorter(operation: Any) -> Any:
    """What gives all the numbers in order, less any NaN if the operation leaves those out."""
    leaves_out = operation.__name__.startswith("nan")

    def in_order(a: Any) -> Any:
        row = np.asarray(a).ravel()
        row = row[row == row] if leaves_out else row
        return row[_order(row)]

    return compiled(in_order)


@meaning(np.median, np.nanmedian)
def _median(operation: Any, a: Any) -> Any:
    in_order = _sorter(operation)
    kind = types.float32 if getattr(a, "dtype", a) == types.float32 else types.float64

    def median(a: Any) -> Any:
        row = in_order(a)
        middle = len(row) // 2
        if not len(row) or row[-1] != row[-1]:
            return kind(np.nan)
        return kind(row[middle]) if len(row) % 2 else (kind(row[middle - 1]) + kind(row[middle])) / kind(2)

    return median


@compiled
def _between(row: Any, share: float) -> float:
    """numpy goes from the nearer of the two neighbours."""
    if not 0 <= share <= 1:
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in [0, 100].")
    if not len(row) or row[-1] != row[-1]:
        return np.nan
    place = (len(row) - 1) * share
    low, high, part = float(row[int(place)]), float(row[min(int(place) + 1, len(row) - 1)]), place - int(place)
    return high - (high - low) * (1 - part) if part >= 0.5 else low + (high - low) * part


@meaning(np.quantile, np.percentile, np.nanquantile, np.nanpercentile)
def _quantile(operation: Any, a: Any, q: Any) -> Any:
    if getattr(a, "dtype", a) in (types.float32, types.boolean):
        raise InputError(f"Compiled code has no `{operation.__name__}` of {a.dtype}. Write .astype(np.float64) first.")
    _check_row(operation, q)
    in_order, whole = _sorter(operation), 100.0 if "percent" in operation.__name__ else 1.0
    needs_some = not operation.__name__.startswith("nan")

    def several(a: Any, q: Any) -> Any:
        row = in_order(a)
        if needs_some and not len(row):
            raise IndexError("The array is empty.")
        return np.array([_between(row, share / whole) for share in np.asarray(q).ravel()])

    of_several = compiled(several)
    return (lambda a, q: of_several(a, q)[0]) if isinstance(q, types.Number) else of_several


@meaning(np.bincount)
def _bincount(_: Any, a: Any, /, weights: Any = None, minlength: Any = None) -> Any:
    def check(a: Any, weights: Any = None, minlength: Any = 0) -> None:
        for number in a:
            if not 0 <= number < 2**56:
                raise ValueError("np.bincount counts numbers from 0 up.")

    return Check(check)


@meaning(np.histogram)
def _histogram(operation: Any, a: Any, bins: Any = None, range: Any = None) -> Any:
    if getattr(a, "dtype", a) == types.float32:
        raise InputError("Compiled code has no `histogram` of float32. Write .astype(np.float64) first.")
    _check_row(operation, bins)

    def even_edges(row: Any, bins: Any, ends: Any) -> Any:
        if ends is None:
            low, high = (float(row.min()), float(row.max())) if len(row) else (0.0, 1.0)
        else:
            low, high = float(ends[0]), float(ends[1])
        edges = evenly(low - 0.5, high + 0.5, bins + 1) if low == high else evenly(low, high, bins + 1)
        if bins < 1 or not np.all(np.isfinite(edges)) or np.any(edges[:-1] >= edges[1:]):
            raise ValueError("The range can't be cut into that many bins.")
        return edges

    def given_edges(row: Any, bins: Any, ends: Any) -> Any:
        edges = np.asarray(bins)
        if not np.all(edges[:-1] <= edges[1:]):
            stop("The edges of the bins must rise. Write them in order, with no NaN.")
        return edges

    edges_of = compiled(even_edges if bins is None or isinstance(bins, types.Integer) else given_edges)

    def histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
        row = np.asarray(a).ravel()
        edges = edges_of(row, bins, range)
        counts = np.zeros(max(len(edges) - 1, 0), np.int64)
        for number in row:
            if len(counts) and edges[0] <= number <= edges[-1]:
                counts[min(np.searchsorted(edges, number, "right"), len(counts)) - 1] += 1
        return counts, edges

    return histogram
