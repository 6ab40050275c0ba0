"""The worker service's handle on one computing process, which it replaces if it dies or outlasts its run."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from multiprocessing import Pipe

import msgspec

from dgsim_shared.cluster.heartbeats import LONG_TASK_S
from dgsim_shared.cluster.settings import Settings
from dgsim_shared.errors import RunError
from dgsim_shared.records.tasks import Crash, Refusal, Reply, Task, task_id
from dgsim_stdb.stores.redis_store import RedisStore

PERFORM, DESCRIBE = b"P", b"D"
NOTE, NOTE_EVERY_S = b"\0", 1.0
"""So begins what a process says during a long task: a sentence on a call that has not returned, if there is one."""

_REPLIES = msgspec.msgpack.Decoder(Reply)


class _UnwantedError(Exception):
    """The run of the task in hand is over."""


class Isolated:
    """For one thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._environment = settings, {**os.environ, **settings.variables()}
        self.long_call: tuple[str, str] | None = None
        """The run in hand, and a sentence on a call that has not returned. Any thread may read it."""
        self._is_ready = False
        self._start()

    def wait_until_ready(self) -> None:
        if not self._is_ready:
            try:
                self._connection.recv_bytes()
            except (EOFError, OSError):
                raise RunError(f"The worker's computing process did not start. It {self._cause_of_death()}.") from None
            self._is_ready = True

    def perform(self, task: Task) -> Reply:
        try:
            answer = self._ask(PERFORM, task)
        except _UnwantedError:
            self.close()
            self._start()
            return Refusal(*task_id(task), "The run is over.")
        finally:
            self.long_call = None
        return self.crash_report(task, self._cause_of_death()) if answer is None else _REPLIES.decode(answer)

    def crash_report(self, task: Task, cause: str | None) -> Crash:
        work = self.describe(task)
        death = f"The process {cause}." if cause else "The worker vanished, as when a machine runs out of memory."
        return Crash(*task_id(task), f"{work} {death}".strip(), cause is not None)

    def describe(self, task: Task) -> str:
        return (self._ask(DESCRIBE, task) or b"").decode()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._connection.close()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            # -P keeps the working folder's files from shadowing modules. The child ends when its stdin does.
            command = [sys.executable, "-P", "-m", "dgsim_worker.service.child_process", str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, env=self._environment, pass_fds=[theirs.fileno()], process_group=0
            )
        self._is_ready = False

    def _ask(self, what: bytes, task: Task) -> bytes | None:
        if self._process.poll() is not None:
            self.close()
            self._start()
        try:
            self.wait_until_ready()
            self._connection.send_bytes(what + msgspec.msgpack.encode(task))
            return self._reply(task) if what == PERFORM else self._connection.recv_bytes()
        except (EOFError, OSError, RunError):
            self._process.kill()
            self._process.wait()
            return None

    def _reply(self, task: Task) -> bytes:
        began_s = heard_s = time.monotonic()
        while True:
            if self._connection.poll(NOTE_EVERY_S):
                if not (said := self._connection.recv_bytes()).startswith(NOTE):
                    return said
                heard_s, self.long_call = time.monotonic(), None if said == NOTE else (task.run, said[1:].decode())
            elif time.monotonic() > heard_s + LONG_TASK_S and not self.long_call:  # something holds Python's lock
                with closing(Isolated(self._settings)) as other:
                    self.long_call = (
                        task.run,
                        f"A task has been silent for over {LONG_TASK_S:g} s. {other.describe(task)}",
                    )
            if time.monotonic() > began_s + LONG_TASK_S:
                with suppress(ConnectionError, RunError):
                    if not RedisStore(self._settings.store, task.run, task.generation).is_live():
                        raise _UnwantedError

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        return (
            f"exited with status {status}"
            if status >= 0
            else f"was ended by signal {-status} ({signal.strsignal(-status)})"
        )
