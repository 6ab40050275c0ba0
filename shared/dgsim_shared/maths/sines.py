"""sin(a + r) = sin(a) cos(r) + cos(a) sin(r), where a table has a, a multiple of pi / 64, and r is within half that."""

import math

from dgsim_shared.maths.floats import (
    FRACTION,
    NEGLIGIBLE,
    Pair,
    bits_of,
    exact_sum,
    head,
    nearest,
    ordered_sum,
    over,
    pair_at,
    plus,
    times,
    two_to,
)
from dgsim_shared.maths.tables import (
    ANGLE_STEP,
    ANGLE_STEPS_PER_RADIAN,
    COSINE_TERMS,
    PI,
    SINE_TERMS,
    SINES,
    TURN_DIGITS,
)

Angle = tuple[int, float, float, float]
"""The number of steps; r; and r more closely, as a head and a rest."""

_RIGHT_ANGLE = 32
_MODERATE = 50_000.0
"""Below 2**20 steps, whose products with the first two parts of a step are exact."""
_DIGIT = (1 << 24) - 1


def sin(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < math.inf:
        return x if abs(x) < 1 else math.nan
    total, rest = _sine(_reduced(x), 0)
    return total + rest


def cos(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < math.inf:
        return 1.0 if abs(x) < 1 else math.nan
    total, rest = _sine(_reduced(x), _RIGHT_ANGLE)
    return total + rest


def tan(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < math.inf:
        return x if abs(x) < 1 else math.nan
    angle = _reduced(x)
    sine, cosine = _sine(angle, 0), _sine(angle, _RIGHT_ANGLE)
    return over(ordered_sum(sine[0], sine[1]), ordered_sum(cosine[0], cosine[1]))[0]


def close_sine_of_half_turns(x: float) -> Pair:
    """sin(pi * x) to about 63 bits, for an x from 0 to 1."""
    steps, k = nearest(x * 64)
    total, rest = _sine(_angle(k, times((x - steps / 64, 0.0), PI)), 0)
    return ordered_sum(total, rest)


def _sine(angle: Angle, further: int) -> Pair:
    k, r, r_head, r_rest = angle
    sine, sine_rest = pair_at(SINES, (k + further) & 127, 0)
    cosine, cosine_rest = pair_at(SINES, (k + further + _RIGHT_ANGLE) & 127, 0)
    total, lost = ordered_sum(sine, cosine * r_head)
    (a, b, c), (d, e, f, g), square = SINE_TERMS, COSINE_TERMS, r * r
    odd = ((cosine + cosine_rest) * r * square) * ((a + b * square) + c * (square * square))
    even = ((sine + sine_rest) * square) * ((d + e * square) + (square * square) * (f + g * square))
    return total, (lost + (sine_rest + (cosine * r_rest + cosine_rest * r))) + (odd + even)


def _reduced(x: float) -> Angle:
    if abs(x) < _MODERATE:
        steps, k = nearest(x * ANGLE_STEPS_PER_RADIAN)
        first, second, third = x - steps * ANGLE_STEP[0], steps * ANGLE_STEP[1], steps * ANGLE_STEP[2]
        r = (first - second) - third
        if abs(r) >= NEGLIGIBLE:  # else too much has cancelled
            r_head = head(r)
            return k, r, r_head, ((first - r_head) - second) - third
    k, r, r_head, r_rest = reduced_by_long_multiplication(abs(x))
    return (k, r, r_head, r_rest) if x > 0 else (-k, -r, -r_head, -r_rest)


def reduced_by_long_multiplication(x: float) -> Angle:
    """For any x over half a step. Of x / (2 pi), in base 2**24, only eight digits after the point are worked out."""
    bits = bits_of(x)
    place, shift = divmod((bits >> 52) - 1075, 24)
    mantissa = bits & FRACTION | 1 << 52
    low = (mantissa & _DIGIT) << shift
    high = (mantissa >> 24 << shift) + (low >> 24)
    digits = low & _DIGIT, high & _DIGIT, high >> 24 & _DIGIT, high >> 48
    carried = first = second = third = fourth = 0
    for column in range(8, 0, -2):
        lower = carried + _column(digits, place + column)
        upper = (lower >> 24) + _column(digits, place + column - 1)
        carried = upper >> 24
        first, second, third, fourth = (upper & _DIGIT) << 24 | lower & _DIGIT, first, second, third
    k = (first + (1 << 40)) >> 41
    turns = exact_sum((first - (k << 41)) * two_to(-48), second * two_to(-96))
    turns = plus(turns, (third * two_to(-144), fourth * two_to(-192)))
    return _angle(k, times(turns, (2 * PI[0], 2 * PI[1])))


def _column(digits: tuple[int, int, int, int], place: int) -> int:
    total = 0
    for step in range(4):
        total += digits[step] * int(TURN_DIGITS[place + step + 3])
    return total


def _angle(k: int, r: Pair) -> Angle:
    r_head = head(r[0])
    return k, r[0], r_head, (r[0] - r_head) + r[1]
