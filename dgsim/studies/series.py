"""A run's metrics over its whole length, and the user's functions of them."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dgsim.sweeps.journal import Outcome
from dgsim.sweeps.plan import Checked, Plan
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.error_lines import blaming
from dgsim_shared.modeling.metric_values import Values
from dgsim_shared.records.spec import Spec
from dgsim_stdb.reading.queries import with_clock

OfMetrics = Callable[[pd.DataFrame], Any] | str


@dataclass(frozen=True)
class Series:
    columns: dict[str, np.ndarray]
    """A value for each interval from 0, by metric."""
    dt: float
    until: int

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(with_clock(self.columns, np.arange(self.until + 1), self.dt))


class Course:
    """How long the runs of a point are meant to be, and what they hold from where `stop_when` ends them."""

    def __init__(self, plan: Plan, point: Checked) -> None:
        spec = point.spec
        self.dt, self.until = spec.dt, plan.execution.for_new_run(plan.model, point.params).until
        self._logged = [metric.name for metric in spec.metrics if metric.kind == "logged"]
        self._spec: Spec | None = spec if self._logged and any(m.kind == "derived" for m in spec.metrics) else None
        """Only if it is needed, as a study may hold very many."""

    def series(self, outcome: Outcome) -> Series:
        """Of a run that did not fail."""
        rows = [metrics for _, _, metrics in outcome.history]
        if missing := self.until + 1 - len(rows):
            rows += [self._at_rest(rows[-1], len(rows) - 1)] * missing
        return Series({name: np.array([row[name] for row in rows]) for name in rows[0]}, self.dt, self.until)

    def _at_rest(self, last: Values, interval: int) -> Values:
        values = last | dict.fromkeys(self._logged, 0)
        if spec := self._spec:
            for metric in (metric for metric in spec.metrics if metric.kind == "derived"):
                derived = Condition(metric.of, spec, list(values)).value(values, None, interval)
                values[metric.name] = np.asarray(derived).item()
        return values


class Formula:
    """A function of a run's metrics. As text, it is an expression of their columns, for `DataFrame.eval`."""

    def __init__(self, what: str, given: OfMetrics) -> None:
        if not (callable(given) or isinstance(given, str)):
            raise InputError(
                f'`{what}` takes a function of a run\'s metrics, or text such as "sick.max()", not {given!r:.80}.'
            )
        self._what, self._given = what, given

    def number(self, series: Series) -> float:
        if not isinstance(value := self._value(series), numbers.Real | np.bool_):
            raise InputError(f"`{self._what}` must give one number for a run, and gave {_brief(value)}")
        return float(value)

    def truth(self, series: Series) -> bool:
        """A number won't do: in a formula, `not` and `and` work on its bits."""
        if not isinstance(value := self._value(series), bool | np.bool_):
            raise InputError(f"`{self._what}` must give True or False for a run, and gave {_brief(value)}")
        return bool(value)

    def _value(self, series: Series) -> Any:
        frame = series.frame.copy()  # the function may change it
        with blaming(f"`{self._what}` failed. "):
            if callable(self._given):
                value = self._given(frame)
            else:
                try:
                    value = frame.eval(self._given, engine="python", local_dict={}, global_dict={})
                except NameError as error:
                    raise InputError(f"In {self._given!r}, {error}. {suggest(self._given, frame.columns)}") from None
                except Exception as error:
                    raise InputError(
                        f"Can't work out {self._given!r} ({type(error).__name__}: {error}). "
                        'Write a formula as in "(sick.max() - 300) ** 2" or "abs(sick.iloc[-1] - 4)".'
                    ) from None
        return value[()] if isinstance(value, np.ndarray) else value


def _brief(value: object) -> str:
    if isinstance(value, pd.Series | pd.DataFrame | np.ndarray):
        return "a whole column. Sum it up, as with .max(), .mean() or .iloc[-1]."
    return f"{value!r:.60}."
