"""atan(t) = atan(c) + atan((t - c) / (1 + t c)), where t is at most 1, and a table has c, a multiple of 1 / 64."""

import math

from dgsim_shared.maths.floats import (
    NEGLIGIBLE,
    Pair,
    exact_sum,
    head,
    nearest,
    ordered_sum,
    pair_at,
    root,
    times,
    two_to,
)
from dgsim_shared.maths.tables import ARCTANGENT_TERMS, ARCTANGENTS, PI


def atan(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < two_to(60):
        return math.copysign(PI[0] / 2, x) if abs(x) > 1 else x
    return math.copysign(_direction((abs(x), 0.0), (1.0, 0.0), False), x)


def atan2(y: float, x: float) -> float:
    up, across, is_behind = abs(y), abs(x), math.copysign(1.0, x) < 0
    if not (two_to(-400) < up < two_to(400) and two_to(-400) < across < two_to(400)):
        if math.isnan(x) or math.isnan(y):
            return math.nan
        if up == across == math.inf:
            up = across = 1.0
        elif up == 0 or across == math.inf or up * two_to(60) < across:
            return math.copysign(PI[0] if is_behind else 0.0 if up == 0 else up / across, y)
        elif up == math.inf or across * two_to(60) < up:
            return math.copysign(PI[0] / 2, y)
        scale = two_to(600 if up < 1 else -600)
        up, across = up * scale, across * scale
    return math.copysign(_direction((up, 0.0), (across, 0.0), is_behind), y)


def asin(x: float) -> float:
    if not NEGLIGIBLE <= abs(x) < 1:
        return x if abs(x) < 1 else x * (PI[0] / 2) if abs(x) == 1 else math.nan
    return math.copysign(_direction((abs(x), 0.0), _other_side(x), False), x)


def acos(x: float) -> float:
    if not abs(x) < 1:
        return 0.0 if x == 1 else PI[0] if x == -1 else math.nan
    return _direction(_other_side(x), (abs(x), 0.0), x < 0)


def _other_side(x: float) -> Pair:
    return root(times(exact_sum(1.0, -x), exact_sum(1.0, x)))


def _direction(up: Pair, across: Pair, is_behind: bool) -> float:
    """From 0 to pi. The sides are not negative, and are far from overflowing."""
    is_steep = up[0] > across[0]
    short, long = (across, up) if is_steep else (up, across)
    inverse, long_head = 1 / long[0], head(long[0])
    t = short[0] * inverse
    t_head = head(t)
    left = ((short[0] - t_head * long_head) - t_head * (long[0] - long_head)) + (short[1] - t * long[1])
    steps, row = nearest(t * 64)
    gap, t_rest, product = t_head - steps / 64, left * inverse, t * (steps / 64)
    u_rest = t_rest - (gap + t_rest) * (product / (1 + product))
    (a, b, c), u = ARCTANGENT_TERMS, gap + u_rest
    square = u * u
    known, known_rest = pair_at(ARCTANGENTS, row & 127, 0)
    total, lost = ordered_sum(known, gap)
    half_turns = 0.5 if is_steep else 1.0 if is_behind else 0.0
    sign = 1.0 if is_steep == is_behind else -1.0
    total, also_lost = ordered_sum(half_turns * PI[0], sign * total)
    rest = (lost + known_rest + u_rest) + (u * square) * ((a + b * square) + c * (square * square))
    return total + ((also_lost + half_turns * PI[1]) + sign * rest)
