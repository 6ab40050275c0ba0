"""The words that Python sets before each interval: the clock, the metrics that rules read, and the keys of streams."""

import struct
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from dgsim_shared.modeling.conditions import names_in
from dgsim_shared.records.clock import DATES, HOURS
from dgsim_shared.records.interval_edges import due_before
from dgsim_worker.engine.world import INTERVAL
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tables.texts import Texts

_CLOCK = {"interval": "q", "time": "d", "end": "d", "due": "d"}
_BATCH = 128
_NO_METRICS: Mapping[str, Any] = {}


class Inputs:
    model: LoadedModel
    """Only while a task has the patch."""

    def __init__(self, model: LoadedModel, texts: Texts) -> None:
        self.texts, used = texts, {path for rule in model.rules for path, _ in rule.layout.used}
        read = [metric for metric in model.spec.metrics if f"metrics.{metric.name}" in used]
        wheres = [where for rule in model.rules for where in (rule.where, *(s.where for s in rule.searches)) if where]
        used = used.union(*(names_in(where.term, "clock") for where in wheres))
        self._told = [(name, 0) for name in HOURS + DATES if name in used]
        """The other members of the clock that are read, each with how many intervals ahead."""
        self._told += [(name, 1) for name in sorted(model.metrics.clock_names - {"time"})]
        self._metrics, told = [metric.name for metric in read], [name + "+" * ahead for name, ahead in self._told]
        self._paths = [*_CLOCK, *told, *(f"metrics.{name}" for name in self._metrics)]
        self._format = "=" + "".join("q" if metric.kind in ("count", "logged") else "d" for metric in read)
        self._streams: dict[tuple[bool, bytes], int] = {}
        self.words = np.zeros(len(self._paths) + sum(3 + len(rule.searches) for rule in model.rules), np.int64)
        self.address, self._memory = address_of(self.words), self.words.data.cast("B")
        self._values = _NO_METRICS
        self._interpreted: tuple[Mapping[str, type], dict[str, Any]] | None = None

    @property
    def interval(self) -> int:
        return int(self.words[INTERVAL])

    @property
    def has_metrics(self) -> bool:
        return bool(self._metrics)

    def word_of(self, path: str) -> int | None:
        return self.address + 8 * self._paths.index(path) if path in self._paths else None

    def clock_word(self, name: str, is_after: bool) -> int:
        """A metric is of the state after the interval, and so reads the next one's clock."""
        path = name if not is_after else "end" if name == "time" else f"{name}+"
        return self.address + 8 * self._paths.index(path)

    def stream(self, rule: Rule, purpose: str, is_used: bool = True) -> int:
        """The word with the key that, with an agent's id, fixes random numbers. Other rules have no bearing on it."""
        key = rule.layout.is_event and purpose == "rng", f" {purpose} {rule.name}".encode()
        return (
            self.address + 8 * (len(self._paths) + self._streams.setdefault(key, len(self._streams))) if is_used else 0
        )

    def ahead(self, first: int, last: int) -> Iterator[bytes]:
        """The words of each of these intervals, but for the metrics.

        They are made in batches, because Python is several times slower just after ops have filled the caches.
        A handler's random numbers don't depend on the interval, so that they don't depend on `dt`.
        """
        seed, dt, streams = self.model.spec.seed, self.model.spec.dt, self._streams
        pack = struct.Struct(
            f"={''.join(_CLOCK.values())}{len(self._told)}q{8 * len(self._metrics)}x{len(streams)}q"
        ).pack
        timeless = {tail: xxh3_64_intdigest(b"%d None%b" % (seed, tail)) >> 1 for is_so, tail in streams if is_so}
        for begin in range(first, last, _BATCH):
            intervals = range(begin, min(begin + _BATCH, last))
            heads = [b"%d %d" % (seed, interval) for interval in intervals]
            clocks = list(map(self.model.clock.at, range(begin, intervals.stop + 1))) if self._told else []
            told = [[clock[name] for clock in clocks[ahead:]] for name, ahead in self._told]
            keys = [
                repeat(timeless[tail]) if is_timeless else [xxh3_64_intdigest(head + tail) >> 1 for head in heads]
                for is_timeless, tail in streams
            ]
            times = [interval * dt for interval in range(begin, intervals.stop + 1)]
            due = map(due_before, intervals, repeat(dt))
            yield from list(map(pack, intervals, times, times[1:], due, *told, *keys))

    def set(self, interval: int, metrics: Mapping[str, Any], words: bytes | None = None) -> None:
        """`words` are from `ahead`."""
        self._values, self._interpreted = metrics, None
        words = words or next(self.ahead(interval, interval + 1))
        self._memory[: len(words)] = words
        if self._metrics and interval >= 0:  # before interval 0 there are none
            first = len(_CLOCK) + len(self._told)
            struct.pack_into(self._format, self._memory, 8 * first, *map(metrics.get, self._metrics))

    def for_interpreter(self) -> tuple[Mapping[str, type], dict[str, Any]]:
        if self._interpreted is None or self._interpreted[1]["interval"] != self.interval:  # a stretch goes on alone
            self._interpreted = self.model.enums, self.model.inputs(self.interval, self._values)
        return self._interpreted
