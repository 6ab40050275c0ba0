"""`ctx.rng`: distributions over the running call's counter-based stream. Compiled and interpreted calls share them."""

import functools
import math
from collections.abc import Callable

import numpy as np

from dgsim_worker.kernels.frames import RANDOM
from dgsim_worker.kernels.hashing import GOLDEN, mixed
from dgsim_worker.kernels.jit import inlined, kernel, tight
from dgsim_worker.kernels.memory import words


@inlined
def _bits(address: int) -> np.uint64:
    frame = words(address)
    state = np.uint64(frame[RANDOM]) + GOLDEN
    frame[RANDOM] = np.int64(state)
    return mixed(state)


@tight
def random(address: int) -> float:
    return np.int64(_bits(address) >> np.uint64(11)) * 2.0**-53


@tight
def uniform(address: int, low: float, high: float) -> float:
    return low + (high - low) * random(address)


@tight
def integers(address: int, low: int, high: int, endpoint: int) -> int:
    high += endpoint != 0
    if high <= low:
        raise ValueError("rng.integers needs low < high")
    span = np.uint64(high) - np.uint64(low)
    while True:
        bits = _bits(address)
        drawn = bits % span
        if bits - drawn <= np.uint64(0) - span:  # else it fell in the last, partial, round of the span
            return low + np.int64(drawn)  # type: ignore[return-value]


@kernel
def normal(address: int, loc: float, scale: float) -> float:
    """Marsaglia's polar method."""
    if scale < 0:
        raise ValueError("rng.normal needs scale >= 0")
    while True:
        u, v = 2 * random(address) - 1, 2 * random(address) - 1
        squared = u * u + v * v
        if 0 < squared < 1:
            return loc + scale * u * math.sqrt(-2 * math.log(squared) / squared)


@kernel
def exponential(address: int, scale: float) -> float:
    if scale < 0:
        raise ValueError("rng.exponential needs scale >= 0")
    return scale * -math.log1p(-random(address))


@kernel
def gamma(address: int, shape: float, scale: float) -> float:
    """Marsaglia and Tsang's method."""
    if not (0 <= shape < math.inf) or scale < 0:
        raise ValueError("rng.gamma needs a finite shape >= 0 and scale >= 0")
    if shape == 0:
        return 0.0
    if shape < 1:
        scale *= random(address) ** (1 / shape)
        shape += 1
    d = shape - 1 / 3
    while True:
        x = normal(address, 0.0, 1.0)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log1p(-random(address)) <= x * x / 2 + d * (1 - v + math.log(v)):
            return d * v * scale


@kernel
def poisson(address: int, lam: float) -> int:
    """By multiplying uniforms when the mean is small, else by Hörmann's transformed rejection."""
    if not 0 <= lam <= 1e15:
        raise ValueError("rng.poisson needs lam from 0 to 1e15")
    if lam < 10:
        count, product, floor = 0, random(address), math.exp(-lam)
        while product > floor:
            count, product = count + 1, product * random(address)
        return count
    b = 0.931 + 2.53 * math.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = random(address) - 0.5, random(address)
        edge = 0.5 - abs(u)
        if edge < 0.013 and v >= edge:
            continue
        count = math.floor((2 * a / edge + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
        if count >= 0 and math.log(height) <= count * math.log(lam) - lam - math.lgamma(count + 1.0):
            return count


@functools.cache
def many(draw: Callable[..., float]) -> Callable[..., np.ndarray]:
    """`draw` with numpy's `size`."""
    dtype = np.int64 if draw in (integers, poisson) else np.float64

    def draw_many(address: int, size: int, arguments: tuple[float, ...]) -> np.ndarray:
        drawn = np.empty(size, dtype)
        for place in range(size):
            drawn[place] = draw(address, *arguments)
        return drawn

    draw_many.__qualname__ = f"many_{draw.__name__}"
    return kernel(draw_many)


@tight
def pick(address: int, count: int) -> int:
    if count == 0:
        raise IndexError("pick() found nobody to choose from. Check `len(...)` first.")
    return integers(address, 0, count, 0)
