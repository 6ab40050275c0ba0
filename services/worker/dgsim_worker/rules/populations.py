"""The arguments of a `together` behaviour: some agents by id, with an array for each field."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import METHODS
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.value_checks import spread, stored
from dgsim_shared.records.spec import AgentType, Field
from dgsim_stdb.state.chunks import widen
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.guarded_arrays import Guarded
from dgsim_worker.rules.spare_memory import SpareMemory

Rows = np.ndarray | slice

_BLOCK_WORDS = 2**15


class Part(NamedTuple):
    """All of one type's own agents, in the order in which they are held."""

    type: str
    address: int
    """Of the first."""
    rows: int
    read: Callable[[str], np.ndarray]
    """A field as models read it. The array may be the engine's own memory, so no rule must get it."""


def order_by_id(parts: Sequence[Part]) -> Rows:
    """Of their rows end to end."""
    ids = np.concatenate([part.read("id") for part in parts])
    return slice(None) if (ids[1:] > ids[:-1]).all() else ids.argsort()


class Columns:
    """Of the agents of a type, and of those that extend it, who meet a condition. A field is read when first wanted."""

    def __init__(
        self,
        kind: AgentType,
        parts: Sequence[Part],
        order: Rows,
        where: Condition | None,
        interval: int,
        writable: Sequence[str] = (),
        memory: SpareMemory | None = None,
    ) -> None:
        self.kind, self.parts, self.writable = kind, [part for part in parts if part.rows] or parts[:1], writable
        self.count, self.picks, self.is_open = sum(part.rows for part in parts), order, True
        self._memory = memory or SpareMemory()
        self.given: dict[str, np.ndarray] = {}
        """What the rule has been given, or has assigned."""
        self._whole: dict[str, np.ndarray] = {}
        self._frozen: dict[str, np.ndarray] = {}
        tested = {name: self.whole(name) for name in where.names} if where else {}
        if where and not (meets := where.holds(self.count, tested, None, interval)).all():
            self.picks = np.flatnonzero(meets) if isinstance(order, slice) else order[meets[order]]
            self.count = len(self.picks)

    @property
    def are_columns(self) -> bool:
        """Whether it is the rule's own agents, and they are one whole table as it stands."""
        return bool(self.writable) and len(self.parts) == 1 and isinstance(self.picks, slice)

    @cached_property
    def addresses(self) -> np.ndarray:
        return np.concatenate([np.arange(part.address, part.address + part.rows) for part in self.parts])[self.picks]

    def whole(self, name: str) -> np.ndarray:
        """Of all the parts' rows."""
        if name not in self._whole:
            columns = [part.read(name) for part in self.parts]
            self._whole[name] = columns[0] if len(columns) == 1 else np.concatenate(columns)
        return self._whole[name]

    def frozen(self, name: str) -> np.ndarray:
        """As the stage began."""
        if name not in self._frozen:
            self._frozen[name] = self.whole(name)[self.picks]
        return self._frozen[name]

    def current(self, name: str) -> np.ndarray:
        return np.asarray(self.given[name]) if name in self.given else self.frozen(name)

    def who(self, place: int) -> str:
        return f"Agent {self.frozen('id')[place]}"

    def give(self, name: str) -> np.ndarray:
        if name not in self.given:
            self._hold(name, self._memory.copy_of(self.frozen(name), name if self.are_columns else None))
        return self.given[name]

    def assign(self, name: str, value: Any, is_temporary: bool) -> None:
        field = _writable_field(self.kind, self.writable, name)
        if name in self.given and value is self.given[name]:
            return
        if value is None:
            raise InputError(f"{name} can't be None. Does the function that gave it lack a `return`?")
        values = spread(field, value, self.count)
        if not (field.kind in ("float", "vector") and values.dtype == np.float64):  # which the barrier narrows
            values = widen(stored(field, values, self.who))
        self.given.pop(name, None)  # its memory may do for the new values
        is_spare = is_temporary and values is value and value.base is None and value.flags.carray
        self._hold(name, self._memory.take_over(values) if is_spare else self._memory.copy_of(values))

    def changes(self, name: str, room: np.ndarray | None) -> tuple[np.ndarray, np.ndarray] | None:
        """The field's values, and for each agent whether the rule has assigned it. None if that is so for nobody.

        Floats may have `room`, and are copied there if any has changed, while they are in the processor's cache.
        """
        new, old = self.current(name), self.frozen(name)
        if new.shape != old.shape or new.dtype != old.dtype:
            raise InputError(f"The array of {name} has been given another shape or type. Do that to a copy.")
        differs, has_nan = _differing_bits(new, old, room) if new.dtype.kind == "f" else (new != old, False)
        if has_nan:
            are_nans = np.isnan(new) & np.isnan(old)
            differs, self.given[name] = differs & ~are_nans, np.where(are_nans, old, new)
        values = self.current(name) if room is None or has_nan else room
        return (values, np.asarray(differs.any(axis=1)) if differs.ndim > 1 else differs) if differs.any() else None

    def close(self) -> None:
        """The engine's memory may now move."""
        self.is_open, self.parts, self.given, self._whole, self._frozen = False, [], {}, {}, {}

    def _hold(self, name: str, own: np.ndarray) -> None:
        own.flags.writeable = name in self.writable
        if own.dtype.kind != "f" or name not in self.writable:
            own = Guarded.of(self.kind.fields[name], own, partial(_writable_field, self.kind, self.writable, name))
        self.given[name] = own


