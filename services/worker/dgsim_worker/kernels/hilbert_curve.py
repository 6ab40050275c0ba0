"""The Hilbert curve along which agents are stored, so that a run of chunks is a compact patch of the space."""

import numpy as np

from dgsim_worker.kernels.jit import tight

_BITS = 26  # 0.6 m on Earth


@tight
def hilbert(xs: np.ndarray, ys: np.ndarray, places: np.ndarray) -> None:
    """The place on the curve of each point of the unit square."""
    last = (1 << _BITS) - 1
    for row in range(len(xs)):
        x, y, place = int(xs[row] * last), int(ys[row] * last), 0
        for bit in range(_BITS - 1, -1, -1):
            right, upper = (x >> bit) & 1, (y >> bit) & 1
            place = (place << 2) | ((3 * right) ^ upper)
            lower = upper - 1  # all ones in the lower half, where the quadrant is turned and, on the right, mirrored
            swapped = ((x ^ y) ^ -right) & lower
            x, y = x ^ swapped, y ^ swapped
        places[row] = place
