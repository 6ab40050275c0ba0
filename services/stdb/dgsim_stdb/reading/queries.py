"""Questions to a run file: its agents at an interval, one agent through time, its metrics and its log.

Every answer is a table of flat columns, with numbers in 64 bits and a column for each element of a vector.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.geometry import gap
from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_shared.records.versions import Chunk, Manifest
from dgsim_stdb.reading.regions import Outline, Region
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.batches import batches
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import read_columns, widen
from dgsim_stdb.state.log_records import decode_log
from dgsim_stdb.state.store_contract import Blobs, Store
from dgsim_stdb.state.tables import concatenate, take


class Filter:
    """A condition, a bbox and a shape, each optional, over rows that have the fields of `subject`."""

    def __init__(
        self,
        spec: Spec,
        subject: AgentType,
        where: str | None,
        bbox: Sequence[float] | None,
        within: object = None,
        interval: int | None = None,
    ) -> None:
        """`interval` is the one whose time `ctx` tells."""
        self.subject, self._given, self._interval = subject, (where, bbox, within), interval
        self._axes = spec.space.axes
        self._condition = None if where is None else Condition(where, spec, subject)
        self._regions: list[Region | Outline] = [] if bbox is None else [Region(spec.space, bbox)]
        self._regions += [] if within is None else [Outline(spec.space, within)]
        if self._regions and not subject.spatial:
            raise InputError(f"{subject.name} has no position, so a bbox or a shape can't select from it.")
        self.names = {*(self._condition.names if self._condition else ()), *(self._axes if self._regions else ())}

    def under(self, spec: Spec, interval: int) -> "Filter":
        """At an interval, with the values that the parameters then had."""
        return Filter(spec, self.subject, *self._given, interval)

    def touches(self, chunk: Chunk) -> bool:
        return chunk.box is None or all(region.touches(chunk.box) for region in self._regions)

    def holds(self, rows: int, table: Table) -> np.ndarray:
        """For a table that has the columns in `names`."""
        chosen = self._condition.holds(rows, table, None, self._interval) if self._condition else np.ones(rows, bool)
        for region in self._regions:
            chosen = chosen & region.holds(*(table[axis] for axis in self._axes))
        return chosen


def select_agents(store: Store, manifest: Manifest, chosen: Filter, types: Iterable[str]) -> Table:
    """The agents stored under `types` that pass the filter, by id, with the fields of its subject.

    Only chunks that the bbox and the shape touch are tested, and only those with a match are read whole.
    """
    fields = chosen.subject.fields
    first = chosen.names or {"id"}  # so a chunk's size is never taken on trust
    tested_fields = [field for field in fields.values() if field.name in first]
    other_fields = [field for field in fields.values() if field.name not in first]
    parts = [_read(store, [], fields.values())]
    for batch in batches(chosen.subject, (c for name in types for c in manifest.chunks[name] if chosen.touches(c))):
        sizes = np.array([chunk.rows for chunk in batch])
        tested = _read(store, batch, tested_fields)
        matches = chosen.holds(int(sizes.sum()), tested)
        needed = np.logical_or.reduceat(matches, np.cumsum(sizes) - sizes)
        others = _read(store, [chunk for chunk, need in zip(batch, needed, strict=True) if need], other_fields)
        parts.append({**take(tested, matches), **take(others, matches[np.repeat(needed, sizes)])})
    table = concatenate(parts)
    return flat(take(table, np.argsort(table["id"])))


def track(file: RunFile, agent_id: int) -> tuple[AgentType, Table]:
    """The agent's type, and a row for each kept interval at which it lived."""
    if not (found := list(sightings(file, agent_id, file.kept_intervals()))):
        raise InputError(f"No agent has the id {agent_id} at any kept interval of {file.path}.")
    intervals, kinds, rows = zip(*found, strict=True)
    return kinds[0], with_clock(flat(concatenate(rows)), np.array(intervals), file.spec().dt)


