"""Adds dates to the tables of a readable export."""

import contextlib
from collections.abc import Generator

import numpy as np
import pyarrow as pa

from dgsim_stdb.reading.queries import free_name
from dgsim_stdb.reading.readable import Dating

_Tables = Generator[pa.Table, None, None]


def with_dates(tables: _Tables, dating: Dating, what: str, suffix: str) -> _Tables:
    """Each date follows its time. A row of tracks has two, and any other table begins with its interval and time."""
    as_text = suffix == ".csv"
    zone = dating.zone if suffix == ".parquet" else dating.zone and "UTC"  # GDAL would drop a zone's name unapplied

    def added(table: pa.Table, name: str, interval: int, time: int) -> pa.Table:
        intervals, times = (table[place].to_numpy() for place in (interval, time))
        instants = dating.instants(intervals + (what == "log"), times)
        dates = pa.array(dating.texts(instants), pa.string(), np.isnat(instants)) if as_text else pa.array(instants)
        dates = dates if as_text else dates.cast(pa.timestamp("us", zone))
        return table.add_column(time + 1, free_name(name, dict.fromkeys(table.column_names)), dates)

    with contextlib.closing(tables):
        for table in tables:
            if what != "tracks":
                yield added(table, "date", 0, 1)
                continue
            for end in ("first", "last"):
                table = added(table, f"{end}_date", *map(table.column_names.index, (end, f"{end}_time")))
            yield table
