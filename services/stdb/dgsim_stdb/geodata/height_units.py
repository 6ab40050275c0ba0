"""The unit of a raster's heights, from its coordinate system or from what its band says."""

from typing import Any

from dgsim_stdb.geodata.rows import key

_SPELLINGS = {"meter": "metre", "meters": "metre", "metres": "metre", "feet": "foot", "internationalfoot": "foot"}
_SPELLINGS |= dict.fromkeys(("ussurveyfeet", "ftus", "footus"), "ussurveyfoot")
_SPELLINGS |= dict.fromkeys(("centimeter", "centimeters", "centimetres"), "centimetre")


def height_m(given_crs: Any, own_crs: Any, band_unit: str | None) -> float:
    """The metres of height that a value of 1 stands for. It is negative for depths, and 1 if nothing says."""
    if given := _vertical_m(given_crs):
        return given
    own, named = _vertical_m(own_crs) or 1.0, _length_m(band_unit or "")
    return own if named is None else named if own > 0 else -named


def _vertical_m(crs: Any) -> float | None:
    from pyproj import CRS

    for axis in CRS.from_user_input(crs).axis_info if crs is not None else ():
        if axis.direction in ("up", "down"):
            return axis.unit_conversion_factor * (1 if axis.direction == "up" else -1)
    return None


def _length_m(name: str) -> float | None:
    from pyproj import get_units_map

    name = _SPELLINGS.get(key(name), key(name))
    units = get_units_map(category="linear").values() if name else ()
    return next((unit.conv_factor for unit in units if name in (key(unit.name), key(unit.proj_short_name or ""))), None)