def sightings(file: RunFile, agent_id: int, intervals: Iterable[int]) -> Iterator[tuple[int, AgentType, Table]]:
    """Of kept `intervals`, rising or falling, those at which the agent lived, with its type and its one row."""
    spec = file.spec()
    candidates = list(spec.types.values())
    places: dict[str, int] = {}
    seen_in: Chunk | None = None
    for interval in intervals:
        manifest = file.manifest(file.kept(interval))
        chunks = [(kind, chunk) for kind in candidates for chunk in manifest.chunks[kind.name]]
        if seen_in and seen_in.box and chunks:
            gaps = gap(spec.space, seen_in.box, np.array([chunk.box for _, chunk in chunks]))
            chunks = [chunks[place] for place in np.argsort(gaps, kind="stable")]
        if found := _find(file, chunks, agent_id, places):
            agent_type, seen_in, row = found
            candidates = [agent_type]
            yield interval, agent_type, take(_read(file, [seen_in], agent_type.fields.values()), np.array([row]))
        elif seen_in:
            return  # an id is never used again


def find_agent(store: Blobs, spec: Spec, manifest: Manifest, agent_id: int) -> tuple[str, dict[str, Any]] | None:
    """Its type's name, and its fields other than the id as plain values."""
    chunks = [(kind, chunk) for kind in spec.types.values() for chunk in manifest.chunks[kind.name]]
    if not (found := 0 <= agent_id < manifest.next_id and _find(store, chunks, agent_id, {})):
        return None
    kind, chunk, row = found
    columns = read_columns(store, [chunk], list(kind.fields.values())[1:])
    return kind.name, {name: values[row : row + 1].tolist()[0] for name, values in columns.items()}


def metrics(file: RunFile, first: int, last: int) -> Table:
    spec = file.spec()
    values: dict[str, list[float]] = {metric.name: [] for metric in spec.metrics}
    intervals = []
    for version in file.each_version(first, last):
        intervals.append(version.interval)
        for name, column in values.items():
            column.append(version.metrics[name])
    return with_clock({name: np.array(column) for name, column in values.items()}, np.array(intervals), spec.dt)


def log_parts(file: RunFile, first: int, last: int) -> Iterator[Table]:
    """An empty table, then the records of each interval that has any, by the `ctx.interval` they were logged in."""
    spec = file.spec()
    names = {"kind": "kind", "agent": "agent", "to": "to", "value": "value"}
    names |= {to + stored: to + axis for to in ("", "to_") for stored, axis in zip("xy", spec.space.axes, strict=False)}

    def part(keys: Sequence[str], interval: int) -> Table:
        records = decode_log(file.get(keys))
        columns = {name: records[stored] for stored, name in names.items()}
        table = with_clock(columns, np.full(len(records["agent"]), interval), spec.dt)
        return table | {"time": np.where(np.isnan(records["time"]), table["time"], records["time"])}

    yield part((), 0)
    for version in file.each_version(first + 1, min(last + 1, file.reached().interval)):
        if version.log:
            yield part(version.log, version.interval - 1)


def interventions(file: RunFile) -> Table:
    journal = file.journal()
    details = [msgspec.to_builtins(entry.action) for entry in journal]
    table = {"action": np.array([each.pop("action") for each in details], object), "details": np.array(details, object)}
    return with_clock(table, np.array([entry.interval for entry in journal], np.int64), file.spec().dt)


def with_clock(table: Table, intervals: np.ndarray, dt: float) -> Table:
    clock = {"interval": intervals, "time": intervals * float(dt)}
    return {**{free_name(name, table): values for name, values in clock.items()}, **table}


def free_name(name: str, taken: Mapping[str, object]) -> str:
    """For a column of ours beside the model's, which keep their names."""
    return free_name(f"{name}_", taken) if name in taken else name


def _read(store: Blobs, chunks: Sequence[Chunk], fields: Iterable[Field]) -> Table:
    return {name: widen(values) for name, values in read_columns(store, chunks, fields).items()}


def flat(table: Table) -> Table:
    """With each vector `q` as the columns `q_0`, `q_1`, ..."""
    columns = {}
    for name, values in table.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            for element, column in enumerate(values.T):
                columns[free_name(f"{name}_{element}", table)] = column
    return columns


def _find(
    store: Blobs, chunks: list[tuple[AgentType, Chunk]], agent_id: int, places: dict[str, int]
) -> tuple[AgentType, Chunk, int] | None:
    """`places` remembers the agent's row, or -1, in each id column of the manifest before. Most don't change."""
    known = dict(places)
    places.clear()
    for agent_type, chunk in chunks:
        if (key := chunk.columns["id"]) not in known:
            rows = np.flatnonzero(_read(store, [chunk], [agent_type.fields["id"]])["id"] == agent_id)
            known[key] = int(rows[0]) if len(rows) else -1
        places[key] = known[key]
        if places[key] >= 0:
            return agent_type, chunk, places[key]
    return None
