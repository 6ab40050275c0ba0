"""A sweep's table: its columns' names and types, and the files that it can be written to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

import pyarrow as pa

from dgsim.sweeps.journal import Journal
from dgsim.sweeps.plan import Plan
from dgsim_shared.errors import InputError
from dgsim_stdb.export.table_formats import write_csv, write_parquet
from dgsim_stdb.reading.queries import free_name
from dgsim_stdb.runfile.safe_writing import check_output, new_file

_WRITERS = {".csv": write_csv, ".parquet": write_parquet}
_CASTS = {pa.string(): str, pa.float64(): float}
_ROWS_AT_ONCE = 16_384


def check_table_file(path: Path, force: bool) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Can't tell what format {path} should have. End its name in {' or '.join(_WRITERS)}.")
    check_output(path, force)


def write_table(path: Path, parts: Iterable[pa.Table], force: bool) -> None:
    with new_file(path, force) as stream:
        _WRITERS[path.suffix.lower()](stream, parts, None)


def table_parts(
    plan: Plan, journal: Journal, series: bool, own: Sequence[tuple[str, pa.DataType, Sequence[Any]]] = ()
) -> Iterator[pa.Table]:
    """In the order of the runs, whatever order they ended in. `own` are further columns, with a value for each run."""
    params = {name: _type_of(trial.shown[name] for trial in plan.trials) for name in plan.trials[0].shown}
    clock = {"interval": pa.int64(), "time": pa.float64()} if series else {}
    measures = {name: pa.int64() if is_count else pa.float64() for name, is_count in plan.metrics.items()}
    measured = _measured_types(plan, journal)
    files = [("file", pa.string(), 2)] if plan.results.keep else []
    columns = [
        ("run", pa.int64(), 2),
        *((name, kind, 0) for name, kind in params.items()),
        *((name, pa.int64(), 2) for name in ("replicate", "seed", "intervals")),
        ("digest", pa.string(), 2),
        *((name, kind, 2) for name, kind in clock.items()),
        *((name, kind, 1) for name, kind in measures.items()),
        *((name, kind, 3) for name, kind in measured.items()),
        *((name, kind, 2) for name, kind, _ in own),
        *files,
        ("error", pa.string(), 2),
    ]
    schema, rows = _schema(columns), []
    for trial in plan.trials:
        outcome = journal.outcome(trial.number)
        values = [_cell(trial.shown[name], kind) for name, kind in params.items()]
        front = (trial.number, *values, trial.replicate, trial.seed, outcome.intervals, outcome.digest)
        back = [_cell(outcome.columns.get(name), kind) for name, kind in measured.items()]
        back += [*(column[trial.number] for _, _, column in own), *(outcome.file for _ in files), outcome.error]
        history = outcome.history if series else outcome.history[-1:] if outcome.digest else []
        moments: list[tuple[Any, Any, Mapping[str, float]]] = [*history] or [(None, None, {})]
        for interval, time, metrics in moments:
            cells = (_cell(metrics.get(name), kind) for name, kind in measures.items())
            rows.append((*front, *((interval, time) if clock else ()), *cells, *back))
        if len(rows) >= _ROWS_AT_ONCE or trial is plan.trials[-1]:
            yield pa.table(list(map(list, zip(*rows, strict=True))), schema=schema)
            rows = []


def _measured_types(plan: Plan, journal: Journal) -> dict[str, pa.DataType]:
    values = defaultdict[str, list[Any]](list)
    for trial in plan.trials if plan.results.measure else ():
        for name, value in journal.outcome(trial.number).columns.items():
            values[name].append(value)
    return {
        name: pa.float64() if {float} <= set(map(type, column)) <= {float, int, bool, NoneType} else _type_of(column)
        for name, column in values.items()
    }


def _schema(columns: list[tuple[str, pa.DataType, int]]) -> pa.Schema:
    """Each is a name, a type and a rank. Of those that share a name the lowest keeps it; the rest get underscores."""
    keepers = {name: rank for name, _, rank in sorted(columns, key=lambda column: -column[2])}
    fields = []
    for name, kind, rank in columns:
        if keepers[name] != rank:
            keepers[name := free_name(name, keepers)] = rank
        fields.append((name, kind))
    return pa.schema(fields)


def _type_of(values: Iterable[Any]) -> pa.DataType:
    kinds = {
        str if type(value) is int and abs(value) >= 2**63 else type(value) for value in values if value is not None
    }
    types: dict[tuple[type, ...], pa.DataType] = {(bool,): pa.bool_(), (int,): pa.int64(), (float,): pa.float64()}
    return types.get(tuple(kinds), pa.string())


def _cell(value: Any, kind: pa.DataType) -> Any:
    """Arrow would refuse a whole number that a float can only come near."""
    return value if value is None or kind not in _CASTS else _CASTS[kind](value)
