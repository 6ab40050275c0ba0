"""Chooses what an export holds, and streams it to a file an interval at a time."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pyarrow as pa
import shapely

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.conditions import UnknownNameError
from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.export.cell_bands import MAX_BANDS, CellBands, cell_type
from dgsim_stdb.export.dated_tables import with_dates
from dgsim_stdb.export.gis_formats import write_bands, write_features
from dgsim_stdb.export.table_formats import SHAPE, Shapes, as_floats, write_csv, write_parquet
from dgsim_stdb.export.tracks import trajectories
from dgsim_stdb.reading import queries
from dgsim_stdb.reading.agent_shapes import AgentShapes
from dgsim_stdb.reading.grouped_metrics import metrics_by
from dgsim_stdb.reading.readable import Dating, with_group_names, with_names
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.safe_writing import new_path
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import take

_FORMATS = (".csv", ".parquet", ".geoparquet", ".geojson", ".gpkg", ".tif", ".tiff")
_Progress = Callable[[int, int], None]
_Tables = Generator[pa.Table, None, None]


@dataclass(frozen=True)
class Selection:
    """With neither `first` nor `last`: the last interval's agents, or the whole of any other table."""

    what: Literal["agents", "tracks", "metrics", "log"] = "agents"
    type: str | None = None
    first: int | None = None
    last: int | None = None
    where: str | None = None
    bbox: Sequence[float] | None = None
    by: str | None = None
    readable: bool = False


def export(file: RunFile, out: Path, selection: Selection, force: bool, progress: _Progress) -> int:
    """Write `out` in the format that its extension names, and count its rows. `progress` hears (interval, last)."""
    suffix = out.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"Can't tell what format {out} should have. End its name in one of {', '.join(_FORMATS)}.")
    if selection.by is not None and selection.what != "metrics":
        raise InputError(
            f"--by chooses grouped metrics, and does not apply to the {selection.what}. Add --what metrics."
        )
    with new_path(out, force) as draft:
        if out.exists() and out.samefile(file.path):
            raise InputError(f"{out} is the run file itself. Choose another name.")
        if suffix in (".tif", ".tiff"):
            return _write_cells(file, draft, selection, progress)
        tables, shapes = _tables(file, selection, progress, draft.parent, suffix != ".csv")
        if selection.readable and (dating := Dating(file)).has_dates:
            tables = with_dates(tables, dating, selection.what, suffix)
        with contextlib.closing(tables):
            if suffix in (".gpkg", ".geojson"):
                return write_features(draft, suffix, selection.type or selection.what, tables, shapes)
            if suffix == ".geoparquet" and shapes is None:
                raise InputError("GeoParquet holds places, and these rows have none. Use .parquet.")
            if suffix == ".parquet" and shapes and shapes.are_columns and not shapes.on_earth:
                shapes = None
            with draft.open("xb") as stream:
                return (write_csv if suffix == ".csv" else write_parquet)(stream, tables, shapes)


def _tables(
    file: RunFile, selection: Selection, progress: _Progress, folder: Path, holds_shapes: bool
) -> tuple[_Tables, Shapes | None]:
    spec = file.spec()
    on_earth = spec.space.on_earth
    points = Shapes(spec.space.axes, on_earth) if spec.space.axes else None
    if selection.what in ("metrics", "log"):
        return _history(file, selection), points if selection.what == "log" else None
    filters = _filters(spec, selection)
    spatial = {name: chosen for name, chosen in filters.items() if chosen.subject.spatial}
    if selection.what == "agents":
        intervals = _kept_intervals(file, selection)
        if holds_shapes and not (shaper := AgentShapes(file, filters)).are_points:
            shapes = Shapes((SHAPE,), on_earth, shaper.kinds(intervals))
            return _agents(file, filters, intervals, progress, selection.readable, shaper), shapes
        return _agents(file, filters, intervals, progress, selection.readable), points if spatial else None
    if not spatial:
        raise InputError("Only agents with a position have tracks, and none of those chosen has one.")
    intervals = _kept_intervals(file, replace(selection, first=selection.first or 0))
    most_rows = sum(file.kept(interval).agents[name] for interval in intervals for name in spatial)
    tracks = trajectories(spec, _agents(file, spatial, intervals, progress), most_rows, folder)
    return tracks, Shapes((SHAPE,), on_earth, ("LineString",))


