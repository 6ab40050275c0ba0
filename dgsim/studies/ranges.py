"""The values that a study may try. Its methods work on shares from 0 to 1, which each parameter's range spreads out."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dgsim.sweeps.design import axes_of
from dgsim.sweeps.param_kinds import number_kind
from dgsim.sweeps.plan import Checked, Plan
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.params import Params, problem_with

TAIL = 1e-4
"""What is cut off a distribution that has no end."""
_INSIDE = 1e-9
_MOST_LISTED = 1000


@dataclass(frozen=True)
class Axis:
    """A list of values that are equally likely, or the part of a distribution between two `quantiles`."""

    name: str
    listed: list[Any] | None = None
    is_ordered: bool = True
    distribution: Any = None
    quantiles: tuple[float, float] = (0.0, 1.0)
    is_whole: bool = False

    def values(self, shares: np.ndarray) -> list[Any]:
        if self.listed:
            return [self.listed[place] for place in self.places(shares)]
        low, high = self.quantiles
        values = self.distribution.ppf(low + shares * (high - low))
        return list(map(round, values.tolist())) if self.is_whole else values.tolist()

    def places(self, shares: np.ndarray) -> np.ndarray:
        """In the list."""
        count = len(self.listed or ())
        return np.minimum(shares * count, count - 1).astype(int)

    @property
    def middles(self) -> np.ndarray:
        """The share that stands for each value of the list."""
        return (np.arange(count := len(self.listed or ())) + 0.5) / count

    @property
    def landmarks(self) -> list[Any]:
        """The two ends, or every choice."""
        return self.values(np.array([0.0, 1.0]) if self.is_ordered else self.middles)


class Ranges:
    """Making one refuses a range that reaches beyond its parameter's limits."""

    def __init__(self, vary: Any, plan: Plan) -> None:
        declared = plan.model._params
        if not (sources := axes_of(vary, declared)):
            raise InputError('Name a parameter to vary, as in --vary risk=0:1, or vary={"risk": "0:1"}.')
        axes = [_axis(name, source, vary[name], declared) for name, source in sources.items()]
        self._plan, self._middle = plan, {axis.name: axis.values(np.array([0.5]))[0] for axis in axes}
        self.axes, self.names = list(map(self._within_limits, axes)), list(sources)

    def __len__(self) -> int:
        return len(self.axes)

    def points(self, shares: np.ndarray) -> list[dict[str, Any]]:
        """For each row."""
        columns = [axis.values(column) for axis, column in zip(self.axes, shares.T, strict=True)]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def landmarks(self) -> Iterator[Checked]:
        """Each axis at its own, with the others in the middle. Those that don't fit together are left out."""
        for axis in self.axes:
            for value in axis.landmarks:
                with contextlib.suppress(InputError):
                    yield self._plan.check(self._middle | {axis.name: value})

    def mark(self) -> object:
        return self.points(np.linspace([0] * len(self), 1, 101))

    def _within_limits(self, axis: Axis) -> Axis:
        """A range may end on a limit that is itself ruled out, as 0:1 does for a parameter above 0."""
        if axis.distribution is not None and not axis.is_whole:
            (low, high), (is_low_out, is_high_out) = axis.quantiles, (self._problem(axis, v) for v in axis.landmarks)
            axis = replace(axis, quantiles=(low + _INSIDE * bool(is_low_out), high - _INSIDE * bool(is_high_out)))
        for value in axis.landmarks:
            if not self._problem(axis, value):
                continue
            rounded = float(f"{value:.6f}") if isinstance(value, float) else value
            has_tail = not {TAIL, 1 - TAIL}.isdisjoint(np.round(axis.quantiles, 6).tolist())
            raise InputError(
                f"The values given for {axis.name} go beyond its limits. "
                f"{self._problem(axis, rounded) or self._problem(axis, value)} "
                + ("Take a distribution with ends, such as scipy.stats.truncnorm." if has_tail else "Narrow them.")
            )
        return axis

    def _problem(self, axis: Axis, value: Any) -> str | None:
        given: Mapping[str, Any] = self._plan.given(self._middle | {axis.name: value})
        return problem_with(self._plan.model._params, given, axis.name)


def _axis(name: str, source: Any, given: Any, declared: type[Params]) -> Axis:
    kind = number_kind(declared, name)
    if isinstance(source, list):
        if kind and not isinstance(given, str) and _look_like_ends(source, kind):
            low, high = sorted(source)
            raise InputError(
                f'{name}={given!r} could be a range or two choices. Write "{low}:{high}" for the range, '
                f'or "{low},{high}" for just those two.'
            )
        return _listed(name, source, kind is not None)
    if kind is None and not hasattr(source, "pmf"):
        raise InputError(f"{name} is not a number, so it can't follow a distribution. List its values.")
    ends, is_whole = source.ppf(np.array([0.0, 1.0])), kind is int or hasattr(source, "pmf")
    if np.isnan(ends).any():
        raise InputError(f"The distribution of {name} has no values. Check its arguments.")
    low, high = (_INSIDE * is_whole if np.isfinite(end) else TAIL for end in ends)
    axis = Axis(name, None, True, source, (low, 1 - high), is_whole)
    first, last = axis.landmarks
    if is_whole and isinstance(given, str) and last - first < _MOST_LISTED:
        return Axis(name, list(range(first, last + 1)))
    return axis


def _look_like_ends(values: list[Any], kind: type) -> bool:
    """Other tools take a pair of numbers for bounds."""
    is_pair = len(values) == 2 and all(type(value) in (int, float) for value in values)
    return is_pair and abs(values[0] - values[1]) > (kind is int)


def _listed(name: str, values: list[Any], may_be_numbers: bool) -> Axis:
    if len(set(map(repr, values))) < max(len(values), 2):
        raise InputError(f"{name} needs a range, or two or more different values. To fix it, use --set (params=).")
    if may_be_numbers:
        with contextlib.suppress(TypeError, ValueError):
            return Axis(name, sorted(values, key=float))
    return Axis(name, values, is_ordered=False)
