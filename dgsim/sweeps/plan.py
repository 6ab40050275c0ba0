"""A sweep's runs with their parameters checked, and the marks by which it is known again after an interruption."""

import enum
import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from dgsim.running.launch import AnyModel, Execution
from dgsim.setup.scenario_file import read_scenario
from dgsim.sweeps.design import Design, points_of
from dgsim.sweeps.templates import Templates
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model_source import require_source
from dgsim_shared.modeling.params import Params, check_params
from dgsim_shared.modeling.spec_building import describe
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


class Plan:
    def __init__(
        self,
        model: AnyModel,
        design: Design,
        fixed: Mapping[str, Any],
        scenario: Path | None,
        execution: Execution,
        series: bool,
    ) -> None:
        self.execution, self.series, self.options = execution, series, execution.over(Options(until=0))
        self.templates = Templates(model)
        self._model, self.source = self.templates.model, self.templates.source
        self.trials: list[Trial] = []
        points = points_of(design, declared := self._model._params)
        if both := [name for name in design.vary if name in fixed]:
            raise InputError(f"{both[0]} is both varied and set. Leave out one of the two.")
        fixed = {**(read_scenario(scenario, declared) if scenario else {}), **fixed}
        specs, seen, fractional = xxhash.xxh3_128(), set(), set[str]()
        for point in points:
            given = fixed | point.values
            spec = describe(self._model, params := check_params(declared, given), point.seeds[0])
            if execution.cluster and self.source is None:
                require_source(spec, "run on a cluster")
            shown = _shown(params)
            if (run := (repr(shown), spec.seed)) in seen:
                values = ", ".join(f"{name}={shown[name]}" for name in point.values)
                raise InputError(f"The sweep has {values} twice. List each value once; --seeds N makes replicates.")
            seen.add(run)
            fractional.update(metric.name for metric in spec.metrics if metric.kind not in ("count", "logged"))
            specs.update(repr((spec, point.seeds)).encode())
            for replicate, seed in enumerate(point.seeds):
                self.trials.append(Trial(len(self.trials), given, shown, replicate, seed))
        self.metrics = {name: name not in fractional for name in self._model._metrics}
        """Whether each is a count."""
        self.marks = {
            "the model": _mark(self.source.files if self.source else self._code()),
            "the design": _mark((specs.hexdigest(), execution.until, series)),
            "an input file": _mark((sorted(map(_contents, self._files())), self.templates.global_hashes)),
            "the way of computing": fingerprint(self.options.compiled, runs_python=True),  # as each setup does
        }

    def _code(self) -> list[str]:
        functions = [*self._model._functions().values(), self._model._setup]
        return [code_key(function) for function in functions if function]

    def _files(self) -> Iterable[str]:
        """Those that a parameter or a layer names."""
        named = [value for trial in self.trials if trial.replicate == 0 for value in trial.shown.values()]
        named += [layer.value[1] for layer in self._model._layers.values()]
        paths = {os.path.expanduser(value) for value in named if isinstance(value, str | os.PathLike)}
        return filter(os.path.isfile, paths)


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
