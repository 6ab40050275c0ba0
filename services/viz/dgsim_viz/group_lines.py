"""The lines of each grouped metric's chart."""

from collections.abc import Sequence
from typing import Any

from dgsim_shared.records.spec import NOBODY, Field
from dgsim_shared.records.versions import Version
from dgsim_stdb.reading.grouped_metrics import of_nobody
from dgsim_stdb.state.metric_groups import decode_groups
from dgsim_viz.reading import Reading

MOST_LINES = 100


def group_lines(reading: Reading, versions: Sequence[Version]) -> dict[str, Any]:
    """By metric, for the lowest values of its field. Those are text, as a page would round a long one."""
    spec = reading.spec
    metrics = [metric for metric in spec.metrics if metric.by]
    found: dict[str, list[dict[int, float]]] = {metric.name: [] for metric in metrics}
    for version in versions if metrics else ():
        for name, groups in decode_groups(spec, *reading.blobs([str(version.groups)], version.interval)).items():
            found[name].append(dict(zip(groups.keys[: MOST_LINES + 1], groups.values, strict=False)))
    told = {}
    for metric in metrics:
        field, points, absent = spec.types[metric.of].fields[str(metric.by)], found[metric.name], of_nobody(metric)
        keys = sorted(set[int]().union(*points))
        lines = [
            {"key": str(key), "name": _name(field, key), "values": [point.get(key, absent) for point in points]}
            for key in keys[:MOST_LINES]
        ]
        told[metric.name] = {"by": metric.by, "absent": absent, "more": len(keys) > MOST_LINES, "lines": lines}
    return told


def _name(field: Field, key: int) -> str:
    members = {"bool": {"false": 0, "true": 1}, "ref": {"nobody": NOBODY}}.get(field.kind, field.members)
    return next((name for name, number in members.items() if number == key), str(key))
