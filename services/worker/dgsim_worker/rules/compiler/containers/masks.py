"""Reads and writes an array through a mask of several dimensions, which numba lacks."""

import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.elementwise import READ_ONLY
from dgsim_worker.rules.compiler.containers.indexing import check_mask, is_mask, value_checker
from dgsim_worker.rules.compiler.containers.meanings import meaning


def _is_wide(array: Any, index: Any) -> bool:
    if not (isinstance(array, types.Array) and is_mask(index) and index.ndim > 1):
        return False
    if index.ndim > array.ndim:
        raise InputError("This mask has more dimensions than the array.")
    return True


@meaning(operator.getitem)
def _read(_: Any, array: Any, index: Any) -> Any:
    if not _is_wide(array, index):
        return None
    taken = index.ndim

    def read(array: Any, mask: Any) -> Any:
        check_mask(mask, array.shape, 0)
        found, count = np.empty((np.count_nonzero(mask),) + array.shape[taken:], array.dtype), 0  # noqa: RUF005
        for place in np.ndindex(mask.shape):
            if mask[place]:
                found[count] = array[place]
                count += 1
        return found

    return read


@meaning(operator.setitem)
def _write(_: Any, array: Any, index: Any, value: Any) -> Any:
    if not _is_wide(array, index):
        return None
    if not array.mutable:
        raise InputError(READ_ONLY)
    taken, check = index.ndim, value_checker(value, array.dtype)

    def write(array: Any, mask: Any, value: Any) -> None:
        """From copies, since the mask and the values may be views of what is written."""
        check_mask(mask, array.shape, 0)
        check(value)
        values = np.broadcast_to(np.asarray(value).copy(), (np.count_nonzero(mask),) + array.shape[taken:])  # noqa: RUF005
        chosen, count = mask.copy(), 0
        for place in np.ndindex(mask.shape):
            if chosen[place]:
                array[place] = values[count]
                count += 1

    return write
