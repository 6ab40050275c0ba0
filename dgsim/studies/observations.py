"""The data that a model is fitted to: read from a table, matched to intervals, and compared with runs."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dgsim.studies.series import Series
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import Dates
from dgsim_shared.records.spec import Spec
from dgsim_stdb.geodata.date_parsing import has_times, read_times
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.sources import read_rows
from dgsim_stdb.reading.queries import free_name

_OFF_EDGE = 1e-6
"""In intervals: how far from an edge a time may be, for having been rounded."""


class Observations:
    def __init__(self, source: Any, metrics: Collection[str]) -> None:
        clocks = {free_name(name, dict.fromkeys(metrics)): name for name in ("date", "time", "interval")}
        if isinstance(source, pd.DataFrame | pd.Series):
            source = _with_its_index(pd.DataFrame(source), clocks)
        rows = read_rows("The observed table", source, None, "rows", [*clocks, *metrics])
        if not any(key(name) == key(clock) for name in rows.names for clock in clocks):
            raise InputError(
                f"{rows.label} does not say when each row was seen. Of its columns, {', '.join(rows.names)}, name one "
                f"{', '.join(list(clocks)[:2])} or {list(clocks)[2]}."
            )
        found = rows.assign([*metrics, *clocks], "metric")
        self._clocks = {kind: found.pop(name) for name, kind in clocks.items() if name in found}
        self._dated = [column for column in self._clocks.values() if has_times(rows, column)]
        if "date" in self._clocks and self._clocks["date"] not in self._dated:
            raise InputError(
                f"{rows.who(0)}: {rows.texts(self._clocks['date'])[0]!r} is not a date. Write dates year first, as in "
                '2026-04-23. If the column holds model times, name it "time".'
            )
        self._rows, self._numerals = rows, Numerals(rows, labels=self._dated)
        columns = {name: self._numerals.read(column).astype(float) for name, column in found.items()}
        self.columns = {name: values for name, values in columns.items() if not np.isnan(values).all()}
        """By metric, with NaN for an empty cell."""
        if not self.columns:
            raise InputError(f"{rows.label} has no values to fit. Give it a column for any of: {', '.join(metrics)}.")
        for name, values in self.columns.items():
            if np.isinf(values).any():
                raise InputError(f"{rows.who(int(np.isinf(values).argmax()))}: {name} is infinite. Empty that cell.")
        self._is_used = ~np.isnan(list(self.columns.values())).all(axis=0)
        self.columns = {name: values[self._is_used] for name, values in self.columns.items()}
        self._scales = {name: _scale(values[~np.isnan(values)]) for name, values in self.columns.items()}
        self._matched: tuple[object, np.ndarray] | None = None

    @property
    def clock(self) -> str:
        """What a picture's axis should show: "date", "time" or "interval"."""
        return "date" if self._dated else next(iter(self._clocks))

    def intervals(self, spec: Spec, until: int) -> np.ndarray:
        """That of each row, in a run with this clock and length."""
        if self._matched is None or self._matched[0] != (spec.dt, spec.start, spec.zone, until):
            self._matched = (spec.dt, spec.start, spec.zone, until), self._match(spec, until)
        return self._matched[1]

    def errors(self, runs: Sequence[Series], intervals: np.ndarray) -> dict[str, float]:
        """For each column, the RMS error of the runs' mean, in the column's own scale."""
        errors = {}
        for name, seen in self.columns.items():
            has_value = ~np.isnan(seen)
            with np.errstate(all="ignore"):
                mean = np.mean([run.columns[name][intervals[has_value]] for run in runs], axis=0)
                errors[name] = float(np.sqrt(np.mean((mean - seen[has_value]) ** 2)) / self._scales[name])
        return errors

    def mark(self) -> object:
        return {name: values.tolist() for name, values in self.columns.items()}

    def _match(self, spec: Spec, until: int) -> np.ndarray:
        """A table may tell the time in several ways, as `run.metrics()` does. Then they must agree."""
        (first, intervals), *others = (
            (column, self._intervals_by(column, 1.0 if kind == "interval" else spec.dt, spec, until))
            for kind, column in self._clocks.items()
            if kind != "date" or spec.start or len(self._clocks) == 1
        )
        for column, other in others:
            problem = f"is not the same moment as its {column!r}, with dt={spec.dt:g}. Keep one of the two columns."
            self._refuse(other != intervals, first, problem)
        return intervals

    def _intervals_by(self, column: str, dt: float, spec: Spec, until: int) -> np.ndarray:
        exact = read_times(self._rows, column, Dates(spec), self._numerals)[self._is_used] / dt
        self._refuse(~np.isfinite(exact), column, "is not a time. Fill it in, or remove the row.")
        self._refuse(exact < -_OFF_EDGE, column, "is before the run begins. Remove the row, or begin the model sooner.")
        intervals = np.rint(exact)
        self._refuse(
            np.abs(exact - intervals) > _OFF_EDGE,
            column,
            f"falls between two intervals, which are {spec.dt:g} long. Round it, or choose a dt that divides it.",
        )
        self._refuse(
            intervals > until,
            column,
            f"is beyond the run, which ends at interval {until:,}. Remove the row, or run to the last one with "
            f"--intervals {intervals.max():.0f} (intervals=).",
        )
        return intervals.astype(np.int64)

    def _refuse(self, is_wrong: np.ndarray, column: str, problem: str) -> None:
        if is_wrong.any():
            row = int(np.flatnonzero(self._is_used)[is_wrong.argmax()])
            raise InputError(f"{self._rows.who(row)}: {column} {self._rows.texts(column)[row]!r} {problem}")


def _with_its_index(frame: pd.DataFrame, clocks: Collection[str]) -> pd.DataFrame:
    """If that is what tells the time."""
    wanted = set(map(key, clocks))
    if not wanted.isdisjoint(map(key, frame.columns)):
        return frame
    if isinstance(frame.index, pd.DatetimeIndex):
        return frame.rename_axis(next(iter(clocks))).reset_index()
    return frame.reset_index() if key(frame.index.name) in wanted else frame


def _scale(values: np.ndarray) -> float:
    """The deviation of equal floats need not come out as 0."""
    return float(values.std() if np.ptp(values) else abs(values[0]) or 1.0)
