"""Frames: all that is drawn at one interval, in arrays that go to the GPU as they are. docs/http.md has the layout."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from werkzeug.exceptions import BadRequest, NotFound

from dgsim_shared.errors import suggest
from dgsim_shared.records.geometry import box_around, extent, periods
from dgsim_shared.records.spec import AgentType, Spec
from dgsim_stdb.state.blobs import Table, require
from dgsim_stdb.state.log_records import decode_log_part
from dgsim_viz import agents, raster_images
from dgsim_viz.binary_layout import Arrays, pack
from dgsim_viz.cache import remembered
from dgsim_viz.description import shape_of, show_of
from dgsim_viz.levels import keyed_levels, levels
from dgsim_viz.reading import Reading, Snapshot

FEW_AGENTS = 2000
RECORDS_PER_KIND = 500
MOST_LINKS = 50_000
NO_FEATURE = 2**32 - 1
NEWBORN = -32768

_AGENT_BYTES = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Its multiples spread evenly over 64 bits."""
_LEAST_BOX_DEGREES = 1e-6
_LOG_COLUMNS = ("agent", "to", "value", "x", "y", "to_x", "to_y")

Box = tuple[float, float, float, float]


class Coloring(NamedTuple):
    field: str | None
    """None for the one that each type shows."""
    is_keyed: bool


def frame(reading: Reading, now: Snapshot, since: int | None, color: Coloring, agent_id: int | None) -> bytes:
    if (field := color.field) is not None and field not in (known := _color_fields(now.spec)):
        raise BadRequest(f"No type with a position has a number named {field[:80]!r}. {suggest(field, known)}")
    drawn = None
    if since is not None:
        # If it is `now` that has gone, the second try says so.
        with contextlib.suppress(NotFound):
            drawn = reading.at(since, lambda before: _drawn(now, before, color))
    header, data = drawn or _drawn(now, None, color)
    agent = None if agent_id is None else agents.find(now, agent_id)
    totals = {"metrics": now.version.metrics, "agents": now.version.agents}
    timed = [name for name, layer in now.spec.layers.items() if layer.kind == "raster" and layer.last_time is not None]
    bands = {name: raster_images.band_at(reading, name, now.version.interval) for name in timed}
    return pack({**header, **totals, "log": _log(now), "agent": agent, "bands": bands}, data)


def _color_fields(spec: Spec) -> list[str]:
    return list(dict.fromkeys(name for kind in _visible(spec) for name in kind.fields if _is_number(kind, name)))


def _spatial(spec: Spec) -> list[AgentType]:
    return [agent_type for agent_type in spec.types.values() if agent_type.spatial and spec.space.axes]


def _visible(spec: Spec) -> list[AgentType]:
    return [agent_type for agent_type in spec.types.values() if agent_type.spatial or shape_of(spec, agent_type)]


def _is_number(agent_type: AgentType, name: object) -> bool:
    return _is_field(agent_type, name) and agent_type.fields[str(name)].kind not in ("vector", "label")


def _is_field(agent_type: AgentType, name: object) -> bool:
    return isinstance(name, str) and name in agent_type.fields


def _drawn(now: Snapshot, before: Snapshot | None, color: Coloring) -> tuple[dict[str, Any], bytes]:
    def draw() -> tuple[dict[str, Any], bytes]:
        box, arrays = _box(now), Arrays()
        types = [_draw_type(now, before, agent_type, box, color, arrays) for agent_type in _visible(now.spec)]
        return {"box": box, "types": types}, arrays.joined()

    key = "frame", now.run_key, now.key, before and before.key, color
    header, data = remembered(key, draw, sum(now.version.agents.values()) * _AGENT_BYTES)
    return {"interval": now.version.interval, "from": before and before.version.interval, **header}, data


def _box(now: Snapshot) -> Box:
    space, types = now.spec.space, [kind for kind in _spatial(now.spec) if now.count(kind)]
    if not space.on_earth or not types:
        return extent(space)
    lon, lat = (np.concatenate([now.column(kind, axis) for kind in types]) for axis in space.axes)
    x, y, half_width, half_height = box_around(space, lon, lat)
    # The margin keeps rounding from sending the westernmost agent the long way round to the far side.
    half_width, half_height = half_width + _LEAST_BOX_DEGREES, half_height + _LEAST_BOX_DEGREES
    return (x - half_width + 180) % 360 - 180, y - half_height, 2 * half_width, 2 * half_height


def _draw_type(
    now: Snapshot, before: Snapshot | None, agent_type: AgentType, box: Box, color: Coloring, arrays: Arrays
) -> dict[str, Any]:
    show = show_of(now.spec, agent_type)
    drawn: dict[str, Any] = dict.fromkeys(("position", "motion", "color", "alt", "ids", "labels", "sizes"))
    ids = now.column(agent_type, "id")  # read even if unused, so that a row can be picked after the interval has gone
    if agent_type.spatial:
        rows: np.ndarray | slice = slice(None)
        drawn |= _placed(now, before, agent_type, box, arrays)
    else:
        rows = _sample(ids)
        drawn["rows"] = {"offset": arrays.add(rows.astype("<u4"))}
        drawn["ends"] = {"offset": arrays.add(_ends(now, agent_type, rows))}
    if _is_number(agent_type, field := show.get("color") if color.field is None else color.field):
        values, declared = now.column(agent_type, str(field))[rows], agent_type.fields[str(field)]
        coded = keyed_levels(declared, values, arrays) if color.is_keyed else levels(values, arrays)
        drawn["color"] = {"field": field, **coded}
    if len(ids) <= FEW_AGENTS:
        drawn["ids"] = ids.tolist()
        if _is_field(agent_type, field := show.get("label")):
            drawn["labels"] = _texts(now, agent_type, str(field))
        if _is_number(agent_type, field := show.get("size")):
            drawn["sizes"] = now.column(agent_type, str(field)).astype(float).tolist()
    return {"name": agent_type.name, "count": len(ids[rows]), **drawn}


