"""log(x) = n * log(2) + log(c) + log(1 + r), where a table has c, and r is below 0.006.

1 / c has only eight bits, so r is exact. For an x on either side of 1 the first two terms come to exactly 0.
"""

import math

from dgsim_shared.maths.floats import (
    BITS_OF_ONE,
    FRACTION,
    Pair,
    bits_of,
    exact_sum,
    from_bits,
    head,
    ordered_sum,
    pair_at,
    times,
    two_to,
)
from dgsim_shared.maths.tables import LOG_CLOSE_TERMS, LOG_OF_TWO, LOG_TERMS, LOGS, PER_LN2, PER_LN10


def log(x: float) -> float:
    if not 0 < x < math.inf:
        return _at_an_edge(x)
    total, rest = _log(x)
    return total + rest


def log2(x: float) -> float:
    return times(close_log(x), PER_LN2)[0] if 0 < x < math.inf else _at_an_edge(x)


def log10(x: float) -> float:
    return times(close_log(x), PER_LN10)[0] if 0 < x < math.inf else _at_an_edge(x)


def log1p(x: float) -> float:
    if abs(x) < 1 / 256:
        return x + _bend(x)
    if not -1 < x < math.inf:
        return _at_an_edge(1 + x)
    whole, lost = exact_sum(1.0, x)
    total, rest = _log(whole)
    return total + (rest + lost / whole)


def close_log(x: float) -> Pair:
    """To about 66 bits, for a positive and finite x."""
    start, rest, r = _reduced(x)
    r_head, square = head(r), r * r
    total, lost = ordered_sum(start, r)
    total, also_lost = ordered_sum(total, -0.5 * r_head * r_head)
    a, b, c, d, e, f, g, h = LOG_CLOSE_TERMS
    higher = ((a + b * r) + square * (c + d * r)) + (square * square) * ((e + f * r) + square * (g + h * r))
    return ordered_sum(total, ((rest + lost) + (also_lost - 0.5 * (r - r_head) * (r + r_head))) + square * r * higher)


def log_of_pair(x: Pair) -> Pair:
    total, rest = close_log(x[0])
    return ordered_sum(total, rest + x[1] / x[0])


def _at_an_edge(x: float) -> float:
    return -math.inf if x == 0 else math.nan if x < 0 else x


def _log(x: float) -> Pair:
    start, rest, r = _reduced(x)
    total, lost = ordered_sum(start, r)
    return total, (rest + lost) + _bend(r)


def _bend(r: float) -> float:
    """log(1 + r) - r"""
    a, b, c, d, e, f = LOG_TERMS
    square = r * r
    return square * (a + b * r) + (square * square) * ((c + d * r) + square * (e + f * r))


def _reduced(x: float) -> tuple[float, float, float]:
    """n * log(2) + log(c) in two parts, and r."""
    bits = bits_of(x)
    if bits <= FRACTION:
        bits = bits_of(x * two_to(54)) - (54 << 52)
    n, row = float((bits >> 52) - 1023), ((bits & FRACTION) + (1 << 44)) >> 45
    mantissa, inverse = from_bits(bits & FRACTION | BITS_OF_ONE), float(LOGS[row, 2])
    first, second = pair_at(LOGS, row, 0)
    upper = head(mantissa)
    r = (upper * inverse - 1) + (mantissa - upper) * inverse
    return n * LOG_OF_TWO[0] + first, n * LOG_OF_TWO[1] + second, r
