"""Lists the agents in the cells around each caller's. A cell's key is its row times the columns, plus its column."""

import numpy as np

from dgsim_worker.native.jit import inlined, kernel


@kernel
def find_around(
    my_keys: np.ndarray, keys: np.ndarray, lattice: tuple[int, ...], first: int, ends: np.ndarray, found: np.ndarray
) -> int:
    """Fills `found` with places in the sorted `keys`, and gives the first caller whose neighbours did not fit.

    `lattice` is the columns, the rows, whether each of those wraps, and whether diagonals count.
    """
    columns, rows, columns_wrap, rows_wrap, diagonal = lattice
    used, hints = 0, np.zeros(3, np.int64)
    for caller in range(first, len(my_keys)):
        row, column = divmod(my_keys[caller], columns)
        for down in range(-1, 2 if my_keys[caller] >= 0 else -1):
            near_row = _beside(row, down, rows, rows_wrap)
            for across in range(-1, 2 if near_row >= 0 else -1):
                near_column = _beside(column, across, columns, columns_wrap)
                if near_column < 0 or not (down or across) or (down and across and not diagonal):
                    continue
                key = near_row * columns + near_column
                place = _first_at(keys, key, hints[down + 1])
                while place < len(keys) and keys[place] == key:
                    if used == len(found):
                        return caller
                    found[used] = place
                    used, place = used + 1, place + 1
                hints[down + 1] = place
        ends[caller - first + 1] = used
    return len(my_keys)


@inlined
def _beside(place: int, step: int, size: int, wraps: int) -> int:
    """-1 beyond the edge. An axis of one or two cells does not wrap, which would only meet a cell again."""
    if 0 <= place + step < size:
        return place + step
    return (place + step) % size if wraps and size > 2 else -1


@inlined
def _first_at(keys: np.ndarray, key: int, hint: int) -> int:
    """The first place whose key is not below `key`. The next caller is close by, so the search widens from `hint`."""
    low, high, stride = hint, hint, 1
    while low > 0 and keys[low - 1] >= key:
        low, high, stride = max(low - stride, 0), low, 2 * stride
    while high < len(keys) and keys[high] < key:
        low, high, stride = high + 1, min(high + stride, len(keys)), 2 * stride
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low
