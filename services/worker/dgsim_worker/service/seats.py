"""Shares out a worker's computing processes. A tile stays in the one that last had it, so its task waits for that."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dgsim_shared.records.ids import new_id
from dgsim_shared.records.tasks import Seat
from dgsim_worker.service.child_supervision import Isolated


class Seats:
    def __init__(self, processes: Sequence[Isolated]) -> None:
        self.id = new_id()
        self._processes = {(self.id, number): process for number, process in enumerate(processes)}
        self._idle, self._freed = list(self._processes), threading.Condition()

    @contextmanager
    def taken(self, wanted: Seat | None) -> Iterator[tuple[Seat, Isolated]]:
        """That one if it is ours, or else the one that has been idle for longest."""
        with self._freed:
            seat = self._freed.wait_for(
                lambda: next((seat for seat in self._idle if seat == wanted or wanted not in self._processes), None)
            )
            assert seat is not None
            self._idle.remove(seat)
        try:
            yield seat, self._processes[seat]
        finally:
            with self._freed:
                self._idle.append(seat)
                self._freed.notify_all()
