"""A sweep's runs with their parameters checked, and the marks by which it is known again after an interruption."""

import enum
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from dgsim.running.launch import AnyModel, Execution
from dgsim.setup.scenario_file import read_scenario
from dgsim.sweeps.design import Design, points_of
from dgsim.sweeps.results import Results
from dgsim.sweeps.templates import Templates
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model_source import require_source
from dgsim_shared.modeling.params import Params, check_params
from dgsim_shared.modeling.spec_building import describe
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Options
from dgsim_worker.fingerprint import fingerprint
from dgsim_worker.rules.compiler.code_keys import code_key


@dataclass(frozen=True)
class Trial:
    """One run."""

    number: int
    given: Mapping[str, Any]
    shown: Mapping[str, Any]
    """Every parameter, in a form that a table can hold and `--set` can read."""
    replicate: int
    seed: int


@dataclass(frozen=True)
class Checked:
    """A point that the model accepts."""

    given: Mapping[str, Any]
    params: Params
    shown: Mapping[str, Any]
    spec: Spec


class Plan:
    """A sweep adds all its runs before the first starts, and a search adds them round by round."""

    def __init__(
        self, model: AnyModel, fixed: Mapping[str, Any], scenario: Path | None, execution: Execution, results: Results
    ) -> None:
        if not results.needs_files:
            if execution.keep_every is not None:
                raise InputError("--keep-every is for runs that are kept or measured. Give --keep too, or drop it.")
            execution = replace(execution, keep_every=2**53)
        self.execution, self.results, self.options = execution, results, execution.over(Options(until=0))
        self.templates = Templates(model)
        self.model, self.source = self.templates.model, self.templates.source
        self.trials: list[Trial] = []
        self.metrics = dict.fromkeys(self.model._metrics, True)
        """Whether each is a count."""
        self._set, self._scenario = fixed, read_scenario(scenario, self.model._params) if scenario else {}
        self._runs, self._texts = xxhash.xxh3_128(), set[str]()

    def given(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """With the fixed ones."""
        if both := [name for name in values if name in self._set]:
            raise InputError(f"{both[0]} is both varied and set. Leave out one of the two.")
        return {**self._scenario, **self._set, **values}

    def check(self, values: Mapping[str, Any]) -> Checked:
        given = self.given(values)
        spec = describe(self.model, params := check_params(self.model._params, given), 0)
        if self.execution.cluster and self.source is None:
            require_source(spec, "run on a cluster")
        shown = _shown(params)
        self._texts.update(value for value in shown.values() if isinstance(value, str))
        return Checked(given, params, shown, spec)

    def add(self, point: Checked, seeds: range) -> list[Trial]:
        self.metrics |= {metric.name: False for metric in point.spec.metrics if metric.kind not in ("count", "logged")}
        self._runs.update(repr((point.spec, seeds)).encode())
        first = len(self.trials)
        self.trials += [Trial(first + n, point.given, point.shown, n, seed) for n, seed in enumerate(seeds)]
        return self.trials[first:]

    def add_design(self, design: Design) -> None:
        seen = set()
        for point in points_of(design, self.model._params):
            try:
                checked = self.check(point.values)
            except InputError as error:
                raise InputError(f"{point.origin}: {error}" if point.origin else str(error)) from error.__cause__
            if (run := (repr(checked.shown), point.seeds)) in seen:
                values = ", ".join(f"{name}={checked.shown[name]}" for name in point.values)
                raise InputError(f"The sweep has {values} twice. List each value once; --seeds N makes replicates.")
            seen.add(run)
            self.add(checked, point.seeds)

    def mark_of_runs(self) -> str:
        """Of all that have been added."""
        return self._runs.hexdigest()

    def marks(self, design: object) -> dict[str, str]:
        """`design` is whatever decides which runs there are. The input files are those of the points checked so far."""
        results, named = self.results, [*self._texts, *(layer.value[1] for layer in self.model._layers.values())]
        paths = {os.path.expanduser(value) for value in named if isinstance(value, str | os.PathLike)}
        files = sorted(map(_contents, filter(os.path.isfile, paths)))
        return {
            "the model": _mark(self.source.files if self.source else self._code()),
            "the design": _mark((design, self.execution.until, self.options.keep_every, results.series, results.keep)),
            "the measure": _mark(results.measure_mark()),
            "an input file": _mark((files, self.templates.global_hashes)),
            "the way of computing": fingerprint(self.options.compiled, runs_python=True),  # as each setup does
        }

    def _code(self) -> list[str]:
        functions = [*self.model._functions().values(), self.model._setup]
        return [code_key(function) for function in functions if function]


def _shown(params: Params) -> dict[str, Any]:
    shown = params.model_dump(mode="json")
    for name, value in params:
        if isinstance(value, enum.Enum) and type(params).model_fields[name].annotation is type(value):
            shown[name] = value.name
    return shown


def _mark(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(value).encode())


def _contents(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
