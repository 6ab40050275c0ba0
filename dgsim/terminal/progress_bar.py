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
        self._remark = ""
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
        if self._is_due():
            self._show(self._activity, interval, until, f"{self._unit} {interval:,} of {until:,}{self._remark}")

    def remark(self, text: str) -> None:
        self._remark = f", {text}"

    def transfer(self, activity: str, done_bytes: int, file_bytes: int) -> None:
        if self._is_due():
            self._show(activity, done_bytes, file_bytes, f"{done_bytes / 1e6:,.1f} of {file_bytes / 1e6:,.1f} MB")

    def _is_due(self) -> bool:
        return time.monotonic() >= self._due_s or (self._on_terminal and bool(self._phase))

    def _show(self, activity: str, done: int, total: int, count: str) -> None:
        self._phase, self._due_s = None, time.monotonic() + (_REDRAW_S if self._on_terminal else _PLAIN_LINE_S)
        self._progress.update(self._task, description=activity, completed=done, total=total, count=count)
        if not self._on_terminal:
            note(count)