def _write_cells(file: RunFile, path: Path, selection: Selection, progress: _Progress) -> int:
    if selection.what != "agents":
        raise InputError(f"A GeoTIFF holds cells, and not the {selection.what}. Use .gpkg, .csv or .parquet.")
    if selection.readable:
        raise InputError("A GeoTIFF holds only numbers, and no names or dates. Drop --readable, or use .gpkg.")
    spec, intervals = file.spec(), _kept_intervals(file, selection)
    filters = _filters(spec, replace(selection, type=(name := cell_type(spec, selection.type))))
    columns = queries.select_agents(file, Manifest({}, 0), filters[name], ())
    fields = [
        own for own, values in columns.items() if values.dtype != object and own not in ("id", *spec.space.position)
    ]
    names = [f"{field} at {interval}" if len(intervals) > 1 else field for interval in intervals for field in fields]
    if not 0 < len(names) <= MAX_BANDS:
        raise InputError(
            f"A GeoTIFF has 1 to {MAX_BANDS:,} bands, one for each field of numbers at each interval, and {name} would "
            f"need {len(names):,}. Choose other intervals, or use .gpkg."
        )
    cells = CellBands(file, spec, name)
    write_bands(path, cells.grid, names, cells.bands(_agents(file, filters, intervals, progress), fields))
    return cells.rows


def _span(file: RunFile, selection: Selection) -> tuple[int, int]:
    first = selection.first or 0
    last = file.reached().interval if selection.last is None else selection.last
    file.check_interval(first)
    file.check_interval(last)
    if first > last:
        raise InputError(f"The first interval, {first}, comes after the last, {last}.")
    return first, last


def _history(file: RunFile, selection: Selection) -> _Tables:
    if selection.type is not None:
        raise InputError(f"--type chooses agents, and does not apply to the {selection.what}.")
    spec, span = file.spec(), _span(file, selection)
    is_log = selection.what == "log"
    chosen, by = None, selection.by
    measured = queries.metrics if by is None else lambda file, first, last: metrics_by(file, by, first, last)
    for table in queries.log_parts(file, *span) if is_log else [measured(file, *span)]:
        if chosen is None:
            fields = {
                name: Field(name, "label" if values.dtype == object else "float", values.dtype.str)
                for name, values in table.items()
            }
            subject = AgentType("the log" if is_log else "a row of metrics", fields, is_log, ())
            chosen = queries.Filter(spec, subject, selection.where, selection.bbox)
        table = take(table, chosen.holds(_rows(table), table))
        yield _arrow(with_group_names(table, spec, selection.by) if selection.readable else table)


def _agents(
    file: RunFile,
    filters: dict[str, queries.Filter],
    intervals: list[int],
    progress: _Progress,
    readable: bool = False,
    shaper: AgentShapes | None = None,
) -> _Tables:
    """One table for all the chosen types, with nulls where a type lacks a field."""
    spec = file.spec()
    nobody = Manifest({}, 0)

    def select(manifest: Manifest, chosen: queries.Filter, types: Sequence[str]) -> Table:
        table = queries.select_agents(file, manifest, chosen, types)
        return with_names(table, chosen.subject) if readable else table

    schema = _union([_arrow(select(nobody, chosen, ())) for chosen in filters.values()])
    taken = dict.fromkeys(schema.names)
    interval_name, time_name, type_name = (queries.free_name(name, taken) for name in ("interval", "time", "type"))
    for interval in intervals:
        progress(interval, intervals[-1])
        manifest = file.manifest(version := file.kept(interval))
        parts = []
        for name, chosen in filters.items():
            then = chosen.under(file.spec(version), interval)
            table = _arrow(agents := select(manifest, then, [name]))
            rows = table.num_rows
            columns = {interval_name: pa.repeat(interval, rows), time_name: pa.repeat(interval * spec.dt, rows)}
            columns[type_name] = pa.repeat(name, rows)
            for field in schema:
                column = table[field.name] if field.name in table.column_names else pa.nulls(rows)
                if field.type == pa.float64():
                    column = as_floats(column, field.name, "another type's field of that name")
                columns[field.name] = column.cast(field.type)
            if shaper:
                columns[SHAPE] = pa.array(shapely.to_wkb(shaper.of(chosen.subject.name, agents, manifest)), pa.binary())
            parts.append(pa.table(columns))
        yield pa.concat_tables(parts).sort_by("id") if len(parts) > 1 else parts[0]


def _filters(spec: Spec, selection: Selection) -> dict[str, queries.Filter]:
    """By stored type. With no type named, those are left out that lack what the condition or the bbox reads."""
    if selection.type is not None:
        base = spec.type(selection.type)
        return dict.fromkeys(base.covers, queries.Filter(spec, base, selection.where, selection.bbox))
    filters, refusals = {}, list[str]()
    fields, lacks = {field for each in spec.types.values() for field in each.fields}, list[str]()
    for name, agent_type in spec.types.items():
        try:
            filters[name] = queries.Filter(spec, agent_type, selection.where, selection.bbox)
        except InputError as refusal:
            is_anothers = isinstance(refusal, UnknownNameError) and refusal.word in fields
            (lacks if is_anothers else refusals).append(str(refusal))
    if not filters:
        refusals = refusals or lacks  # that one type lacks another's field is seldom the mistake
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
