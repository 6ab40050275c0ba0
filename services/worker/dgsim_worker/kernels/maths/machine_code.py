"""Compiles our maths into one library, in which `sin` is the symbol `dgsim.sin`, and is called as C's would be."""

import functools
import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, overload, register_jitable

from dgsim_shared import maths
from dgsim_shared.maths import floats, gamma_function, sines
from dgsim_worker.kernels.maths.libraries import BitcodePipeline
from dgsim_worker.kernels.maths.redirection import PREFIX

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": BitcodePipeline,
}
_NOT_INLINED = sines.reduced_by_long_multiplication, gamma_function.close_lgamma
"""They are long, and rare or slow."""


def export_maths() -> None:
    """The library is this kernel's. Once that is loaded, the linker finds the symbols for all later code."""
    _define_all()


@intrinsic
def _define_all(_: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _show_numba_the_sources()
        for name in maths.__all__:
            function, double = getattr(maths, name), ir.DoubleType()
            count = function.__code__.co_argcount
            entry = ir.Function(builder.module, ir.FunctionType(double, [double] * count), PREFIX + name)
            body = ir.IRBuilder(entry.append_basic_block())
            body.ret(call_inline(context, body, function, (types.float64,) * count, entry.args))
        return context.get_dummy_value()

    return types.none(), write


def call_inline(context: Any, builder: Any, function: Any, takes: tuple[Any, ...], values: Sequence[Any]) -> Any:
    """From code that has C's convention, to a Python function that never raises."""
    dispatcher = numba.njit(forceinline=True, **_OPTIONS)(function)
    dispatcher.compile(takes)
    compiled = dispatcher.overloads[takes]
    context.add_linking_libs([compiled.library])
    return context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, values)[1]


@functools.cache
def _show_numba_the_sources() -> None:
    """Not on import, as nearly every process finds the library compiled."""
    casts = {floats.bits_of: _cast(types.float64, types.int64), floats.from_bits: _cast(types.int64, types.float64)}
    for module in [module for name, module in list(sys.modules.items()) if name.startswith(f"{maths.__name__}.")]:
        for function in vars(module).values():
            if function.__class__ is not FunctionType or function.__module__ != module.__name__:
                continue
            if function in casts:
                overload(function, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(casts[function])
            else:
                register_jitable(forceinline=function not in _NOT_INLINED, **_OPTIONS)(function)


def _cast(source: Any, target: Any) -> Callable[[Any], Any]:
    @intrinsic
    def cast(_: Any, value: Any) -> Any:
        return target(source), lambda context, builder, _, values: builder.bitcast(
            *values, context.get_value_type(target)
        )

    return lambda value: lambda value: cast(value)
