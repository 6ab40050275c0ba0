"""What a child inherits."""

import math

from dgsim_shared.modeling.editor_types import Context


def mutate(ctx: Context, trait: float, spread: float, low: float = -math.inf, high: float = math.inf) -> float:
    """A parent's trait plus normal noise whose standard deviation is `spread`.

    A value past `low` or `high` is mirrored back, so that children don't pile up on a limit.
    """
    if not low < high:
        raise ValueError("mutate needs low < high.")
    value = trait + ctx.rng.normal(0.0, spread)
    if math.isfinite(high - low) and not low <= value <= high:
        value = low + (value - low) % (2 * (high - low))
    return 2 * low - value if value < low else 2 * high - value if value > high else value
