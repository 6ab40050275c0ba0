"""Ctrl-C in a Python program, put off until a task has handed in the intervals that it has computed."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def late_interrupt(on_press: Callable[[], object]) -> Iterator[None]:
    """The first Ctrl-C calls `on_press`, and is raised when the block ends. A second is raised at once.

    A program that handles the signal itself is left alone.
    """
    usual, is_main = signal.default_int_handler, threading.current_thread() is threading.main_thread()
    if not (is_main and signal.getsignal(signal.SIGINT) is usual):
        yield
        return
    presses = list[int]()

    def hear(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, usual)
        presses.append(number)
        on_press()

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if presses:
        raise KeyboardInterrupt
