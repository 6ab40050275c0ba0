"""The hyperbolic functions and their inverses, from their definitions, in pairs."""

import math

from dgsim_shared.maths.exponentials import LOST_BESIDE_ONE, OUT_OF_RANGE, close_exp, close_expm1
from dgsim_shared.maths.floats import NEGLIGIBLE, exact_product, exact_sum, over, plus, root, scaled, times
from dgsim_shared.maths.logarithms import close_log, log_of_pair
from dgsim_shared.maths.tables import LN2

_ONE = 1.0, 0.0
_LARGE = float(1 << 40)
"""Beyond this, 1 is lost beside x squared."""


def sinh(x: float) -> float:
    if not abs(x) >= NEGLIGIBLE:
        return x
    if abs(x) > LOST_BESIDE_ONE:
        return math.copysign(_half_exp(abs(x)), x)
    growth = close_expm1(abs(x))
    return math.copysign(plus(growth, over(growth, plus(growth, _ONE)))[0] / 2, x)


def cosh(x: float) -> float:
    if not abs(x) <= LOST_BESIDE_ONE:
        return _half_exp(abs(x))
    power = plus(close_expm1(abs(x)), _ONE)
    return plus(power, over(_ONE, power))[0] / 2


def tanh(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < LOST_BESIDE_ONE / 2:
        return math.copysign(1.0, x) if abs(x) > 1 else x
    growth = close_expm1(2 * abs(x))
    return math.copysign(over(growth, plus(growth, (2.0, 0.0)))[0], x)


def asinh(x: float) -> float:
    size = abs(x)
    if not NEGLIGIBLE <= size < math.inf:
        return x
    if size > _LARGE:
        return math.copysign(plus(close_log(size), LN2)[0], x)
    return math.copysign(log_of_pair(plus((size, 0.0), root(plus(exact_product(size, size), _ONE))))[0], x)


def acosh(x: float) -> float:
    if not 1 < x < math.inf:
        return 0.0 if x == 1 else math.nan if x < 1 else x
    if x > _LARGE:
        return plus(close_log(x), LN2)[0]
    return log_of_pair(plus((x, 0.0), root(times(exact_sum(x, -1.0), exact_sum(x, 1.0)))))[0]


def atanh(x: float) -> float:
    size = abs(x)
    if not NEGLIGIBLE <= size < 1:
        return x if size < 1 else x * math.inf if size == 1 else math.nan
    return math.copysign(log_of_pair(over(exact_sum(1.0, size), exact_sum(1.0, -size)))[0] / 2, x)


def _half_exp(x: float) -> float:
    if not x < OUT_OF_RANGE:
        return x + math.inf
    near_one, power = close_exp((x, 0.0))
    return scaled(near_one[0], power - 1)
