"""How this package calls numba: where compiled code is cached, and how long compiling has taken."""

import contextlib
import functools
import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.cpython.hashing  # cached code may need the symbols that this defines
import platformdirs
import xxhash
from llvmlite import ir
from numba.core import caching, cgutils, compiler, event, serialize, types
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable

from dgsim_shared.release import VERSION

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function on its first call. It releases the GIL, and is cached on disk. Never fastmath: one answer."""
    return _dispatcher(function, _nrt=True, forceinline=False)


def tight(function: F) -> F:
    """A `kernel` that makes no array, and that compiled callers inline.

    So it counts no references. numba otherwise does, with two atomic calls, each time an array is passed to a helper.
    """
    return _dispatcher(function, _nrt=False, forceinline=True)


def _dispatcher(function: F, **options: bool) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher._cache = _DiskCache(f"{function.__module__}.{function.__qualname__}")
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """Let compiled code call a small function, which stays plain Python for everyone else."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


def rare(condition: bool) -> bool:
    """Has LLVM branch on the condition, where it would otherwise compute both outcomes every time."""
    return condition


@intrinsic
def _expect_false(_: Any, condition: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flag = values[0].type
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1")
        return builder.call(expect, [values[0], flag(0)])

    return types.boolean(types.boolean), write


overload(rare, inline="always")(lambda condition: lambda condition: _expect_false(condition))


@functools.cache
def cache_folder() -> Path:
    """Named by the engine's compiled sources, so that a change to any of them starts afresh."""
    package = Path(__file__).parent.parent
    sources = [path.read_bytes() for path in sorted(package.rglob("*.py"))]
    name = xxhash.xxh3_64_hexdigest(repr((sources, VERSION, numba.__version__, sys.version)).encode())
    return Path(os.environ.get("DGSIM_CACHE") or platformdirs.user_cache_dir("dgsim")) / name


class _DiskCache(caching.NullCache):
    """One file for each function, signature and processor.

    numba's own cache numbers a function's files through a shared index, so two workers that compile different
    signatures at once can leave one's machine code under the other's name.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            saved = pickle.loads(self._path(signature, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        rtsys.initialize(context)  # all that loaded code needs of `context.refresh`, which imports half of scipy
        return compiler.CompileResult._rebuild(context, *saved)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds an address in this process, such as a large array's
            return
        path = self._path(signature, result.target_context)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # without a cache the next start is slower, and no less right
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            draft.write_bytes(serialize.dumps(result._reduce()))
            draft.replace(path)

    def _path(self, signature: Any, context: Any) -> Path:
        variant = xxhash.xxh3_128_hexdigest(repr((self._name, signature, context.codegen().magic_tuple())).encode())
        return cache_folder() / f"{variant}.nbc"


class _CompileClock(event.Listener, threading.local):
    """Adds up the time that the current thread has spent compiling. Loading from the cache does not count."""

    seconds = 0.0
    _depth = 0

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self.seconds -= time.perf_counter()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter()


compile_clock = _CompileClock()
event.register("numba:compile", compile_clock)
loading_clock = _CompileClock()
"""This one also runs while code is loaded from the cache, or another thread's compiling is waited for."""
event.register("numba:compiler_lock", loading_clock)
