"""Reads a column of dates, as programs and spreadsheets write them, and refuses what could be either of two days."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import Dates, Who, among
from dgsim_stdb.geodata.number_parsing import MISSING, Numerals
from dgsim_stdb.geodata.rows import Rows

_MONTHS = "january february march april may june july august september october november december"
_NAMED = {name: n for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3], month[:4])}
_PART = rf"\d{{1,2}}|{'|'.join(_NAMED)}"
_SECONDS = r"(?P<second>[0-5]\d(?:[.,]\d+)?)"
_DATE = re.compile(
    rf"(?a)^(?P<a>\d{{4}}|{_PART})(?P<mark>[-/. ]) ?(?P<b>{_PART})(?:(?P=mark)|,) ?(?P<c>\d{{4}}|\d\d?)\.?"
    rf"(?:(?:t|,? +)(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)(?:[:.]{_SECONDS})? ?(?P<half>am|pm)?"
    r" ?(?P<zone>z|utc|gmt|[-+][0-2]\d(?::?[0-5]\d)?)?)?$"
)
_CLOCK = re.compile(
    rf"(?a)^(?:(?P<days>\d+) days?,? )?(?P<hour>\d{{1,4}}):(?P<minute>[0-5]\d)(?::{_SECONDS})? ?(?P<half>am|pm)?$"
)
_ORDERS = {"year first": "abc", "day first": "cba", "month first": "cab"}
"""Which parts are the year, the month and the day."""
_ISO = "Write dates year first, as in 2026-04-23 08:30."


def has_times(rows: Rows, column: str) -> bool:
    """Whether a column holds dates, spans or times of day, going by its first value."""
    if (values := rows.frame[column]).dtype.kind != "O":
        return values.dtype.kind in "mM"
    first = next((text for cell in values.dropna() if (text := _plain(str(cell))) not in MISSING), "")
    return bool(_DATE.match(first) or _CLOCK.match(first))


def read_times(rows: Rows, column: str, dates: Dates, numerals: Numerals | None = None) -> np.ndarray:
    """The model times of a column of dates, spans or numbers, with NaN for an empty cell."""
    numerals = numerals or Numerals(rows)
    if not has_times(rows, column) and (rows.frame[column].dtype.kind != "O" or numerals.has_a_number(column)):
        return numerals.read(column).astype(np.float64)

    def who(row: int) -> str:
        return f"{rows.who(row)}, column {column!r}"

    if (values := rows.frame[column]).dtype.kind not in "mM":
        return parse_times(rows.texts(column), dates, who)
    times, known = np.full(len(rows), np.nan), np.flatnonzero(values.notna())
    if len(known) and getattr(values.dtype, "tz", None):
        times[known] = dates.of_utc(values.dt.tz_convert(None).to_numpy()[known], among(who, known))
    elif len(known):
        times[known] = dates.seconds(values.to_numpy()[known], among(who, known))
    return times


def parse_times(written: Sequence[str] | pd.Series, dates: Dates, who: Who) -> np.ndarray:
    """The model times of texts that are all dates, or all times of day, with NaN for one that is empty."""
    places, distinct = pd.factorize(pd.Series(written, dtype="string").fillna(""))
    texts, firsts = pd.Series(list(map(_plain, distinct)), dtype=object), np.unique(places, return_index=True)[1]
    times, known = np.full(len(texts), np.nan), np.flatnonzero(~texts.isin(MISSING))
    if len(known):
        cells = _Cells(texts[known].reset_index(drop=True), distinct[known], among(who, firsts[known]), dates)
        times[known] = cells.of_clock() if _CLOCK.match(texts[known[0]]) else cells.of_dates()
    return times[places]


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _numbers(part: pd.Series) -> np.ndarray:
    """A month's name is its number, and a part that is absent is 0."""
    places, texts = pd.factorize(part)
    return np.array([*(_NAMED.get(text) or float(text.replace(",", ".")) for text in texts), 0.0])[places]


