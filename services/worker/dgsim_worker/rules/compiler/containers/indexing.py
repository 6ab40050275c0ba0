"""Reading and writing arrays by index, with the checks that numpy makes and numba leaves out."""

import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.elementwise import NUMBER, READ_ONLY
from dgsim_worker.rules.compiler.containers.meanings import Check, compiled, meaning
from dgsim_worker.rules.compiler.containers.stand_ins import Listed, Parameter, unliteral
from dgsim_worker.rules.compiler.containers.widening import holds
from dgsim_worker.rules.compiler.stops import stop


@compiled
def check_places(places: Any, length: int) -> None:
    for place in np.asarray(places).flat:
        if not -length <= place < length:
            raise IndexError("index is out of bounds")


@compiled
def check_mask(mask: Any, shape: Any, first: int) -> None:
    for axis in range(mask.ndim):
        if mask.shape[axis] not in (0, shape[first + axis]):
            raise IndexError("boolean index did not match indexed array")


@compiled
def _unchecked(*_: Any) -> None:
    pass


def _numbers_in(kind: Any) -> list[Any]:
    parts = kind if isinstance(kind, types.BaseTuple) else [kind.dtype] if hasattr(kind, "dtype") else None
    return [kind] if parts is None else [number for part in parts for number in _numbers_in(part)]


def value_checker(value: Any, dtype: Any) -> Any:
    """For what is cast to an array's type. numpy wraps an array of integers, and refuses other numbers that don't fit.

    For an array of floats that don't, its answer depends on the processor.
    """
    value = unliteral(value)
    if not isinstance(dtype, types.Integer) or all(holds(dtype, part) for part in _numbers_in(value)):
        return _unchecked
    if type(value) is types.Array and not isinstance(value.dtype, types.Float):
        return _unchecked
    low, high = float(dtype.minval) - (1 if dtype.bitwidth < 64 or not dtype.signed else 2048), float(dtype.maxval + 1)

    may_wrap = isinstance(value, types.Array) or dtype != types.int64

    def check(number: Any) -> None:
        if not low < number < high:
            if may_wrap:
                stop("This number is NaN, or does not fit the array's type. Write np.clip(...) around it.")
            raise ValueError("This number is NaN, or does not fit the array's type.")

    def check_all(numbers: Any) -> None:
        for number in np.asarray(numbers).flat:
            check_one(number)

    check_one = compiled(check)
    return check_one if isinstance(value, NUMBER | types.Optional) else compiled(check_all)


def is_mask(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.boolean


def _index_checker(array: Any, index: Any) -> Any:
    """numba checks an index only as it reads each element, and never compares a mask's length."""
    parts = list(index) if isinstance(index, types.BaseTuple) else [index]
    if not any(isinstance(part, types.Array) for part in parts):
        return _unchecked
    if not isinstance(index, types.BaseTuple):
        whole = _index_checker(array, types.Tuple([index]))
        return compiled(lambda array, index: whole(array, (index,)))
    widths = [part.ndim if is_mask(part) else part not in (types.none, types.ellipsis) for part in parts]
    if sum(map(is_mask, parts)) and sum(isinstance(part, types.Array) for part in parts) > 1:
        raise InputError(
            "In compiled code a mask can't go with another array in one index. Write np.flatnonzero(mask)."
        )
    if any(is_mask(part) and part.ndim > 1 for part in parts):
        raise InputError("In compiled code a mask of several dimensions is the whole index. Write a[i][mask].")
    check, axis = _unchecked, 0
    for place, (part, width) in enumerate(zip(parts, widths, strict=True)):
        if isinstance(part, types.Array | types.Integer):
            check = _then_axis(check, place, axis, is_mask(part))
        axis += array.ndim - sum(widths) if part == types.ellipsis else width
    return check


def _then_axis(earlier: Any, place: int, axis: int, by_mask: bool) -> Any:
    def of_mask(array: Any, index: Any) -> None:
        earlier(array, index)
        check_mask(index[place], array.shape, axis)

    def of_places(array: Any, index: Any) -> None:
        earlier(array, index)
        check_places(index[place], array.shape[axis])

    return compiled(of_mask if by_mask else of_places)


def _as_array(index: Any) -> Any:
    """The array that numpy takes a list for, or None if the index is no list."""
    if isinstance(index, Parameter) and index.stands_for is tuple:
        raise InputError("Compiled code can't index an array by a whole tuple parameter. Write a[p[0], p[1]].")
    if not isinstance(index, Listed | types.List):
        return None
    element, dimensions = unliteral(index), 0
    while isinstance(element, types.UniTuple | types.List):
        element, dimensions = element.dtype, dimensions + 1
    if not isinstance(element, types.Integer | types.Boolean):
        raise InputError("A list that indexes an array holds whole numbers, or else True and False.")
    return types.Array(element, dimensions, "C")


@meaning(operator.getitem)
def _read(_: Any, array: Any, index: Any) -> Any:
    if isinstance(array, types.NumpyFlatType):
        return lambda flat, place: flat[_flat_place(flat, place)]
    if not isinstance(array, types.Array) or (is_mask(index) and index.ndim > 1):
        return None
    places = _as_array(index)
    check = _index_checker(array, places or index)

    def by_list(array: Any, index: Any) -> Any:
        places = np.array(index)
        check(array, places)
        return array[places]

    return by_list if places else None if check is _unchecked else Check(check)


@meaning(operator.setitem)
def _write(_: Any, array: Any, index: Any, value: Any) -> Any:
    if isinstance(array, types.NumpyFlatType):
        return _flat_writer(array, value)
    if not (isinstance(array, types.Array) and array.is_precise()) or (is_mask(index) and index.ndim > 1):
        return None
    if not array.mutable:
        raise InputError(READ_ONLY)
    places, is_row = _as_array(index), isinstance(value, types.List | types.BaseTuple)
    check_index, check_value = _index_checker(array, places or index), value_checker(value, array.dtype)
    if check_index is check_value is _unchecked and not is_row:
        return None
    as_is, as_array = compiled(lambda value: value), compiled(lambda value: np.array(value))
    own = compiled(lambda index: index.copy())  # the index may be a view of what is written
    index_of = as_array if places else own if isinstance(index, types.Array) and index.dtype == array.dtype else as_is
    value_of = as_array if is_row else as_is

    def write(array: Any, index: Any, value: Any) -> None:
        places, values = index_of(index), value_of(value)
        check_index(array, places)
        check_value(value)
        array[places] = values

    return write


@compiled
def _flat_place(flat: Any, place: int) -> int:
    check_places(place, len(flat))
    return place + len(flat) if place < 0 else place


def _flat_writer(flat: Any, value: Any) -> Any:
    if not flat.array_type.mutable:
        raise InputError(READ_ONLY)
    check = value_checker(value, flat.array_type.dtype)

    def write(flat: Any, place: int, value: Any) -> None:
        check(value)
        flat[_flat_place(flat, place)] = value

    return write
