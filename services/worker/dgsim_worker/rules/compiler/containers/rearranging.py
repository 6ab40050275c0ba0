"""numpy's functions that pick elements by their places, which numba's versions read without a check."""

from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.indexing import check_places, value_checker
from dgsim_worker.rules.compiler.containers.meanings import Check, array_method, compiled, meaning, name_of
from dgsim_worker.rules.compiler.containers.reductions import checked_axis
from dgsim_worker.rules.compiler.containers.stand_ins import unliteral
from dgsim_worker.rules.compiler.stops import stop


def _check_whole(operation: Any, places: Any) -> None:
    places = unliteral(places)
    while isinstance(places, types.Array | types.List | types.UniTuple):
        places = places.dtype
    if not isinstance(places, types.Integer | types.SliceType):
        raise InputError(f"In compiled code `{name_of(operation)}` takes whole numbers for places. Write a[mask].")


@compiled
def _length(a: Any, axis: Any) -> int:
    array = np.asarray(a)
    return array.size if axis is None else array.shape[checked_axis(axis, array.ndim)]


@meaning(np.take, array_method("take"))
def _take(operation: Any, a: Any, indices: Any, axis: Any = None) -> Any:
    _check_whole(operation, indices)
    return Check(lambda a, indices, axis=None: check_places(indices, _length(a, axis)))


@meaning(np.take_along_axis)
def _take_along(operation: Any, arr: Any, indices: Any, axis: Any) -> Any:
    _check_whole(operation, indices)
    return Check(lambda arr, indices, axis: check_places(indices, _length(arr, axis)))


@meaning(np.delete)
def _delete(operation: Any, arr: Any, obj: Any) -> Any:
    _check_whole(operation, obj)

    def delete(arr: Any, obj: Any) -> Any:
        row = np.asarray(arr).ravel()
        check_places(obj, len(row))
        kept = np.ones(len(row), np.bool_)
        for place in np.asarray(obj).flat:
            kept[place] = False
        return row[kept]

    return None if isinstance(obj, types.SliceType) else delete


@meaning(np.insert)
def _insert(operation: Any, arr: Any, obj: Any, values: Any) -> Any:
    _check_whole(operation, obj)
    check = value_checker(values, getattr(arr, "dtype", None))
    return Check(lambda arr, obj, values: check(values))


@meaning(np.extract)
def _extract(_: Any, condition: Any, arr: Any) -> Any:
    def extract(condition: Any, arr: Any) -> Any:
        places, row = np.flatnonzero(np.asarray(condition)), np.asarray(arr).ravel()
        check_places(places, len(row))
        return row[places]

    return extract


@meaning(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)
def _split(_: Any, ary: Any, indices_or_sections: Any, axis: Any = None) -> Any:
    def check(ary: Any, indices_or_sections: Any, axis: Any = 0) -> None:
        checked_axis(axis, ary.ndim)
        if is_count and np.any(np.asarray(indices_or_sections) <= 0):
            raise ValueError("number sections must be larger than 0.")

    is_count = isinstance(indices_or_sections, types.Integer)
    return Check(check)


@meaning(np.transpose, array_method("transpose"))
def _transpose(_: Any, a: Any, /, *axes: Any) -> Any:
    def check(a: Any, *axes: Any) -> None:
        if len(np.unique(np.asarray(axes) % a.ndim)) != a.ndim:
            raise ValueError("repeated axis in transpose")

    return Check(check) if axes and axes[0] != types.none else None


@meaning(np.cross)
def _cross(_: Any, a: Any, b: Any) -> Any:
    def check(a: Any, b: Any) -> None:
        if np.asarray(a).shape[-1] == 2 and np.asarray(b).shape[-1] == 2:
            stop("In compiled code np.cross needs three numbers. Write a[0] * b[1] - a[1] * b[0] for two.")

    return Check(check)
