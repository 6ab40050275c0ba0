"""Derives every constant, polynomial and table of `dgsim_shared.maths` with mpmath, and writes them to `tables.py`.

    python scripts/derive_maths_tables.py

Any change to what it writes changes results, and so needs a new version of dgsim.
"""

import itertools
import math
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mpmath as mp

TARGET = Path(__file__).parent.parent / "shared/dgsim_shared/maths/tables.py"
HEADER = '''"""Written by scripts/derive_maths_tables.py, which says what each of these is. Do not edit."""

import numpy as np

# fmt: off
'''

Row = tuple[float, ...]


def parts(value: Any, *widths: int) -> Row:
    """Floats with so many significant bits each, which add up to the value."""
    found = []
    for width in widths:
        with mp.workprec(width):
            part = +value
        found.append(float(part))
        value -= part
    return tuple(found)


def pair(value: Any) -> Row:
    return parts(value, 53, 53)


def on_lattice(value: Any) -> Row:
    """The first part is a multiple of 2**-42, so that sums of them up to 2**11 are exact."""
    first = mp.nint(value * 2**42) / 2**42
    return float(first), float(value - first)


def fit(function: Callable[[Any], Any], low: Any, high: Any, terms: int) -> list[Any]:
    """The polynomial that meets the function at Chebyshev's nodes, lowest power first."""
    low, high = mp.mpf(low), mp.mpf(high)
    nodes = [(low + high + (high - low) * mp.cos(mp.pi * (2 * k + 1) / (2 * terms))) / 2 for k in range(terms)]
    powers = mp.matrix([[node**power for power in range(terms)] for node in nodes])
    return list(mp.lu_solve(powers, mp.matrix([function(node) for node in nodes])))


def series(term: Callable[[int], Any], low: Any, high: Any, terms: int) -> Row:
    """A `fit` to the power series with these coefficients."""
    return tuple(map(float, fit(lambda x: mp.fsum(term(n) * x**n for n in range(60)), low, high, terms)))


def exponentials() -> Iterator[tuple[str, Any]]:
    step = mp.ln2 / 128
    yield "LN2", pair(+mp.ln2)
    yield "EXP_STEPS_PER_UNIT", float(1 / step)
    yield "EXP_STEP", parts(step, 35, 53)
    # (exp(r) - 1 - r) / r**2, over half a step and a little more
    yield "EXP_TERMS", series(lambda n: 1 / mp.factorial(n + 2), -step * 0.52, step * 0.52, 4)
    yield "EXP_CLOSE_TERMS", series(lambda n: 1 / mp.factorial(n + 2), -step * 0.52, step * 0.52, 6)
    yield "POWERS_OF_TWO", [parts(mp.exp(step * j), 26, 53) for j in range(128)]


def logarithms() -> Iterator[tuple[str, Any]]:
    yield "LOG_OF_TWO", on_lattice(+mp.ln2)
    yield "PER_LN2", pair(1 / mp.ln2)
    yield "PER_LN10", pair(1 / mp.ln10)
    yield "THIRD", pair(mp.mpf(1) / 3)
    # (log(1 + r) - r) / r**2, and (log(1 + r) - r + r**2 / 2) / r**3
    yield "LOG_TERMS", series(lambda n: mp.mpf(-1) ** (n + 1) / (n + 2), -0.006, 0.006, 6)
    yield "LOG_CLOSE_TERMS", series(lambda n: mp.mpf(-1) ** n / (n + 3), -0.006, 0.006, 8)
    # For each 1 + j / 128, its inverse to eight bits, and the logarithm of what that is exactly the inverse of
    inverses = [mp.nint(mp.mpf(256 * 128) / (128 + j)) / 256 for j in range(129)]
    yield "LOGS", [(*on_lattice(-mp.log(inverse)), float(inverse)) for inverse in inverses]


def angles() -> Iterator[tuple[str, Any]]:
    step = mp.pi / 64
    yield "PI", pair(+mp.pi)
    yield "ANGLE_STEPS_PER_RADIAN", float(1 / step)
    yield "ANGLE_STEP", parts(step, 33, 33, 53)
    # (sin(r) - r) / r**3 and (cos(r) - 1) / r**2, in r**2
    reach = (step * 0.501) ** 2
    yield "SINE_TERMS", series(lambda n: (-1) ** (n + 1) / mp.factorial(2 * n + 3), 0, reach, 3)
    yield "COSINE_TERMS", series(lambda n: (-1) ** (n + 1) / mp.factorial(2 * n + 2), 0, reach, 4)
    yield "SINES", [parts(mp.sinpi(mp.mpf(j) / 64), 26, 53) for j in range(128)]
    # The digits of 1 / (2 pi) in base 2**24, after the four zeros that stand before the point
    with mp.workprec(1400):
        digits = [int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 24 * place))) % 2**24 for place in range(-3, 53)]
    yield "TURN_DIGITS", [(digit,) for digit in digits]
    # (atan(u) - u) / u**3, in u**2
    yield "ARCTANGENT_TERMS", series(lambda n: mp.mpf(-1) ** (n + 1) / (2 * n + 3), 0, (1.001 / 128) ** 2, 3)
    yield "ARCTANGENTS", [pair(mp.atan(mp.mpf(j) / 64)) for j in range(65)]