def _placed(now: Snapshot, before: Snapshot | None, agent_type: AgentType, box: Box, arrays: Arrays) -> dict[str, Any]:
    drawn: dict[str, Any] = {"position": {"offset": arrays.add(_positions(now, agent_type, box))}}
    if before:
        steps, scale = _motion(now, before, agent_type)
        drawn["motion"] = {"offset": arrays.add(steps), "scale": scale}
    if now.spec.space.on_earth and (alt := now.column(agent_type, "alt")).any():
        drawn["alt"] = levels(alt, arrays)
    if made := now.spec.features.get(agent_type.name):
        features = now.column(agent_type, "id") - made.first_id
        features[others := (features < 0) | (features >= made.count)] = NO_FEATURE
        drawn["features"] = {"offset": arrays.add(features.astype("<u4")), "others": int(others.sum())}
    return drawn


def _sample(ids: np.ndarray) -> np.ndarray:
    """The rows of the links to draw. They are drawn by lot of their ids, so the same ones show from frame to frame."""
    if len(ids) <= MOST_LINKS:
        return np.arange(len(ids))
    return np.flatnonzero(ids.astype(np.uint64) * _GOLDEN < 2**64 * MOST_LINKS // len(ids))


def _ends(now: Snapshot, links: AgentType, rows: np.ndarray) -> np.ndarray:
    """The place of each link's source and target among all the frame's agents that have a position."""
    if not len(rows):
        return np.empty(0, "<u4")
    placed = np.concatenate([now.column(kind, "id") for kind in _spatial(now.spec)])
    ends = np.column_stack([now.column(links, end)[rows] for end in links.ends]).ravel()
    require((places := _rows_among(placed, ends)).min() >= 0, "a link has lost an end")
    return places.astype("<u4")


def _positions(now: Snapshot, agent_type: AgentType, box: Box) -> np.ndarray:
    positions = np.empty((now.count(agent_type), 2), "<u4")
    for place, axis in enumerate(now.spec.space.axes):
        offsets = np.subtract(now.column(agent_type, axis), box[place], dtype=float)
        if axis == "lon":
            offsets[offsets < 0] += 360
        offsets *= 2**32 / box[place + 2]
        positions[:, place] = offsets.clip(0, 2**32 - 1, out=offsets)
    return positions


def _motion(now: Snapshot, before: Snapshot, agent_type: AgentType) -> tuple[np.ndarray, float]:
    ids, earlier_ids = now.column(agent_type, "id"), before.column(agent_type, "id")
    steps = np.zeros((len(ids), 2), "<i2")
    if not (len(ids) and len(earlier_ids)):
        steps[:, 0] = NEWBORN
        return steps, 0.0
    rows = None if np.array_equal(ids, earlier_ids) else _rows_among(earlier_ids, ids)
    moves = []
    for axis, period in zip(now.spec.space.axes, periods(now.spec.space), strict=True):
        earlier = before.column(agent_type, axis)
        move = np.subtract(now.column(agent_type, axis), earlier if rows is None else earlier[rows], dtype=float)
        if rows is not None:
            move[rows < 0] = 0
        if period:
            far = np.flatnonzero(np.abs(move) > period / 2)
            move[far] -= np.copysign(period, move[far])
        moves.append(move)
    scale = max(max(float(move.max()), -float(move.min())) for move in moves) / 32767
    for place, move in enumerate(moves if scale else ()):
        steps[:, place] = np.rint(move / scale).clip(-32767, 32767)
    if rows is not None:
        steps[rows < 0, 0] = NEWBORN
    return steps, scale


def _rows_among(known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each id's row in `known`, or -1."""
    lowest = min(int(known.min()), int(ids.min()))
    span = max(int(known.max()), int(ids.max())) - lowest + 1
    if span <= 8 * len(known):  # as a rule, and then a table is ten times quicker than sorting
        table = np.full(span, -1)
        table[known - lowest] = np.arange(len(known))
        return table[ids - lowest]
    order = np.argsort(known)
    rows = order[np.searchsorted(known[order], ids).clip(max=len(known) - 1)]
    return np.where(known[rows] == ids, rows, -1)


def _texts(now: Snapshot, agent_type: AgentType, name: str) -> list[str]:
    names = {number: member for member, number in agent_type.fields[name].members.items()}
    values = now.column(agent_type, name).tolist()
    return [f"{v:.4g}" if isinstance(v, float) else names.get(v, str(v)) if names else str(v) for v in values]


def _log(now: Snapshot) -> dict[str, Any]:
    def sample() -> dict[str, Any]:
        by_kind: dict[str, list[Table]] = {}
        for part in map(decode_log_part, now.get(now.version.log)):
            for number, kind in enumerate(part["kinds"]):
                if (chosen := part["kind"] == number).any():
                    by_kind.setdefault(kind, []).append({name: part[name][chosen] for name in _LOG_COLUMNS})
        counts: dict[str, int] = {}
        lists: dict[str, list[Any]] = {name: [] for name in ("kind", *_LOG_COLUMNS)}
        for kind, parts in sorted(by_kind.items()):
            counts[kind] = count = sum(len(part["agent"]) for part in parts)
            rows = np.linspace(0, count - 1, min(count, RECORDS_PER_KIND)).round().astype(int)
            lists["kind"] += [kind] * len(rows)
            for name in _LOG_COLUMNS:
                lists[name] += np.concatenate([part[name] for part in parts])[rows].tolist()
        return {"counts": counts, **lists}

    return remembered(("log", now.version.log), sample)
