"""exp(x) = 2**(k / 128) * exp(r), where a table has the first factor, and r is at most half a step of log(2) / 128."""

import math

from dgsim_shared.maths.floats import Pair, exact_sum, head, nearest, ordered_sum, pair_at, polynomial, scaled, two_to
from dgsim_shared.maths.tables import EXP_CLOSE_TERMS, EXP_STEP, EXP_STEPS_PER_UNIT, EXP_TERMS, LN2, POWERS_OF_TWO

OUT_OF_RANGE = 750.0
"""Beyond this, exp is infinite or 0."""
LOST_BESIDE_ONE = 45.0
"""Beyond this, exp(-x) has no effect on a sum with 1."""


def exp(x: float) -> float:
    if not abs(x) < OUT_OF_RANGE:
        return beyond_range(x)
    steps, k = nearest(x * EXP_STEPS_PER_UNIT)
    return _from_step(k, (x - steps * EXP_STEP[0]) - steps * EXP_STEP[1])


def exp2(x: float) -> float:
    if not abs(x) < 1100:
        return beyond_range(x)
    steps, k = nearest(x * 128)
    return _from_step(k, (x - steps / 128) * LN2[0])


def expm1(x: float) -> float:
    if not abs(x) < LOST_BESIDE_ONE:
        return -1.0 if x < 0 else exp(x)
    return x if x == 0 else close_expm1(x)[0]


def beyond_range(x: float) -> float:
    return 0.0 if x < 0 else x + math.inf


def exp_of_sum(x: float, rest: float) -> float:
    """For an x in range, and a rest below 2**-14."""
    steps, k = nearest(x * EXP_STEPS_PER_UNIT)
    return _from_step(k, (x - steps * EXP_STEP[0]) + (rest - steps * EXP_STEP[1]))


def _from_step(k: int, r: float) -> float:
    first, second = pair_at(POWERS_OF_TWO, k & 127, 0)
    a, b, c, d = EXP_TERMS
    square = r * r
    growth = (r + square * (a + b * r)) + (square * square) * (c + d * r)
    return scaled(first + (second + (first + second) * growth), k >> 7)


def close_exp(x: Pair) -> tuple[Pair, int]:
    """To about 68 bits: a pair near 1, and the power of two that multiplies it."""
    first, second, third, power = _in_three_parts(x)
    total, lost = ordered_sum(first, second)
    return ordered_sum(total, lost + third), power


def close_expm1(x: float) -> Pair:
    """To about 60 bits, for an x below 700."""
    first, second, third, power = _in_three_parts((x, 0.0))
    scale = two_to(power)
    start, lost = exact_sum(first * scale, -1.0)
    total, also_lost = ordered_sum(start, second * scale)
    return ordered_sum(total, (lost + also_lost) + third * scale)


def _in_three_parts(x: Pair) -> tuple[float, float, float, int]:
    """Only the third, and smallest, is rounded."""
    steps, k = nearest(x[0] * EXP_STEPS_PER_UNIT)
    exact, small = x[0] - steps * EXP_STEP[0], x[1] - steps * EXP_STEP[1]
    r = exact + small
    r_head = head(r)
    rest = ((exact - r_head) + small) + r * r * polynomial(EXP_CLOSE_TERMS, r)
    first, second = pair_at(POWERS_OF_TWO, k & 127, 0)
    return first, first * r_head, (second + second * r_head) + (first + second) * rest, k >> 7
