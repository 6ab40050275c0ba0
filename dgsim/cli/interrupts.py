"""Ctrl-C and SIGTERM during a run: the first asks it to stop, and the second ends the process at once."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable

from dgsim.terminal.printing import note

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ECHO_S = 0.1
"""`timeout`, `make` and `uv run` pass on a signal that we also got directly. So soon after, it is the same one."""
_LAST_WORDS_S = 2.0


class Interrupts:
    """Listens for the rest of the process's life. `last_words` is called, on another thread, before it is ended.

    Python runs signal handlers only on the main thread, which may be deep in compiled code or hold a lock that
    printing needs. So a thread of ours reads the signals from a socket.
    """

    def __init__(self, last_words: Callable[[], None]) -> None:
        self.exit_status: int | None = None
        """Set by the first signal, to the shell's status for it."""
        self._last_words = last_words
        self._run_is_over, self._signalled = threading.Event(), threading.Event()
        self._heard, self._told = socket.socketpair()
        self._told.setblocking(False)
        signal.set_wakeup_fd(self._told.fileno())
        for number in _SIGNALS:
            signal.signal(number, lambda number, frame: None)
        threading.Thread(target=self._listen, name="interrupts", daemon=True).start()

    def wait(self) -> None:
        """For the first signal, once there is no run left for it to stop."""
        self._run_is_over.set()
        self._signalled.wait()

    def _listen(self) -> None:
        self.exit_status = 128 + self._next()
        first_s = time.monotonic()
        self._signalled.set()
        if not self._run_is_over.is_set():
            _attempt(lambda: note("Stopping at the end of this interval. Press Ctrl-C again to quit at once."))
        number = self._next()
        while time.monotonic() - first_s < _ECHO_S:
            number = self._next()
        _attempt(self._last_words).join(_LAST_WORDS_S)
        os._exit(128 + number)

    def _next(self) -> int:
        while (number := self._heard.recv(1)[0]) not in _SIGNALS:
            pass
        return number


def _attempt(action: Callable[[], None]) -> threading.Thread:
    """On a thread of its own, so that a blocked terminal or a locked file can't keep us from quitting."""
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    return thread
