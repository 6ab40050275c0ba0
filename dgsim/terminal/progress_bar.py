"""Progress on stderr: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from typing import Self

from rich import progress
from rich.console import Console

from dgsim.terminal.printing import note
from dgsim.watcher import Watcher

_REDRAW_S = 0.1
_PLAIN_LINE_S = 10.0


class Bar(Watcher):
    """`activity` is what it says while intervals, or whatever else `unit` names, go by."""

    def __init__(self, activity: str, unit: str = "interval") -> None:
        self._activity, self._unit = activity, unit
        self._on_terminal = sys.stderr.isatty()
        self._phase: str | None = None
        self._phases_told: set[str] = set()
        self._due_s = time.monotonic() + (0 if self._on_terminal else _PLAIN_LINE_S)
        self._progress = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(file=sys.stderr),
            transient=True,
            refresh_per_second=1 / _REDRAW_S,
            redirect_stdout=sys.stdout.isatty(),  # else a model's prints would be taken from the file they go to
            disable=not self._on_terminal,
        )
        self._task = self._progress.add_task("starting", total=None, count="")

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._progress.stop()

    def phase(self, name: str) -> None:
        self._phase = name
        self._progress.update(self._task, description=name)
        if not self._on_terminal and name not in self._phases_told:
            self._phases_told.add(name)
            note(name)

    def interval(self, interval: int, until: int) -> None:
        """Small runs call this thousands of times a second, so most calls do nothing."""
        now_s = time.monotonic()
        if now_s < self._due_s and not (self._on_terminal and self._phase):
            return
        self._phase, self._due_s = None, now_s + (_REDRAW_S if self._on_terminal else _PLAIN_LINE_S)
        count = f"{self._unit} {interval:,} of {until:,}"
        self._progress.update(self._task, description=self._activity, completed=interval, total=until, count=count)
        if not self._on_terminal:
            note(count)
