"""The layers that lie nowhere, tables and arrays, as setup and interpreted behaviours see them."""

import copy
from functools import partial
from typing import Any, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.records.clock import place_at
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels import call_checks
from dgsim_worker.layers.layer_columns import Column, Columns, unknown_column

NO_TIMES = 'Table {!r} has no times, and so no `now`. Name its column of times, as in model.table(..., time="date").'


class DataTable:
    """`rows` has the source's columns. If they have times, `now` has the values of the row in force."""

    _STORED, _GROUPS = (), ("rows",)

    def __init__(self, name: str, table: Table) -> None:
        self._name, self._times, self._time, self._columns = name, table.get("times"), 0.0, vectors.attributes(table)
        makers = {column: partial(np.asarray, values) for column, values in self._columns.items()}
        self.rows = Columns(f"{name}.rows", len(next(iter(table.values()))), makers)

    @property
    def now(self) -> "Row":
        if self._times is None:
            raise InputError(NO_TIMES.format(self._name))
        return Row(f"{self._name}.now", self._columns, place_at(self._times, self._time))

    def _at(self, time: float) -> "DataTable":
        (then := copy.copy(self))._time = time
        return then

    def _compiled_values(self) -> dict[str, Any]:
        """What compiled code reads, by path."""
        values = {"rows": len(self.rows)} | {f"rows.{name}": values for name, values in self._columns.items()}
        return values if self._times is None else values | {"times": self._times}


class Row:
    def __init__(self, owner: str, columns: Table, place: int) -> None:
        vars(self).update({name: values.item(place) for name, values in columns.items()}, _owner=owner)

    def __getattr__(self, name: str) -> NoReturn:
        known = [column for column in vars(self) if column != "_owner"]
        raise AttributeError(name if name.startswith("_") else unknown_column(self._owner, name, known))

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise InputError(f"{self._owner}.{name} is read-only. Keep what a rule changes in an agent's field.")


class DataArray(Column):
    """A read-only array whose indexes run from 0. A part of it, such as a row, is an ordinary array."""

    _STORED, _GROUPS, _name = (), (), ""

    @classmethod
    def named(cls, name: str, values: np.ndarray) -> "DataArray":
        array = values.view(cls)
        array._name, array.flags.writeable = name, False
        return array

    def __copy__(self) -> "DataArray":
        return self.named(self._name, self) if self._name else self.copy()

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not self._name:
            return self.view(np.ndarray)[index]
        if len(parts) > self.ndim and all(isinstance(part, int | np.integer) for part in parts):
            raise IndexError(too_many(self._name, self.ndim, len(parts)))
        parts = tuple(map(self._checked, range(len(parts)), parts)) if _are_plain(parts) else parts
        found = self.view(np.ndarray)[parts]
        return found.item() if isinstance(found, np.generic) else found

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def _checked(self, axis: int, part: Any) -> Any:
        if isinstance(part, slice) or axis >= self.ndim:
            return part
        places = np.asarray(part)
        if not places.ndim and places.dtype.kind in "bf":
            places = np.asarray(part := call_checks.whole(float(places)))
        if places.dtype.kind in "iu" and (outside := (places < 0) | (places >= self.shape[axis])).any():
            place, last = places[outside].flat[0], self.shape[axis] - 1
            advice = "-1 means that none was found: test for it first" if place == -1 else "Check it against .shape"
            raise IndexError(
                f"Array {self._name!r} has the shape {self.shape}, so index {axis + 1} of {self.ndim} runs from 0 to "
                f"{last}, and can't be {place}. {advice}."
            )
        return part

    def _compiled_values(self) -> dict[str, Any]:
        """What compiled code reads, by path."""
        return {"values": self.view(np.ndarray)}


def too_many(name: str, dimensions: int, given: int) -> str:
    return f"Array {name!r} has {dimensions} dimension{'s' * (dimensions > 1)}, so it can't take {given} indexes."


def _are_plain(parts: tuple[Any, ...]) -> bool:
    """Whether each stands for one axis."""
    return not any(p is None or p is ... or (np.ndim(p) > 1 and np.asarray(p).dtype == bool) for p in parts)
