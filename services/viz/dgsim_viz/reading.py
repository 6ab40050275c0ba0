"""One request's reading of a run: its file and its hot window as one, while the archiver moves things between them."""

import contextlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from werkzeug.exceptions import NotFound

from dgsim_shared.records.spec import AgentType, Field
from dgsim_shared.records.versions import Chunk, Manifest, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.record_checks import check_manifest
from dgsim_stdb.state.blobs import BlobError, decode_column, decode_record
from dgsim_stdb.state.store_contract import Store
from dgsim_viz.cache import remembered

T = TypeVar("T")

_TRIES = 3
_LAST_INTERVAL = 2**53
_LABEL_BYTES = 100
_MANIFEST_BYTES_PER_AGENT = 2


class Overtaken(NotFound):
    """An interval has no state: it was given none, or the archive has passed it without keeping it."""


class Snapshot:
    """The world at one interval."""

    def __init__(self, reading: "Reading", version: Version) -> None:
        assert version.manifest is not None
        self.version, self.key, self.spec = version, version.manifest, reading.spec
        self.run_key = reading.record.spec
        """Runs of two models may have the same manifest, and draw it differently."""
        self._reading = reading

    @cached_property
    def manifest(self) -> Manifest:
        size_bytes = sum(self.version.agents.values()) * _MANIFEST_BYTES_PER_AGENT

        def read() -> Manifest:
            check_manifest(self.spec, self.version, manifest := decode_record(self.get([self.key])[0], Manifest))
            return manifest

        return remembered((self.run_key, self.key), read, size_bytes)

    def count(self, agent_type: AgentType) -> int:
        return self.manifest.count(agent_type.name)

    def column(self, agent_type: AgentType, name: str) -> np.ndarray:
        field, chunks = agent_type.fields[name], self.manifest.chunks[agent_type.name]
        keys = tuple(chunk.columns[name] for chunk in chunks)
        row_bytes = _LABEL_BYTES if field.kind == "label" else np.dtype(field.dtype).itemsize
        rows = self.count(agent_type)
        key = field.dtype, field.shape, rows, keys
        return remembered(key, lambda: decode_column(self.get(keys), field, rows), rows * row_bytes)

    def cell(self, chunk: Chunk, field: Field, row: int) -> object:
        return decode_column(self.get([chunk.columns[field.name]]), field, chunk.rows)[row : row + 1].tolist()[0]

    def get(self, keys: Sequence[str]) -> list[bytes]:
        return self._reading.blobs(keys, self.version.interval)


class Reading:
    """The archiver trims the hot store only after it has written the file, so always look in that order.

    `shown` is the run's memory of versions that were served from the hot store. What the cache still holds of them
    outlasts their trimming, which lets agents move smoothly and be picked although their interval is not kept.
    """

    def __init__(self, file: RunFile, hot: Store | None, shown: dict[int, Version]) -> None:
        self.file, self._hot, self._shown = file, hot, shown
        self.record = file.record()
        self.spec = file.first_spec = remembered(self.record.spec, file.spec)
        self._archived = file.last_row()

    def newest(self) -> Version:
        head = self._from_hot(lambda hot: hot.head())
        kept = self.file.reached()
        return head if head and head.interval > kept.interval else kept

    def version(self, interval: int) -> Version:
        """With a manifest."""
        hot = self._from_hot(lambda hot: hot.versions(interval, interval)) if interval >= self._archived else None
        for version in (*(hot or ()), *self.file.versions(interval, interval), self._shown.get(interval)):
            if version and version.manifest:
                return version
        if interval > (newest := self.newest().interval):
            raise NotFound(f"The run has no interval {interval}. Its intervals are 0 to {newest}.")
        raise self._not_kept(interval)

    def versions(self, intervals: Sequence[int]) -> list[Version]:
        """Those of the rising `intervals` that are committed, with or without a manifest."""
        hot = self._from_hot(lambda hot: hot.versions(intervals[0], intervals[-1])) or []
        found = {version.interval: version for version in hot}
        for interval in intervals:
            if interval not in found:
                found |= {version.interval: version for version in self.file.versions(interval, interval)}
        return [found[interval] for interval in intervals if interval in found]

    def at(self, interval: int | None, use: Callable[[Snapshot], T]) -> T:
        """What `use` makes of an interval, or with None of the newest that stays long enough to be read."""
        if interval is not None:
            return use(Snapshot(self, self.version(interval)))
        for _ in range(_TRIES):
            with contextlib.suppress(Overtaken):
                return use(Snapshot(self, self.newest()))
        return use(Snapshot(self, self.file.reached()))

    def blobs(self, keys: Sequence[str], interval: int) -> list[bytes]:
        if interval >= self._archived and (found := self._from_hot(lambda hot: hot.get(keys))) is not None:
            return found
        try:
            return self.file.get(keys)
        except BlobError:
            if any(version.manifest for version in self.file.versions(interval, interval)):
                return self.file.get(keys)  # kept just now, or else really damaged
            raise self._not_kept(interval) from None

    def _from_hot(self, ask: Callable[[Store], T]) -> T | None:
        """None for what it has dropped, and through an outage: the file can still be shown."""
        with contextlib.suppress(BlobError, ConnectionError):
            return None if self._hot is None else ask(self._hot)
        return None

    def _not_kept(self, interval: int) -> Overtaken:
        hot = self._from_hot(lambda hot: hot.versions(self._archived + 1, _LAST_INTERVAL)) or []
        coming = {version.interval for version in hot if version.manifest} - {interval}
        kept = sorted(coming.union(self.file.kept_intervals()))
        place = int(np.searchsorted(kept, interval))
        nearest = " and ".join(map(str, kept[max(place - 1, 0) : place + 1]))
        return Overtaken(f"Interval {interval} was not kept. The nearest kept: {nearest}.")
