"""Shares out compiling among copies of this process, as numba compiles one thing at a time in each."""

import contextlib
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence

_MOST_PROCESSES = 4
"""Each takes memory, and a container may be allowed far fewer cores than it sees."""


def _processes_for(jobs: int) -> int:
    """Forking is safe only on Linux, and while no other thread may be inside a library such as BLAS."""
    if sys.platform != "linux" or not hasattr(os, "fork") or not all(map(_is_harmless, threading.enumerate())):
        return 1
    return min(jobs, len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _is_harmless(thread: threading.Thread) -> bool:
    """The command has two threads that only wait and print: one for Ctrl-C, and its progress bar's."""
    return thread is threading.current_thread() or thread.name == "interrupts" or type(thread).__module__ == "rich.live"


def attempt(jobs: Sequence[Callable[[], object]]) -> None:
    """Each process takes the next job when it is free. All that a copy leaves behind is what it put in the cache.

    No failure is reported, and any job may be left undone: the caller goes on to do them all, which is then quick.
    """
    if (processes := _processes_for(len(jobs))) < 2:
        return
    queue, inlet = os.pipe()
    os.write(inlet, bytes(range(min(len(jobs), 256))))
    os.close(inlet)
    copies: list[int] = []
    try:
        with contextlib.suppress(OSError), warnings.catch_warnings():  # there may be no room for another process
            warnings.simplefilter("ignore", DeprecationWarning)  # about the harmless threads
            for _ in range(processes - 1):
                copies.append(os.fork() or _serve(jobs, queue))
        _work(jobs, queue)
        while copies:
            _reap(copies[-1])
            copies.pop()
    finally:
        os.close(queue)
        for copy in copies:
            with contextlib.suppress(ProcessLookupError):
                os.kill(copy, signal.SIGKILL)
            _reap(copy)


def _serve(jobs: Sequence[Callable[[], object]], queue: int) -> int:
    """A copy never returns, and runs none of its parent's finalisers, signal handlers or exit handlers."""
    try:
        gc.freeze()
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        _work(jobs, queue)
    finally:
        os._exit(0)


def _work(jobs: Sequence[Callable[[], object]], queue: int) -> None:
    try:
        while taken := os.read(queue, 1):
            jobs[taken[0]]()
    except Exception:
        os.read(queue, 256)  # the others stop too, so that the user hears of it soon


def _reap(copy: int) -> None:
    with contextlib.suppress(ChildProcessError):  # a program that ignores SIGCHLD has nothing to collect
        os.waitpid(copy, 0)
