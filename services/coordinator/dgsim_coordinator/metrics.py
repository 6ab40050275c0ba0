"""An interval's metrics: workers' exact tallies, added up and rounded once."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from dgsim_coordinator.manifest_draft import Draft
from dgsim_coordinator.rounds import Mail, Rounds
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.spec import Metric, Spec
from dgsim_shared.records.tasks import Measure, Tally

Values = dict[str, int | float]


class Metrics:
    def __init__(self, spec: Spec) -> None:
        self._spec, names = spec, [metric.name for metric in spec.metrics]
        self._derived = {m.name: Condition(m.of, spec, names) for m in spec.metrics if m.kind == "derived"}
        self._stops = [Condition(text, spec, names) for text in spec.stop_when]
        self._tallied = [metric for metric in spec.metrics if metric.reads_agents]

    def call_for_stop(self, values: Values) -> bool:
        return any(stop.value(values) for stop in self._stops)

    def measure(self, draft: Draft, logged: Mapping[str, int], unchanged: Values | None) -> Rounds[Values]:
        """`unchanged` is the last interval's values, if no agent has changed since."""
        types, values = self._spec.types, Values()
        if (tallied := unchanged if self._tallied else {}) is None:
            spans = draft.spans(sorted({name for metric in self._tallied for name in types[metric.of].covers}))
            results = yield from Mail().exchange([(Measure(span), {}) for span in spans])
            tallied = {
                m.name: self._total(m, [result.tallies[m.name] for result in results if m.name in result.tallies])
                for m in self._tallied
            }
        for metric in self._spec.metrics:
            if metric.reads_agents:
                values[metric.name] = tallied[metric.name]
            elif metric.kind == "derived":
                value = np.asarray(self._derived[metric.name].value(values)).item()
                values[metric.name] = value if isinstance(value, float) else int(value)
            elif metric.kind == "logged":
                values[metric.name] = logged.get(metric.of, 0)
            else:
                values[metric.name] = draft.count(types[metric.of].covers)
        return values

    def _total(self, metric: Metric, tallies: list[Tally]) -> int | float:
        tallies, count = [tally for tally in tallies if tally.count], sum(tally.count for tally in tallies)
        if metric.field is None:
            return count
        if not count and metric.kind != "sum":
            return math.nan
        is_float = self._spec.types[metric.of].fields[metric.field].kind == "float"
        if metric.kind in ("min", "max"):
            extremes = np.array([tally.rest if is_float else int(tally.exact) for tally in tallies])
            return (extremes.min() if metric.kind == "min" else extremes.max()).item()
        if not_finite := sum(tally.rest for tally in tallies):
            return not_finite
        exact = sum((Fraction(tally.exact) for tally in tallies), Fraction()) / (count if metric.kind == "mean" else 1)
        if metric.kind == "sum" and not is_float and abs(exact) < 2**63:
            return int(exact)
        try:
            return float(exact)
        except OverflowError:
            return math.inf if exact > 0 else -math.inf
