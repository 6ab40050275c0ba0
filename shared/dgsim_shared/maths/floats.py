"""The bits of a float, and arithmetic on pairs: a number held as the sum of two floats, the second of them small."""

import math
import struct

import numpy as np

Pair = tuple[float, float]

FRACTION = (1 << 52) - 1
BITS_OF_ONE = 1023 << 52
NEGLIGIBLE = 1 / (1 << 27)
"""Below this, x squared is lost beside 1."""

_FLOAT, _WORD = struct.Struct("d"), struct.Struct("q")
_ROUNDER = float(3 << 51)
"""The floats around it are the whole numbers."""
_BITS_OF_ROUNDER = BITS_OF_ONE + (52 << 52) + (1 << 51)


def bits_of(x: float) -> int:
    return _WORD.unpack(_FLOAT.pack(x))[0]


def from_bits(bits: int) -> float:
    return _FLOAT.unpack(_WORD.pack(bits))[0]


def two_to(power: int) -> float:
    return from_bits((power + 1023) << 52)


def scaled(x: float, power: int) -> float:
    """x * 2**power for an x near 1, even if that overflows or is subnormal."""
    if -1000 < power < 1000:
        return x * two_to(power)
    return x * two_to(power >> 1) * two_to(power - (power >> 1))


def nearest(x: float) -> tuple[float, int]:
    """The whole number nearest to an x below 2**51, as a float and as an integer."""
    shifted = x + _ROUNDER
    return shifted - _ROUNDER, bits_of(shifted) - _BITS_OF_ROUNDER


def head(x: float) -> float:
    """The first 26 bits. Its product with another head, or with what that leaves, is exact."""
    return from_bits(bits_of(x) & -(1 << 27))


def pair_at(table: np.ndarray, row: int, column: int) -> Pair:
    return float(table[row, column]), float(table[row, column + 1])


def polynomial(terms: tuple[float, ...], x: float) -> float:
    """The lowest power comes first."""
    total = terms[len(terms) - 1]
    for power in range(len(terms) - 2, -1, -1):
        total = total * x + terms[power]
    return total


def polynomial_at(table: np.ndarray, row: int, column: int, x: float) -> float:
    """Its terms are the rest of the row."""
    total = 0.0
    for place in range(table.shape[1] - 1, column - 1, -1):
        total = total * x + float(table[row, place])
    return total


def exact_sum(a: float, b: float) -> Pair:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def ordered_sum(large: float, small: float) -> Pair:
    """`exact_sum`, if the first is 0 or has no lower exponent than the second."""
    total = large + small
    return total, small - (total - large)


def exact_product(a: float, b: float) -> Pair:
    product, a_head, b_head = a * b, head(a), head(b)
    a_rest, b_rest = a - a_head, b - b_head
    return product, ((a_head * b_head - product) + a_head * b_rest + a_rest * b_head) + a_rest * b_rest


def plus(a: Pair, b: Pair) -> Pair:
    total, lost = exact_sum(a[0], b[0])
    return ordered_sum(total, lost + (a[1] + b[1]))


def minus(a: Pair, b: Pair) -> Pair:
    return plus(a, (-b[0], -b[1]))


def times(a: Pair, b: Pair) -> Pair:
    product, lost = exact_product(a[0], b[0])
    return ordered_sum(product, lost + (a[0] * b[1] + a[1] * b[0]))


def over(a: Pair, b: Pair) -> Pair:
    quotient = a[0] / b[0]
    product, lost = exact_product(quotient, b[0])
    return ordered_sum(quotient, (((a[0] - product) - lost) + (a[1] - quotient * b[1])) / b[0])


def root(a: Pair) -> Pair:
    """Of a positive number."""
    first = math.sqrt(a[0])
    square, lost = exact_product(first, first)
    return ordered_sum(first, (((a[0] - square) - lost) + a[1]) * (0.5 / first))
