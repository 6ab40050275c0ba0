"""A run that is carried out, or followed on its cluster, by a thread of its own."""

import atexit
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from dgsim.watcher import LocalRun, Watcher


class Background(Watcher):
    """Making one returns when `carry` has begun the run, or raises what it raised before that.

    When Python exits, an embedded run is stopped at the next edge.
    """

    def __init__(self, carry: Callable[[Watcher], object]) -> None:
        self.over, self._begun = Future[None](), Future[tuple[str, LocalRun | None]]()
        self._must_stop = False
        threading.Thread(target=self._carry, args=[carry], name="dgsim-run", daemon=True).start()
        try:
            self.run_id, self.here = self._begun.result()
        except KeyboardInterrupt:
            self._must_stop = True
            raise
        if self.here:
            atexit.register(self.stop)
            self.over.add_done_callback(self._let_go)

    def began(self, run_id: str, here: LocalRun | None) -> None:
        self._begun.set_result((run_id, here))

    def wants_stop(self) -> bool:
        return self._must_stop

    def wait(self, timeout_s: float | None) -> None:
        """In short waits, since on Windows Ctrl-C is heard only between them."""
        end_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while not self.over.done() and (left_s := end_s - time.monotonic()) > 0:
            wait([self.over], min(left_s, 0.1))
        self.over.result(0)

    def stop(self) -> None:
        self._must_stop = True
        self.over.exception()

    def _carry(self, carry: Callable[[Watcher], object]) -> None:
        try:
            carry(self)
            self.over.set_result(None)
        except BaseException as error:
            (self.over if self._begun.done() else self._begun).set_exception(error)

    def _let_go(self, over: Future[None]) -> None:
        atexit.unregister(self.stop)
        if self.here and (head := self.here.hot.head()):
            self.here.hot.trim(head.interval, set())
