"""The times of a raster's bands: those that the model gives, or the time axis of a NetCDF, GRIB or GeoTIFF file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import Dates, Who, check_rising

_UNITS_S = {"sec": 1, "s": 1, "min": 60, "hour": 3600, "hr": 3600, "h": 3600, "day": 86_400, "d": 86_400}
_AXIS = re.compile(rf"\s*({'|'.join(_UNITS_S)})(?:ond|ute)?s? since (.+?)\s*", re.IGNORECASE)
_GREGORIAN = np.datetime64("1582-10-15")
_GIVE = "Give a time for each band, as in times=[0, 600, 1200]."


def band_times(label: str, given: Any, own: Sequence[Any], dates: Dates, hint: str = "") -> np.ndarray:
    """The model times. `own` has an entry for each band, which for `times=True` is from `stamps_of`."""

    def who(band: int) -> str:
        return f"{label}, band {band + 1}"

    written = list(own) if given is True else given
    if isinstance(written, str) or not hasattr(written, "__len__") or np.ndim(np.array(written, object)) != 1:
        raise InputError(f"{label}: times= takes a list of dates or model times, or True, not {given!r:.60}.")
    if len(written := list(written)) != len(own):
        raise InputError(
            f"{label} has {len(own)} band{'s' * (len(own) != 1)}, and times= has {len(written)}. "
            f"Give one time for each band.{hint}"
        )
    if given is True and any(stamp is None for stamp in own):
        raise InputError(f"{label} has no time axis of its own for times=True to read. {_GIVE}")
    if all(isinstance(time, str) for time in written):
        times = _parsed(written, dates, who)
    elif given is True and dates.start and dates.start.tzinfo:
        times = dates.of_utc(np.array(written, "M8[us]"), who)
    else:
        times = dates.seconds(written, who)
    check_rising(times, who, written.__getitem__)
    return times


def stamps_of(label: str, dataset: Any, bands: Sequence[int]) -> list[Any]:
    """For each band: its date in UTC, or the text that describes it, or None."""
    tags = dataset.tags()
    for axis in tags.get("NETCDF_DIM_EXTRA", "").strip("{}").split(","):
        if " since " in (units := tags.get(f"{axis}#units", "")):
            counts = [float(dataset.tags(band)[f"NETCDF_DIM_{axis}"]) for band in bands]
            return list(_counted(label, units, tags.get(f"{axis}#calendar", "standard").lower(), np.array(counts)))
    valid = [dataset.tags(band).get("GRIB_VALID_TIME") for band in bands]
    if all(valid):
        return [np.datetime64(int(time.split()[0]), "s") for time in valid]
    described = [dataset.descriptions[band - 1] or "" for band in bands]
    return [text if re.search(r"\d{4}", text) else None for text in described]


def _counted(label: str, units: str, calendar: str, counts: np.ndarray) -> np.ndarray:
    """By the CF conventions, as in "hours since 1900-01-01 00:00:00"."""
    import pandas as pd

    if axis := _AXIS.fullmatch(units):
        try:
            origin = np.datetime64(pd.to_datetime(axis[2], utc=True, format="ISO8601").tz_convert(None), "us")
        except ValueError:
            origin = np.datetime64("NaT", "us")
        is_gregorian = calendar in ("standard", "gregorian") and origin >= _GREGORIAN
        if is_gregorian or (calendar == "proleptic_gregorian" and not np.isnat(origin)):
            return origin + np.round(counts * _UNITS_S[axis[1].lower()] * 1e3).astype(np.int64).astype("m8[ms]")
    raise InputError(f"{label} counts its times as {units!r} in the {calendar} calendar, which dgsim can't. {_GIVE}")


def _parsed(texts: list[str], dates: Dates, who: Who) -> np.ndarray:
    from dgsim_stdb.geodata.date_parsing import parse_times

    return parse_times(texts, dates, who)
