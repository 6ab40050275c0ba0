"""The time of the running call, as the clock and the layers with times show it. `clock` is `Clock.packed`'s word."""

import math

import numpy as np
from numba import carray

from dgsim_shared.records import clock as plain
from dgsim_shared.records.interval_edges import ROUNDING
from dgsim_worker.kernels.frames import now
from dgsim_worker.kernels.jit import inlined, kernel, tight
from dgsim_worker.kernels.memory import floats, words

_place_at, _date_of = inlined(plain.place_at), inlined(plain.date_of)


@tight
def place_now(frame: int, times: np.ndarray) -> int:
    return _place_at(times, now(frame))


@kernel
def hours(frame: int, clock: int) -> int:
    """Since the first week began."""
    packed = floats(words(frame)[clock])
    count = int(packed[0])
    shift = packed[2 + count + _place_at(carray(packed, 2 + count)[2:], now(frame))]
    return math.floor((shift + now(frame) * (1 + ROUNDING)) / 3600.0)


@kernel
def hour_and_weekday(frame: int, clock: int) -> tuple[int, int]:
    days, hour = divmod(hours(frame, clock), 24)
    return hour, days % 7


@kernel
def date(frame: int, clock: int) -> tuple[int, int, int]:
    return _date_of(int(floats(words(frame)[clock])[1]) + hours(frame, clock) // 24)
