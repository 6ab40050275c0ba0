"""What a run is, as its page and the list of runs need it."""

import sys
from typing import Any

from dgsim_shared.modeling.links import joins_places
from dgsim_shared.records.clock import Clock
from dgsim_shared.records.interventions import SetSeed
from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_stdb.reading.value_names import declared, named_params
from dgsim_viz import raster_images, vector_outlines
from dgsim_viz.exact_text import param_texts
from dgsim_viz.reading import Reading

_LONGEST_VALUE = 60


def describe(reading: Reading) -> dict[str, Any]:
    spec = reading.spec
    return {
        "id": reading.record.id,
        "name": spec.name,
        "seed": spec.seed,
        "dt": spec.dt,
        "start": spec.start,
        "clock_changes": _clock_changes(spec),
        "space": spec.space,
        "types": [_type(reading, agent_type) for agent_type in spec.types.values()],
        "metrics": [metric.name for metric in spec.metrics],
        "layers": [_layer(reading, name) for name, layer in spec.layers.items() if layer.is_spatial],
        "params": spec.params,
        "texts": {"seed": str(spec.seed), "params": param_texts(named_params(spec, spec.params))},
        "params_schema": spec.params_schema,
        "fixed_params": spec.fixed_params,
        "enums": spec.enums,
        "charts": spec.charts,
        "gauges": [{"metric": metric, "color": color} for metric, color in spec.gauges.items()],
        "actions": [
            {"label": event.label, "type": event.type, "covers": spec.types[event.type].covers}
            for event in spec.events
            if event.label
        ],
        "parent": reading.record.parent,
    }


def _clock_changes(spec: Spec) -> list[tuple[float, int]]:
    """From each model time on, the seconds by which the clock is ahead of the start's own offset."""
    clock = Clock(spec)
    return [(time, round(shift - clock.shifts[0])) for time, shift in zip(clock.changes, clock.shifts, strict=True)][1:]


def introduce(reading: Reading) -> dict[str, Any]:
    """What tells it from others in a list. Values are text, as a page would round a long seed."""
    spec, record = reading.spec, reading.record
    values = reading.file.params_before(sys.maxsize)
    values = {name: value for name, value in values.items() if not _is_default(declared(spec, name), value)}
    changed = {name: _shortened(value) for name, value in named_params(spec, values).items()}
    about = {"id": record.id, "name": spec.name, "parent": record.parent, "started": record.started}
    about |= {"dt": spec.dt, "start": spec.start}
    seeds = [entry.action.seed for entry in reading.file.journal() if isinstance(entry.action, SetSeed)]
    return about | {"seed": str([spec.seed, *seeds][-1]), "changed": changed}


def _is_default(schema: dict[str, Any], value: object) -> bool:
    return "default" in schema and (value == schema["default"] or repr(value) == repr(schema["default"]))  # as NaN is


def _shortened(value: object) -> str:
    text = value if isinstance(value, str) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE // 2]}…{text[-_LONGEST_VALUE // 2 :]}"


def show_of(spec: Spec, agent_type: AgentType) -> dict[str, Any]:
    """What is said of a type overrides what is said of its bases, which cover more."""
    bases = [base for base in spec.types.values() if agent_type.name in base.covers]
    bases.sort(key=lambda base: len(base.covers), reverse=True)
    return {key: value for base in bases for key, value in spec.shows.get(base.name, {}).items()}


def shape_of(spec: Spec, agent_type: AgentType) -> str | None:
    """What is drawn in place of a point."""
    if made := spec.features.get(agent_type.name):
        return "edge" if spec.layers[made.layer].kind == "network" else "area"
    return "link" if joins_places(spec, agent_type) else None


def _type(reading: Reading, agent_type: AgentType) -> dict[str, Any]:
    spec, fields = reading.spec, [_field(field) for field in agent_type.fields.values()]
    told = {"name": agent_type.name, "spatial": agent_type.spatial, "show": show_of(spec, agent_type), "fields": fields}
    if shape := shape_of(spec, agent_type):
        told["shape"] = shape
    if features := spec.features.get(agent_type.name):
        told["layer"] = features.layer
    made = spec.cells.get(agent_type.name)
    return told | {"cell": raster_images.cell_sides(reading, made.layer)} if made else told


def _layer(reading: Reading, name: str) -> dict[str, Any]:
    layer = reading.spec.layers[name]
    told = (raster_images if layer.kind == "raster" else vector_outlines).describe(reading, name)
    return told | {"credit": layer.credit} if layer.credit else told


def _field(field: Field) -> dict[str, Any]:
    particular = {"members": field.members, "to": field.to, "width": field.width}
    return {"name": field.name, "kind": field.kind, **{key: value for key, value in particular.items() if value}}
