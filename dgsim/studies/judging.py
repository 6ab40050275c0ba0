"""Turns a fit's candidates into runs and those into losses, and keeps the books: the budget, and each run's fate."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dgsim.studies.observations import Observations
from dgsim.studies.series import Course, Formula, Series
from dgsim.studies.study import PILOT, Study
from dgsim.sweeps.plan import Checked, Trial
from dgsim_shared.errors import Error, InputError, RunError


@dataclass
class Entry:
    """A run's part of the table."""

    round: int
    stage: str
    loss: float | None = None
    accepted: bool = False
    weight: float = 0.0


@dataclass
class Score:
    """A candidate on one set of seeds."""

    trials: list[Trial] = field(default_factory=list)
    loss: float = math.inf
    """Infinite if it has none."""
    error: Error | None = None
    """Why it has none, unless `accept` is the reason."""


class Judge:
    def __init__(
        self, study: Study, budget: int, observed: Observations | None, loss: Formula | None, accept: Formula | None
    ) -> None:
        self.study, self.left = study, budget
        self.entries: list[Entry] = []
        self.last_runs: list[Series] = []
        """The accepted ones of the latest round that was to be remembered."""
        self._observed, self._loss, self._accept = observed, loss, accept
        self._round, self._best, self._told = 0, math.inf, set[str]()

    def compare(self, stage: str, candidates: np.ndarray, sets: int = 1, remember: bool = False) -> np.ndarray:
        """Each one's loss on each of some sets of fresh seeds, which are the same for all."""
        seeds = [self.study.fresh_seeds(self.study.seeds) for _ in range(sets)]
        scores = self._judge(stage, candidates, [seeds] * len(candidates), remember)
        return np.array([score.loss for score in scores]).reshape(len(candidates), sets)

    def try_apart(self, stage: str, candidates: np.ndarray, remember: bool = False) -> list[Score]:
        """Each has one run, with a seed of its own."""
        return self._judge(stage, candidates, [[self.study.fresh_seeds(1)] for _ in candidates], remember)

    def nothing_found(self) -> InputError:
        return InputError(
            f"None of the first {len(self.entries):,} runs was accepted with a finite loss, so there is nothing to go "
            "by. Check `accept` and `loss` on one run's metrics, or narrow the ranges."
        )

    def _judge(self, stage: str, candidates: np.ndarray, seeds: list[list[range]], remember: bool) -> list[Score]:
        waiting: dict[object, tuple[Score, Checked]] = {}
        scores: list[Score] = []
        for values, sets in zip(self.study.ranges.points(candidates), seeds, strict=True):
            self.left -= sum(map(len, sets))
            try:
                point = self.study.plan.check(values)
            except InputError as error:
                scores += [Score(error=error) for _ in sets]
                continue
            for each in sets:
                if (run := (repr(point.shown), each)) not in waiting:
                    waiting[run] = Score(self.study.plan.add(point, each)), point
                scores.append(waiting[run][0])
        self.entries += [Entry(self._round, stage) for _ in self.study.plan.trials[len(self.entries) :]]
        self.last_runs = [] if remember else self.last_runs
        batch = list(waiting.values())
        if self._round == 0:
            self._score(batch[:PILOT], remember)
            pilot = [score for score, _ in batch[:PILOT]] or scores
            if (first := pilot[0].error) and all(score.error for score in pilot):
                raise first
        self._score(batch[PILOT if self._round == 0 else 0 :], remember)
        for score in scores:
            self._warn(score)
        self._round += 1
        return scores

    def _score(self, batch: Sequence[tuple[Score, Checked]], remember: bool) -> None:
        courses = [Course(self.study.plan, point) for _, point in batch]
        intervals = [
            self._observed.intervals(point.spec, course.until) if self._observed else None
            for (_, point), course in zip(batch, courses, strict=True)
        ]
        self.study.run([trial for score, _ in batch for trial in score.trials])
        for (score, point), course, seen_at in zip(batch, courses, intervals, strict=True):
            runs = self._accepted(score, course)
            self.last_runs += runs.values() if remember else ()
            if not runs:
                continue
            loss, cause = self._loss_of(list(runs.values()), seen_at)
            if loss > -math.inf:
                score.loss, self._best = loss, min(self._best, loss)
            else:
                score.error = InputError(f"The loss is {loss} at {self._words(point.shown)}. {cause}")
            for number in runs:
                self.entries[number].accepted, self.entries[number].loss = True, loss
        if self._best < math.inf:
            self.study.watcher.remark(f"best loss {self._best:.4g}")

    def _accepted(self, score: Score, course: Course) -> dict[int, Series]:
        outcomes = {trial.number: self.study.outcome(trial) for trial in score.trials}
        runs = {number: course.series(outcome) for number, outcome in outcomes.items() if outcome.error is None}
        if not runs:
            first = score.trials[0]
            score.error = RunError(
                f"The first runs all failed. With {self._words(first.shown)}: {outcomes[first.number].error}"
            )
        return {number: run for number, run in runs.items() if not self._accept or self._accept.truth(run)}

    def _loss_of(self, runs: list[Series], intervals: np.ndarray | None) -> tuple[float, str]:
        """And what to say if it is no number."""
        if self._loss:
            return sum(map(self._loss.number, runs)) / len(runs), "`loss` must give a number, or inf for the worst."
        assert self._observed is not None and intervals is not None
        errors = self._observed.errors(runs, intervals)
        culprits = ", ".join(name for name, error in errors.items() if math.isnan(error))
        return sum(errors.values()) / len(errors), (
            f"The model's {culprits} is NaN at a time that was observed, as a mean over nobody is. "
            "Empty those cells, or leave out such runs with `accept`."
        )

    def _warn(self, score: Score) -> None:
        """Once for each kind of trouble. Failed runs are told of at the end, as in a sweep."""
        heading = "Some candidates count as the worst." if score.trials else "Some candidates can't be run."
        if isinstance(score.error, InputError) and heading not in self._told:
            self._told.add(heading)
            warnings.warn(f"{heading} {score.error}", stacklevel=2)

    def _words(self, shown: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={shown[name]}" for name in self.study.ranges.names)
