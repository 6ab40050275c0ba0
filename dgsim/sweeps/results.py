"""What a sweep takes from each run besides its last metrics: their series, columns of the user's, and its file."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from msgspec.structs import replace

from dgsim.api.run import Run
from dgsim.sweeps.journal import Outcome
from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import is_missing
from dgsim_shared.modeling.error_lines import explain
from dgsim_stdb.runfile.safe_writing import check_output
from dgsim_worker.rules.compiler.code_keys import code_key

Measure = Callable[[Run], Mapping[str, Any]]


@dataclass(frozen=True)
class Results:
    series: bool = False
    measure: Measure | None = None
    keep: Path | None = None

    def __post_init__(self) -> None:
        if self.measure is not None and not callable(self.measure):
            raise InputError(f"`measure` takes a function that is given a run, not {self.measure!r:.80}.")

    @property
    def needs_files(self) -> bool:
        return self.measure is not None or self.keep is not None

    def kept_file(self, run: int) -> Path | None:
        return self.keep and self.keep / f"run-{run}.dgsim"

    def check_folder(self, runs: int, force: bool) -> None:
        if self.keep is None:
            return
        if self.keep.is_dir():
            for path in filter(None, map(self.kept_file, range(runs))):
                check_output(path, force)
        elif self.keep.exists():
            raise InputError(f"{self.keep} is a file. --keep names a folder for the runs' files.")
        else:
            check_output(self.keep, force)

    def measure_mark(self) -> object:
        return _mark_of(self.measure)


def _mark_of(function: object) -> object:
    if isinstance(function, partial):
        return _mark_of(function.func), function.args, function.keywords
    return code_key(function) if isinstance(function, FunctionType) else type(function).__qualname__


def measured(outcome: Outcome, measure: Measure, path: Path) -> Outcome:
    """What `measure` raises is the run's error. A result of the wrong form would be so for every run, and is raised."""
    try:
        columns = measure(Run(path))
    except Exception as error:
        return replace(outcome, error=explain(error, "The measure failed. "))
    if not (isinstance(columns, Mapping) and all(isinstance(name, str) for name in columns)):
        raise InputError(f'`measure` must return a dict of columns, such as {{"peak": 12}}, not {columns!r:.80}.')
    return replace(outcome, columns={name: _cell(name, value) for name, value in columns.items()})


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if type(value) in (bool, float, str) or (type(value) is int and abs(value) < 2**63):
        return value
    if is_missing(value):
        return None
    raise InputError(
        f"`measure` gave {value!r:.80} for {name!r}. A column takes one number, text or truth value a run."
    )
