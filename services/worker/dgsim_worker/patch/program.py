"""A list of ops, run by one compiled loop, or by several threads where a step is long enough to share."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, wait
from typing import Any, NamedTuple

import numpy as np

from dgsim_worker.kernels.ops import SPENT_NS, STEP_WORDS, entry_of, run_steps
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.profiling import meter

_WORTH_SHARING_NS = 400_000


class Step(NamedTuple):
    op: Any
    subject: Any
    part: str = "effects"
    """Of the profile."""
    is_divisible: bool = False


class Program:
    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = list(steps)
        rows = [(entry_of(step.op), address_of(step.subject), 0) for step in self.steps]
        self._words = np.array(rows, np.int64).reshape(-1, STEP_WORDS)
        self.address = address_of(self._words)
        self._divisible = [place for place, step in enumerate(self.steps) if step.is_divisible]
        self._shared: list[int] | None = None

    @property
    def is_new(self) -> bool:
        return self._shared is None

    @property
    def is_light(self) -> bool:
        """`share` has found no step worth sharing."""
        return self._shared == []

    def __len__(self) -> int:
        return len(self.steps)

    def run(self, first: int = 0, second: int = 1) -> None:
        run_steps(self.address, len(self.steps), first, second)

    def share(self, pool: Executor, threads: int, prepare: Callable[[int], None], is_heavy: bool) -> None:
        """What was long the last time is shared. `is_heavy` is the guess for the first. `prepare` readies a thread."""
        shared = self._divisible * is_heavy if self._shared is None else self._shared
        before, done = self._words[:, SPENT_NS].copy(), 0

        def run_part(place: int, part: int) -> None:
            prepare(part)
            run_steps(self.address + 8 * STEP_WORDS * place, 1, part, threads)

        for place in shared:
            run_steps(self.address + 8 * STEP_WORDS * done, place - done, 0, 1)
            others, done = [pool.submit(run_part, place, part) for part in range(1, threads)], place + 1
            try:
                run_steps(self.address + 8 * STEP_WORDS * place, 1, 0, threads)
            finally:
                wait(others)
            for other in others:
                other.result()
        run_steps(self.address + 8 * STEP_WORDS * done, len(self.steps) - done, 0, 1)
        spent_ns = self._words[:, SPENT_NS] - before
        spent_ns[shared] *= threads
        self._shared = [place for place in self._divisible if spent_ns[place] > _WORTH_SHARING_NS]

    def account(self) -> None:
        """The thread's meter has charged all its time to "effects"."""
        for step, spent_ns in zip(self.steps, self._words[:, SPENT_NS].tolist(), strict=True):
            if spent_ns and step.part != "effects":
                meter.move("effects", step.part, spent_ns / 1e9)
        self._words[:, SPENT_NS] = 0


def run_once(steps: Iterable[Step], first: int = 0, second: int = 1) -> None:
    before, program = meter.switch("effects"), Program(steps)
    program.run(first, second)
    program.account()
    meter.switch(before)
