"""Compiles a behaviour, with its helpers, into one loop over calls."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numba
from numba.core import errors

from dgsim_shared.caching import recent
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.bytecode_references import reached
from dgsim_worker.kernels.jit import compile_clock, is_stored, kernel, load_compiler, transient_kernel
from dgsim_worker.kernels.maths.libraries import depends_on_platform
from dgsim_worker.rules.compiler import recursion, side_by_side
from dgsim_worker.rules.compiler.code_keys import is_transient, loop_key
from dgsim_worker.rules.frame_layout import Layout

Loop = Callable[[int, int, int], None]
"""(frame address, first call, last call): makes the calls."""

_SIGNATURE = (numba.int64,) * 3

_loops = recent(1024)
"""LLVM never frees machine code, so a process that loaded a loop again for each run would grow without end."""
_met = set[str]()
"""The keys of the loops that this process has had, so that a sweep does not look on the disk for each run."""

behave: Any
arguments: Any
finish: Any


def _loop(frame: int, first: int, last: int) -> None:
    for call in range(first, last):
        behave(*arguments(frame, call))  # noqa: F821 - each copy of this function has its own
        finish(frame)  # noqa: F821


def compile_behaviors(behaviors: Sequence[tuple[str, FunctionType, Layout]]) -> list[Loop]:
    """The loop of each (title, function, layout). Of those that don't compile, the first is reported.

    One comes from the cache if the same code has met the same layout before. Parameters are data, not code.
    """
    recursion.adopt_limit()
    jobs, new = list[Callable[[], Loop]](), dict[Callable[[], object], int]()
    for title, function, layout in behaviors:
        key = loop_key(function, layout.identity())
        jobs.append(partial(_loops, key, partial(_compile, title, function, layout, key)))
        if key not in _met and not is_stored(_loop_in({}, key), _SIGNATURE):
            new[jobs[-1]] = sum(len(called.__code__.co_code) for called in reached(function))
        _met.add(key)
    if new:
        with compile_clock.running():
            load_compiler()
            side_by_side.attempt(sorted(new, key=new.__getitem__, reverse=True))
    return [job() for job in jobs]


@functools.lru_cache(1024)
def calls_platform(loop: Any) -> bool:
    """Whether some of its arithmetic is left to a library or a processor of this machine's."""
    return depends_on_platform(loop.overloads[_SIGNATURE].library)


def _loop_in(scope: dict[str, Any], key: str) -> Any:
    loop = FunctionType(_loop.__code__, {"__name__": __name__, **scope})
    loop.__qualname__ = f"loop_{key}"
    return transient_kernel(loop) if is_transient(key) else kernel(loop)


def _compile(title: str, function: FunctionType, layout: Layout, key: str) -> Loop:
    if is_stored(stored := _loop_in({}, key), _SIGNATURE):
        with contextlib.suppress(errors.TypingError):  # its file is damaged or gone, and it has nothing to call
            stored.compile(_SIGNATURE)
            return stored
    # A start with nothing to compile is spared the time that importing these takes.
    from dgsim_worker.rules.compiler.arguments import Arguments
    from dgsim_worker.rules.compiler.cloning import clone
    from dgsim_worker.rules.compiler.pipeline import Compiler
    from dgsim_worker.rules.compiler.refusals import reason
    from dgsim_worker.rules.compiler.scalars.programs import Program

    program = Program()
    while True:
        given = Arguments(layout)
        scope = {"arguments": given.maker(), "finish": given.finisher()}
        scope["behave"] = clone(function, key, Compiler(layout, program).jit, layout.handlers)
        scope["behave"].targetoptions["forceinline"] = True  # its helpers are left to LLVM, as they may be recursive
        compiled = _loop_in(scope, key)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", errors.NumbaWarning)
                compiled.compile(_SIGNATURE)
            return compiled
        except Exception as error:  # numba refuses unsupported code with many kinds of error
            if not program.begin_again():
                raise InputError(f"{title} does not compile. {reason(error, function)}") from error
