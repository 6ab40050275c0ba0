"""Reads the times that setup gives to events and to float fields: numbers, spans since the start, or dates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.modeling.dates import DATE_TYPES, Dates, holds_times
from dgsim_shared.records.spec import AgentType


def event_times(dates: Dates, at: Any) -> np.ndarray:
    """A row of values of `ctx.time`."""
    times = dates.seconds(at, lambda place: f"An event's time, at place {place}").ravel()
    if np.isnan(times).any():
        raise InputError(f"An event's time can't be missing or NaN, as that at place {np.isnan(times).argmax()} is.")
    if (early := times < 0).any():
        given = with_nan(at).ravel()[early][0]
        is_date = isinstance(given, DATE_TYPES)
        least = f"the model's start, {dates.start.isoformat()}, or later" if dates.start and is_date else "0 or more"
        raise InputError(f"An event's time must be {least}, not {given}.")
    return times


def with_model_times(dates: Dates, kind: AgentType, fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """In a model with a start, a float field takes a date or a span as seconds."""
    if dates.start is None:
        return fields

    def read(name: str, value: Any) -> Any:
        is_plain = isinstance(value, int | float) or name in ("x", "y", "lon", "lat", "alt")
        if is_plain or kind.field(name).kind not in ("float", "vector") or not holds_times(np.asarray(value)):
            return value
        return dates.seconds(value, lambda place: f"{kind.name}.{name}, row {place}")

    return {name: read(name, value) for name, value in fields.items()}
