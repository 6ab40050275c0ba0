"""`Rows`: what any table or vector source is read into, and how its columns are found by name."""

import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError, suggest
from dgsim_stdb.geodata.encodings import UNDECODED, not_text
from dgsim_stdb.geodata.name_keys import key

MAX_ROWS = 20_000_000
SHAPE_COLUMNS = ("wkt", "geometry", "geom", "thegeom", "wkb", "wkbgeometry")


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
    encoding: str | None = None
    are_tags: bool = False
    """Whether the columns are OpenStreetMap's tags, which most rows lack."""
    undecoded: dict[str, str] = field(default_factory=dict)
    """The columns whose bytes are not text in that encoding, and where in the source that shows."""
    doubts: dict[str, str] = field(default_factory=dict)
    """By column, a warning for whoever keeps its values."""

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
        if not found and not name.isascii():
            self.check_names()
        return found[0] if found else None

    def check_names(self) -> None:
        """For when a column is not found, as its name may be among those that could not be read."""
        if garbled := [name.replace(UNDECODED, "?") for name in self.names if UNDECODED in name]:
            raise InputError(f"{self.label}: the name of its column {garbled[0]!r} {not_text(self.encoding)}")

    def find_undecoded(self, places: Iterable[int]) -> None:
        """Looks through columns of text that was decoded with `MARKING`."""
        for place in places:
            if (marked := self.frame.iloc[:, place].str.contains(UNDECODED, regex=False, na=False)).any():
                self.undecoded[self.names[place]] = self.who(int(marked.argmax()))

    def voice_doubt(self, column: str) -> None:
        if column in self.doubts:
            warnings.warn(f"{self.label}: {self.doubts[column]}", stacklevel=2)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.label} has no column {name!r}. {suggest(name, self.names)}")
        return found

    def assign(self, names: Collection[str], noun: str) -> dict[str, str]:
        """The column of each name that has one, where every column must be some name's.

        One with no name of its own is passed over if it is empty or counts the rows, as pandas and R write them.
        """
        found: dict[str, str] = {}
        for place, column in enumerate(self.names):
            if re.fullmatch(r"|Unnamed: \d+", column):
                cells = self.frame.iloc[:, place].astype("string").str.strip().fillna("")
                if (cells == "").all() or (place == 0 and cells.is_unique and cells.str.fullmatch(r"\d+(\.0)?").all()):
                    continue
            alike = [column] if column in names else [name for name in names if key(name) == key(column)]
            if len(alike) != 1:
                self.check_names()
                raise InputError(
                    f"{self.label} has a column {column!r}, and the model has no such {noun}. Rename it, or remove it. "
                    f"{suggest(column, names)}"
                )
            if alike[0] in found:
                raise InputError(f"{self.label} has two columns for {alike[0]!r}. Remove one.")
            found[alike[0]] = column
        return found

    def texts(self, column: str) -> pd.Series:
        """A column as text without stray spaces. A missing value is empty, and 12.0 is "12"."""
        values = self.frame[column]
        if column in self.undecoded:
            raise InputError(f"{self.undecoded[column]}: column {column!r} {not_text(self.encoding)}")
        if values.dtype.kind == "f":
            return values.astype("string").str.removesuffix(".0").fillna("")
        if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
            values = pd.Series([_without_point(cell) for cell in values], values.index, object)
        return values.astype("string").str.strip().fillna("")

    def distinct_texts(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """As `texts`, in the form that suits a column of few values: each row's place among them, and those."""
        values = self.frame[column]
        if isinstance(values.dtype, pd.CategoricalDtype) and column not in self.undecoded:
            distinct = replace(self, frame=pd.DataFrame({column: values.cat.categories})).texts(column)
            return values.cat.codes.to_numpy(), np.append(distinct.to_numpy(object), "")  # a missing value is -1
        places, distinct = pd.factorize(self.texts(column))
        return places.astype(np.int32), distinct.to_numpy(object)

    def take(self, chosen: np.ndarray) -> "Rows":
        frame, shapes = self.frame[chosen].reset_index(drop=True), None if self.shapes is None else self.shapes[chosen]
        return replace(self, frame=frame, numbers=self.numbers[chosen], shapes=shapes)


def _without_point(cell: object) -> object:
    return str(cell).removesuffix(".0") if isinstance(cell, float) and cell == cell else cell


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
