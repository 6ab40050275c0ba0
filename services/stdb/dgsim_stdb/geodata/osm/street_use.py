"""Applies the rules of `street_rules` to a source's streets: which to keep, their directions, barriers and speeds."""

import warnings
from functools import partial

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.name_keys import key
from dgsim_stdb.geodata.osm import street_rules as rules
from dgsim_stdb.geodata.osm.tag_sets import Streets, decided
from dgsim_stdb.geodata.rows import Rows

_BOTH_WAYS = "Write yes for one-way as drawn, -1 for against that, and no or nothing for both ways."


def usable(streets: Streets, mode: str) -> Streets:
    rows = streets.rows
    if rows.find("highway") is None:
        raise InputError(
            f"{rows.label} has no column 'highway' with OpenStreetMap's classes to filter by. Use mode=None."
        )
    chosen = decided(rows, rules.ACCESS_KEYS, partial(rules.may_use, mode=mode), "The other tags decide there.")
    if not (chosen := chosen & ~streets.is_area if mode == "drive" else chosen).any():
        raise InputError(f"{rows.label} has no street for mode={mode!r}. Use mode=None to keep every line.")
    return streets.take(chosen)


def ways_of(streets: Streets, mode: str | None, oneway: bool | str | None) -> np.ndarray:
    """For each row, whether it may be travelled as it is drawn, and against that."""
    rows, ways = streets.rows, np.ones((len(streets.rows), 2), bool)
    if oneway:
        column = rows.require(oneway if isinstance(oneway, str) else "oneway")
        if key(column) != "oneway":
            _check_says_ways(rows, column)
        if mode is not None and key(column) == "oneway":
            keys, rule = rules.ONEWAY_KEYS, partial(rules.mode_ways, mode=mode)
        else:
            keys, rule = (column, "junction", "highway"), partial(rules.drawn_ways, key=column)
        ways = decided(rows, keys, rule, f"It is read as no restriction. {_BOTH_WAYS}", quiet=rules.ACCESS_KEYS)
    elif oneway is None and mode in ("drive", "bike") and rows.find("oneway"):
        forward, backward = decided(rows, rules.ONEWAY_KEYS, partial(rules.mode_ways, mode=mode), None).T
        if (one_way := forward != backward).any():
            warnings.warn(
                f"{rows.label} has one-way streets, in {rows.listed(one_way)}, and they are travelled both ways. "
                "Give oneway=True to obey them, or oneway=False if that is meant.",
                stacklevel=2,
            )
    if streets.is_directed is not None:
        ways[streets.is_directed, 1] = False
    return ways


def closed_barriers(barriers: Rows, mode: str) -> Rows:
    rule = partial(rules.may_pass, mode=mode)
    instead = "The other tags decide there, and a barrier of an unknown kind stops everybody."
    return barriers.take(~decided(barriers, rules.BARRIER_KEYS, rule, instead).astype(bool))


def speed_limits(rows: Rows) -> np.ndarray:
    """For each row, in km/h: as it is drawn, and against that."""
    return decided(rows, rules.SPEED_KEYS, rules.speed_limits, "Write it as 50, 30 mph or 10 knots. It is left out.")


def _check_says_ways(rows: Rows, column: str) -> None:
    said = rows.texts(column)
    if (filled := (said != "").to_numpy(bool)).any() and not said.str.lower().isin(rules.WAYS).any():
        row = int(filled.argmax())
        raise InputError(
            f"{rows.who(row)}: in column {column!r}, {said[row]!r} does not say which way the line goes, "
            f"and no other row does. {_BOTH_WAYS}"
        )