class _Cells:
    """The distinct texts of a column, none of them empty."""

    def __init__(self, texts: pd.Series, written: Sequence[str], who: Who, dates: Dates) -> None:
        self._texts, self._written, self._who, self._dates = texts, written, who, dates

    def of_clock(self) -> np.ndarray:
        """8:30 may be a time on the first day or a length of time. From a midnight, those are the same."""
        parts = self._texts.str.extract(_CLOCK)
        self._refuse(parts.hour.isna(), "is not a time such as 08:30, as the first of its column is. Correct it.")
        spans = self._time_of_day(parts) + _numbers(parts.days).astype("m8[D]")
        times = spans / np.timedelta64(1, "s")
        if start := self._dates.start:
            local = np.datetime64(start.date()) + spans
            since = (local - np.datetime64(start.replace(tzinfo=None))) / np.timedelta64(1, "s")
            self._dates.is_used = True
            self._refuse(
                (self._dates.of_local(local, self._who) if self._dates.zone else since) != times,
                f"could be a time of day or a length of time, which differ from a start at {start.isoformat(' ')}. "
                "Write its date before it, or write a number of seconds.",
            )
        return times

    def of_dates(self) -> np.ndarray:
        parts = self._texts.str.extract(_DATE)
        self._refuse(parts.a.isna(), f"is not a date. {_ISO}")
        spans = self._time_of_day(parts)
        self._refuse(spans > np.timedelta64(1, "D"), "has an hour above 24. Correct it.")
        local, is_zoned = self._days(parts) + spans, parts.zone.notna().to_numpy()
        times = np.empty(len(local))
        if len(places := np.flatnonzero(~is_zoned)):
            times[places] = self._dates.of_local(local[places], among(self._who, places))
        if len(places := np.flatnonzero(is_zoned)):
            zones = parts.zone[places]
            offsets = zones.map({zone: _offset_s(zone) for zone in zones.unique()}).to_numpy(np.int64)
            times[places] = self._dates.of_utc(local[places] - offsets.astype("m8[s]"), among(self._who, places))
        return times

    def _time_of_day(self, parts: pd.DataFrame) -> np.ndarray:
        hours, has_half = _numbers(parts.hour), parts.half.notna().to_numpy()
        self._refuse(has_half & (hours > 12), "has an hour above 12 with AM or PM. Correct it.")
        hours = np.where(has_half, hours % 12 + 12 * (parts.half == "pm").to_numpy(), hours)
        seconds = (hours * 60 + _numbers(parts.minute)) * 60 + _numbers(parts.second)
        return np.round(seconds * 1e6).astype(np.int64).astype("m8[us]")

    def _days(self, parts: pd.DataFrame) -> np.ndarray:
        """By the one order of year, month and day that fits every cell."""
        readings = {name: self._reading(parts, order) for name, order in _ORDERS.items()}
        fitting = {name: days for name, days in readings.items() if not np.isnat(days).any()}
        if not fitting:
            unread = np.isnat(list(readings.values()))
            is_short = (parts.a.str.len() < 4) & (parts.c.str.len() < 4)
            self._refuse(unread.all(axis=0) & is_short, f"has no year of four digits. {_ISO}")
            self._refuse(unread.all(axis=0), f"is no day of the calendar. {_ISO}")
            best = int(unread.sum(axis=1).argmin())
            self._refuse(unread[best], f"is not written {list(readings)[best]}, as other rows are. {_ISO}")
        (name, days), *others = fitting.items()
        for other, rival in others:
            place = int((days != rival).argmax())
            self._refuse(
                days != rival,
                f"could be {days[place]}, {name}, or {rival[place]}, {other}, and no other row settles it. {_ISO}",
            )
        return days

    def _reading(self, parts: pd.DataFrame, order: str) -> np.ndarray:
        """NaT where a cell can't be read in that order."""
        texts = [parts[part] for part in order]
        year, month, day = (_numbers(part).astype(np.int64) for part in texts)
        digits = texts[0].str.len().to_numpy()
        fits = texts[0].str.isdigit() & texts[2].str.isdigit() & (texts[2].str.len() <= 2)
        if order == _ORDERS["month first"]:  # which nobody writes with dots
            fits &= parts.mark != "."
        near = np.zeros(len(year), bool)
        if start := self._dates.start:  # two digits can only be trusted to name the start's year, or one beside it
            away = (year - start.year + 1) % 100 - 1
            near = (digits == 2) & (away <= 1)
            year = np.where(near, start.year + away, year)
        first = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = first.astype("M8[D]") + (day - 1).astype("m8[D]")
        is_day = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == first)
        return np.where(fits.to_numpy(bool) & is_day & ((digits == 4) | near), days, np.datetime64("NaT", "D"))

    def _refuse(self, wrong: np.ndarray | pd.Series, problem: str) -> None:
        if wrong.any():
            place = int(wrong.argmax())
            raise InputError(f"{self._who(place)}: {self._written[place][:60]!r} {problem}")


def _offset_s(zone: str) -> int:
    digits = "0000" if zone.isalpha() else zone[1:].replace(":", "").ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-60 if zone[0] == "-" else 60)
