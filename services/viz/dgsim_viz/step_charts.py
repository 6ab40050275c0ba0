"""What a few agents logged as one kind, at exact times: the points of a step chart, a bounded stretch at a time."""

from typing import Any

import numpy as np

from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.log_records import decode_log_part
from dgsim_stdb.state.tables import concatenate, take
from dgsim_viz.lives import is_alive, life
from dgsim_viz.reading import Reading
from dgsim_viz.thinning import peaks

MOST_AGENTS = 4
MOST_POINTS = 5000
MOST_INTERVALS = 1000
MOST_RECORDS_READ = 500_000

_COLUMNS = ("agent", "stage", "time", "order", "value")


def series(
    reading: Reading, kind: str, agent_id: int | None, known: list[int], first: int, last: int
) -> dict[str, Any]:
    """Of one agent, or else of the lowest ids that logged. It tells which of them, and of the `known`, are gone."""
    told = _logged(reading, kind, agent_id, first, last)
    ids = {*known[:MOST_AGENTS], *(trace["id"] for trace in told["agents"])}
    gone = reading.at(None, lambda now: [each for each in sorted(ids) if not is_alive(now, each)]) if ids else []
    return told | {"gone": {each: max(life(reading, each), default=0) for each in gone}} if gone else told


def _logged(reading: Reading, kind: str, agent_id: int | None, first: int, last: int) -> dict[str, Any]:
    """The answer says at which interval it stopped."""
    intervals = range(first, min(last, reading.newest().interval, first + MOST_INTERVALS - 1) + 1)
    parts, reached, records_read = [], first - 1, 0
    for version in reading.versions(intervals) if intervals else []:
        if version.interval != reached + 1 or records_read >= MOST_RECORDS_READ:
            break
        for key in version.log:
            records = decode_log_part(reading.blobs([key], version.interval)[0])
            records_read += len(records["agent"])
            parts.append(_chosen(records, kind, agent_id, version, reading.spec.dt))
        reached = version.interval
    if not parts:
        return {"to": reached, "agents": []}
    found = concatenate(parts)
    found = take(found, np.lexsort([found[name] for name in ("order", "time", "stage", "interval")]))
    traces = [_trace(take(found, found["agent"] == agent)) for agent in _lowest(found["agent"])]
    return {"to": reached, "agents": traces}


def _chosen(records: Table, kind: str, agent_id: int | None, version: Version, dt: float) -> Table:
    rows = np.flatnonzero((records["kinds"] == kind)[records["kind"]])
    agents = records["agent"][rows]
    rows = rows[np.isin(agents, _lowest(agents) if agent_id is None else agent_id)]
    chosen = {name: records[name][rows] for name in _COLUMNS}
    time = np.where(np.isnan(chosen["time"]), (version.interval - 1) * dt, chosen["time"])
    return chosen | {"time": time, "interval": np.full(len(rows), version.interval)}


def _lowest(agents: np.ndarray) -> np.ndarray:
    return np.unique(agents)[:MOST_AGENTS]


def _trace(records: Table) -> dict[str, Any]:
    agent, times, values = int(records["agent"][0]), records["time"], records["value"]
    if thinned := len(values) > MOST_POINTS:
        rows = peaks(values[:, None], MOST_POINTS)
        times, values = times[rows], values[rows]
    return {"id": agent, "times": times.tolist(), "values": values.tolist(), "thinned": thinned}
