"""What a field may hold and where an agent may stand: the one check that every value passes on its way to the store."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim_shared.errors import Error, InputError
from dgsim_shared.spec import Field, Space

Who = Callable[[int], str]
"""Names the owner of a row, for a message."""


def stored(field: Field, values: Any, who: Who, error: type[Error] = InputError) -> np.ndarray:
    """`values`, one for each agent, in the field's stored type. A value that would change its meaning is refused."""
    given = np.asarray(values, dtype=object if field.kind == "label" else None)

    def refuse_unless(fine: np.ndarray, problem: str) -> None:
        if not fine.all():
            row = int(np.argmin(fine))
            raise error(f"{who(row)}: {field.name} can't be {given[row : row + 1].tolist()[0]!r}. {problem}")

    if field.kind == "label":
        refuse_unless(np.array([isinstance(label, str) for label in given], dtype=bool), "It is a label: give text.")
        return np.array([str(label) for label in given], dtype=object)
    if given.dtype.kind not in "biuf":
        numeric = np.array([isinstance(value, int | float | np.number) for value in given.tolist()], dtype=bool)
        refuse_unless(numeric, "It takes a number.")
        if not all(isinstance(value, int) for value in given.tolist()) or field.kind == "float":
            given = given.astype(np.float64)
    dtype = np.dtype(field.dtype)
    if field.kind == "enum":
        members = ", ".join(f"{name} ({number})" for name, number in field.members.items())
        refuse_unless(np.isin(given, list(field.members.values())), f"{field.to} has {members}.")
    elif dtype.kind in "iu" and given.dtype != dtype and given.dtype != bool:
        if given.dtype.kind == "f":
            refuse_unless(given == np.floor(given), "It takes whole numbers: round the value, or declare a float.")
        limits = np.iinfo(dtype)
        refuse_unless((given >= limits.min) & (given < limits.max + 1), f"That does not fit in {dtype.name}.")
    with np.errstate(over="ignore"):
        return given.astype(dtype, copy=False)


def confined(space: Space, axis: str, values: np.ndarray, who: Who, error: type[Error]) -> np.ndarray:
    """One position field brought into the space: round a wrapping edge, or stopped at one that does not wrap."""
    low, high = limits(space, axis)
    open_end = space.wrap and space.kind == "plane"
    least, most = values.min(initial=low), values.max(initial=low)
    if least >= low and (most < high if open_end else most <= high):
        return values
    if not (finite := np.isfinite(values)).all():
        row = int(np.argmin(finite))
        raise error(f"{who(row)}: {axis} can't be {values[row]}. A position must be finite.")
    if axis == "lat":
        row = int(np.argmax(np.abs(values) > 90))
        raise error(f"{who(row)}: lat can't be {values[row]}. A latitude lies between -90 and 90.")
    if axis == "lon":
        return np.where(np.abs(values) > 180, (values + 180) % 360 - 180, values)
    if not space.wrap:
        return np.clip(values, low, high).astype(values.dtype)
    period = values.dtype.type(space.width if axis == "x" else space.height)
    return values % period % period  # the first remainder of a tiny negative number rounds up to the period


def limits(space: Space, axis: str) -> tuple[float, float]:
    """The lowest and highest value of a position field."""
    if space.kind == "earth":
        high = {"lon": 180.0, "lat": 90.0, "alt": float(np.finfo(np.float64).max)}[axis]
        return -high, high
    size = space.width if axis == "x" else space.height
    return (0, int(size) - 1) if space.kind == "grid" else (0.0, size)
