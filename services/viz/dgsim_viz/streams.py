"""Server-sent events. They announce a run's state and carry no agents, so a stalled stream costs next to nothing."""

import threading
import time
from collections.abc import Callable, Iterator

import msgspec
from flask import Response, request
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from dgsim_shared.errors import Error
from dgsim_viz.runs import POLL_S, Run

MAX_STREAMS = 64
"""Each holds one of the server's threads."""
REPEAT_S = 2.0


class Streams:
    def __init__(self) -> None:
        self._free = threading.Semaphore(MAX_STREAMS)
        self._closed = threading.Event()

    def open(self, run: Run) -> Response:
        run.state()  # so that a fault gets its status and its message
        if not self._free.acquire(blocking=False):
            raise ServiceUnavailable(f"This viewer already has {MAX_STREAMS} open streams. Close some of its tabs.")
        gone = request.environ.get("waitress.client_disconnected", lambda: False)
        response = Response(self._events(run, gone), mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"})
        response.call_on_close(self._free.release)
        return response

    def close(self) -> None:
        self._closed.set()

    def _events(self, run: Run, gone: Callable[[], bool]) -> Iterator[bytes]:
        yield b"retry: 1000\n\n"
        told, repeat_s = None, 0.0
        while not gone():
            try:
                state = run.state()
            except (Error, HTTPException):
                return  # the client comes back, and is then told why
            if state != told or time.monotonic() >= repeat_s:
                told, repeat_s = state, time.monotonic() + REPEAT_S
                yield b"data: " + msgspec.json.encode(state) + b"\n\n"
            if self._closed.wait(POLL_S):
                return
