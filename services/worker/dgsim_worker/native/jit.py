"""How this package calls numba: where compiled code is cached, and how long compiling has taken."""

import functools
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_decorating = threading.Lock()


@functools.cache
def cache_folder() -> Path:
    """Named by the engine's compiled sources, because numba notices a change only in a function's own file."""
    package = Path(__file__).parent.parent
    sources = sorted([*package.glob("native/*.py"), *package.glob("compiler/*.py")])
    name = xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources) + numba.__version__.encode())
    return Path(os.environ.get("DGSIM_CACHE") or platformdirs.user_cache_dir("dgsim")) / name


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk. Never fastmath: one answer."""
    with _decorating:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
        try:
            return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))
        finally:
            numba.config.CACHE_DIR = users_folder


def inlined(function: F) -> F:
    """Let compiled code call a small function, which stays plain Python for everyone else."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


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
