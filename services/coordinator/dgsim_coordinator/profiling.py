"""A run's machine with a clock beside it, which adds up where the wall time goes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from dgsim_coordinator.machine import Instruction, RunMachine
from dgsim_shared.records.tasks import Result
from dgsim_shared.records.versions import Profile


class ProfiledMachine(RunMachine):
    """The clock has no bearing on any instruction."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seconds, self._counts = defaultdict[str, float](float), Counter[str]()
        self._behind_since_s: float | None = None

    def profile(self) -> Profile:
        return Profile(dict(self._seconds), dict(self._counts))

    def _from_edge(self) -> list[Instruction]:
        if self._behind_since_s is not None:
            self._seconds["archive"] += perf_counter() - self._behind_since_s
        instructions = super()._from_edge()
        self._behind_since_s = perf_counter() if not self._barrier.waiting and self._lag() >= 1 else None
        return instructions

    def _next_round(self, results: list[Result] | None) -> list[Instruction]:
        began_s = perf_counter()
        self._add(results or ())
        instructions = super()._next_round(results)
        self._seconds["planning"] += perf_counter() - began_s
        return instructions

    def _add(self, results: Sequence[Result]) -> None:
        """A round's time is the mean over the threads that took part, so it is never more than the round lasted."""
        lanes = len({result.lane for result in results})
        has_compiled = any(result.compile_seconds for result in results)
        for result in results:
            self._counts.update(result.profile.counts)
            for part, seconds in result.profile.seconds.items():
                if not (has_compiled and part == "loading"):  # a run's seconds leave out compiling
                    self._seconds[part] += seconds / lanes
