"""What a field may hold and where an agent may stand: the one check that every value passes on its way to the store."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dgsim_shared.errors import Error, InputError
from dgsim_shared.missing_values import is_masked, with_nan
from dgsim_shared.records.spec import AgentType, Field, Space

Who = Callable[[int], str]
"""Names the owner of a row, for a message."""

_PROJECTED = " For the metres of a map projection, use world.load with its crs=."
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
_IN_SECONDS = (
    "In a model with a start=, a float field takes it as seconds. "
    'Otherwise divide a span by np.timedelta64(1, "s"), and first take the start from a date.'
)
_NO_GAPS = {
    "int": "It takes whole numbers, and none can be missing or NaN: fill in a value, or declare a float.",
    "bool": "It is true or false, and can't be missing or NaN: fill in a value.",
    "ref": "For a missing agent, give dg.NOBODY.",
}


def stored(field: Field, values: Any, who: Who, error: type[Error] = InputError) -> np.ndarray:
    """`values`, one for each agent, in the field's stored type. A value that would change its meaning is refused."""
    given = _as_array(field, values)

    if field.kind in ("float", "int", "ref") and given.dtype == field.dtype:
        return given

    def refuse_unless(fine: Any, problem: str) -> None:
        if not fine.all():
            row = int(np.argmin(fine))
            raise error(f"{who(row)}: {field.name} can't be {given[row : row + 1].tolist()[0]!r}. {problem}")

    if field.kind == "label":
        refuse_unless(np.array([isinstance(label, str) for label in given], dtype=bool), "It is a label: give text.")
        return np.array([str(label) for label in given], dtype=object)
    if given.dtype.kind not in "biuf":
        if (time := next((item for item in given.flat if isinstance(item, _TIMES)), None)) is not None:
            raise error(f"{field.name} takes a number, not the time {time}. {_IN_SECONDS}")
        items = given.ravel().tolist()
        numeric = np.array([isinstance(item, int | float | np.number | np.bool_) for item in items], dtype=bool)
        refuse_unless(numeric.reshape(given.shape).all(tuple(range(1, given.ndim))), "It takes a number.")
        if not all(isinstance(item, int) for item in items) or field.kind == "float":
            given = given.astype(np.float64)
    dtype = np.dtype(field.dtype)
    if given.dtype.kind == "f" and dtype.kind != "f":
        refuse_unless(given == given, _NO_GAPS.get(field.kind, _NO_GAPS["int"]))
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


def _as_array(field: Field, value: Any) -> np.ndarray:
    is_plain_text = field.kind == "label" and not is_masked(value)
    return np.asarray(value, dtype=object) if is_plain_text else with_nan(value)


def confined(space: Space, axis: str, values: np.ndarray, who: Who, error: type[Error]) -> np.ndarray:
    """One position field brought into the space: round a wrapping edge, or stopped at one that does not wrap."""
    low, high = limits(space, axis)
    open_end = space.wrap and not space.is_lattice
    least, most = (values[values.argmin()], values[values.argmax()]) if len(values) else (low, low)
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
    if space.on_earth:
        high = {"lon": 180.0, "lat": 90.0, "alt": float(np.finfo(np.float64).max)}[axis]
        return -high, high
    size = space.width if axis == "x" else space.height
    return (0, int(size) - 1) if space.is_lattice else (0.0, size)


def by_id(ids: np.ndarray) -> Who:
    return lambda row: f"Agent {ids[row]}"


def new_agents(
    space: Space, kind: AgentType, ids: np.ndarray, given: Mapping[str, Any], who: Who
) -> dict[str, np.ndarray]:
    defaults = {name: field.default for name, field in kind.fields.items() if name != "id"}
    return {"id": ids} | given_columns(space, kind, len(ids), defaults | dict(given), who)


def given_columns(
    space: Space, kind: AgentType, rows: int, given: Mapping[str, Any], who: Who
) -> dict[str, np.ndarray]:
    """Fields as a person gives them, in setup or in an intervention. A position outside the space is refused."""
    if "id" in given:
        raise InputError("An agent's id can't be given or changed.")
    table = {name: stored(kind.field(name), spread(kind.field(name), v, rows), who).copy() for name, v in given.items()}
    for axis in reversed([axis for axis in space.position if axis in table]):
        low, high = (-360.0, 360.0) if axis == "lon" else limits(space, axis)
        values = table[axis]
        if not space.wrap and (outside := np.isfinite(values) & ((values < low) | (values > high))).any():
            row = int(outside.argmax())
            swapped = axis == "lat" and abs(values[row]) <= 180 and (np.abs(table.get("lon", 0)) <= 90).all()
            raise InputError(
                f"{who(row)}: {axis} can't be {values[row]}. It lies between {low:g} and {high:g}."
                + (" Are lon and lat swapped?" if swapped else _PROJECTED if axis in ("lon", "lat") else "")
            )
        table[axis] = confined(space, axis, values, who, InputError)
    return table


def spread(field: Field, value: Any, rows: int) -> np.ndarray:
    """A value for each of `rows` agents."""
    values = _as_array(field, value)
    if values.shape == (rows, *field.shape):
        return values
    if values.shape not in ((), field.shape):
        one = f"one row of {field.width} numbers" if field.width else "one value"
        raise InputError(
            f"{field.name} takes {one} for all, or one for each of the {rows} agents, and not an array of shape "
            f"{values.shape}."
        )
    return np.broadcast_to(values, (rows, *field.shape))
