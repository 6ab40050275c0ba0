"""Chooses what an export holds, and streams it to a table file an interval at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from dgsim_shared.errors import InputError
from dgsim_shared.spec import AgentType, Field, Spec
from dgsim_shared.versions import Manifest
from dgsim_stdb import queries
from dgsim_stdb.blobs import Table
from dgsim_stdb.outputs import new_file
from dgsim_stdb.runfile import RunFile
from dgsim_stdb.table_files import writer_for
from dgsim_stdb.tables import take


@dataclass(frozen=True)
class Selection:
    """With neither `first` nor `last`: the last interval's agents, or the whole of the metrics or the log."""

    what: Literal["agents", "metrics", "log"] = "agents"
    type: str | None = None
    first: int | None = None
    last: int | None = None
    where: str | None = None
    bbox: Sequence[float] | None = None


def export(file: RunFile, out: Path, selection: Selection, force: bool, progress: Callable[[int, int], None]) -> int:
    """Write `out` in the format that its extension names, and count its rows. `progress` hears (interval, last)."""
    write = writer_for(out)
    with new_file(out, force) as stream:
        if out.exists() and out.samefile(file.path):
            raise InputError(f"{out} is the run file itself. Choose another name.")
        tables = _agents(file, selection, progress) if selection.what == "agents" else _history(file, selection)
        return write(stream, tables)


def _span(file: RunFile, selection: Selection) -> tuple[int, int]:
    first = selection.first or 0
    last = file.reached().interval if selection.last is None else selection.last
    file.check_interval(first)
    file.check_interval(last)
    if first > last:
        raise InputError(f"The first interval, {first}, comes after the last, {last}.")
    return first, last


def _history(file: RunFile, selection: Selection) -> Iterator[pa.Table]:
    if selection.type is not None:
        raise InputError(f"--type chooses agents, and does not apply to the {selection.what}.")
    spec, span = file.spec(), _span(file, selection)
    is_log = selection.what == "log"
    chosen = None
    for table in queries.log_parts(file, *span) if is_log else [queries.metrics(file, *span)]:
        if chosen is None:
            fields = {
                name: Field(name, "label" if values.dtype == object else "float", values.dtype.str)
                for name, values in table.items()
            }
            subject = AgentType("the log" if is_log else "a row of metrics", fields, is_log, ())
            chosen = queries.Filter(spec, subject, selection.where, selection.bbox)
        yield _arrow(take(table, chosen.holds(_rows(table), table)))


def _agents(file: RunFile, selection: Selection, progress: Callable[[int, int], None]) -> Iterator[pa.Table]:
    """One table for all the chosen types, with nulls where a type lacks a field."""
    spec = file.spec()
    filters = _filters(spec, selection)
    nobody = Manifest({}, 0)
    schema = _union([_arrow(queries.select_agents(file, nobody, chosen, ())) for chosen in filters.values()])
    taken = dict.fromkeys(schema.names)
    interval_name, time_name, type_name = (queries.free_name(name, taken) for name in ("interval", "time", "type"))
    intervals = _kept_intervals(file, selection)
    for interval in intervals:
        progress(interval, intervals[-1])
        manifest = file.manifest(file.kept(interval))
        parts = []
        for name, chosen in filters.items():
            table = _arrow(queries.select_agents(file, manifest, chosen, [name]))
            rows = table.num_rows
            columns = {interval_name: pa.repeat(interval, rows), time_name: pa.repeat(interval * spec.dt, rows)}
            columns[type_name] = pa.repeat(name, rows)
            for field in schema:
                held = field.name in table.column_names
                columns[field.name] = (table[field.name] if held else pa.nulls(rows)).cast(field.type, safe=False)
            parts.append(pa.table(columns))
        yield pa.concat_tables(parts).sort_by("id") if len(parts) > 1 else parts[0]


def _filters(spec: Spec, selection: Selection) -> dict[str, queries.Filter]:
    """By stored type. With no type named, those are left out that lack what the condition or the bbox reads."""
    if selection.type is not None:
        base = spec.type(selection.type)
        return dict.fromkeys(base.covers, queries.Filter(spec, base, selection.where, selection.bbox))
    filters, refusals = {}, []
    for name, agent_type in spec.types.items():
        try:
            filters[name] = queries.Filter(spec, agent_type, selection.where, selection.bbox)
        except InputError as refusal:
            refusals.append(str(refusal))
    if not filters:
        raise InputError("\n".join(list(dict.fromkeys(refusals))[:4]) or f"Model {spec.name!r} has no agent types.")
    return filters


def _kept_intervals(file: RunFile, selection: Selection) -> list[int]:
    if selection.first is None and selection.last is None:
        return [file.reached().interval]
    first, last = _span(file, selection)
    within = [interval for interval in file.kept_intervals() if first <= interval <= last]
    return within or [file.kept(first).interval]  # which refuses, naming the nearest


def _union(tables: list[pa.Table]) -> pa.Schema:
    """Every column once. Where types disagree on a name, it takes the most general: text, float, int, bool."""
    types: dict[str, pa.DataType] = {}
    for field in (field for table in tables for field in table.schema):
        both = {types.get(field.name, field.type), field.type}
        types[field.name] = next(kind for kind in (pa.string(), pa.float64(), pa.int64(), pa.bool_()) if kind in both)
    return pa.schema(types)


def _arrow(table: Table) -> pa.Table:
    return pa.table(
        {name: pa.array(values, pa.string() if values.dtype == object else None) for name, values in table.items()}
    )


def _rows(table: Table) -> int:
    return len(next(iter(table.values())))
