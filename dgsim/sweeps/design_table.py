"""Reads a design that is given as a table: a column for each parameter, and a row for each point."""

from types import NoneType
from typing import Any

import pandas as pd

from dgsim.sweeps.param_kinds import kinds_of, number_kind
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.params import Params
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.geodata.sources import read_rows


def read_design(source: Any, declared: type[Params]) -> list[tuple[str, dict[str, Any]]]:
    """Each row as messages name it, and its values."""
    rows = read_rows("The design", source, None, "rows", declared.model_fields)
    if rows.shapes is not None:
        raise InputError(f"{rows.label} has shapes. Give a plain table, with a column for each parameter to vary.")
    found = rows.assign(declared.model_fields, "parameter")
    numerals = Numerals(rows, labels=[column for name, column in found.items() if not number_kind(declared, name)])
    columns = {name: _values(rows, numerals, column, declared, name) for name, column in found.items()}
    return [(rows.who(row), {name: values[row] for name, values in columns.items()}) for row in range(len(rows))]


def _values(rows: Rows, numerals: Numerals, column: str, declared: type[Params], name: str) -> list[Any]:
    """Text goes to the model as `--set` would give it, but for numbers, which a file may spell with a comma."""
    cells, kinds = rows.frame[column], kinds_of(declared, name)
    if kinds[0] is str:
        return list(rows.texts(column))
    if pd.api.types.infer_dtype(cells) != "string":
        values = cells.tolist()
    elif number_kind(declared, name) and not rows.texts(column).str.match(r"[(\[{]").any():
        values = numerals.read_whole(column).tolist()
    else:
        values = list(rows.texts(column))
    empty = [pd.isna(value) is True or (isinstance(value, str) and not value) for value in values]
    if any(empty) and NoneType not in kinds:
        raise InputError(f"{rows.who(empty.index(True))}: column {column!r} has no value. Fill it, or remove the row.")
    return [None if is_empty else value for value, is_empty in zip(values, empty, strict=True)]
