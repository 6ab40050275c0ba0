"""Where 64-bit floats stop holding every whole number."""

import numpy as np

_FLOATS_SKIP_FROM = 2**53


def are_long(values: np.ndarray) -> np.ndarray:
    """Which numbers are so large that a float may stand for any of several whole numbers."""
    return np.isfinite(values) & ((values >= _FLOATS_SKIP_FROM) | (values <= -_FLOATS_SKIP_FROM))


def first_rounded(integers: np.ndarray) -> int | None:
    """The first of them that would change as a float."""
    long = integers[are_long(integers)].tolist() if integers.itemsize == 8 else []
    return next((number for number in long if float(number) != number), None)
