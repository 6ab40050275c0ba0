"""Tallies the metrics over a span. Sums are exact, so it does not matter how the agents are divided."""

from fractions import Fraction

import numpy as np

from dgsim_shared.records.tasks import Measure, Tally
from dgsim_worker.steps.job import Job

_PIECE = 1 << 25
"""So many halves of a mantissa add up in a float without rounding."""


def measure(job: Job, step: Measure) -> None:
    spec, filters = job.spec, job.model.metric_filters
    metrics = [m for m in spec.metrics if m.reads_agents and step.span.type in spec.types[m.of].covers]
    names = {metric.field for metric in metrics if metric.field}
    table = job.state.span_table(step.span, names.union(*(filters[m.name].names for m in metrics if m.where)))
    for metric in metrics:
        values = table[metric.field or "id"]
        if metric.where:
            values = values[filters[metric.name].holds(len(values), table)]
        job.result.tallies[metric.name] = _tally(metric.kind, values)


def _tally(kind: str, values: np.ndarray) -> Tally:
    count, is_float = len(values), values.dtype.kind == "f"
    if kind == "count" or not count:
        return Tally(count)
    if kind in ("min", "max"):
        extreme = values.min() if kind == "min" else values.max()
        return Tally(count, rest=float(extreme) + 0.0) if is_float else Tally(count, str(int(extreme)))
    if not is_float:
        values = values.astype(np.int64, copy=False)
        return Tally(count, str((int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())))
    finite = np.isfinite(values)
    total = sum(map(_exact_sum, np.array_split(values[finite], count // _PIECE + 1)))
    return Tally(count, str(total), sum(np.unique(values[~finite]).tolist(), 0.0))


def _exact_sum(values: np.ndarray) -> Fraction:
    mantissas, exponents = np.frexp(values)
    highs = np.trunc(mantissas := mantissas * 2.0**26)
    lowest = int(exponents.min(initial=0))
    total = 0
    for weights, shift in ((highs, 27), ((mantissas - highs) * 2.0**27, 0)):
        sums = np.bincount(exponents - lowest, weights)
        total += sum(int(sums[place]) << (place + shift) for place in np.flatnonzero(sums).tolist())
    return total * Fraction(2) ** (lowest - 53)
