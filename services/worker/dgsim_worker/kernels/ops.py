"""Ops, which are the engine's compiled steps, and the one loop that runs a list of them.

An op takes a struct and two numbers. It is compiled by itself and called by its address, as a user's rule is, so no
op is compiled again inside another. One that threads can share takes its `part` of so many `parts`.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from dgsim_worker.kernels import jit
from dgsim_worker.kernels.memory import at, words
from dgsim_worker.kernels.structs import type_of

Op = Callable[[Any, int, int], None]
OP, SUBJECT, SPENT_NS, STEP_WORDS = range(4)

ALL_OPS: list[Any] = []

_WORD = ir.IntType(64)


def op(function: Op) -> Op:
    ALL_OPS.append(jit._dispatcher(function, _nrt=False, no_cpython_wrapper=True))
    return ALL_OPS[-1]


@functools.cache
def entry_of(function: Any) -> int:
    """The address of an op, or of a rule's loop, which is compiled or loaded if need be."""
    signature = type_of(next(iter(function.py_func.__annotations__.values()), int)), types.int64, types.int64
    function.compile(signature)
    compiled = function.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
"""A Python function for `call_back`. ctypes drops whatever it raises."""


@intrinsic
def call_back(_: Any, entry: Any, first: Any, second: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [_WORD] * 2).as_pointer()), values[1:])
        return context.get_dummy_value()

    return types.none(*[types.int64] * 3), write


@intrinsic
def invoke(_: Any, entry: Any, subject: Any, first: Any, second: Any) -> Any:
    """What it raises passes on."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, takes = context.call_conv, [types.int64] * 3
        callee = builder.inttoptr(values[0], convention.get_function_type(types.none, takes).as_pointer())
        result = cgutils.alloca_once(builder, callee.type.pointee.args[0].pointee)
        failure = cgutils.alloca_once(builder, callee.type.pointee.args[1].pointee)
        code = builder.call(callee, [result, failure, *values[1:]])
        status = convention._get_return_status(builder, code, builder.load(failure))
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(*[types.int64] * 4), write


@intrinsic
def now_ns(_: Any) -> Any:
    """`time.perf_counter_ns`, through the call of Python's that needs no GIL."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if sys.version_info < (3, 13):
            clock = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_WORD, []), "_PyTime_GetPerfCounter")
            return builder.call(clock, [])
        kind, time = ir.FunctionType(ir.IntType(32), [_WORD.as_pointer()]), cgutils.alloca_once(builder, _WORD)
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "PyTime_PerfCounterRaw"), [time])
        return builder.load(time)

    return types.int64(), write


@jit.inlined
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    return count * part // parts, count * (part + 1) // parts


@jit.kernel
def run_steps(address: int, count: int, part: int, parts: int) -> None:
    before = now_ns()
    for place in range(count):
        step = at(words(address), place * STEP_WORDS)
        invoke(step[OP], step[SUBJECT], part, parts)
        if part == 0:
            now = now_ns()
            step[SPENT_NS], before = step[SPENT_NS] + now - before, now
