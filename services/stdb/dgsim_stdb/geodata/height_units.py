"""The unit of a raster's heights, from its coordinate system or from what its band says."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dgsim_stdb.geodata.name_keys import key

_UNITS = {
    1.0: "m metre",
    0.1: "dm decimetre",
    0.01: "cm centimetre",
    0.001: "mm millimetre",
    1000.0: "km kilometre",
    0.0254: "in inch inches",
    0.3048: "ft foot internationalfoot intlfoot",
    1200 / 3937: "usft ftus usfoot footus surveyfoot ussurveyfoot",
    0.9144: "yd yard yards",
    1.8288: "fathom fathoms",
}
"""PROJ's own table lacks most of these spellings, and has the decimetre as 0.01."""
_METRES = {name: metres for metres, names in _UNITS.items() for name in names.split()}
_DATUM = re.compile(r"(?:\(|\b(?:above|a\.?m?\.?s\.?l|msl|mllw|navd|ngvd|egm)).*")
"""What the heights are measured from, as in "feet above sea level" and "ft NAVD88"."""


def height_m(given_crs: Any, own_crs: Any, band_unit: str | None) -> float:
    """The metres of height that a value of 1 stands for. It is negative for depths, and 1 if nothing says."""
    if given := _vertical_m(given_crs):
        return given
    own, named = _vertical_m(own_crs) or 1.0, _length_m(band_unit or "")
    return own if named is None else named if own > 0 else -named


def unit_in_projection_file(files: Iterable[str]) -> str | None:
    """ArcInfo's old `.prj` names the unit of heights, which GDAL passes over. Its feet are US survey feet."""
    for path in (Path(name) for name in files if name.lower().endswith(".prj")):
        if path.is_file() and (found := re.search(rb"(?im)^\s*zunits\s+([a-z]+)", path.read_bytes())):
            return found[1].decode().lower().replace("feet", "us foot")
    return None


def _vertical_m(crs: Any) -> float | None:
    from pyproj import CRS

    for axis in CRS.from_user_input(crs).axis_info if crs is not None else ():
        if axis.direction in ("up", "down"):
            return axis.unit_conversion_factor * (1 if axis.direction == "up" else -1)
    return None


def _length_m(name: str) -> float | None:
    if "/" in name:  # a rate or a ratio, such as m/m
        return None
    spelled = re.sub(r"met(?:er|re)s?", "metre", name.lower()).replace("feet", "foot")
    return _METRES.get(key(spelled)) or _METRES.get(key(_DATUM.sub("", spelled)))
