"""Values as text, spelled as an intervention takes them. JSON has no `inf`, and a page would round 2**53 + 1."""

import json
from typing import Any

import msgspec
import numpy as np

from dgsim_shared.records.interventions import Intervention, SetParams
from dgsim_shared.records.spec import Field
from dgsim_stdb.reading.value_names import named_changes, named_value
from dgsim_stdb.runfile.file import RunFile

SEVERAL = "…"
_LONGEST_LIST = 4


def field_text(field: Field, value: Any) -> str:
    if field.dtype in ("<f2", "<f4"):  # the fewest digits that give the same bits
        value = np.array(value, field.dtype).astype(str).astype(float).tolist()
    return _text(named_value(field, value))


def param_texts(named: dict[str, Any]) -> dict[str, str | None]:
    return {name: _param_text(value) for name, value in named.items()}


def with_texts(file: RunFile, entry: Intervention) -> dict[str, Any]:
    """An entry of the journal, as the routes give it."""
    named = named_changes(file, entry)
    texts = param_texts(named) if isinstance(entry.action, SetParams) else {k: _brief(v) for k, v in named.items()}
    return {**msgspec.to_builtins(entry), "texts": texts}


def _param_text(value: Any) -> str | None:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return None if value is None else _text(value)


def _brief(value: Any) -> str:
    value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    items = value if isinstance(value, list | tuple) else ()
    is_long = len(items) > _LONGEST_LIST or any(isinstance(each, list | tuple) for each in items)
    return SEVERAL if is_long else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
