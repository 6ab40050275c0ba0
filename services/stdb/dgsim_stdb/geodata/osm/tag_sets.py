"""Applies a rule about one street's tags to all the rows of a source, once for each distinct set of tags."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dgsim_stdb.geodata.osm.street_rules import Tags
from dgsim_stdb.geodata.rows import Rows


@dataclass
class Streets:
    """The lines that a network is made from."""

    rows: Rows
    """With a column for each tag that a rule may ask for."""
    stored: list[str]
    """The columns that become the edges' attributes."""
    is_area: np.ndarray
    """Whether each row is the outline of a square or the like."""
    barriers: Rows | None = None
    is_directed: np.ndarray | None = None
    """Whether each row stands for one direction of a street, and another row for the other."""

    def take(self, chosen: np.ndarray) -> "Streets":
        if chosen.all():
            return self
        is_directed = None if self.is_directed is None else self.is_directed[chosen]
        return Streets(self.rows.take(chosen), self.stored, self.is_area[chosen], self.barriers, is_directed)


def decided(
    rows: Rows, keys: Iterable[str], rule: Callable[[Tags], Any], instead: str | None, quiet: Iterable[str] = ()
) -> np.ndarray:
    """The rule's answer for each row.

    `instead` ends the warning of odd values. There is none if it is None, or for the keys in `quiet`.
    """
    set_of, columns = np.zeros(len(rows), np.int64), {}
    for key in dict.fromkeys(keys):
        if (column := rows.find(key)) is not None:
            columns[key] = codes, texts = rows.distinct_texts(column)
            if codes.any():
                set_of = pd.factorize(set_of * (len(texts) + 1) + codes)[0]
    sets = [
        Tags({key: texts[codes[row]].lower() for key, (codes, texts) in columns.items()})
        for row in np.unique(set_of, return_index=True)[1]
    ]
    answers = np.array([rule(tags) for tags in sets])
    for key in sorted({key for tags in sets for key in tags.odd} - set(quiet)) if instead else ():
        odd, (codes, texts) = np.array([key in tags.odd for tags in sets])[set_of], columns[key]
        warnings.warn(
            f"{rows.label}: {key!r} has a value that is not understood in {rows.listed(odd)}, "
            f"such as {texts[codes[odd.argmax()]][:60]!r}. {instead}",
            stacklevel=2,
        )
    return answers[set_of]
