"""Turns dates and spans into model times, which are seconds since the model's `start`."""

import datetime
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.missing_values import with_nan
from dgsim_shared.modeling.time_zones import in_utc
from dgsim_shared.records.spec import Spec

Who = Callable[[int], str]
"""Names the value at a place, for a message."""

DATE_TYPES, SPAN_TYPES = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)
_SECOND = np.timedelta64(1, "s")


def holds_times(values: np.ndarray) -> bool:
    """Whether any is a date or a span."""
    kinds = DATE_TYPES + SPAN_TYPES
    return values.dtype.kind in "mM" or (values.dtype == object and any(isinstance(v, kinds) for v in values.flat))


def span_s(span: Any) -> Any:
    """The seconds in a span or an array of them. Anything else is given back as it is."""
    if isinstance(span, datetime.timedelta):
        return span / datetime.timedelta(seconds=1)
    if not isinstance(span, np.timedelta64 | np.ndarray) or span.dtype.kind != "m":
        return span
    if np.datetime_data(span.dtype)[0] in ("Y", "M", "generic"):
        raise InputError(f"A {span.dtype} has no fixed length. Give the time in days, or in a shorter unit.")
    return span / _SECOND


class Dates:
    """`is_used` tells that a date has been counted from `start`, which then can't change."""

    def __init__(self, spec: Spec) -> None:
        self.start = datetime.datetime.fromisoformat(spec.start) if spec.start else None
        self.zone, self.is_used = spec.zone, False

    def seconds(self, given: Any, who: Who) -> np.ndarray:
        """Model times in the shape of `given`, which has numbers, spans and dates. One that is missing is NaN."""
        values = with_nan(given)
        if values.dtype.kind in "mM" and isinstance(given, list | tuple) and values.ndim == 1:
            values = np.fromiter(given, object)  # numpy would lend a unit to a number beside it
        row = values.ravel()
        if row.dtype.kind == "M":
            return self.of_local(row, who).reshape(values.shape)
        return (span_s(row).astype(float) if row.dtype.kind in "biufm" else self._mixed(row, who)).reshape(values.shape)

    def of_local(self, dates: np.ndarray, who: Who) -> np.ndarray:
        """Of a row of `datetime64`, as the model's clock shows them."""
        start, whole = self._start(who), dates.astype("M8[us]")  # nanoseconds reach back only to 1678
        if not self.zone and start.utcoffset():
            raise InputError(
                f"{who(0)}: {dates[0]} has no time zone, so it could be in UTC or in that of the model's start, "
                f'{start.isoformat()}. Give it one, or give dg.Model a timezone=, such as "Europe/Helsinki".'
            )
        return self._since(in_utc(self.zone, whole, who) if self.zone else whole) + (dates - whole) / _SECOND

    def of_utc(self, instants: np.ndarray, who: Who) -> np.ndarray:
        """Of a row of `datetime64` that were given with a zone or an offset."""
        if (start := self._start(who)).tzinfo is None:
            raise InputError(
                f"{who(0)}: this date has a time zone, and the model's start, {start.isoformat()}, has none. "
                'Give dg.Model a timezone=, such as "UTC" or "Europe/Helsinki".'
            )
        return self._since(instants.astype("M8[us]"))

    def _start(self, who: Who) -> datetime.datetime:
        if self.start is None:
            raise InputError(
                f"{who(0)}: a date needs the model's own. Give dg.Model a start=, or give times as numbers from 0."
            )
        self.is_used = True
        return self.start

    def _since(self, instants: np.ndarray) -> np.ndarray:
        assert self.start is not None
        return (instants - _instant(self.start)) / _SECOND

    def _mixed(self, items: np.ndarray, who: Who) -> np.ndarray:
        times, local, zoned = np.full(len(items), np.nan), dict[int, Any](), dict[int, Any]()
        for place, item in enumerate(items.tolist()):
            if isinstance(item, datetime.datetime) and item.utcoffset() is not None:
                zoned[place] = _instant(item)
            elif isinstance(item, DATE_TYPES):
                local[place] = np.datetime64(item)
            elif isinstance(item, (*SPAN_TYPES, numbers.Real)):
                times[place] = span_s(item)
            else:
                raise InputError(f"{who(place)}: {item!r:.60} is no time. Give a number, a datetime or a timedelta.")
        for dates, read in ((local, self.of_local), (zoned, self.of_utc)):
            if places := list(dates):
                times[places] = read(np.array(list(dates.values())), among(who, places))
        return times


def among(who: Who, places: Any) -> Who:
    """For some of the values."""
    return lambda place: who(int(places[place]))


def check_rising(times: np.ndarray, who: Who, written: Callable[[int], object]) -> None:
    """The times of a table's rows or a raster's bands: each is later than the last, and the first not after 0."""
    if not (is_finite := np.isfinite(times)).all():
        raise InputError(f"{who(int(is_finite.argmin()))}: its time is missing. Fill it in, or remove it.")
    if (steps := np.diff(times) <= 0).any():
        place = int(steps.argmax()) + 1
        if (times[:place] == times[place]).any():
            raise InputError(f"{who(place)}: the time {written(place)} is repeated. Keep one entry for each time.")
        raise InputError(
            f"{who(place)}: the time {written(place)} is out of order, as it follows {written(place - 1)}. "
            "Correct it, or sort by time, earliest first."
        )
    if times[0] > 0:
        may_be_date = times[0] > 10_000 and str(written(0)).replace(".", "").isdigit()
        hint = " If that number stands for a date, write it as one, such as 2026-04-23." if may_be_date else ""
        raise InputError(
            f"{who(0)}: its first time, {written(0)}, is model time {times[0]:.10g}, so it has no value when the run "
            f"begins. Add an entry for the start or before it, or give dg.Model a later start=.{hint}"
        )


def _instant(date: datetime.datetime) -> np.datetime64:
    """In UTC, if it has a zone."""
    return np.datetime64(date.replace(tzinfo=None), "us") - np.timedelta64(date.utcoffset() or datetime.timedelta())
