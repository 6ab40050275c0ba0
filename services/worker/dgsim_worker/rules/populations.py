"""The arguments of a `together` behaviour: some agents by id, with an array for each field."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import METHODS
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.modeling.value_checks import spread, stored
from dgsim_shared.records.spec import AgentType, Field
from dgsim_stdb.state.chunks import widen
from dgsim_worker.rules import vocabulary

Rows = np.ndarray | slice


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
    ) -> None:
        self.kind, self.parts, self.writable = kind, [part for part in parts if part.rows] or parts[:1], writable
        self.count, self.picks, self.is_open = sum(part.rows for part in parts), order, True
        self.given: dict[str, np.ndarray] = {}
        """What the rule has been given, or has assigned."""
        self._whole: dict[str, np.ndarray] = {}
        self._frozen: dict[str, np.ndarray] = {}
        tested = {name: self.whole(name) for name in where.names} if where else {}
        if where and not (meets := where.holds(self.count, tested, None, interval)).all():
            self.picks = np.flatnonzero(meets) if isinstance(order, slice) else order[meets[order]]
            self.count = len(self.picks)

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
            self._hold(self.kind.fields[name], self.frozen(name))
        return self.given[name]

    def assign(self, name: str, value: Any) -> None:
        if name == "id":
            raise InputError("An agent's id never changes.")
        field = self.kind.changeable(name)
        if name not in self.writable:
            raise InputError(f"What dg.All found is read-only. Use ctx.set or ctx.add, with ids, to change {name}.")
        if name not in self.given or value is not self.given[name]:
            values = spread(field, value, self.count)
            is_float = field.kind in ("float", "vector") and values.dtype == np.float64  # the barrier narrows it
            self._hold(field, values if is_float else widen(stored(field, values, self.who)))

    def changes(self, name: str) -> np.ndarray | None:
        """For each agent, whether the rule has assigned the field. None if that is so for nobody."""
        new, old = self.current(name), self.frozen(name)
        if new.shape != old.shape or new.dtype != old.dtype:
            raise InputError(f"The array of {name} has been given another shape or type. Do that to a copy.")
        differs = new.view(np.int64) != old.view(np.int64) if new.dtype.kind == "f" else new != old
        if not differs.any():
            return None
        if new.dtype.kind == "f" and np.isnan(new.min()):
            are_nans = np.isnan(new) & np.isnan(old)
            differs, self.given[name] = differs & ~are_nans, np.where(are_nans, old, new)
        return differs.any(axis=1) if differs.ndim > 1 else differs

    def close(self) -> None:
        """The engine's memory may now move."""
        self.is_open, self.parts, self._whole, self._frozen = False, [], {}, {}

    def _hold(self, field: Field, values: np.ndarray) -> None:
        own = np.array(values, order="C")
        if field.name not in self.writable:
            own.flags.writeable = False
        elif own.dtype.kind != "f":
            own = _Checked.of(field, own)
        self.given[field.name] = own


class _Checked(np.ndarray):
    """numpy would turn 2.5 or NaN into a whole number as it is written. This refuses what its field would."""

    _guards: tuple[Field, np.ndarray] | None

    @classmethod
    def of(cls, field: Field, values: np.ndarray) -> "_Checked":
        checked = values.view(cls)
        checked._guards = field, values
        return checked

    def __array_finalize__(self, source: Any) -> None:
        self._guards = getattr(source, "_guards", None)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return result[()] if return_scalar else result

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __setitem__(self, places: Any, value: Any) -> None:
        super().__setitem__(places, self._admitted(value))

    def fill(self, value: Any) -> None:
        self[...] = value

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        super().put(indices, self._admitted(values), mode)

    def _admitted(self, value: Any) -> Any:
        if not (self._guards and np.may_share_memory(self, self._guards[1])):  # a copy is the rule's own affair
            return value
        values = stored(self._guards[0], np.ravel(value) if np.ndim(value) else [value], lambda _: "In an array")
        return values.reshape(np.shape(value)) if np.ndim(value) else values[0]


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
        self._open().assign(name, value)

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
