"""What a model's clock and calendar show at a model time, and which of a layer's times is then in force.

Compiled code calls the same functions, so they are plain arithmetic on arrays.
"""

import datetime
from typing import Any

import numpy as np

from dgsim_shared.records.interval_edges import ROUNDING
from dgsim_shared.records.spec import Spec

NUMBERS = {"interval": int, "dt": float, "time": float}
HOURS = ("hour", "weekday")
DATES = ("year", "month", "day")
"""Only a model with a `start` has these."""
NEEDS_START = "That needs the model's own date: give dg.Model a start=, such as start=datetime(2026, 4, 3)."

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
DAY_S = 86_400
_A_MONDAY = "2001-01-01"


def place_at(times: Any, time: float) -> int:
    """The place of the last of some rising `times` that is at or before `time`, or 0 if none is."""
    low, high, reached = 0, len(times), time * (1 + ROUNDING)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if times[middle] <= reached else (low, middle)
    return low


def date_of(ordinal: int) -> tuple[int, int, int]:
    """The year, month and day, where 1 is the first of January of the year 1. Years are counted from March."""
    era, day = divmod(ordinal + 305, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return 400 * era + year + month // 10, (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


class Clock:
    """From each model time in `changes` on, the clock shows that time plus one of `shifts`, in seconds since `monday`.

    `monday` is the ordinal of the day on which the first week began.
    """

    def __init__(self, spec: Spec) -> None:
        start, self._dt = datetime.datetime.fromisoformat(spec.start or _A_MONDAY), spec.dt
        self.monday, self._has_date = start.toordinal() - start.weekday(), spec.start is not None
        shift = ((start.weekday() * 24 + start.hour) * 60 + start.minute) * 60 + start.second + start.microsecond / 1e6
        self.changes, self.shifts = [0.0], [shift]
        if spec.zone:
            start_s, own = (start - EPOCH).total_seconds(), (start.utcoffset() or datetime.timedelta()).total_seconds()
            for change, offset in zip(spec.zone.changes, spec.zone.offsets[1:], strict=True):
                if change > start_s:
                    self.changes.append(change - start_s)
                    self.shifts.append(shift + offset - own)

    def at(self, interval: int) -> dict[str, Any]:
        """The members of `ctx` that tell the time."""
        time = interval * self._dt
        days, hour = divmod(int((self.shifts[place_at(self.changes, time)] + time * (1 + ROUNDING)) // 3600), 24)
        members = {"interval": interval, "dt": self._dt, "time": time, "hour": hour, "weekday": days % 7}
        return members | dict(zip(DATES, date_of(self.monday + days), strict=True)) if self._has_date else members

    def packed(self) -> np.ndarray:
        """For compiled code: how many changes there are, `monday`, the changes and the shifts."""
        return np.array([len(self.changes), self.monday, *self.changes, *self.shifts], np.float64)


def members_of(spec: Spec) -> dict[str, type]:
    """The names that `Clock.at` gives, with their types."""
    return NUMBERS | dict.fromkeys(HOURS + (DATES if spec.start else ()), int)
