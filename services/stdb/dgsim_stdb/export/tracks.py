"""Turns states, which come an interval at a time, into a line for each agent, by way of files on disk."""

import math
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from dgsim_shared.records.geometry import periods
from dgsim_shared.records.spec import Spec
from dgsim_stdb.export.table_formats import SHAPE
from dgsim_stdb.layer_format.shapes import short_lines

PART_ROWS = 1_000_000
MOST_PARTS = 4096

_SIGHTING = np.dtype([("id", "<i8"), ("interval", "<i8"), ("type", "<i4"), ("x", "<f8"), ("y", "<f8")])


def trajectories(
    spec: Spec, states: Iterable[pa.Table], most_rows: int, folder: Path
) -> Generator[pa.Table, None, None]:
    """The states' first three columns are the interval, the time and the type. Agents are dealt to files by id."""
    parts, type_names = min(max(math.ceil(most_rows / PART_ROWS), 1), MOST_PARTS), pa.array(spec.types, pa.string())
    with tempfile.TemporaryDirectory(prefix=".dgsim-", dir=folder) as scratch:
        paths = [Path(scratch, str(part)) for part in range(parts)]
        for path in paths:
            path.touch()
        for state in states:
            columns = state["id"], state[0], pc.index_in(state[2], type_names), *map(state.column, spec.space.axes)
            sightings: np.ndarray = np.rec.fromarrays([column.to_numpy() for column in columns], _SIGHTING)
            sightings = sightings[np.argsort(dealt := sightings["id"] % parts, kind="stable")]
            for path, some in zip(
                paths, np.split(sightings, np.bincount(dealt, minlength=parts).cumsum()), strict=False
            ):
                with path.open("ab") as file:
                    file.write(some.tobytes())
        for path in paths:
            yield _lines(spec, np.fromfile(path, _SIGHTING), type_names)


def _lines(spec: Spec, sightings: np.ndarray, type_names: pa.Array) -> pa.Table:
    """One sighting alone is given twice."""
    sightings = sightings[np.argsort(sightings["id"], kind="stable")]
    ids, firsts, counts = np.unique(sightings["id"], return_index=True, return_counts=True)
    points, owners = np.column_stack([sightings["x"], sightings["y"]]), np.repeat(np.arange(len(ids)), counts)
    twice = 1 + (counts == 1)[owners]
    lines = short_lines(points.repeat(twice, axis=0), owners.repeat(twice), periods(spec.space))
    first, last = sightings["interval"][firsts], sightings["interval"][firsts + counts - 1]
    columns = {"id": ids, "type": type_names.take(sightings["type"][firsts]), "first": first, "last": last}
    columns |= {"first_time": first * spec.dt, "last_time": last * spec.dt}
    return pa.table(columns | {SHAPE: pa.array(shapely.to_wkb(lines), pa.binary())})
