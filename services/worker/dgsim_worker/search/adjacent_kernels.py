"""Lists the agents in the cells around each caller's. A cell's key is its row times the columns, plus its column."""

import numpy as np
from numba import uint64

from dgsim_worker.kernels.jit import inlined, tight
from dgsim_worker.search.near_kernels import start_of


@tight
def find_around(
    my_keys: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    shift: int,
    lattice: tuple[int, ...],
    first: int,
    ends: np.ndarray,
    found: np.ndarray,
) -> int:
    """Fills `found` with places among the sorted `cells`, and gives the first caller whose neighbours did not fit.

    `lattice` is the columns, the rows, whether each of those wraps, whether diagonals count, and the key of cell 0.
    """
    columns, rows, columns_wrap, rows_wrap, diagonal, lowest = lattice
    used, highest = 0, cells[-1] if len(cells) else -1
    for caller in range(first, len(my_keys)):
        row, column = divmod(my_keys[caller], columns)
        for down in range(-1, 2 if my_keys[caller] >= 0 else -1):
            near_row = _beside(row, down, rows, rows_wrap)
            for across in range(-1, 2 if near_row >= 0 else -1):
                near_column = _beside(column, across, columns, columns_wrap)
                cell = near_row * columns + near_column - lowest
                if near_column < 0 or not (down or across) or (down and across and not diagonal):
                    continue
                if not 0 <= cell <= highest:
                    continue
                low, high = start_of(starts, cells, shift, cell), start_of(starts, cells, shift, cell + 1)
                if used + high - low >= len(found):
                    return caller
                found[uint64(used)] = low  # whether or not anyone is there, which saves a branch that is a toss-up
                for place in range(low + 1, high):
                    found[uint64(used + place - low)] = place
                used += high - low
        ends[caller - first + 1] = used
    return len(my_keys)


@inlined
def _beside(place: int, step: int, size: int, wraps: int) -> int:
    """-1 beyond the edge. An axis of one or two cells does not wrap, which would only meet a cell again."""
    if 0 <= place + step < size:
        return place + step
    return (place + step) % size if wraps and size > 2 else -1
