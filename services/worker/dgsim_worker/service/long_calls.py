"""A thread of the computing process that tells the worker service which call of a model has not returned."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection

from dgsim_shared.cluster.heartbeats import LONG_TASK_S
from dgsim_worker.kernels import frames
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.patch import BORROWED, Patch
from dgsim_worker.rules.rule import Rule
from dgsim_worker.service.child_supervision import NOTE, NOTE_EVERY_S


class LongCalls:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self._since_s: dict[tuple[int, ...], float] | None = None
        """When each call that is under way was first seen. None between tasks, when the connection is not ours."""
        threading.Thread(target=self._report, daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._since_s = {}
        yield
        with self._lock:
            self._since_s = None

    def _report(self) -> None:
        while True:
            time.sleep(NOTE_EVERY_S)
            with self._lock:
                if self._since_s is not None:
                    self._connection.send_bytes(NOTE + self._look(self._since_s).encode())

    def _look(self, before: dict[tuple[int, ...], float]) -> str:
        self._since_s, now_s = {}, time.monotonic()
        for patch in list(BORROWED):
            interval = patch.inputs.interval
            for mark, rule, who in _under_way(patch):
                call = *mark, interval
                self._since_s[call] = before.get(call, now_s)
                if (seconds := now_s - self._since_s[call]) >= LONG_TASK_S:
                    return f"{rule.title} has run for {seconds:,.0f} s, for {who()} in interval {interval}."
        return ""


def _under_way(patch: Patch) -> Iterator[tuple[tuple[int, ...], Rule, Callable[[], str]]]:
    """What tells each call from others, its rule, and whom it is for. Only a call that lasts may be asked."""
    for gathering in patch.gatherings.values():
        if gathering.call.is_running:
            yield (id(gathering),), gathering.rule, lambda: "all its agents"
    for drafting in patch.drafts:
        for calling in (each for each in drafting.parts[0] if each.call.is_running):
            row = calling.words[frames.ROW]
            yield (id(calling), row, calling.call.calls), calling.rule, partial(_agent, drafting.agents, row)


def _agent(agents: Agents, row: int) -> str:
    return f"{agents.kind.name} agent {agents.read('id')[row]}"
