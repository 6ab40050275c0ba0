"""Turns what a user asks to vary into a list of runs: a grid, times samples of ranges, times replicates."""

import contextlib
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from dgsim.sweeps.param_kinds import number_kind
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.params import Params
from dgsim_shared.number_checks import whole

MAX_RUNS = 100_000
MAX_SEED = 2**62

_METHODS = {"lhs": "LatinHypercube", "sobol": "Sobol"}
_TOKEN = re.compile(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", re.DOTALL)


@dataclass(frozen=True)
class Design:
    """As the user gave it."""

    vary: Any
    """Values by name, or a table with a row for each point."""
    samples: int | None
    method: str
    seeds: int
    seed: int


@dataclass(frozen=True)
class Point:
    """A value for each varied parameter, and the seeds to run it with."""

    values: dict[str, Any]
    seeds: range
    origin: str | None = None
    """The row of a table that it comes from."""


def points_of(design: Design, declared: type[Params]) -> list[Point]:
    """The points of a grid share their seeds, so that a difference between two is not one of luck. Samples don't."""
    seeds, first = whole(design.seeds, "The number of seeds", 1), whole(design.seed, "The seed", 0, MAX_SEED)
    if isinstance(design.vary, str | os.PathLike) or hasattr(design.vary, "columns"):
        return _listed_points(design, declared, seeds, first)
    axes = axes_of(design.vary, declared)
    grid = {name: axis for name, axis in axes.items() if isinstance(axis, list)}
    ranges = {name: axis for name, axis in axes.items() if name not in grid}
    if ranges and design.samples is None:
        raise InputError(
            f"{next(iter(ranges))} is a range. Say how many values to draw with --samples N, or give it a step, "
            "as in LOW:HIGH:STEP."
        )
    if design.samples is not None and not ranges:
        raise InputError("--samples draws from ranges, and there is none. Give one as in --vary NAME=LOW:HIGH.")
    if design.method not in _METHODS:
        raise InputError(f"There is no method {design.method!r}. {suggest(str(design.method), _METHODS)}")
    samples = 1 if design.samples is None else whole(design.samples, "The number of samples", 1)
    _check_count(math.prod(map(len, grid.values())) * samples * seeds)
    drawn = _draw(ranges, samples, design.method, first, declared) if ranges else [{}]
    return [
        Point(dict(zip(grid, cell, strict=True)) | sample, range(first + number * seeds, first + (number + 1) * seeds))
        for cell in itertools.product(*grid.values())
        for number, sample in enumerate(drawn)
    ]


def _listed_points(design: Design, declared: type[Params], seeds: int, first: int) -> list[Point]:
    """Rows share their seeds, as a grid's points do. One that is repeated goes on with the next seeds."""
    from dgsim.sweeps.design_table import read_design

    if design.samples is not None:
        raise InputError("--samples draws from ranges, and a design's table lists its own points. Drop one of them.")
    rows, repeats, points = read_design(design.vary, declared), Counter[str](), []
    _check_count(len(rows) * seeds)
    for origin, values in rows:
        start = first + repeats[repr(values)] * seeds
        repeats[repr(values)] += 1
        points.append(Point(values, range(start, start + seeds), origin))
    return points


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"That makes {runs:,} runs, and a sweep may have {MAX_RUNS:,}. Sample ranges, or split it.")


def axes_of(vary: Any, declared: type[Params]) -> dict[str, Any]:
    """For each name, a list of values or a distribution."""
    if not isinstance(vary, Mapping):
        raise InputError('`vary` takes values by name, as in vary={"risk": [0.1, 0.2]}.')
    return {name: _axis(name, given, declared) for name, given in vary.items()}


def _axis(name: str, given: Any, declared: type[Params]) -> Any:
    if name not in declared.model_fields:
        advice = {"seed": "For replicates, use --seeds N.", "intervals": "For every interval's metrics, use --series."}
        raise InputError(
            f"The model has no parameter {name!r}. {advice.get(name) or suggest(str(name), declared.model_fields)}"
        )
    if hasattr(given, "ppf"):
        return given
    if isinstance(given, str):
        kind = number_kind(declared, name)
        if kind and (":" in given or ".." in given):
            return _range(name, given, kind)
        given = _listed(name, given, kind)
    if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes):
        raise InputError(f"{name} varies over a list of values, not {given!r}. To fix it, put it in `params`.")
    if isinstance(given, Set):  # whose order differs from one process to the next
        raise InputError(f"{name} varies over a set, which has no order. Give a list.")
    values = list(itertools.islice(given, MAX_RUNS + 1))
    if not 0 < len(values) <= MAX_RUNS:
        raise InputError(f"{name} needs from 1 to {MAX_RUNS:,} values, as in --vary {name}=A,B,C.")
    return [value.tolist() if isinstance(value, np.generic | np.ndarray) else value for value in values]


def _listed(name: str, text: str, kind: type | None) -> list[str]:
    """Split at the commas that stand outside brackets and quotes."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    items = [item.strip() for item in items]
    if not items[-1]:
        items.pop()
    if "" in items:
        raise InputError(f"{name}={text} has an empty value between its commas.")
    if kind and any(re.match(r"0\d", item) for item in items[1:]):
        raise InputError(f"In {name}={text}, each comma begins a new value. Write numbers as 1000 and 0.05.")
    return [item[1:-1] if re.fullmatch(r"\"[^\"]*\"|'[^']*'", item) else item for item in items]


def _range(name: str, text: str, kind: type) -> Any:
    """Decimals, so that 0:1:0.1 has 0.3 and 1 exactly."""
    numbers: Sequence[Decimal] = ()
    with contextlib.suppress(ArithmeticError):
        numbers = [Decimal(part) for part in text.split(":")]
    if len(numbers) not in (2, 3) or not all(number.is_finite() and math.isfinite(number) for number in numbers):
        raise InputError(f"{name}={text} is no range. Write LOW:HIGH to sample it, or LOW:HIGH:STEP for a grid.")
    low, high, *steps = numbers
    if low >= high or any(not 0 < float(step) <= float(high - low) for step in steps):
        raise InputError(f"In {name}={text}, LOW:HIGH:STEP needs LOW below HIGH, and a step that fits between them.")
    if kind is int and any(number != int(number) for number in numbers):
        raise InputError(f"{name} is a whole number, so its range takes whole numbers, not {text}.")
    if steps:
        if (count := int((high - low) / steps[0]) + 1) > MAX_RUNS:
            raise InputError(f"{name}={text} has over {MAX_RUNS:,} values, the most runs that a sweep may have.")
        return [kind(low + place * steps[0]) for place in range(count)]
    from scipy import stats

    margin = 0.5 if kind is int else 0.0  # so that, once rounded, the two ends are as likely as the rest
    return stats.uniform(float(low) - margin, float(high - low) + 2 * margin)


def _draw(ranges: dict[str, Any], samples: int, method: str, seed: int, declared: type[Params]) -> list[dict[str, Any]]:
    from scipy.stats import qmc

    shares = getattr(qmc, _METHODS[method])(len(ranges), rng=seed).random(samples)
    columns = []
    for (name, distribution), share in zip(ranges.items(), shares.T, strict=True):
        values = distribution.ppf(share)
        columns.append((np.rint(values) if number_kind(declared, name) is int else values).tolist())
    return [dict(zip(ranges, row, strict=True)) for row in zip(*columns, strict=True)]
