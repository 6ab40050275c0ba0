"""The metrics that are grouped by one field, as a table with a row for each interval and each value."""

import math

import numpy as np

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.spec import Metric, Spec
from dgsim_shared.records.versions import Groups
from dgsim_stdb.reading.queries import with_clock
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.metric_groups import decode_groups
from dgsim_stdb.state.tables import concatenate


def metrics_by(file: RunFile, by: str, first: int, last: int) -> Table:
    spec, parts, intervals = file.spec(), [], []
    metrics = _grouped_by(spec, by)
    are_bools = all(spec.types[metric.of].fields[by].kind == "bool" for metric in metrics)
    for version in file.each_version(first, last):
        found = decode_groups(spec, *file.get([str(version.groups)]))
        keys = sorted({key for metric in metrics for key in found[metric.name].keys})
        columns = {metric.name: _column(metric, found[metric.name], keys) for metric in metrics}
        parts.append({by: np.array(keys, bool if are_bools else np.int64), **columns})
        intervals.append(np.full(len(keys), version.interval))
    return with_clock(concatenate(parts), np.concatenate(intervals), spec.dt)


def of_nobody(metric: Metric) -> float:
    return 0 if metric.kind in ("count", "sum") else math.nan


def _grouped_by(spec: Spec, by: str) -> list[Metric]:
    fields = sorted({metric.by for metric in spec.metrics if metric.by})
    if by not in fields:
        advice = suggest(str(by), fields) if fields else f"Declare one, as in dg.Count(Person, by={str(by)!r})."
        raise InputError(f"Model {spec.name!r} has no metric that is grouped by {by!r}. {advice}")
    return [metric for metric in spec.metrics if metric.by == by]


def _column(metric: Metric, groups: Groups, keys: list[int]) -> np.ndarray:
    """A metric of another type may have values that this one's agents lack."""
    values, missing = dict(zip(groups.keys, groups.values, strict=True)), of_nobody(metric)
    return np.array([values.get(key, missing) for key in keys], None if keys else np.int64)
