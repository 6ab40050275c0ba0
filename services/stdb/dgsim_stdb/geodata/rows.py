"""`Rows`: what any table or vector source is read into, and how its columns are found by name."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError, suggest

MAX_ROWS = 20_000_000


@dataclass
class Rows:
    label: str
    """Names the source in messages."""
    frame: pd.DataFrame
    numbers: np.ndarray
    """What the user's own software calls each row."""
    noun: str = "row"
    shapes: np.ndarray | None = None
    """A shapely geometry or None for each row, in `crs`."""
    crs: Any = None
    delimiter: str | None = None
    """Of a text file, whose cells are all text as yet."""

    def __len__(self) -> int:
        return len(self.numbers)

    def who(self, row: int) -> str:
        return f"{self.label}, {self.noun} {self.numbers[row]}"

    def listed(self, chosen: np.ndarray) -> str:
        """The first few rows of a mask, for a warning."""
        numbers = self.numbers[chosen]
        more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f"{self.noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, name: str) -> str | None:
        """The column with exactly this name, or else with this name in another case or spacing."""
        found = [own for own in self.names if own == name] or [own for own in self.names if key(own) == key(name)]
        if len(found) > 1:
            raise InputError(f"{self.label} has {len(found)} columns named {name!r}. Rename all but one.")
        return found[0] if found else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.label} has no column {name!r}. {suggest(name, self.names)}")
        return found

    def texts(self, column: str) -> pd.Series:
        """A column as text without stray spaces. A missing value is empty, and 12.0 is "12"."""
        values = self.frame[column]
        if values.dtype.kind == "f":
            return values.astype("string").str.removesuffix(".0").fillna("")
        return values.astype("string").str.strip().fillna("")

    def take(self, chosen: np.ndarray) -> "Rows":
        frame, shapes = self.frame[chosen].reset_index(drop=True), None if self.shapes is None else self.shapes[chosen]
        return Rows(self.label, frame, self.numbers[chosen], self.noun, shapes, self.crs, self.delimiter)


def key(name: object) -> str:
    """What is left of a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def check_count(label: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{label} has over {MAX_ROWS:,} rows, which is the most that a source may have. Split it.")


def choose_layer(label: str, names: Iterable[str], layer: str | None, noun: str = "layer") -> str:
    names = list(names)
    if layer is None and len(names) > 1:
        raise InputError(f"{label} has several {noun}s: {', '.join(names)}. Name one, as in layer={names[0]!r}.")
    if layer is None and not names:
        raise InputError(f"{label} is empty: it has no {noun} with data.")
    if layer is not None and layer not in names:
        raise InputError(f"{label} has no {noun} {layer!r}. {suggest(str(layer), names)}")
    return names[0] if layer is None else layer
