"""What a run file's records must say to make sense. A checksum shows only that they are as someone wrote them."""

import datetime
import math
from typing import Any

from dgsim_shared.records.interventions import Intervention, SetParams
from dgsim_shared.records.kinds import QUERIES, SPACES
from dgsim_shared.records.spec import ENDS, MAX_WIDTH, AgentType, Behavior, Field, Spec, Zone
from dgsim_shared.records.versions import MAX_CHUNK_SIZE, Manifest, RunRecord, Version
from dgsim_stdb.state.blobs import NUMBER_TYPES, require

_MAX_DEPTH = 300
"""More than pydantic writes."""
_PLAIN = (str, int, float, dict, list, tuple, type(None))
_LARGEST = 2**53

_DTYPE_KINDS = {"float": "f", "int": "iu", "bool": "b", "enum": "i", "ref": "i", "vector": "f"}


def check_record(record: RunRecord) -> None:
    options, at = record.options, record.parent.at if record.parent else 0
    counts = options.until, options.keep_every - 1, record.generation, at
    is_sized = options.chunk_size is None or 1 <= options.chunk_size <= MAX_CHUNK_SIZE
    require(is_sized and all(0 <= count <= _LARGEST for count in counts), "the run's options are out of range")


def check_spec(spec: Spec) -> None:
    space = spec.space
    sizes = (spec.dt, space.width, space.height) if SPACES[space.kind].is_sized else (spec.dt,)
    require(all(0 < size < math.inf for size in sizes), "its space or its dt has no size")
    require(spec.start is None or _is_time(spec.start), "its start is no time")
    require(spec.zone is None or _is_zone(spec.zone, spec.start), "its time zone is not well formed")
    require(_is_plain([spec.params, spec.params_schema, spec.shows]), "its parameters or styles are not plain data")
    for name, kind in spec.types.items():
        require(name == kind.name and _is_type(spec, kind), f"its type {name[:80]!r} is not well formed")
    require(all(_is_rule(spec, rule) for rule in spec.rules), "a rule names what the model lacks")
    for metric in spec.metrics:
        if metric.kind not in ("logged", "derived"):
            fields = spec.types[metric.of].fields if metric.of in spec.types else None
            is_known = fields is not None and (metric.field in fields or (metric.kind, metric.field) == ("count", None))
            require(is_known, "a metric names what the model lacks")
        if metric.by is not None:
            is_known = metric.of in spec.types and metric.by in spec.types[metric.of].fields
            require(is_known and metric.by != metric.name, "a metric is grouped by what the model lacks")
    names = {metric.name for metric in spec.metrics}
    require(len(names) == len(spec.metrics) and names.issuperset(spec.gauges), "its metrics are not well named")
    for name, cells in spec.cells.items():
        is_raster = cells.layer in spec.layers and spec.layers[cells.layer].kind == "raster"
        require(is_raster and name in spec.types and spec.types[name].spatial, "its cells belong to no raster")
    for name, made in spec.features.items():
        is_vector = made.layer in spec.layers and spec.layers[made.layer].kind in ("network", "polygons")
        is_placed = name in spec.types and spec.types[name].spatial
        has_ids = 0 <= made.first_id < made.first_id + made.count <= _LARGEST
        require(is_vector and is_placed and has_ids, "its edges or areas belong to no layer")
    grounds = [query.type for rule in spec.rules for query in rule.queries if query.kind == "under"]
    require(all(map(spec.is_ground, grounds)), "a rule looks under its agents at neither cells nor areas")
    for name, costs in spec.costs.items():
        has_edges = costs.type in spec.features and spec.features[costs.type].layer == name
        field = spec.types[costs.type].fields.get(costs.field) if has_edges else None
        is_number = field is not None and field.kind in ("float", "int")
        require(is_number and costs.every >= 1 and spec.layers[name].kind == "network", "its costs belong to no edges")
    require(spec.source is None or spec.source.main in spec.source.files, "its source lacks the main file")


def check_version(spec: Spec, version: Version) -> None:
    counts = version.interval, *version.agents.values()
    require(all(0 <= count <= _LARGEST for count in counts), "an interval's number or counts are out of range")
    about = f"interval {version.interval}"
    require(version.agents.keys() == spec.types.keys(), f"the types of {about} are not the model's")
    names = {metric.name for metric in spec.metrics}
    require(version.metrics.keys() == names, f"the metrics of {about} are not the model's")
    require(bool(version.groups) == any(m.by for m in spec.metrics), f"the groups of {about} are not the model's")
    require(len(set(version.log)) == len(version.log), f"{about} repeats a part of its log")


