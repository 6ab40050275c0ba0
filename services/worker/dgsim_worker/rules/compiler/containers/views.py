"""numpy's functions that give a view of an array, or that very array, where numba's give a copy."""

from typing import Any

import numpy as np
from numba.core import imputils, types
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from dgsim_worker.rules.compiler.containers.meanings import Check, array_method, compiled, meaning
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


@intrinsic
def _taken_for(_: Any, a: Any, kind: Any) -> Any:
    """The same array under a type of another layout."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, values[0])

    return kind.instance_type(a, kind), write


@meaning(np.reshape, array_method("reshape"))
def _reshape(_: Any, a: Any, /, *shape: Any) -> Any:
    def check(a: Any, *shape: Any) -> None:
        if not np.asarray(a).size and np.asarray(shape).min() < 0 and not np.asarray(shape).all():
            raise ValueError("cannot reshape an array of size 0 into that shape")

    def reshape(a: Any, *shape: Any) -> Any:
        """numba finds the view if there is one, but gives it the old layout. If there is none it raises."""
        checked(a, *shape)
        try:
            return _taken_for(_taken_for(a, in_rows).reshape(*shape), result)
        except Exception:
            return _taken_for(arranged(a).reshape(*shape), result)

    if not shape or shape == (types.Tuple(()),):
        return None
    if not _is_array(a) or a.layout == "C":
        return Check(check)
    in_rows, checked, arranged = a.copy(layout="C"), compiled(check), _in_one_piece(np.ascontiguousarray, a, "C")
    result = a.copy(layout="A", ndim=len(shape[0] if isinstance(shape[0], types.BaseTuple) else shape))
    return reshape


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
