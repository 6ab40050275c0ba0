"""Child processes that end when their parent says so, and not on the terminal's Ctrl-C."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


class Child:
    """A program in a process group of its own. Its output goes to `log`, or else where ours does."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        folder: Path,
        log: Path | None = None,
    ) -> None:
        self.name = name
        self._command, self.environment, self._folder, self._log = command, environment, folder, log
        self.start()

    def start(self) -> None:
        self.started_s = time.monotonic()
        with open(self._log or os.devnull, "ab") as file:
            output = file if self._log else None
            self.process = subprocess.Popen(
                self._command,
                env=self.environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def obituary(self) -> str | None:
        """How it ended and what it last wrote, or None while it lives."""
        status = self.process.poll()
        if status is None:
            return None
        how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        last_words = self._log.read_text(errors="replace").strip().splitlines()[-8:] if self._log else []
        return "\n  ".join([f"{self.name} (pid {self.process.pid}) {how}.", *last_words])


def end(children: Sequence[Child], grace_s: float = 0.0) -> None:
    """Give the children `grace_s` to obey SIGTERM, then kill them and whatever they started."""
    # Once a child is reaped, its id may come to name someone else's group.
    living = [child.process for child in children if child.process.poll() is None]
    if grace_s:
        for process in living:
            process.terminate()
    deadline = time.monotonic() + grace_s
    for process in living:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter if it has just ended
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
