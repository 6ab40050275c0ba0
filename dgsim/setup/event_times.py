"""Reads the times that setup gives to events: numbers, spans since the start, or dates on the model's clock."""

import datetime
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.records.spec import Spec

_SECOND = np.timedelta64(1, "s")


def event_times(spec: Spec, at: Any) -> np.ndarray:
    """A row of values of `ctx.time`. Spans and dates count in seconds, as `ctx.hour` does."""
    given = with_nan(at).ravel()
    if given.dtype.kind == "m" and isinstance(at, list | tuple) and np.ndim(at) == 1:
        given = np.fromiter(at, object)  # numpy would lend a span's unit to a number beside it
    is_mixed = given.dtype == object
    times = np.array([_seconds(spec, item) for item in given], float) if is_mixed else _seconds(spec, given)
    if np.isnan(times).any():
        raise InputError(f"An event's time can't be missing or NaN, as that at place {np.isnan(times).argmax()} is.")
    if (early := times < 0).any():
        least = f"the model's start, {spec.start}, or later" if _is_date(given[early][0]) else "0 or more"
        raise InputError(f"An event's time must be {least}, not {given[early][0]}.")
    return times


def _is_date(time: Any) -> bool:
    return isinstance(time, datetime.date | np.datetime64)


def _seconds(spec: Spec, time: Any) -> Any:
    if isinstance(time, datetime.timedelta):
        return time / datetime.timedelta(seconds=1)
    if isinstance(time, datetime.datetime) and time.utcoffset() is not None:
        return _seconds(spec, time.astimezone(datetime.UTC) - _start(spec, is_zoned=True))
    times = np.asarray(np.datetime64(time) if isinstance(time, datetime.date) else time)
    if times.dtype.kind == "M":
        whole = times.astype("M8[us]")  # nanoseconds reach back only to 1678
        return (whole - np.datetime64(_start(spec, is_zoned=False))) / _SECOND + (times - whole) / _SECOND
    if times.dtype.kind != "m":
        return times.astype(float)
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "generic"):
        raise InputError(f"A {times.dtype} has no fixed length. Give the time in days, or in a shorter unit.")
    return times / _SECOND


def _start(spec: Spec, is_zoned: bool) -> datetime.datetime:
    """In the form of the date that it is to be taken from."""
    if spec.start is None:
        raise InputError("An event at a date needs the model's own: give dg.Model a start=, or give seconds from 0.")
    start = datetime.datetime.fromisoformat(spec.start)
    if is_zoned and start.tzinfo is None:
        raise InputError(
            f"An event's time has a time zone, and the model's start, {spec.start}, has none. Give it one."
        )
    if not is_zoned and start.utcoffset():
        raise InputError(
            f"An event's time has no time zone, so it could be in UTC or in that of the model's start, {spec.start}. "
            "Give it one, as pandas' tz_localize does."
        )
    return start if is_zoned else start.replace(tzinfo=None)