def _writable_field(kind: AgentType, writable: Sequence[str], name: str) -> Field:
    if name == "id":
        raise InputError("An agent's id never changes.")
    field = kind.changeable(name)
    if name not in writable:
        raise InputError(f"What dg.All found is read-only. Use ctx.set or ctx.add, with ids, to change {name}.")
    return field


def _differing_bits(new: np.ndarray, old: np.ndarray, room: np.ndarray | None) -> tuple[np.ndarray, bool]:
    """And whether any such may be NaN. A block at a time stays in the processor's cache."""
    differs, has_nan, step = np.empty(new.shape, bool), False, _BLOCK_WORDS * len(new) // new.size + 1
    copied = 0
    for rows in (slice(first, first + step) for first in range(0, len(new), step)):
        if np.not_equal(new[rows].view(np.int64), old[rows].view(np.int64), out=differs[rows]).any():
            has_nan |= bool(np.isnan(new[rows].min()))
            if room is not None:
                room[copied : rows.stop], copied = new[copied : rows.stop], rows.stop
    if room is not None and copied:
        room[copied:] = new[copied:]
    return differs, has_nan


def _references_to_a_temporary() -> int:
    """As `__setattr__` counts them for a value with no name, or 0 if this Python can't tell that from one with."""
    counts = []

    class Probe:
        def __setattr__(self, name: str, value: Any) -> None:
            counts.append(sys.getrefcount(value))

    probe, named = Probe(), object()
    probe.value = object()
    probe.value = named
    return counts[0] if counts[0] < counts[1] else 0


_REFERENCES_TO_A_TEMPORARY = _references_to_a_temporary()


class Population:
    """What a rule holds of `Columns`."""

    _columns: Columns

    def __init__(self, columns: Columns) -> None:
        vars(self)["_columns"] = columns

    def __getattr__(self, name: str) -> np.ndarray:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in METHODS:
            raise AttributeError(f"With together=True there is no {name}(). Assign the arrays of the position.")
        if name not in self._columns.kind.fields:
            raise AttributeError(self._columns.kind.lack_of(name))
        return self._open().give(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_temporary = sys.getrefcount(value) <= _REFERENCES_TO_A_TEMPORARY
        self._open().assign(name, value, is_temporary)

    def __len__(self) -> int:
        return self._columns.count

    def __getitem__(self, key: Any) -> NoReturn:
        if isinstance(key, str):
            raise InputError(vocabulary.BY_DOT)
        raise InputError("With together=True there are no single agents. Index a field's array, as in people.age[0].")

    def __dir__(self) -> list[str]:
        return list(self._columns.kind.fields)

    def __repr__(self) -> str:
        return f"<{len(self):,} of {self._columns.kind.name}: {', '.join(self._columns.kind.fields)}>"

    def _open(self) -> Columns:
        if not self._columns.is_open:
            raise InputError(
                "These agents are from an earlier call. Keep the arrays that you need, and not the agents."
            )
        return self._columns
