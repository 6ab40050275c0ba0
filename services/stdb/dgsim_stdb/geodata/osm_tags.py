"""What OpenStreetMap's tags say of a street: who may use it, and which way."""

import numpy as np
import pandas as pd

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.gis_files import tags_of
from dgsim_stdb.geodata.rows import Rows

_TAGS = ("oneway", "junction", "access", "foot", "vehicle", "motor_vehicle", "motorcar", "bridge", "tunnel", "surface")
_ROADS = ["motorway", "trunk", "primary", "secondary", "tertiary"]
_DRIVEN = [*_ROADS, *(f"{road}_link" for road in _ROADS), "unclassified", "residential", "living_street", "service"]
_DRIVEN += ["road"]
_UNBUILT = ["proposed", "planned", "construction", "abandoned", "disused", "razed", "no"]
_NOT_WALKED = ["motorway", "motorway_link", "raceway", "bus_guideway", "busway"]
_CLOSED = ["no", "private", "use_sidepath"]

_FORWARD = ["yes", "y", "true", "1", "f", "ft"]
_BACKWARD = ["-1", "reverse", "t", "tf"]
_BOTH = ["", "no", "n", "false", "0", "b", "reversible", "alternating"]


def with_tags(rows: Rows) -> Rows:
    """The streets of an OpenStreetMap file that have been built, with a column for each tag that models use."""
    tags = pd.DataFrame(tags_of(rows), columns=[*_TAGS, "maxspeed", "lanes", "width"], dtype="string").fillna("")
    for name in ("lanes", "width"):
        tags[name] = tags[name].str.extract(r"^(\d+(?:\.\d+)?)(?: ?m)?$")[0].astype(np.float64)
    rows.frame = pd.concat([rows.frame["osm_id"].astype(np.int64), rows.frame[["name", "highway"]], tags], axis=1)
    return rows.take(~_tag(rows, "highway").isin(_UNBUILT).to_numpy())


def speed_limits(rows: Rows) -> np.ndarray:
    """Each row's `maxspeed` in km/h. It is NaN for "none", "FI:urban" and the like, and if there is no such column."""
    speed = _tag(rows, "maxspeed").str.replace(",", ".").str.extract(r"^(\d+(?:\.\d+)?) ?(mph|km/h)?$")
    return speed[0].astype(np.float64).to_numpy() * np.where(speed[1].fillna("") == "mph", 1.609344, 1)


def usable(rows: Rows, mode: str) -> Rows:
    if mode not in ("walk", "drive"):
        raise InputError(f'{rows.label}: mode= is "walk", "drive" or None, not {mode!r}.')
    if rows.find("highway") is None:
        raise InputError(
            f"{rows.label} has no column 'highway' with OpenStreetMap's classes to filter by. Use mode=None."
        )
    highway, access = _tag(rows, "highway"), _tag(rows, "access")
    for name in ("foot",) if mode == "walk" else ("vehicle", "motor_vehicle", "motorcar"):  # ever more particular
        access = access.mask((particular := _tag(rows, name)) != "", particular)
    if mode == "walk":
        suited = ~highway.isin([*_UNBUILT, ""]) & (~highway.isin(_NOT_WALKED) | (_tag(rows, "foot") == "yes"))
    else:
        suited = highway.isin(_DRIVEN)
    if not (chosen := (suited & ~access.isin(_CLOSED)).to_numpy(bool)).any():
        raise InputError(f"{rows.label} has no street for mode={mode!r}. Use mode=None to keep every line.")
    return rows.take(chosen)


def ways_of(rows: Rows, column: str) -> np.ndarray:
    """For each row, whether it may be travelled as it is drawn, and against that."""
    said = _tag(rows, name := rows.require(column))
    if not (known := said.isin(_FORWARD + _BACKWARD + _BOTH).to_numpy()).all():
        row = int(known.argmin())
        raise InputError(
            f"{rows.who(row)}: in column {name!r}, {said[row]!r} does not say which way the line goes. "
            "Write yes for one-way as drawn, -1 for against that, and no or nothing for both ways."
        )
    implied = _tag(rows, "junction").isin(["roundabout", "circular"]) | (_tag(rows, "highway") == "motorway")
    only_forward = said.isin(_FORWARD) | (implied & (said == ""))
    return ~np.column_stack([said.isin(_BACKWARD).to_numpy(bool), only_forward.to_numpy(bool)])


def _tag(rows: Rows, name: str) -> pd.Series:
    column = rows.find(name)
    return pd.Series([""] * len(rows), dtype="string") if column is None else rows.texts(column).str.lower()