def check_manifest(spec: Spec, version: Version, manifest: Manifest) -> None:
    about = f"interval {version.interval}"
    counts = {name: manifest.count(name) for name in manifest.chunks}
    require(counts == version.agents, f"{about} should have the agents {version.agents}, but its chunks have {counts}")
    require(0 <= manifest.next_id <= _LARGEST, f"the next id of {about} is out of range")
    priced = set(spec.costs) if version.interval else set()
    require(manifest.costs.keys() == priced, f"the costs of {about} are not those of the model's networks")
    for name, chunks in manifest.chunks.items():
        fields, spatial = spec.types[name].fields.keys(), spec.types[name].spatial
        require(all(0 < chunk.rows <= MAX_CHUNK_SIZE for chunk in chunks), f"a chunk of {about} has an absurd size")
        fit = all(chunk.columns.keys() == fields and (chunk.box is not None) == spatial for chunk in chunks)
        require(fit, f"a chunk of {about} does not fit its type, {name}")
        # Or a few bytes could stand for any number of agents.
        require(len({chunk.columns["id"] for chunk in chunks}) == len(chunks), f"{about} repeats a chunk of {name}")


def check_entry(spec: Spec, entry: Intervention) -> None:
    action = entry.action
    values = action.params if isinstance(action, SetParams) else getattr(action, "fields", {})
    is_known = not isinstance(action, SetParams) or values.keys() <= spec.params.keys()
    is_sound = is_known and 0 <= entry.interval <= _LARGEST and _is_plain(values)
    require(is_sound, "an entry of its journal is not well formed")


def _is_type(spec: Spec, kind: AgentType) -> bool:
    position = spec.space.position if kind.spatial else ()
    kinds = {"id": ("int",)} | dict.fromkeys(position, ("int", "float"))
    return (
        kind.spatial == bool(position)
        and all(name == field.name and _is_field(field) for name, field in kind.fields.items())
        and all(name in kind.fields and kind.fields[name].kind in wanted for name, wanted in kinds.items())
        and kind.name in kind.covers
        and (not kind.is_link or (not kind.spatial and all(_is_end(spec, kind.fields.get(name)) for name in ENDS)))
        and len(set(kind.covers)) == len(kind.covers)
        and all(name in spec.types and _extends(spec.types[name], kind) for name in kind.covers)
    )


def _is_end(spec: Spec, field: Field | None) -> bool:
    return field is not None and field.kind == "ref" and field.to in spec.types and not spec.types[field.to].is_link


def _extends(kind: AgentType, base: AgentType) -> bool:
    stored = {(name, field.dtype, field.shape) for name, field in kind.fields.items()}
    is_alike = (kind.spatial, kind.is_link) == (base.spatial, base.is_link)
    return is_alike and stored >= {(n, f.dtype, f.shape) for n, f in base.fields.items()}


def _is_field(field: Field) -> bool:
    if field.kind == "label":
        return field.dtype in ("O", "|O") and not field.width and isinstance(field.default, str | int)
    is_stored = field.dtype in NUMBER_TYPES and field.dtype[1] in _DTYPE_KINDS[field.kind]
    is_sized = 0 < field.width <= MAX_WIDTH if field.kind == "vector" else not field.width
    numbers = field.default if field.width and isinstance(field.default, list | tuple) else [field.default]
    are_numbers = all(
        -(2**63) <= number < 2**63 if isinstance(number, int) else isinstance(number, float) and "f" in field.dtype
        for number in numbers
    )
    return is_stored and is_sized and are_numbers and len(numbers) in (1, field.width or 1)


def _is_rule(spec: Spec, rule: Behavior) -> bool:
    if not all(name in spec.types for name in (rule.type, *(query.type for query in rule.queries))):
        return False
    for query in rule.queries:
        fields = spec.types[rule.type if QUERIES[query.kind].offered == "id" else query.type].fields
        if not ({query.field, query.order_by} <= {None, *fields} and query.radius >= 0 and (query.k or 0) >= 0):
            return False
        far = [kind.ends[query.sides[0][1]] for kind in spec.link_types if kind.name == query.link]
        if far != [query.type] if query.kind == "linked" else query.link is not None:
            return False
    return 0 <= rule.offset < rule.every


def _is_zone(zone: Zone, start: str | None) -> bool:
    has_offset = start is not None and datetime.datetime.fromisoformat(start).tzinfo is not None
    in_range = all(abs(offset) < 86_400 for offset in zone.offsets) and all(abs(at) < 2**40 for at in zone.changes)
    is_rising = list(zone.changes) == sorted(set(zone.changes))
    return has_offset and in_range and is_rising and len(zone.offsets) == len(zone.changes) + 1


def _is_time(text: str) -> bool:
    try:
        datetime.datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def _is_plain(value: Any) -> bool:
    """What JSON can hold."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        maps = [each for each in level if isinstance(each, dict)]
        if not all(isinstance(key, str) for each in maps for key in each):
            return False
        if not all(isinstance(each, _PLAIN) for each in level):
            return False
        groups = [each for each in level if isinstance(each, list | tuple)] + [each.values() for each in maps]
        if not (level := [item for group in groups for item in group]):
            return True
    return False
