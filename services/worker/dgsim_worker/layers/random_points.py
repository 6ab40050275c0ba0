"""What the `random_points` of all layers share: their checks, and dealing points out by weight."""

from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_worker.layers.layer_columns import Columns


def checked_rng(rng: np.random.Generator | None, n: object) -> np.random.Generator:
    if rng is None:
        raise InputError("random_points works only in setup. In a behaviour, draw from ctx.rng within .bounds.")
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"random_points needs a whole number of points, 0 or more, not {n!r}.")
    return rng


def weights_of(weight: Any, columns: Columns, noun: str) -> np.ndarray:
    """A column's name or an array, as a weight for each row or edge."""
    try:
        values = np.asarray(getattr(columns, weight) if isinstance(weight, str) else weight)
    except AttributeError as error:
        raise InputError(str(error)) from None
    if values.dtype.kind not in "biuf" or values.shape != (len(columns),):
        raise InputError(
            f"weight= takes a column of numbers, or an array with one for each of {len(columns):,} {noun}s."
        )
    if not (fine := (values >= 0) & (values < np.inf)).all():
        place = int(fine.argmin())
        raise InputError(
            f"The weight of {noun} {place} is {values[place]}, and a weight is 0 or more. "
            "To count missing values as 0, pass np.nan_to_num(column)."
        )
    return values.astype(np.float64)


def deal(rng: np.random.Generator, n: int, weights: np.ndarray) -> np.ndarray:
    """`n` places among the weights, in random order. Each gets its share, rounded up or down."""
    running = np.cumsum(weights)
    if not running[-1] > 0:
        raise InputError("random_points has nowhere to put a point: every weight is 0.")
    return rng.permutation(np.searchsorted(running, (np.arange(1, n + 1) - rng.random()) / max(n, 1) * running[-1]))
