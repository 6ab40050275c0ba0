"""The worker service's handle on one computing process, which it replaces whenever it dies."""

import os
import signal
import subprocess
import sys
from multiprocessing import Pipe

import msgspec

from dgsim_shared.cluster.settings import Settings
from dgsim_shared.errors import RunError
from dgsim_shared.records.tasks import Crash, Reply, Task, task_id

PERFORM, DESCRIBE = b"P", b"D"

_REPLIES = msgspec.msgpack.Decoder(Reply)


class Isolated:
    """For one thread."""

    def __init__(self, settings: Settings) -> None:
        self._environment = {**os.environ, **settings.variables()}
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
        if (answer := self._ask(PERFORM, task)) is None:
            return self.crash_report(task, self._cause_of_death())
        return _REPLIES.decode(answer)

    def crash_report(self, task: Task, cause: str | None) -> Crash:
        work = (self._ask(DESCRIBE, task) or b"").decode()
        death = f"The process {cause}." if cause else "The worker vanished, as when a machine runs out of memory."
        return Crash(*task_id(task), f"{work} {death}".strip(), cause is not None)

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
            return self._connection.recv_bytes()
        except (EOFError, OSError, RunError):
            self._process.kill()
            self._process.wait()
            return None

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        return (
            f"exited with status {status}"
            if status >= 0
            else f"was ended by signal {-status} ({signal.strsignal(-status)})"
        )
