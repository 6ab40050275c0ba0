"""Where a cluster run's wall time goes."""

from collections import deque

from dgsim_shared.records.tasks import PART_OF, PARTS, Result, Step

RECENT_INTERVALS = 10
WAITING = "waiting"
"""Between intervals: for the archive, the pace or a pause."""


class Stopwatch:
    """Wall time since a worker began the first task, split into compiling and running.

    Workers compile side by side, so what counts is the time in which any was compiling, and not the sum.
    """

    def __init__(self) -> None:
        self.compile_s = 0.0
        self._began_s: float | None = None
        self._compiled_until_s = float("-inf")

    def note(self, result: Result, now_s: float) -> None:
        compiled_s = now_s - result.seconds
        began_s = compiled_s - result.compile_seconds
        self._began_s = began_s if self._began_s is None else min(self._began_s, began_s)
        if result.compile_seconds and compiled_s > self._compiled_until_s:
            self.compile_s += compiled_s - max(began_s, self._compiled_until_s)
            self._compiled_until_s = compiled_s

    def run_s(self, now_s: float) -> float:
        return 0.0 if self._began_s is None else now_s - self._began_s - self.compile_s


class Laps:
    """The recent intervals' wall time, by the kind of round that it went on."""

    def __init__(self, now_s: float) -> None:
        self._part, self._since_s = WAITING, now_s
        self._lap: dict[str, float] = {}
        self._laps: deque[dict[str, float]] = deque(maxlen=RECENT_INTERVALS)

    def note(self, step: Step | None, now_s: float, intervals: int = 1) -> None:
        """A task has been planned or, with None, so many intervals committed."""
        self._lap[self._part] = self._lap.get(self._part, 0.0) + now_s - self._since_s
        self._part, self._since_s = PART_OF[type(step)] if step else WAITING, now_s
        if step is None:
            self._laps += [{part: seconds / intervals for part, seconds in self._lap.items()}] * intervals
            self._lap = {}

    def mean(self) -> dict[str, float]:
        parts = [part for part in (*PARTS, WAITING) if any(part in lap for lap in self._laps)]
        return {part: sum(lap.get(part, 0.0) for lap in self._laps) / len(self._laps) for part in parts}