def error_functions() -> Iterator[tuple[str, Any]]:
    slope = 2 / mp.sqrt(mp.pi)
    yield "ERF_SLOPE", pair(slope)
    # (erf(x) - slope * x) / x**3, in x**2
    yield "ERF_TERMS", series(lambda n: slope * (-1) ** (n + 1) / mp.factorial(n + 1) / (2 * n + 3), 0, 1 / 16, 8)
    # erfc(x) * exp(x**2) about the middle of each quarter of an octave, from 1/4 to 28. Two terms are pairs.
    rows = []
    for octave, quarter in itertools.islice(itertools.product(range(-2, 5), range(4)), 27):
        half = mp.ldexp(1, octave - 3)
        middle = half * (9 + 2 * quarter)
        terms = fit(lambda d, c=middle: mp.erfc(c + d) * mp.exp((c + d) ** 2), -half, half, 15)  # type: ignore[misc]
        rows.append((*pair(terms[0]), *pair(terms[1]), *map(float, terms[2:])))
    yield "ERFC_PIECES", rows


def gamma_functions() -> Iterator[tuple[str, Any]]:
    def beyond_stirling(inverse_square: Any) -> Any:
        x = 1 / mp.sqrt(inverse_square)
        return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2 - 1 / (12 * x)) * x**3

    yield "LOG_OF_PI", pair(mp.log(mp.pi))
    yield "STIRLING_CONSTANT", pair((mp.log(2 * mp.pi) - 1) / 2)
    yield "TWELFTH", pair(mp.mpf(1) / 12)
    yield "STIRLING_TERMS", tuple(map(float, fit(beyond_stirling, 0, 1 / 100, 8)))
    # Each zero of lgamma in three parts, and Taylor's series there. Its first term is a pair.
    rows = []
    for zero in zeros_of_lgamma():
        terms = [derivative_of_lgamma(order, zero) / mp.factorial(order) for order in range(1, 12)]
        rows.append((*parts(zero, 53, 53, 53), *pair(terms[0]), *map(float, terms[1:])))
    yield "LGAMMA_ZEROS", rows


def zeros_of_lgamma() -> Iterator[Any]:
    """1, 2, and one to each side of every pole from -3 on, for as long as a float lies about as near to the pole."""
    yield from (mp.mpf(2), mp.mpf(1))
    for pole in itertools.count(2):
        if 2 / mp.factorial(pole) < math.ulp(pole) / 2:
            return
        for side in (1, -1) if pole > 2 else (-1,):
            near, far = mp.mpf(2) ** -70, mp.mpf(0.5)
            for _ in range(mp.mp.prec):
                middle = mp.sqrt(near * far)
                near, far = (middle, far) if abs(mp.gamma(side * middle - pole)) > 1 else (near, middle)
            yield side * near - pole


def derivative_of_lgamma(order: int, x: Any) -> Any:
    """By way of x + 20, where the polygamma function is quick."""
    poles = mp.fsum((x + k) ** -order for k in range(20))
    return mp.psi(order - 1, x + 20) + (-1) ** order * mp.factorial(order - 1) * poles


def written(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{name} = {value!r}\n"
    is_table = isinstance(value, list)
    numbers = ", ".join(map(repr, itertools.chain(*value) if is_table else value))
    if len(line := f"{name} = {numbers}") <= 120:
        return f"{line}\n"
    body = textwrap.fill(f"{numbers},", 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    if not is_table:
        return f"{name} = (\n{body}\n)\n"
    return f"{name} = np.array((\n{body}\n)){f'.reshape(-1, {len(value[0])})' if len(value[0]) > 1 else ''}\n"


def source() -> str:
    with mp.workprec(320):
        groups = exponentials, logarithms, angles, error_functions, gamma_functions
        return HEADER + "\n".join("".join(itertools.starmap(written, group())) for group in groups)


if __name__ == "__main__":
    TARGET.write_text(source())
