"""What a fit and a sensitivity analysis share: their arguments, their seeds, their runs and their files."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dgsim.running.launch import AnyModel, Execution
from dgsim.studies import extra
from dgsim.studies.ranges import Ranges
from dgsim.sweeps.design import MAX_SEED
from dgsim.sweeps.journal import Outcome
from dgsim.sweeps.plan import Plan, Trial
from dgsim.sweeps.results import Results
from dgsim.sweeps.sweeping import Sitting, StoppedError, begin_from, failures, sitting
from dgsim.sweeps.table import check_table_file, table_parts
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.number_checks import whole
from dgsim_stdb.runfile.safe_writing import check_output, new_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PILOT = 16
"""So many points are run first. If none gives a number, the rest would not either."""
_PICTURES = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Request:
    """As the user gave it."""

    model: AnyModel
    vary: Any
    seeds: int
    seed: int
    fixed: Mapping[str, Any]
    execution: Execution
    out: Path | None
    jobs: int | None
    force: bool
    scenario: Path | None = None
    picture: Path | None = None
    """By default it goes beside `out`."""

    @cached_property
    def picture_file(self) -> Path | None:
        if self.picture:
            extra.require("matplotlib", "A picture")
        elif self.out is None:
            return None
        elif lack := extra.lack("matplotlib", "A picture"):
            warnings.warn(f"Only the table will be written. {lack}", stacklevel=6)
            return None
        return self.picture or (self.out and self.out.with_suffix(".png"))


class Study:
    def __init__(self, request: Request, series: bool, watcher: Watcher) -> None:
        self.seeds = whole(request.seeds, "The number of seeds", 1)
        self.seed = self._next_seed = whole(request.seed, "The seed", 0, MAX_SEED)
        self._request, self.watcher = request, watcher
        if request.out:
            check_table_file(request.out, request.force)
        if picture := request.picture_file:
            if picture.suffix.lower() not in _PICTURES:
                raise InputError(f"Can't tell what format {picture} should have. End its name in .png, .pdf or .svg.")
            check_output(picture, request.force)
        self.plan = Plan(request.model, request.fixed, request.scenario, request.execution, Results(series))
        if not self.plan.metrics:
            raise InputError('The model has no metric to study. Declare one, as in model.metric("all", dg.Count(Ant)).')
        self.ranges = Ranges(request.vary, self.plan)
        self._work: Sitting
        self._total = 0

    def fresh_seeds(self, count: int) -> range:
        """No run has had them."""
        self._next_seed += count
        return range(self._next_seed - count, self._next_seed)

    @contextlib.contextmanager
    def under_way(self, design: object, total: int) -> Iterator[None]:
        request, self._total = self._request, total
        with sitting(self.plan, design, total, request.out, request.jobs, request.force, self.watcher) as self._work:
            yield

    def run(self, trials: Sequence[Trial]) -> None:
        """These follow the last ones that were run. What the journal has of them counts only if they are the same.

        So a search goes on after an interruption by being repeated, whatever has become of its loss or its failed runs.
        """
        if not trials:
            return
        journal, mark = self._work.journal, {f"the runs from {trials[0].number}": self.plan.mark_of_runs()}
        if journal.change(mark):
            begin_from(trials[0].number, mark, self.plan, journal)
        if not self._work.carry_out(trials, self._total):
            raise StoppedError(len(journal.ended()), self._total)

    def outcome(self, trial: Trial) -> Outcome:
        return self._work.journal.outcome(trial.number)

    def runs(self, own: Sequence[tuple[str, pa.DataType, Sequence[Any]]]) -> pa.Table:
        """A row for each, with a warning if any failed."""
        if trouble := failures(self.plan, self._work.journal):
            warnings.warn(trouble, stacklevel=4)
        return pa.concat_tables(table_parts(self.plan, self._work.journal, False, own))

    def write(self, table: pa.Table, draw: "Callable[[], Figure]") -> None:
        self._work.finish([table])
        if picture := self._request.picture_file:
            with new_file(picture, self._request.force) as stream:
                draw().savefig(stream, format=picture.suffix[1:].lower())
