"""Reads a scenario: a TOML file of parameters, whose paths are relative to the file."""

import os
import tomllib
import typing
from pathlib import Path, PurePath
from typing import Any

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.params import Params

MAX_CHARACTERS = 1_000_000

_HOW = "Write each parameter on a line of its own, as in people = 500, speed = 1.5 or streets = 'data\\town.gpkg'."


def read_scenario(path: Path, declared: type[Params]) -> dict[str, Any]:
    values = _parse(path := path.expanduser())
    for name, value in values.items():
        if name in declared.model_fields:
            continue
        advice = suggest(name, declared.model_fields)
        if isinstance(value, dict):
            advice = f"Parameters stand at the top of the file: remove the [{name}] line."
        elif name in ("seed", "intervals"):
            advice = f"Give it on the command line, as --{name}."
        raise InputError(f"Scenario {path}: the model has no parameter {name!r}. {advice}")
    return {
        name: _placed(path, name, value, _is_path(declared.model_fields[name].annotation))
        for name, value in values.items()
    }


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"Scenario {path} has over {MAX_CHARACTERS:,} characters. Keep data in a file it names.")
        if not text.strip():
            raise InputError(f"Scenario {path} is empty. {_HOW}")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Scenario {path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"Scenario {path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"Scenario {path} is not valid TOML: {error}. {_HOW}") from None


def _is_path(kind: Any) -> bool:
    return (isinstance(kind, type) and issubclass(kind, PurePath)) or any(map(_is_path, typing.get_args(kind)))


def _placed(scenario: Path, name: str, value: Any, is_path: bool) -> Any:
    """Text counts as a path if the parameter is declared as one, or if it names a file beside the scenario."""
    if isinstance(value, list):
        return [_placed(scenario, name, item, is_path) for item in value]
    if not isinstance(value, str):
        return value
    if is_path and any(letter < " " for letter in value):
        raise InputError(
            f"Scenario {scenario}: {name} reads as {value!r}, since a backslash between double quotes begins an "
            "escape. Use single quotes, or forward slashes."
        )
    path = scenario.absolute().parent / os.path.expanduser(value.replace("\\", "/"))
    return str(path) if is_path or (path.suffix and os.path.isfile(path)) else value
