"""Copies states into a run file, and works out their digests on the way, unless the workers have.

Whatever the size of a state, the work is done on batches of about one size: a large state is cut up, and the chunks
of many small ones are taken together.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import numpy as np

from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_shared.records.versions import Chunk, Manifest, Version
from dgsim_stdb.runfile.file import Packed, RunFile
from dgsim_stdb.state.batches import batches, keys_of
from dgsim_stdb.state.blobs import decode_column, decode_record, interval_of
from dgsim_stdb.state.digest import costs_sum, digest_of, hash_sums
from dgsim_stdb.state.pending_events import NO_EVENTS, calendar_keys, calendar_of
from dgsim_stdb.state.store_contract import Blobs, manifest_key

_CHUNKS_AT_ONCE = 1024
_MANY_BATCHES = 16

_Content = tuple[object, str | None]
"""The keys of a chunk's columns, and that of its calendar."""


class Keeper:
    """Remembers the hash of each chunk of the state that it kept last, so a chunk that stays is not read again."""

    def __init__(self, hot: Blobs, file: RunFile, spec: Spec) -> None:
        self._hot, self._file, self._spec = hot, file, spec
        self._last_kept = -1
        self._sums: dict[str, dict[_Content, int]] = {}
        self._met: set[str] = set()
        """The keys that the group in hand has dealt with."""

    def keep(self, versions: Sequence[Version], last_kept: int) -> dict[int, str]:
        """The digests by interval. `versions` rise from after `last_kept`, the last whose state the file has."""
        if last_kept != self._last_kept:  # what was kept has been rolled back, or another has kept more
            self._last_kept, self._sums = last_kept, {}
        digests, given = dict[int, str](), {version.interval: version.digest for version in versions}
        try:
            for group in self._groups(versions):
                costs = [key for manifest in group.values() for key in manifest.costs.values()]
                for key in {key for key in costs if interval_of(key) > self._last_kept}:
                    self._copy([(key, self._hot.get([key])[0])], 8)
                if all(given.get(interval) for interval in group):
                    self._copy_states(group.values())
                    digests |= {interval: str(given[interval]) for interval in group}
                else:
                    sums = [self._keep_type(agent_type, group) for agent_type in self._spec.types.values()]
                    sums.append({interval: costs_sum(manifest.costs) for interval, manifest in group.items()})
                    digests |= {interval: digest_of(each[interval] for each in sums) for interval in group}
                self._last_kept, self._met = max(group), set()
        except BaseException:
            self._sums, self._met = {}, set()
            raise
        return digests

    def _groups(self, versions: Sequence[Version]) -> Iterator[dict[int, Manifest]]:
        """Copies the manifests, and gives them by interval, a bounded number of chunks at a time."""
        group, blobs, chunks = {}, {}, 0
        for version in versions:
            key = manifest_key(version)
            (blobs[key],) = self._hot.get([key])
            group[version.interval] = manifest = decode_record(blobs[key], Manifest)
            chunks += sum(map(len, manifest.chunks.values()))
            if chunks >= _CHUNKS_AT_ONCE or version is versions[-1]:
                self._copy(blobs.items(), 1)
                yield group
                group, blobs, chunks = {}, {}, 0

    def _copy_states(self, manifests: Collection[Manifest]) -> None:
        """Whose digests are known, so that no blob need be decoded."""
        self._sums = {}
        parts = [
            (agent_type, batch)
            for name, agent_type in self._spec.types.items()
            for batch in batches(agent_type, [chunk for manifest in manifests for chunk in manifest.chunks[name]])
        ]
        if len(parts) < _MANY_BATCHES:
            for part in parts:
                self._file.put_packed(self._packed(*part))
            return
        with ThreadPoolExecutor(1, "dgsim-packer") as pool:  # it fetches and packs a batch while the last is written
            ahead = pool.submit(self._packed, *parts[0])
            for part in parts[1:]:
                rows, ahead = ahead.result(), pool.submit(self._packed, *part)
                self._file.put_packed(rows)
            self._file.put_packed(ahead.result())

    def _packed(self, agent_type: AgentType, chunks: list[Chunk]) -> list[Packed]:
        """Those of their blobs that the file lacks."""
        keys = [
            key for key in keys_of(agent_type, chunks) if key not in self._met and interval_of(key) > self._last_kept
        ]
        blobs, rows = dict(zip(keys, self._hot.get(keys), strict=True)), list[Packed]()
        self._met.update(keys)
        columns = [([chunk.columns[f.name] for chunk in chunks], _stride_of(f)) for f in agent_type.fields.values()]
        for column, stride in (*columns, (calendar_keys(chunks), 8)):
            rows += self._file.packed({key: blobs.pop(key) for key in column if key in blobs}, stride)
        return rows

    def _keep_type(self, agent_type: AgentType, group: dict[int, Manifest]) -> dict[int, int]:
        """The sum of the hashes of its agents, at each interval."""
        name, columns_of = agent_type.name, itemgetter(*agent_type.fields)
        sums, fresh, states = self._sums.get(name, {}), dict[_Content, Chunk](), {}
        for interval, manifest in group.items():
            chunks = manifest.chunks[name]
            states[interval] = contents = [(columns_of(chunk.columns), chunk.calendar) for chunk in chunks]
            fresh |= {content: chunk for content, chunk in zip(contents, chunks, strict=True) if content not in sums}
        found = [each for batch in batches(agent_type, fresh.values()) for each in self._keep_batch(agent_type, batch)]
        sums.update(zip(fresh, found, strict=True))
        self._sums[name] = {content: sums[content] for content in states[max(group)]}
        return {interval: sum(map(sums.__getitem__, contents)) for interval, contents in states.items()}

    def _keep_batch(self, agent_type: AgentType, chunks: list[Chunk]) -> list[int]:
        keys, n, table = keys_of(agent_type, chunks), len(chunks), {}
        blobs = self._hot.get(keys)
        *starts, rows = itertools.accumulate((chunk.rows for chunk in chunks), initial=0)
        for place, field in enumerate(agent_type.fields.values()):
            column = slice(place * n, (place + 1) * n)
            table[field.name] = decode_column(blobs[column], field, rows)
            self._copy(zip(keys[column], blobs[column], strict=True), _stride_of(field))
        calendars = dict(zip(keys[n * len(table) :], blobs[n * len(table) :], strict=True))
        self._copy(calendars.items(), 8)
        return hash_sums(agent_type, table, calendar_of(chunks, calendars) if calendars else NO_EVENTS, starts)

    def _copy(self, blobs: Iterable[tuple[str, bytes]], stride: int) -> None:
        # An older blob has been in every state since it was written, so the last kept one brought it along.
        met, last_kept = self._met, self._last_kept
        unmet = {key: data for key, data in blobs if key not in met}
        met.update(unmet)
        if new := {key: data for key, data in unmet.items() if interval_of(key) > last_kept}:
            self._file.put(new, stride)


def _stride_of(field: Field) -> int:
    return 1 if field.kind == "label" else np.dtype(field.dtype).itemsize
