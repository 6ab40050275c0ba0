"""Finds many keys among sorted ones. A whole binary search for each would be a string of mispredicted branches."""

import numpy as np
from numba import uint64

from dgsim_worker.kernels.jit import tight
from dgsim_worker.kernels.spaces import read_only


def ranges_of(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `keys.searchsorted(wanted)`, from the left and from the right."""
    lows, highs = np.zeros((2, len(wanted)), np.int64)
    if len(keys):
        width = int(keys[-1]) - int(keys[0])
        shift = min((width // (2 * len(keys))).bit_length(), 63)
        starts = np.zeros((width >> shift) + 2, np.int32)
        _look_up(read_only(keys), read_only(np.ascontiguousarray(wanted)), shift, starts, lows, highs)
    return lows, highs


@tight
def _look_up(
    keys: np.ndarray, wanted: np.ndarray, shift: int, starts: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    """`starts`, all 0, gets where each bin of 2**shift keys begins."""
    least, most = keys[0], keys[-1]
    for key in keys:
        starts[((uint64(key) - uint64(least)) >> uint64(shift)) + uint64(1)] += 1
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    for place, key in enumerate(wanted):
        number = (uint64(min(max(key, least), most)) - uint64(least)) >> uint64(shift)
        low, end = np.int64(starts[number]), np.int64(starts[number + uint64(1)])
        high = end
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
        lows[place], high = low, end
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if keys[middle] <= key else (low, middle)
        highs[place] = low
