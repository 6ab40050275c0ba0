"""Looks a time zone up once, and turns its local times into UTC by the record that is stored with the run."""

import bisect
import datetime
import functools
from collections.abc import Callable

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.clock import DAY_S, EPOCH
from dgsim_shared.records.spec import Zone

FIRST_YEAR, END_YEAR = 1840, 2200
"""No clock was changed before the first. The changes of the last and later years are not stored."""
_PROBE_S = 3 * DAY_S
"""No zone has kept an offset for a shorter time."""


def zone_of(given: object) -> Zone:
    """Of a name, or of a `ZoneInfo`."""
    if not isinstance(name := getattr(given, "key", given), str):
        raise InputError(f'`timezone` takes a name such as "Europe/Helsinki", not {given!r}.')
    return _zone_named(name)


@functools.cache
def _zone_named(name: str) -> Zone:
    import zoneinfo

    try:
        zone = zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        cities = [each for each in known if each.casefold().endswith(f"/{name.casefold()}")]
        advice = f"Did you mean {cities[0]!r}?" if cities else suggest(name, known)
        raise InputError(f"There is no time zone {name!r}. {advice}") from None

    def offset_at(second: int) -> int:
        offset = (EPOCH + datetime.timedelta(0, second)).astimezone(zone).utcoffset()
        assert offset is not None
        return int(offset.total_seconds())

    probes = range(new_year_s(FIRST_YEAR), new_year_s(END_YEAR) + _PROBE_S, _PROBE_S)
    changes, offsets = [], [offset_at(probes[0])]
    for probe in probes:
        if offset_at(probe) != offsets[-1]:
            seconds = range(probe - _PROBE_S, probe + 1)
            changes.append(seconds[bisect.bisect(seconds, False, key=lambda each: offset_at(each) != offsets[-1])])
            offsets.append(offset_at(probe))
    return Zone(name, tuple(changes), tuple(offsets))


def new_year_s(year: int) -> int:
    return (datetime.date(year, 1, 1) - EPOCH.date()).days * DAY_S


def offsets_at(zone: Zone, instants: np.ndarray) -> np.ndarray:
    """As spans, for dates in UTC."""
    return np.array(zone.offsets, "m8[s]")[np.array(zone.changes, "M8[s]").searchsorted(instants, "right")]


def in_utc(zone: Zone, local: np.ndarray, who: Callable[[int], str]) -> np.ndarray:
    """A time that the zone's clocks skip or show twice is refused."""
    changes, offsets = np.array(zone.changes, "M8[s]"), np.array(zone.offsets, "m8[s]")
    ended, begun = ((changes + each).searchsorted(local, "right") for each in (offsets[:-1], offsets[1:]))
    if (unclear := ended != begun).any():
        row = int(unclear.argmax())
        time = local[row].item()
        if ended[row] > begun[row]:
            raise InputError(
                f"{who(row)}: there is no {time} in {zone.name}, where the clocks go forward then. Correct it. "
                'If the times ignore summer time, write their offset after each, as in "12:00+02:00" or "12:00Z".'
            )
        first, second = (_with_offset(time, zone.offsets[place]) for place in (ended[row], begun[row]))
        raise InputError(
            f"{who(row)}: {time} comes twice in {zone.name}, where the clocks go back then. "
            f"Write its offset after it: {first} for the first time, or {second} for the second."
        )
    if (late := local >= np.datetime64(f"{END_YEAR}")).any():
        raise InputError(
            f"{who(int(late.argmax()))}: summer time is followed only before {END_YEAR}. Give later dates an offset."
        )
    return local - offsets[ended]


def local_start(start: datetime.date, zone: Zone) -> datetime.datetime:
    """With the zone's offset at that moment."""
    if isinstance(start, datetime.datetime) and start.utcoffset() is not None:
        instant = np.array([start.astimezone(datetime.UTC).replace(tzinfo=None)], "M8[us]")
    else:
        instant = in_utc(zone, np.array([start], "M8[us]"), lambda _: "`start`")
    offset = offsets_at(zone, instant)
    return _with_offset((instant + offset).item(), offset.astype(int).item())


def _with_offset(time: datetime.datetime, offset_s: int) -> datetime.datetime:
    return time.replace(tzinfo=datetime.timezone(datetime.timedelta(seconds=offset_s)))
