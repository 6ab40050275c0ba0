"""What numba would ask of BLAS, LAPACK and C's complex numbers, in plain loops that add in one order everywhere.

Each takes what numba's function of that job takes, less the letter that names the type of the numbers. A matrix lies
column after column, and `stride` is the distance between two. numba never scales a product, so the factors are unread.
"""

import math
from typing import Any

from dgsim_worker.kernels.jit import inlined

Numbers = Any
"""A pointer."""

_CONJUGATED, _AS_IT_IS = ord("c"), ord("n")
_LOWER_CASE = 32


def dot(conjugate: int, count: int, a: Numbers, b: Numbers, out: Numbers) -> int:
    out[0] = 0
    total = out[0]
    for place in range(count):
        total += (a[place].conjugate() if conjugate else a[place]) * b[place]
    out[0] = total
    return 0


def norm(count: int, vector: Numbers, step: int, out: Numbers) -> int:
    """As numpy's: the root of the dot product."""
    out[0] = 0
    total = out[0]
    for place in range(count):
        total += (vector[place * step].conjugate() * vector[place * step]).real
    out[0] = math.sqrt(total)
    return 0


@inlined
def _item(matrix: Numbers, stride: int, how: int, row: int, column: int) -> Any:
    if how | _LOWER_CASE == _AS_IT_IS:
        return matrix[row + column * stride]
    turned = matrix[column + row * stride]
    return turned.conjugate() if how | _LOWER_CASE == _CONJUGATED else turned


def matrix_by_vector(
    how: int, rows: int, columns: int, _: Numbers, a: Numbers, stride: int, x: Numbers, __: Numbers, out: Numbers
) -> int:
    if how | _LOWER_CASE != _AS_IT_IS:
        rows, columns = columns, rows
    for row in range(rows):
        out[row] = 0
        total = out[row]
        for column in range(columns):
            total += _item(a, stride, how, row, column) * x[column]
        out[row] = total
    return 0


def matrix_by_matrix(
    how_a: int, how_b: int, rows: int, columns: int, depth: int, _: Numbers,
    a: Numbers, a_stride: int, b: Numbers, b_stride: int, __: Numbers, out: Numbers, stride: int,
) -> int:  # fmt: skip
    for column in range(columns):
        for row in range(rows):
            out[row + column * stride] = 0
        for place in range(depth):
            factor = _item(b, b_stride, how_b, place, column)
            for row in range(rows):
                out[row + column * stride] += _item(a, a_stride, how_a, row, place) * factor
    return 0


@inlined
def factorize(size: int, _: int, a: Numbers, stride: int, pivots: Numbers) -> int:
    """A square matrix into L and U, with its rows swapped. Gives the first pivot that is 0, counting from 1."""
    for step in range(size):
        best, largest = step, -1.0
        for row in range(step, size):
            weight = abs(a[row + step * stride].real) + abs(a[row + step * stride].imag)
            if weight > largest:
                best, largest = row, weight
        pivots[step] = best + 1
        if largest == 0:
            return step + 1
        for start in range(0, size * stride, stride):
            a[start + step], a[start + best] = a[start + best], a[start + step]
        for row in range(step + 1, size):
            a[row + step * stride] /= a[step + step * stride]
            for start in range((step + 1) * stride, size * stride, stride):
                a[start + row] -= a[row + step * stride] * a[start + step]
    return 0


def solve(size: int, count: int, a: Numbers, stride: int, pivots: Numbers, b: Numbers, b_stride: int) -> int:
    singular = factorize(size, size, a, stride, pivots)
    if singular:
        return singular
    for start in range(0, count * b_stride, b_stride):
        for row in range(size):
            b[start + row], b[start + pivots[row] - 1] = b[start + pivots[row] - 1], b[start + row]
            for known in range(row):
                b[start + row] -= a[row + known * stride] * b[start + known]
        for row in range(size - 1, -1, -1):
            for known in range(row + 1, size):
                b[start + row] -= a[row + known * stride] * b[start + known]
            b[start + row] /= a[row + row * stride]
    return 0


def invert(size: int, a: Numbers, stride: int, pivots: Numbers) -> int:
    """After `factorize`: inverts U and L where they lie, multiplies them, and undoes the swaps."""
    for column in range(size):
        diagonal = a[column + column * stride]
        for row in range(column):
            total = a[row + row * stride] * a[row + column * stride]
            for place in range(row + 1, column):
                total += a[row + place * stride] * a[place + column * stride]
            a[row + column * stride] = -total / diagonal
        a[column + column * stride] = 1 / diagonal
        for row in range(column + 1, size):
            for place in range(column + 1, row):
                a[row + column * stride] += a[row + place * stride] * a[place + column * stride]
            a[row + column * stride] = -a[row + column * stride]
    for row in range(size):
        for column in range(size):
            total = a[row + column * stride] if column >= row else a[row + row * stride] * a[row + column * stride]
            for place in range(max(row, column) + 1, size):
                total += a[row + place * stride] * a[place + column * stride]
            a[row + column * stride] = total
    for column in range(size - 1, -1, -1):
        here, there = column * stride, (pivots[column] - 1) * stride
        for row in range(size):
            a[here + row], a[there + row] = a[there + row], a[here + row]
    return 0


def cholesky(_: int, size: int, a: Numbers, stride: int) -> int:
    """Into the upper triangle, the only one that numba asks for. Gives the first column that fails, counting from 1."""
    for column in range(size):
        for row in range(column + 1):
            rest = a[row + column * stride]
            for place in range(row):
                rest -= a[place + row * stride].conjugate() * a[place + column * stride]
            if row < column:
                a[row + column * stride] = rest / a[row + row * stride]
            elif rest.real > 0:
                a[row + column * stride] = math.sqrt(rest.real)
            else:
                return column + 1
    return 0


def complex_power(bases: Numbers, powers: Numbers, out: Numbers) -> None:
    """As Python's: by multiplying for a small whole power, and otherwise in polar form."""
    base, power, undefined = complex(bases[0]), complex(powers[0]), complex(math.nan, math.nan)
    if power.imag == 0 and abs(power.real) <= 100 and power.real == int(power.real):
        result, rest = 1 + 0j, abs(int(power.real))
        while rest:
            result, base, rest = result * base if rest & 1 else result, base * base, rest >> 1
        out[0] = result if power.real >= 0 else undefined if result == 0 else 1 / result
    elif base == 0:
        out[0] = undefined if power.imag != 0 or power.real < 0 else 0j
    else:
        size, angle = math.hypot(base.real, base.imag), math.atan2(base.imag, base.real)
        length, turn = math.pow(size, power.real), angle * power.real
        if power.imag != 0:
            length, turn = length / math.exp(angle * power.imag), turn + power.imag * math.log(size)
        out[0] = complex(length * math.cos(turn), length * math.sin(turn))
