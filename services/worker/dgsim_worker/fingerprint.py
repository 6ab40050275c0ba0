"""All that two workers must share to compute the same bits.

Compiled code and the engine do their own maths, so for them that is only the versions of dgsim and numba. The machine
joins in when a rule is interpreted, or when compiled code leaves some arithmetic to it.
"""

import array
import functools
import math
import sys
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
import xxhash
from numba.core import registry

from dgsim_shared.release import VERSION

_MATH = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp exp2 expm1 log log2 log10 log1p cbrt erf erfc"
_POINTS = np.arange(1, 4099) / 4099


def engine_version() -> str:
    return f"dgsim {VERSION}, numba {numba.__version__}"


def engine_of(fingerprint: str) -> str:
    """The part that is known without loading the model."""
    return ", ".join(fingerprint.split(", ")[:2])


def fingerprint(compiled: bool, runs_python: bool = False, calls_platform: bool = False) -> str:
    parts = [engine_version(), "compiled" if compiled else "interpreted"]
    if runs_python or calls_platform:
        parts.append(_python_and_its_maths())
    if calls_platform:
        parts.append(_processor_and_lapack())
    return ", ".join(parts)


@functools.cache
def _python_and_its_maths() -> str:
    """The last bits of the C library, of numpy's loops and of its BLAS each differ between builds and processors."""
    version = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    return f"{version}, numpy {np.__version__}, maths {_hash_of(*_math_results(), *_numpy_results())}"


@functools.cache
def _processor_and_lapack() -> str:
    """numba calls the LAPACK that scipy has. What fastmath gives depends on the processor's features."""
    import scipy.linalg

    processor = repr(registry.cpu_target.target_context.codegen().magic_tuple()).encode()
    results = [scipy.linalg.svdvals(_matrix(size)) for size in (3, 8, 24)]
    return f"scipy {scipy.__version__}, processor {_hash_of(processor, *results)}"


def _math_results() -> Iterator[Any]:
    points, large = _POINTS.tolist(), (99 * _POINTS).tolist()
    for name in _MATH.split():
        yield array.array("d", map(getattr(math, name), points))
    for function in (math.sin, math.exp, math.log):
        yield array.array("d", map(function, large))
    for pair_function in (math.pow, math.atan2):
        yield array.array("d", map(pair_function, large, points))


def _numpy_results() -> Iterator[Any]:
    for points in (_POINTS, _POINTS.astype(np.float32)):
        for name in _MATH.split():
            if hasattr(np, name):  # it has no erf
                yield getattr(np, name)(points)
        yield from (np.power(99 * points, points), np.arctan2(points, 0.3), np.hypot(points, 0.3))
        yield from (np.cumsum([points[:size] @ points[-size:] for size in range(1, 40)]), np.sum(points))
    for matrix in map(_matrix, (3, 8, 24)):
        yield from (matrix @ matrix, matrix @ matrix[0], np.linalg.inv(matrix))


def _matrix(size: int) -> np.ndarray:
    return np.sqrt(_POINTS[: size * size].reshape(size, size)) + np.eye(size)


def _hash_of(*results: Any) -> str:
    return xxhash.xxh32_hexdigest(b"".join(each if isinstance(each, bytes) else each.tobytes() for each in results))
