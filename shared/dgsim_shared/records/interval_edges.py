"""Which interval a time belongs to, when floats can't hold it or the edge exactly: 3 * 0.1 is more than 0.3."""

ROUNDING = 2.0**-46
"""The share of a time that a hundred roundings can add up to."""
_MOST_DRIFT = 1e-8
"""In intervals. So few times fall this near an edge by chance that events at random times keep their intervals."""


def due_before(interval: int, dt: float) -> float:
    """An event at this time or later is on the interval's far edge, or beyond it, and waits for a later interval.

    A handler that schedules itself `dt` later rounds once in each interval, unless `dt` is a short binary fraction.
    """
    edge = interval + 1
    drift = min(edge * edge * 2.0**-53, _MOST_DRIFT) if dt * 2**20 % 1 else 0.0
    return (edge - min(edge * ROUNDING + drift, 0.5)) * dt
