"""How this package calls numba: where compiled code is cached, and how long compiling has taken."""

import contextlib
import functools
import inspect
import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.cpython.hashing  # cached code may need the symbols that this defines
import platformdirs
import xxhash
from llvmlite import ir
from numba.core import caching, cgutils, codegen, compiler, compiler_lock, event, registry, serialize, sigutils, types
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable

from dgsim_shared.errors import InputError
from dgsim_worker.kernels.cache_pruning import prune
from dgsim_worker.kernels.maths import libraries, machine_code, redirection
from dgsim_worker.kernels.source_keys import key_of

if numba.config.DISABLE_JIT:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, and dgsim's own engine needs numba. Unset it. "
        "To run your behaviours as plain Python, pass --no-compile, or compiled=False."
    )

F = TypeVar("F", bound=Callable[..., Any])

SHIPPED = Path(__file__).parent.parent / "machine-code"
"""What `dgsim_worker.precompile` made when the package was built."""
PORTABLE_CPU = "x86-64-v3"
_PORTABLE_FEATURES = (
    "64bit avx avx2 bmi bmi2 cmov crc32 cx16 cx8 f16c fma fxsr lzcnt mmx movbe popcnt sahf "
    "sse sse2 sse3 sse4.1 sse4.2 ssse3 xsave"
)
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "DEBUG_JIT", "DEBUG_NRT")
"""Those of numba's that change the code that it makes."""


def kernel(function: F) -> F:
    """Compile a function on its first call. It releases the GIL, and is cached on disk. Never fastmath: one answer."""
    return _dispatcher(function, _nrt=True, forceinline=False)


def transient_kernel(function: F) -> F:
    """A `kernel` that is never stored."""
    dispatcher: Any = kernel(function)
    dispatcher._cache = caching.NullCache()
    return cast(F, dispatcher)


def tight(function: F) -> F:
    """A `kernel` that makes no array, and that compiled callers inline.

    So it counts no references. numba otherwise does, with two atomic calls, each time an array is passed to a helper.
    """
    return _dispatcher(function, _nrt=False, forceinline=True)


def _dispatcher(function: F, **options: bool) -> F:
    pipeline = functools.partial(libraries.KernelPipeline, load_maths)
    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=pipeline, **options)
    dispatcher = jit(function)
    with contextlib.suppress(OSError):  # without its sources, nothing could tell that stored code was stale
        dispatcher._cache = _DiskCache(function)
    return cast(F, dispatcher)


@functools.cache
def load_maths() -> Any:
    """Our maths is called by name, so it must be loaded before any machine code that calls it."""
    holder: Any = _dispatcher(machine_code.export_maths, _nrt=False, no_cpython_wrapper=True)
    holder.compile(())
    return holder


def is_stored(dispatcher: Any, signature: Any) -> bool:
    cache = dispatcher._cache
    return isinstance(cache, _DiskCache) and any(map(os.path.exists, cache.places(signature, dispatcher.targetctx)))


def has_mutual_calls(library: Any) -> bool:
    """Functions that call each other do so through addresses in this process, of machine code of their own."""
    return any(each.name.startswith(codegen.RuntimeLinker.PREFIX) for each in library._final_module.global_variables)


def load_compiler() -> None:
    """What numba does before it first compiles, less importing `scipy.linalg` only to see that it is there."""
    from numba.np import linalg

    with compiler_lock.global_compiler_lock:
        check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
        try:
            from numba.np import arraymath
        finally:
            linalg.ensure_blas = check
        arraymath.ensure_blas = check
        registry.cpu_target.target_context.refresh()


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
    return Path(os.environ.get("DGSIM_CACHE") or platformdirs.user_cache_dir("dgsim")) / SHIPPED.name


def runs_portable_code(features: str) -> bool:
    """Whether a processor with these features, as LLVM lists them, has all those of `PORTABLE_CPU`."""
    return {f"+{name}" for name in _PORTABLE_FEATURES.split()} <= set(features.split(","))


class _DiskCache(caching.NullCache):
    """One file for each function, signature and processor: in the package if it came compiled, or else in the cache.

    numba's own cache numbers a function's files through a shared index, so two workers that compile different
    signatures at once can leave one's machine code under the other's name.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = key_of(Path(inspect.getfile(sys.modules[function.__module__])).parent)

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self.places(signature, context):
            try:
                saved = pickle.loads(stored := path.read_bytes())
            except Exception:  # it is missing, or damaged, which pickle reports with many kinds of error
                continue
            if redirection.PREFIX.encode() in stored and not self._name.startswith(machine_code.__name__):
                load_maths()
            rtsys.initialize(context)  # all that loaded code needs of `context.refresh`, which is slow
            return compiler.CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals or has_mutual_calls(result.library):
            return  # it holds an address in this process, such as a large array's
        path = self.places(signature, result.target_context)[-1]
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # without a cache the next start is slower, and no less right
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            draft.write_bytes(serialize.dumps(result._reduce()))
            draft.replace(path)
            if path.parent.resolve() != SHIPPED.resolve():
                prune(path.parent)

    def places(self, signature: Any, context: Any) -> list[Path]:
        """Where to look, in order. The last is where to write."""

        settings = [getattr(numba.config, name) for name in _SETTINGS]

        def name(*target: str) -> str:
            variant = repr((self._name, sigutils.normalize_signature(signature), target, settings))
            return f"{self._sources}-{xxhash.xxh3_128_hexdigest(variant.encode())}.nbc"

        system, cpu, features = context.codegen().magic_tuple()
        exact = name(system, cpu, f"{features},svml" if numba.config.USING_SVML else features)
        shipped = name(system, PORTABLE_CPU, "") if runs_portable_code(features) else name(system, cpu, features)
        return [SHIPPED / shipped, cache_folder() / exact]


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

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.on_start(None)
        try:
            yield
        finally:
            self.on_end(None)


compile_clock = _CompileClock()
event.register("numba:compile", compile_clock)
loading_clock = _CompileClock()
"""This one also runs while code is loaded from the cache, or another thread's compiling is waited for."""
event.register("numba:compiler_lock", loading_clock)
