"""The columns of a polygon or network layer as Python sees them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_worker.kernels import call_checks


class Column(np.ndarray):
    """A read-only array that refuses a negative index: -1 means "none", and would silently give the last row."""

    _is_strict = False  # so what is sliced or computed from a column is an ordinary array again
    _refusal = ""

    @classmethod
    def of(cls, values: np.ndarray, refusal: str = "A layer is read-only.") -> "Column":
        column = values.view(cls)
        column._is_strict, column._refusal, column.flags.writeable = True, refusal, False
        return column

    def __setitem__(self, index: Any, value: Any) -> None:
        self._writable()[index] = value

    def __imul__(self, value: Any) -> Any:  # type: ignore[misc]
        return self._writable().__imul__(value)

    def __iadd__(self, value: Any) -> Any:  # type: ignore[misc]
        return self._writable().__iadd__(value)

    def _writable(self) -> np.ndarray:
        if self._is_strict:
            raise InputError(self._refusal)
        return self.view(np.ndarray)

    def __getitem__(self, index: Any) -> Any:
        if self._is_strict and isinstance(index, int | np.integer):
            return self.item(call_checks.layer_index(int(index), len(self)))
        if (
            self._is_strict
            and not isinstance(index, tuple)
            and (places := np.asarray(index)).dtype.kind == "i"
            and (places < 0).any()
        ):
            call_checks.layer_index(-1, 0)
        return self.view(np.ndarray)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


class Columns:
    """`rows`, `nodes` or `edges`: columns by name, each made when it is first used."""

    def __init__(self, owner: str, length: int, makers: Mapping[str, Callable[[], np.ndarray]]) -> None:
        self._owner, self._length, self._makers = owner, length, makers

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_makers", ()):
            raise InputError(read_only(self._owner, name))
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return self._length

    def __dir__(self) -> list[str]:
        return list(self._makers)

    def __getattr__(self, name: str) -> Column:
        if name.startswith("_") or name not in self._makers:
            raise AttributeError(
                name if name.startswith("_") else unknown_column(self._owner, name, list(self._makers))
            )
        return vars(self).setdefault(name, Column.of(self._makers[name](), read_only(self._owner, name)))


def unknown_column(owner: str, name: str, known: Sequence[str]) -> str:
    return f"{owner} has no column {name!r}. {suggest(name, known)}"


def read_only(owner: str, name: str) -> str:
    layer, _, group = owner.partition(".")
    if (group, name) != ("edges", "cost"):
        return f"{owner}.{name} is read-only, since layers never change. Keep what changes in a field of an agent."
    return (
        f"{owner}.cost is read-only. Costs change through agents: make one for each edge with "
        f'world.edges(Street, "{layer}"), declare the network with cost=(Street, "seconds"), and assign that field.'
    )
