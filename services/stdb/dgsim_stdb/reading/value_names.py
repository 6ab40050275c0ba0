"""The names behind stored numbers. An enum's member is stored as its number, in fields, parameters and the journal."""

from typing import Any

import numpy as np

from dgsim_shared.records.interventions import Intervention, SetFields, SetParams, SetSeed, Spawn
from dgsim_shared.records.spec import NOBODY, Field, Spec
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.chunks import read_columns


def named_value(field: Field, value: Any) -> Any:
    """A number that has no name stays as it is, and so does text."""
    if isinstance(value, list | tuple):
        return [named_value(field, each) for each in value]
    if field.kind == "bool" and value in (0, 1):
        return bool(value)
    return _name_among({"nobody": NOBODY} if field.kind == "ref" else field.members, value)


def named_params(spec: Spec, values: dict[str, Any]) -> dict[str, Any]:
    return {name: _name_among(_members(spec, name), value) for name, value in values.items()}


def named_changes(file: RunFile, entry: Intervention) -> dict[str, Any]:
    """The values that an entry gives to parameters, fields or the seed."""
    spec = file.spec()
    match entry.action:
        case SetParams(params):
            return named_params(spec, params)
        case SetSeed(seed):
            return {"seed": seed}
        case Spawn(type_name, _, given):
            return _as_in(spec, [type_name], given)
        case SetFields(agents, given):
            # An entry names no type. The agents are looked for only if it matters.
            readings = [
                _as_in(spec, [name], given) for name in spec.types if given.keys() <= spec.types[name].fields.keys()
            ]
            if readings and all(repr(reading) == repr(readings[0]) for reading in readings):
                return readings[0]
            return _as_in(spec, _types_of(file, entry.interval, agents), given)
    return {}


def declared(spec: Spec, name: str) -> dict[str, Any]:
    """The JSON Schema of a parameter."""
    return _part(_part(spec.params_schema, "properties"), name)


def _part(schema: object, key: str) -> dict[str, Any]:
    """Nothing vouches for the shape of a file's schema."""
    return part if isinstance(schema, dict) and isinstance(part := schema.get(key), dict) else {}


def _members(spec: Spec, name: str) -> dict[str, int]:
    schema = declared(spec, name)
    cases = listed if isinstance(listed := schema.get("anyOf"), list) else [schema]
    cases = [case for case in cases if isinstance(case, dict) and case.get("type") != "null"]
    return spec.enums.get(str(cases[0].get("$ref")).rpartition("/")[2], {}) if len(cases) == 1 else {}


def _name_among(members: dict[str, int], value: Any) -> Any:
    return next((name for name, number in members.items() if number == value), value)


def _as_in(spec: Spec, type_names: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """A value that has other names in other types keeps its number."""
    types, named = [spec.types[name] for name in type_names if name in spec.types], {}
    for name, value in given.items():
        readings = [named_value(kind.fields[name], value) for kind in types if name in kind.fields]
        named[name] = readings[0] if readings and all(each == readings[0] for each in readings) else value
    return named


def _types_of(file: RunFile, interval: int, ids: tuple[int, ...]) -> list[str]:
    """Of agents that lived at an interval, or were added at its edge."""
    found = [
        entry.action.type
        for entry in file.journal()
        if isinstance(entry.action, Spawn) and entry.first_id is not None
        if any(0 <= each - entry.first_id < entry.action.count for each in ids)
    ]
    for version in file.versions(interval, interval):
        for name, chunks in file.manifest(version).chunks.items() if version.manifest else ():
            if np.isin(ids, read_columns(file, chunks, [file.spec().types[name].fields["id"]])["id"]).any():
                found.append(name)
    return found
