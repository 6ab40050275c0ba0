"""erf is a series near 0. Further out, erfc(x) is exp(-x**2) times a smooth function, which a table has in pieces."""

import math

from dgsim_shared.maths.exponentials import close_exp
from dgsim_shared.maths.floats import (
    Pair,
    bits_of,
    exact_product,
    from_bits,
    minus,
    ordered_sum,
    pair_at,
    plus,
    polynomial,
    polynomial_at,
    scaled,
    times,
    two_to,
)
from dgsim_shared.maths.tables import ERF_SLOPE, ERF_TERMS, ERFC_PIECES

_FIRST_PIECE = 0.25
_ERF_IS_ONE = 6.0
_ERFC_IS_ZERO = 28.0


def erf(x: float) -> float:
    if not abs(x) < _ERF_IS_ONE:
        return x if math.isnan(x) else math.copysign(1.0, x)
    if abs(x) < two_to(-900):  # the small part of a pair would underflow
        return math.copysign(_near_zero(x * two_to(200))[0] * two_to(-200), x)
    if abs(x) < _FIRST_PIECE:
        return _near_zero(x)[0]
    return math.copysign(_less_erfc(1.0, abs(x)), x)


def erfc(x: float) -> float:
    if not -_ERF_IS_ONE < x < _ERFC_IS_ZERO:
        return 2.0 if x < 0 else 0.0 if x > 0 else x
    if abs(x) < _FIRST_PIECE:
        return minus((1.0, 0.0), _near_zero(x))[0]
    if x < 0:
        return _less_erfc(2.0, -x)
    value, power = _tail(x)
    return scaled(value[0], power)


def _near_zero(x: float) -> Pair:
    first, second = times((x, 0.0), ERF_SLOPE)
    return ordered_sum(first, second + x * x * x * polynomial(ERF_TERMS, x * x))


def _less_erfc(whole: float, x: float) -> float:
    value, power = _tail(x)
    return minus((whole, 0.0), (value[0] * two_to(power), value[1] * two_to(power)))[0]


def _tail(x: float) -> tuple[Pair, int]:
    """erfc(x), as a pair and the power of two that multiplies it."""
    piece = bits_of(x) >> 50
    row, gap = piece - (bits_of(_FIRST_PIECE) >> 50), x - from_bits((2 * piece + 1) << 49)
    slope = plus(pair_at(ERFC_PIECES, row, 2), (gap * polynomial_at(ERFC_PIECES, row, 4, gap), 0.0))
    smooth = plus(pair_at(ERFC_PIECES, row, 0), times(slope, (gap, 0.0)))
    bell, power = close_exp(exact_product(-x, x))
    return times(smooth, bell), power
