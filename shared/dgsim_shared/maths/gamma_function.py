"""log |gamma(x)| by Stirling's series from 10 up, by gamma(x + 1) = x gamma(x) below, and by reflection below 0."""

import math

from dgsim_shared.maths.exponentials import OUT_OF_RANGE, beyond_range, exp_of_sum
from dgsim_shared.maths.floats import (
    Pair,
    exact_sum,
    minus,
    over,
    pair_at,
    plus,
    polynomial,
    polynomial_at,
    times,
    two_to,
)
from dgsim_shared.maths.logarithms import close_log, log, log_of_pair
from dgsim_shared.maths.sines import close_sine_of_half_turns
from dgsim_shared.maths.tables import LGAMMA_ZEROS, LOG_OF_PI, STIRLING_CONSTANT, STIRLING_TERMS, TWELFTH

_TINY = 1 / (1 << 70)
"""Below this, gamma(x) is 1 / x."""
_ALL_WHOLE = float(1 << 52)


def gamma(x: float) -> float:
    if abs(x) < _TINY:
        return math.copysign(math.inf, x) if x == 0 else 1 / x
    if not x < 172:
        return x + math.inf
    if _is_pole(x):
        return math.nan
    first, second = close_lgamma(x)
    size = exp_of_sum(first, second) if abs(first) < OUT_OF_RANGE else beyond_range(first)
    return -size if x < 0 and int(-x) & 1 == 0 else size


def lgamma(x: float) -> float:
    if abs(x) < _TINY:
        return -log(abs(x))
    if _is_pole(x):
        return math.inf
    if not x < two_to(100):  # the other terms are lost, and x is scaled down so that only the result can overflow
        if not x < math.inf:
            return x
        return times(minus(close_log(x), (1.0, 0.0)), (x * two_to(-50), 0.0))[0] * two_to(50)
    result = close_lgamma(x)[0]
    return result if abs(result) > 1 / 64 else _near_a_zero(x)


def close_lgamma(x: float) -> Pair:
    """Its error is about 2**-63, however small it is itself."""
    size = abs(x)
    z, product, steps = (size, 0.0), (1.0, 0.0), 0.0
    while z[0] < 10:
        product, steps = times(product, z), steps + 1
        z = exact_sum(size, steps)
    value = _stirling(z)
    if steps > 0:
        value = minus(value, log_of_pair(product))
    if x > 0:
        return value
    wave = times(close_sine_of_half_turns(size - int(size)), (size, 0.0))
    return minus(minus(LOG_OF_PI, log_of_pair(wave)), value)


def _is_pole(x: float) -> bool:
    return x < 0 and (x <= -_ALL_WHOLE or x == int(x))


def _stirling(z: Pair) -> Pair:
    main = times(plus(z, (-0.5, 0.0)), plus(log_of_pair(z), (-1.0, 0.0)))
    inverse = 1 / z[0]
    higher = inverse * inverse * inverse * polynomial(STIRLING_TERMS, inverse * inverse)
    return plus(main, plus(STIRLING_CONSTANT, plus(over(TWELFTH, z), (higher, 0.0))))


def _near_a_zero(x: float) -> float:
    row = 0
    for other in range(1, len(LGAMMA_ZEROS)):
        if abs(x - LGAMMA_ZEROS[other, 0]) < abs(x - LGAMMA_ZEROS[row, 0]):
            row = other
    gap = minus((x - float(LGAMMA_ZEROS[row, 0]), 0.0), pair_at(LGAMMA_ZEROS, row, 1))
    slope = plus(pair_at(LGAMMA_ZEROS, row, 3), (gap[0] * polynomial_at(LGAMMA_ZEROS, row, 5, gap[0]), 0.0))
    return times(slope, gap)[0] + 0.0
