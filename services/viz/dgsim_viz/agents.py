"""One agent, at one interval or through time."""

from typing import Any

import numpy as np
from werkzeug.exceptions import NotFound

from dgsim_shared.errors import suggest
from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.reading.queries import sightings
from dgsim_stdb.state import pending_events
from dgsim_stdb.state.agendas import agenda_of
from dgsim_viz.exact_text import field_text
from dgsim_viz.lives import life, unseen
from dgsim_viz.reading import Overtaken, Reading, Snapshot
from dgsim_viz.thinning import thinned

TRACK_POINTS = 200
LISTED_EVENTS = 50


def pick(reading: Reading, interval: int | None, type_name: str, row: int) -> dict[str, Any]:
    """If only the ids of the interval are left, in the cache, the agent is given as it is now."""
    if (agent_type := reading.spec.types.get(type_name)) is None:
        raise NotFound(f"The run has no type {type_name[:80]!r}. {suggest(type_name, reading.spec.types)}")

    def in_row(then: Snapshot) -> dict[str, Any]:
        if row >= then.count(agent_type):
            raise NotFound(f"{type_name} has {then.count(agent_type)} rows at interval {then.version.interval}.")
        try:
            return _agent(then, agent_type, row)
        except Overtaken:
            agent_id = int(then.column(agent_type, "id")[row])
            if agent := reading.at(None, lambda now: find(now, agent_id)):
                return agent
            raise

    return reading.at(interval, in_row)


def find(now: Snapshot, agent_id: int) -> dict[str, Any] | None:
    for agent_type in now.spec.types.values():
        if len(rows := np.flatnonzero(now.column(agent_type, "id") == agent_id)):
            return _agent(now, agent_type, int(rows[0]))
    return None


def track(reading: Reading, agent_id: int, first: int, last: int) -> dict[str, Any]:
    lived = life(reading, agent_id)
    wanted = [interval for interval in lived if first <= interval <= last] or lived[:1]
    points = [
        (interval, agent_type.name, {name: values.tolist()[0] for name, values in row.items()})
        for interval, agent_type, row in sightings(reading.file, agent_id, thinned(wanted, TRACK_POINTS))
    ]
    # An agent that was picked live may be younger than the archive.
    if not points and (agent := reading.at(None, lambda now: find(now, agent_id))):
        points = [(agent["interval"], agent["type"], agent["fields"])]
    if not points:
        raise unseen(reading, agent_id)
    _, type_name, names = points[0]
    if not (points := [point for point in points if first <= point[0] <= last]) and lived:
        raise NotFound(f"Agent {agent_id} is at none of those intervals. It lived from {lived[0]} to {lived[-1]}.")
    fields = {name: [values[name] for *_, values in points] for name in names}
    return {"id": agent_id, "type": type_name, "intervals": [point[0] for point in points], "fields": fields}


def _agent(now: Snapshot, agent_type: AgentType, row: int) -> dict[str, Any]:
    chunks = now.manifest.chunks[agent_type.name]
    ends = np.cumsum([chunk.rows for chunk in chunks])
    place = int(np.searchsorted(ends, row, side="right"))
    within = row - int(ends[place]) + chunks[place].rows
    fields = {name: now.cell(chunks[place], field, within) for name, field in agent_type.fields.items()}
    agent = {"id": fields["id"], "type": agent_type.name, "row": row, "interval": now.version.interval}
    texts = {name: field_text(agent_type.fields[name], value) for name, value in fields.items()}
    return {**agent, "fields": fields, "texts": texts, **_pending(now, chunks[place], within)}


def _pending(now: Snapshot, chunk: Chunk, row: int) -> dict[str, Any]:
    """How many events the agent has before it, and the first of them in the order in which they will run."""
    keys = pending_events.calendar_keys([chunk])
    events = pending_events.checked_calendar(now.spec, chunk, dict(zip(keys, now.get(keys), strict=True)))
    listed = agenda_of(now.spec, events, row)
    return {"pending": len(listed), "events": listed[:LISTED_EVENTS]}
