"""Compiles the package's own kernels into the package, so that a first run compiles only the user's functions.

The build runs `python -m dgsim_worker.precompile`. Run again, it compiles what has changed and deletes what is stale.
"""

import gc
import inspect
import itertools
import os
import subprocess
import sys
import typing
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from numba import types
from numba.core import codegen
from numba.extending import is_jitted

from dgsim_worker.kernels import call_checks, frames, hilbert_curve, jit, memory, ops, random_draws, spaces
from dgsim_worker.kernels.source_keys import key_of
from dgsim_worker.layers import clock_kernels
from dgsim_worker.layers.network import kernels as networks
from dgsim_worker.layers.opening import KINDS
from dgsim_worker.layers.polygons import kernels as polygons
from dgsim_worker.layers.raster import locating
from dgsim_worker.patch import whole_world  # noqa: F401 - it imports every op
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.compiler import arguments, layers, lowering, routine_libraries, side_by_side

_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}
_FLOATS, _LONGS, _TABLE = types.float64[::1], types.int64[::1], types.float64[:, ::1]
_FIXED_FLOATS, _FIXED_LONGS = _FLOATS.copy(readonly=True), _LONGS.copy(readonly=True)
_RASTERS = [(types.Array(cell, 2, "C", readonly=True), _FIXED_FLOATS) for cell in (types.float32, types.float64)]


def main() -> int:
    """numba chooses its processor when it is imported, so the work is done by a process that is told which."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"DGSIM_CACHE": str(jit.SHIPPED.parent), "NUMBA_DISABLE_INTEL_SVML": "1"}
    if jit.runs_portable_code(codegen.get_host_cpu_features()):
        environment |= {"NUMBA_CPU_NAME": jit.PORTABLE_CPU, "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-P", "-c", "from dgsim_worker.precompile import refresh; refresh()"]
    return subprocess.run(command, env=environment).returncode


def refresh() -> None:
    gc.set_threshold(100_000)  # numba makes so many objects that collecting them would slow all compiling
    jit.SHIPPED.mkdir(exist_ok=True)
    current = {key_of(path.parent) for path in jit.SHIPPED.parent.rglob("__init__.py")}
    for path in jit.SHIPPED.iterdir():
        if path.name.partition("-")[0] not in current or path.suffix != ".nbc":
            path.unlink(missing_ok=True)
    jit.load_maths()
    by_room = itertools.groupby(sorted(ops.ALL_OPS, key=_room_of), _room_of)
    jobs = [partial(_compile_ops, list(some)) for _, some in by_room]
    jobs += [partial(_compile, _of_layers), partial(_compile, _of_vocabulary), partial(_compile, _of_routines)]
    side_by_side.attempt(jobs)
    for job in jobs:
        job()


def _room_of(op: Any) -> str:
    return op.__module__.split(".")[1]


def _compile_ops(some: list[Any]) -> None:
    for op in some:
        ops.entry_of(op)


def _compile(kernels: Callable[[], Iterator[tuple[Any, tuple[Any, ...]]]]) -> None:
    for kernel, signature in kernels():
        kernel.compile(signature)


def _of_vocabulary() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    yield from _annotated(arguments, call_checks, frames, memory, random_draws, spaces)
    for name in vocabulary.methods_of(vocabulary.Draws):
        draw = getattr(random_draws, name)
        yield random_draws.many(draw), (types.int64, types.int64, types.Tuple(_takes(draw)[1:]))
    for vector in (_FLOATS, _FIXED_FLOATS):
        yield lowering._length, (vector,)
        yield lowering._element, (vector, types.int64)
    yield spaces._earth_points, (_FIXED_FLOATS, _FIXED_FLOATS, _FLOATS, _FLOATS, _FLOATS)
    yield ops.run_steps, (types.int64,) * 4
    yield hilbert_curve.hilbert, (_FLOATS, _FLOATS, _LONGS)


def _of_routines() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    return ((routine_libraries.holder_of(symbol), ()) for symbol in routine_libraries.ROUTINES)


def _of_layers() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    for name, kind in KINDS.items():
        for method in (each for each in vars(kind).values() if hasattr(each, "kernel")):
            numbers = [_NUMBERS[parameter.annotation] for parameter in method.takes]
            for stored in _RASTERS if name == "raster" else [(types.int64,)]:
                yield method.kernel, (*stored, *numbers)
                yield method.for_arrays, (types.Tuple(stored), types.Tuple([each[::1] for each in numbers]), _TABLE)
    yield from _annotated(networks)
    yield polygons.holds_each, (types.int64, _LONGS, _FLOATS, _FLOATS, types.boolean[::1])
    yield locating.locate, (_FIXED_FLOATS, _TABLE, _TABLE)
    yield locating.longest_cell, (_FIXED_FLOATS, _TABLE)
    yield locating.cell_areas, (_FIXED_FLOATS, _TABLE, _FLOATS)
    yield locating.refine_positions, (_FIXED_FLOATS, _TABLE, _TABLE)
    for raster in _RASTERS:
        yield locating.cell_numbers, (*raster, _TABLE, _LONGS)
    for column in (_FIXED_FLOATS, _FIXED_LONGS, types.Array(types.int32, 1, "C", readonly=True)):
        yield layers._element, (column, types.int64)
    for number, dimensions in itertools.product((types.float32, types.float64, types.int64), (2, 3)):
        yield layers._element, (types.Array(number, dimensions, "C", readonly=True), types.int64)
    yield from _annotated(clock_kernels)
    yield clock_kernels.place_now, (types.int64, _FIXED_FLOATS)


def _annotated(*modules: ModuleType) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The kernels that take only numbers and tuples of them, so that their annotations are their one signature."""
    for module in modules:
        for kernel in filter(is_jitted, vars(module).values()):
            if None not in (signature := _takes(kernel)):
                yield kernel, signature


def _takes(kernel: Any) -> tuple[Any, ...]:
    return tuple(_type_of(each.annotation) for each in inspect.signature(kernel.py_func).parameters.values())


def _type_of(annotation: Any) -> Any:
    if typing.get_origin(annotation) is not tuple:
        return _NUMBERS.get(annotation)
    parts = [_type_of(part) for part in typing.get_args(annotation)]
    return None if None in parts else types.Tuple(parts)


if __name__ == "__main__":
    sys.exit(main())
