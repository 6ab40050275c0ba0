"""Reads the ends of links from an edge list, some pairs or a networkx graph, whose labels stand for agents."""

import numbers
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_shared.records.spec import ENDS, AgentType
from dgsim_stdb.geodata.field_values import column_values
from dgsim_stdb.geodata.number_parsing import Numerals
from dgsim_stdb.geodata.rows import Rows
from dgsim_stdb.state.blobs import Table

_AS_IN = "as in ids=dict(zip(names, people))"


def is_graph(source: Any) -> bool:
    """Whoever has a graph has imported networkx."""
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def edge_rows(label: str, source: Any) -> Rows | None:
    """A row for each edge of a graph, with its ends and its attributes, or for each of some pairs. None for a table."""
    if is_graph(source):
        edges = list(source.edges(data=True))
        frame = pd.DataFrame([edge[2] for edge in edges], index=range(len(edges))).rename(columns=str)
    elif isinstance(source, Sequence | Set | np.ndarray) and not isinstance(source, str):
        edges = source.tolist() if isinstance(source, np.ndarray) else list(source)
        if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in edges):
            raise InputError(f"{label} must have only pairs of ends. For more columns, give a DataFrame or a graph.")
        if isinstance(source, set | frozenset):
            raise InputError(f"{label} is a set, which has no order to number the links by. Give sorted() of it.")
        frame = pd.DataFrame(index=range(len(edges)))
    else:
        return None
    for place, end in enumerate(ENDS):
        frame[end] = pd.Series([edge[place] for edge in edges], dtype=object).infer_objects()
    return Rows(label, frame, np.arange(len(edges)), "edge")


def end_ids(rows: Rows, numerals: Numerals, kind: AgentType, columns: Mapping[str, str], ids: Any) -> Table:
    """`columns` are by field. Without `ids`, the source holds agents' own."""
    if not kind.is_link:
        return {}
    if not columns.keys() >= {*ENDS}:
        rows.check_names()
        raise InputError(
            f"{rows.label} needs columns named source and target. Its columns are {', '.join(rows.names)[:300]}. "
            'Give it a header, or name the two, as in columns={"source": "from", "target": "to"}.'
        )
    if ids is not None:
        labels = _Labels(ids)
        return {end: labels.ids_in(rows, columns[end]) for end in ENDS}
    try:
        return {end: column_values(rows, numerals, kind.fields[end], columns[end]) for end in ENDS}
    except InputError as error:
        raise InputError(f"{error} If the ends are labels, map them to agents' ids, {_AS_IN}.") from None


class _Labels:
    """A file spells every label as text, so one that is not among the keys is sought among their spellings."""

    def __init__(self, ids: Any) -> None:
        if isinstance(ids, pd.Series) and ids.index.has_duplicates:
            raise InputError(f"ids= has the label {ids.index[ids.index.duplicated()][0]!r} twice. Give each one id.")
        if not (isinstance(ids, Mapping | pd.Series) or np.ndim(ids) == 1):
            raise InputError(f"ids= maps the labels of the ends to agents' ids, {_AS_IN}.")
        self._ids: dict[Any, Any] = dict(ids.items() if isinstance(ids, Mapping | pd.Series) else enumerate(ids))
        self._spellings: dict[str, list[Any]] = {}

    def ids_in(self, rows: Rows, column: str) -> np.ndarray:
        is_text = rows.delimiter is not None or column in rows.undecoded
        places, labels = pd.factorize(rows.texts(column).replace("", None) if is_text else rows.frame[column])
        if (places < 0).any():
            raise InputError(f"{rows.who(int(places.argmin()))}: {column!r} is empty. Fill it, or remove the row.")
        found = []
        for place, label in enumerate(labels.tolist()):
            if len(keys := [label] if label in self._ids else self._spelled_like(label)) != 1:
                problem = f"could be {keys[0]!r} or {keys[1]!r} in" if keys else "is not in"
                raise InputError(
                    f"{rows.who(int((places == place).argmax()))}: the {column} {label!r:.60} {problem} ids=. "
                    "Give it one agent there, or remove its links."
                )
            found.append(self._ids[keys[0]])
        return np.array(found)[places]

    def _spelled_like(self, label: Any) -> list[Any]:
        if not self._spellings:
            for key in self._ids:
                self._spellings.setdefault(_spelling(key), []).append(key)
        if keys := self._spellings.get(text := _spelling(label)):
            return keys
        digits = text.removesuffix(".0")  # pandas reads 007 and 7.0 as 7, and the keys may have come through pandas
        return [int(digits)] if digits.isdecimal() and len(digits) < 20 and int(digits) in self._ids else []


def _spelling(label: Any) -> str:
    text = str(label).strip()
    return text.removesuffix(".0") if isinstance(label, numbers.Real) else text
