"""The words that Python sets before each interval: the clock, the metrics that rules read, and the keys of streams."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from dgsim_shared.records.interval_edges import due_before
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tables.texts import Texts

_CLOCK = {"interval": "q", "time": "d", "end": "d", "due": "d", "hour": "q", "weekday": "q"}
_NO_METRICS: Mapping[str, Any] = {}


class Inputs:
    model: LoadedModel
    """Only while a task has the patch."""

    def __init__(self, model: LoadedModel, texts: Texts) -> None:
        self.texts, used = texts, {path for rule in model.rules for path, _ in rule.layout.used}
        read = [metric for metric in model.spec.metrics if f"metrics.{metric.name}" in used]
        self._metrics, self._paths = [metric.name for metric in read], [*_CLOCK, *(f"metrics.{m.name}" for m in read)]
        self._format = "=" + "".join([*_CLOCK.values(), *("q" if m.kind in ("count", "logged") else "d" for m in read)])
        self._streams: dict[tuple[bool, bytes], int] = {}
        self.words = np.zeros(len(self._paths) + sum(3 + len(rule.searches) for rule in model.rules), np.int64)
        self.address, self._memory = address_of(self.words), self.words.data
        self._has_clock = not used.isdisjoint(("hour", "weekday"))
        self.interval, self._values = 0, _NO_METRICS
        self._interpreted: tuple[Mapping[str, type], dict[str, Any]] | None = None

    def word_of(self, path: str) -> int | None:
        return self.address + 8 * self._paths.index(path) if path in self._paths else None

    def stream(self, rule: Rule, purpose: str, is_used: bool = True) -> int:
        """The word with the key that, with an agent's id, fixes random numbers. Other rules have no bearing on it."""
        key = rule.layout.is_event and purpose == "rng", f" {purpose} {rule.name}".encode()
        return (
            self.address + 8 * (len(self._paths) + self._streams.setdefault(key, len(self._streams))) if is_used else 0
        )

    def set(self, interval: int, metrics: Mapping[str, Any]) -> None:
        """A handler's random numbers don't depend on the interval, so that they don't depend on `dt`."""
        self.interval, self._values, self._interpreted = interval, metrics, None
        spec, heads = self.model.spec, (b"%d %d" % (self.model.spec.seed, interval), b"%d None" % self.model.spec.seed)
        values: list[Any] = [interval, interval * spec.dt, (interval + 1) * spec.dt, due_before(interval, spec.dt)]
        values += map(self.model.clock(interval).get, ("hour", "weekday")) if self._has_clock else (0, 0)
        values += map(metrics.get, self._metrics)
        values += [xxh3_64_intdigest(heads[is_timeless] + tail) >> 1 for is_timeless, tail in self._streams]
        struct.pack_into(f"{self._format}{len(self._streams)}q", self._memory, 0, *values)

    def for_interpreter(self) -> tuple[Mapping[str, type], dict[str, Any]]:
        if self._interpreted is None:
            self._interpreted = self.model.enums, self.model.inputs(self.interval, self._values)
        return self._interpreted
