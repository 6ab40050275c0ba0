"""numpy's functions that give a view of an array, or that very array, where numba's give a copy."""

from typing import Any

import numpy as np
from numba.core import types
from numpy.lib.stride_tricks import as_strided

from dgsim_worker.rules.compiler.containers.meanings import array_method, compiled, meaning
from dgsim_worker.rules.compiler.containers.widening import cast


def _in_one_piece(arrange: Any, a: Any, layout: str) -> Any:
    """numba trusts a type's layout, though a single column is in both. It also forgets that an array is read-only."""
    unknown, kind = a.copy(layout="A"), a.copy(layout=layout)
    return compiled(lambda a: cast(arrange(cast(a, unknown)), kind))


def _is_array(a: Any) -> bool:
    return isinstance(a, types.Array) and a.ndim > 0


@meaning(np.ascontiguousarray, np.asfortranarray)
def _arranged(arrange: Any, a: Any) -> Any:
    return _in_one_piece(arrange, a, "F" if arrange is np.asfortranarray else "C") if _is_array(a) else None


@meaning(np.ravel, array_method("ravel"))
def _ravel(_: Any, a: Any) -> Any:
    if not _is_array(a) or a.layout == "C":
        return None
    arranged = _in_one_piece(np.ascontiguousarray, a, "C")
    return lambda a: arranged(a).reshape(a.size)


@meaning(np.diff)
def _diff(_: Any, a: Any, n: Any = None) -> Any:
    if not _is_array(a):
        return None
    if getattr(n, "literal_value", None) == 0:
        return lambda a, n: a
    if a.dtype == types.boolean:
        differ = compiled(lambda a, n: np.diff(a.astype(np.int8), n) % 2 != 0)
    else:
        differ = compiled(lambda a, n: np.diff(np.ascontiguousarray(a), n))
    if n is None or isinstance(n, types.Literal):
        return lambda a, n=1: differ(a, n)
    return lambda a, n: a if n == 0 else differ(a, n)


@meaning(np.diag)
def _diagonal(_: Any, v: Any, k: Any = None) -> Any:
    """numpy gives a view that can't be written."""

    def diagonal(v: Any, k: int = 0) -> Any:
        rest = v[max(-k, 0) :, max(k, 0) :]
        count = min(rest.shape[0], rest.shape[1])
        return np.broadcast_to(as_strided(rest, (count,), (rest.strides[0] + rest.strides[1],)), (count,))

    return diagonal if isinstance(v, types.Array) and v.ndim == 2 else None
