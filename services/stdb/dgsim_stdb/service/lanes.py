"""Work on run files, which may take minutes: in order for each run, and without holding up any other."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Condition

_MOST_THREADS = 4096
"""One is made only when all are busy, so no lane waits for another."""

log = logging.getLogger(__name__)


class Lanes:
    """Any thread may call it, and so may a job."""

    def __init__(self) -> None:
        self._jobs: dict[str, deque[Callable[[], None]]] = {}
        self._due: set[tuple[str, Callable[[str], None]]] = set()
        self._changed = Condition()
        self._pool = ThreadPoolExecutor(_MOST_THREADS, "lane")

    def add(self, run_id: str, job: Callable[[], None]) -> None:
        with self._changed:
            if run_id not in self._jobs:
                self._pool.submit(self._work, run_id)
            self._jobs.setdefault(run_id, deque()).append(job)

    def add_once(self, run_id: str, job: Callable[[str], None]) -> None:
        """A chore, which is given the run's id. However often it falls due behind a long job, it is done once."""

        def carry_out() -> None:
            self._due.discard((run_id, job))
            job(run_id)

        with self._changed:
            if (run_id, job) not in self._due:
                self._due.add((run_id, job))
                self.add(run_id, carry_out)

    def call(self, run_id: str, job: Callable[[], None]) -> None:
        """From outside that lane. Return when the job is done, or raise what it raised."""
        done = Future[None]()

        def carry_out() -> None:
            try:
                job()
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        self.add(run_id, carry_out)
        done.result()

    def drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)

    def _work(self, run_id: str) -> None:
        while job := self._next(run_id):
            try:
                job()
            except Exception:
                log.exception("The stdb service hit a bug in dgsim.", extra={"run": run_id})

    def _next(self, run_id: str) -> Callable[[], None] | None:
        with self._changed:
            if self._jobs[run_id]:
                return self._jobs[run_id].popleft()
            del self._jobs[run_id]
            self._changed.notify_all()
            return None
