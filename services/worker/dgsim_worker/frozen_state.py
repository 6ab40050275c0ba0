"""The frozen state that a round's tasks read: a manifest, and tables cut from its chunks."""

import bisect
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from dgsim_shared.records.geometry import gap
from dgsim_shared.records.spec import AgentType, Spec
from dgsim_shared.records.tasks import Span
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import read_columns, widen
from dgsim_stdb.state.pending_events import read_calendar
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.state.tables import take

T = TypeVar("T")

ADDRESS = "@"


class State:
    """Chunks are numbered through all types."""

    def __init__(self, spec: Spec, manifest: Manifest, store: Blobs) -> None:
        self.spec, self.manifest, self._store = spec, manifest, store
        self.chunks = [chunk for name in spec.types for chunk in manifest.chunks[name]]
        self.starts = [0, *accumulate(chunk.rows for chunk in self.chunks)]
        ends = list(accumulate(len(manifest.chunks[name]) for name in spec.types))
        self._numbers = dict(zip(spec.types, map(range, [0, *ends], ends), strict=False))
        self.addresses = [
            Span(name, first, first).address(number)
            for number, name in enumerate(spec.types)
            for first in accumulate((chunk.rows for chunk in manifest.chunks[name][:-1]), initial=0)
            if manifest.chunks[name]
        ]
        """Of each chunk's first agent."""
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """What the tasks of a round would each work out alike, worked out once. For small populations only."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def first_address(self, span: Span) -> int:
        return span.address(list(self.spec.types).index(span.type))

    def first_chunk(self, type_name: str) -> int:
        return self._numbers[type_name].start

    def own_chunks(self, type_name: str) -> np.ndarray:
        return np.arange(self._numbers[type_name].start, self._numbers[type_name].stop)

    def chunks_of(self, agent_type: AgentType) -> np.ndarray:
        """Those of the type and of all that extend it."""
        return np.array([number for name in agent_type.covers for number in self._numbers[name]], np.int64)

    def rows_in(self, chunks: np.ndarray) -> int:
        return sum([self.chunks[number].rows for number in chunks.tolist()])

    def chunks_in(self, span: Span) -> np.ndarray:
        base = self.starts[self.first_chunk(span.type)]
        first = bisect.bisect(self.starts, base + span.first) - 1
        return np.arange(first, bisect.bisect_left(self.starts, base + span.last, first))

    @cached_property
    def boxes(self) -> np.ndarray:
        return np.array([chunk.box or (0.0, 0.0, 0.0, 0.0) for chunk in self.chunks]).reshape(-1, 4)

    def gaps(self, span: Span, chunks: np.ndarray) -> np.ndarray:
        """For each chunk, a distance that none of its agents comes closer than to one of the span's."""
        return gap(self.spec.space, self.boxes[self.chunks_in(span), None], self.boxes[chunks]).min(axis=0)

    def stored(self, agent_type: AgentType, chunks: np.ndarray, names: Iterable[str]) -> Table:
        """Fields of whole chunks, in their stored types."""
        return read_columns(
            self._store, [self.chunks[n] for n in chunks.tolist()], map(agent_type.fields.__getitem__, names)
        )

    def calendar(self, chunks: np.ndarray) -> np.ndarray:
        return read_calendar(self._store, [self.chunks[number] for number in chunks.tolist()])

    def table(self, agent_type: AgentType, chunks: np.ndarray, names: Iterable[str], addresses: bool = True) -> Table:
        """Fields of whole chunks as models read them, with `id`."""
        table = {name: widen(values) for name, values in self.stored(agent_type, chunks, {"id", *names}).items()}
        if addresses:
            parts = [self.addresses[number] + np.arange(self.chunks[number].rows) for number in chunks.tolist()]
            table[ADDRESS] = parts[0] if len(parts) == 1 else np.concatenate([chunks[:0], *parts])
        return table

    def span_table(self, span: Span, names: Iterable[str], addresses: bool = False) -> Table:
        chunks, rows, address = self.chunks_in(span), span.last - span.first, self.first_address(span)
        table = self.table(self.spec.types[span.type], chunks, names, addresses=False)
        if len(table["id"]) > rows:
            table = take(table, slice(first := address - self.addresses[chunks[0]], first + rows))
        if addresses:
            table[ADDRESS] = np.arange(address, address + rows)
        return table
