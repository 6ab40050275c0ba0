"""Joins the tallies that several tasks have taken of their parts of the world."""

from dgsim_shared.modeling.metric_values import Metrics, Values
from dgsim_shared.records.tasks import Result
from dgsim_stdb.state.blobs import encode_record, key_for


def measured(
    metrics: Metrics, results: list[Result], interval: int, blobs: dict[str, bytes]
) -> tuple[Values, str | None]:
    """The totals, and the key of any groups, which it adds to `blobs`."""
    parts = [result.tallies for result in results]
    totals = {m.name: metrics.total(m, [part[m.name] for part in parts if m.name in part]) for m in metrics.tallied}
    if not metrics.grouped:
        return totals, None
    data = encode_record(metrics.groups(parts, interval))
    blobs[key := key_for(data, interval)] = data
    return totals, key
