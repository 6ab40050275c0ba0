"""A model made ready to compute: its behaviours compiled, and the inputs that they read through `ctx`."""

import copy
import enum
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.caching import recent
from dgsim_shared.modeling.agents import annotations_of
from dgsim_shared.modeling.chosen_rules import function_of
from dgsim_shared.modeling.metric_values import Metrics
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.params import restore_params
from dgsim_shared.modeling.used_agent_types import agent_classes
from dgsim_shared.records.clock import Clock
from dgsim_shared.records.spec import Revision, Spec
from dgsim_stdb.state.blobs import checksum_of, decode_record
from dgsim_stdb.state.store_contract import Blobs
from dgsim_worker.fingerprint import fingerprint
from dgsim_worker.layers.network.layer import Network
from dgsim_worker.layers.opening import open_layer
from dgsim_worker.rules.compiler.build import Loop, calls_platform, compile_behaviors
from dgsim_worker.rules.frame_layout import CLOCK, ParameterArray
from dgsim_worker.rules.global_hashes import check_globals
from dgsim_worker.rules.interpreter import Names, layers_at
from dgsim_worker.rules.rule import Rule

_REVISIONS = 2
_KEPT_ROWS = 100_000


class LoadedModel:
    """Only its caches change, so any thread may use it."""

    def __init__(self, model: Model, spec: Spec, compiled: bool, store: Blobs) -> None:
        self.model, self.may_compile, self._revised = model, compiled, recent(_REVISIONS)
        self.enums = {
            kind.__name__: kind
            for cls in agent_classes(model).values()
            for kind in annotations_of(cls).values()
            if isinstance(kind, enum.EnumMeta)
        }
        self.layers = {name: open_layer(name, layer, spec.space, store) for name, layer in spec.layers.items()}
        self._layers, self._unpriced = Names("ctx.layers", self.layers), self.layers
        self._functions = [function_of(model, spec, rule) for rule in spec.rules]
        check_globals(self._functions, spec.global_hashes)
        self._loops: dict[tuple[int, str], Loop] = {}
        """By rank and layout. A revision keeps the code that the run began with, whatever has become of the globals."""
        self._begin(spec)

    def for_params(self, spec: Spec) -> "LoadedModel":
        """For runs that begin with other parameters, and have the same `Spec.outline`."""
        other = copy.copy(self)
        other._revised = recent(_REVISIONS)
        other._begin(spec)
        return other

    def for_run(self, spec: Spec) -> "LoadedModel":
        """A cheap copy, for a spec that differs only in its seed and in what setup adds."""
        other = copy.copy(self)
        other.spec, other._revised = spec, recent(_REVISIONS)
        other.layers = {
            name: layer._with_goals(spec.layers[name].goals) if isinstance(layer, Network) else layer
            for name, layer in self.layers.items()
        }
        other._layers, other._unpriced = Names("ctx.layers", other.layers), other.layers
        return other

    def at(self, revision: str | None, store: Blobs) -> "LoadedModel":
        """With the parameters that a task names."""
        if revision is None:
            return self
        return self._revised(revision, lambda: self.revised(decode_record(store.get([revision])[0], Revision)))

    def revised(self, revision: Revision) -> "LoadedModel":
        """It shares the layers, and what they have worked out."""
        other = copy.copy(self)
        other._bind(self.spec.revised(revision))
        return other

    def with_costs(self, keys: Mapping[str, str], read: Callable[[str, str], np.ndarray]) -> "LoadedModel":
        """With these in force, as a manifest lists them. `read` takes a network's name and a key."""
        other = copy.copy(self)
        other.layers = self.layers | {
            name: network._with_costs(checksum_of(key), partial(read, name, key))
            for name, key in keys.items()
            if isinstance(network := self._unpriced[name], Network)
        }
        other._layers = Names("ctx.layers", other.layers)
        return other

    def _begin(self, spec: Spec) -> None:
        self._bind(spec)
        loops = [rule.loop for rule in self.rules]
        self.is_compiled, is_platforms = None not in loops, any(map(calls_platform, filter(None, loops)))
        self.may_repeat = self.may_compile and all(rule.loop or rule.behavior.together for rule in self.rules)
        self.fingerprint = fingerprint(self.may_compile, not self.is_compiled, is_platforms)

    def _bind(self, spec: Spec) -> None:
        self.spec, model, compiled = spec, self.model, self.may_compile
        self.idle_patches: dict[tuple[Any, ...], list[Any]] = {}
        self.metrics, self.clock = Metrics(spec), Clock(spec)
        self._params = restore_params(model._params, spec.params)
        self._fixed = {f"params.{name}": _as_data(value) for name, value in self._params}
        self._fixed[CLOCK] = self.clock.packed()
        metrics = self._metrics({metric.name: 0 for metric in spec.metrics})
        example = self.clock.at(0) | {f"metrics.{name}": value for name, value in metrics.items()} | self.values()
        self.rules = [Rule(spec, rank, function, compiled, example) for rank, function in enumerate(self._functions)]
        compiling = {(rule.rank, repr(rule.layout.identity())): rule for rule in self.rules if rule.is_compiled}
        new = {key: rule for key, rule in compiling.items() if key not in self._loops}
        if new and self._loops:
            self.check_globals(new.values())
        loops = compile_behaviors([(rule.title, rule.function, rule.layout) for rule in new.values()])
        self._loops.update(zip(new, loops, strict=True))
        for key, rule in compiling.items():
            rule.loop = self._loops[key]

    def check_globals(self, live: Iterable[Rule]) -> None:
        """Refuse a change, since the run began, in the data that these rules read."""
        check_globals(self._functions, self.spec.global_hashes, [rule.function for rule in live])

    def drop_large_patches(self, only_whole: bool = False) -> None:
        for (is_whole, *_), idle in list(self.idle_patches.items()):
            if (is_whole or not only_whole) and any(patch.rows > _KEPT_ROWS for patch in idle):
                idle.clear()

    def values(self) -> dict[str, Any]:
        """What compiled code reads through `ctx` in any interval, by path. A network's are for this thread alone."""
        named = {"dt": self.spec.dt} | self._fixed
        for name, layer in self.layers.items():
            named |= {f"layers.{name}.{path}": value for path, value in layer._compiled_values().items()}
        return named

    def inputs(self, interval: int, metrics: Mapping[str, float]) -> dict[str, Any]:
        """The members of the interpreter's `ctx`."""
        layers = layers_at(self.spec, self._layers, interval * self.spec.dt)
        members = {"params": Names("Params", dict(self._params)), "layers": layers}
        return self.clock.at(interval) | members | {"metrics": Names("ctx.metrics", self._metrics(metrics))}

    def _metrics(self, metrics: Mapping[str, float]) -> dict[str, Any]:
        """A metric keeps one type, whatever its value, so that nothing compiles again."""
        return {m.name: (int if m.kind in ("count", "logged") else float)(metrics[m.name]) for m in self.spec.metrics}


def _as_data(value: Any) -> Any:
    if isinstance(value, tuple | list) and all(isinstance(item, int | float) for item in value):
        array = np.array(value).view(ParameterArray)
        array.source = value
        return array if array.dtype.kind in "bif" else value
    return value
