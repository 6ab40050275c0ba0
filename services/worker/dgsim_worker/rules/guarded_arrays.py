"""The arrays of a `together` behaviour that must not take every write which numpy would make."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim_shared.modeling.value_checks import stored
from dgsim_shared.records.spec import Field


class Guarded(np.ndarray):
    """numpy would turn 2.5 or NaN into a whole number as it is written, and `np.add.at` writes even to what is
    read-only. This refuses what its field would."""

    _guards: tuple[Field, np.ndarray, Callable[[], object]] | None

    @classmethod
    def of(cls, field: Field, values: np.ndarray, check_writable: Callable[[], object]) -> "Guarded":
        guarded = values.view(cls)
        guarded._guards = field, values, check_writable
        return guarded

    def __array_finalize__(self, source: Any) -> None:
        self._guards = getattr(source, "_guards", None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        outputs, plain = named.get("out", ()), list(map(_plain, inputs))
        written = inputs[:1] if method == "at" else outputs
        fields = [each._written_field() for each in written if isinstance(each, Guarded)]
        if method == "at" and any(fields) and any(np.asarray(each).dtype.kind == "f" for each in plain[2:]):
            ufunc.at(exact := plain[0].astype(np.float64), *plain[1:])
            inputs[0][plain[1]] = exact[plain[1]]
            return None
        named = {name: tuple(map(_plain, each)) if name == "out" else _plain(each) for name, each in named.items()}
        result = getattr(ufunc, method)(*plain, **named)
        return outputs[0] if len(outputs) == 1 else result

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __setitem__(self, places: Any, value: Any) -> None:
        super().__setitem__(places, self._admitted(value))

    def fill(self, value: Any) -> None:
        self[...] = value

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        super().put(indices, self._admitted(values), mode)

    def _written_field(self) -> Field | None:
        """None for a copy, which is the rule's own affair."""
        if not (self._guards and np.may_share_memory(self, self._guards[1])):
            return None
        self._guards[2]()
        return self._guards[0]

    def _admitted(self, value: Any) -> Any:
        if not (field := self._written_field()):
            return value
        values = stored(field, np.ravel(value) if np.ndim(value) else [value], lambda _: "In an array")
        return values.reshape(np.shape(value)) if np.ndim(value) else values[0]


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Guarded) else value
