"""An interval's metrics: exact tallies, added up and rounded once, and what is derived from them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.conditions import Condition, names_in
from dgsim_shared.records.spec import MOST_GROUPS, Metric, Spec
from dgsim_shared.records.tasks import Tally
from dgsim_shared.records.versions import Groups

Values = dict[str, int | float]

_LEAST_FLOAT_BITS = 1074


class Metrics:
    def __init__(self, spec: Spec) -> None:
        self._spec, names = spec, [metric.name for metric in spec.metrics]
        self._derived = {m.name: Condition(m.of, spec, names) for m in spec.metrics if m.kind == "derived"}
        self._stops = [Condition(text, spec, names) for text in spec.stop_when]
        self.tallied = [metric for metric in spec.metrics if metric.reads_agents]
        self.filters = {m.name: Condition(m.where, spec, spec.types[m.of]) for m in spec.metrics if m.where}
        self.clock_names = set[str]().union(*(names_in(where.term, "clock") for where in self.filters.values()))
        """What the tallies read of the clock, so that they may change though no agent does."""
        self.grouped = [metric for metric in spec.metrics if metric.by]
        self._counted = {
            m.name: spec.types[m.of].covers for m in spec.metrics if m.kind == "count" and not m.reads_agents
        }

    def call_for_stop(self, values: Values, interval: int) -> bool:
        return bool(self._stops) and any(stop.value(values, None, interval) for stop in self._stops)

    def values(self, totals: Values, agents: Mapping[str, int], logged: Mapping[str, int], interval: int) -> Values:
        """`totals` has those that are tallied."""
        values: Values = {}
        for metric in self._spec.metrics:
            if metric.kind == "derived":
                value = np.asarray(self._derived[metric.name].value(values, None, interval)).item()
                values[metric.name] = value if isinstance(value, float) else int(value)
            elif metric.kind == "logged":
                values[metric.name] = logged.get(metric.of, 0)
            elif metric.name in self._counted:
                count = 0
                for name in self._counted[metric.name]:
                    count += agents[name]
                values[metric.name] = count
            else:
                values[metric.name] = totals[metric.name]
        return values

    def groups(self, tallies: Sequence[Mapping[str, Tally]], interval: int) -> dict[str, Groups]:
        """`tallies` are of the parts of the world. An enum's or a bool's values count even if nobody has them."""
        found = {}
        for metric in self.grouped:
            field = self._spec.types[metric.of].fields[str(metric.by)]
            parts = {key: list[Tally]() for key in ((0, 1) if field.kind == "bool" else field.members.values())}
            for tally in (each[metric.name] for each in tallies if metric.name in each):
                for key, part in (tally.groups or {}).items():
                    parts.setdefault(key, []).append(part)
            if len(parts) > MOST_GROUPS:
                raise RunError(
                    f"Metric {metric.name} is grouped by {metric.of}.{metric.by}, which has over {MOST_GROUPS:,} "
                    f"different values at interval {interval}. Group by a field with fewer, or drop `by` and group the "
                    "table that run.agents gives."
                )
            keys = sorted(parts)
            found[metric.name] = Groups(keys, [self.total(metric, parts[key]) for key in keys])
        return found

    def total(self, metric: Metric, tallies: Sequence[Tally]) -> int | float:
        count = sum([tally.count for tally in tallies])
        if metric.field is None:
            return count
        if not count and metric.kind != "sum":
            return math.nan
        is_float = self._spec.types[metric.of].fields[metric.field].kind == "float"
        exacts = [
            int.from_bytes(each.exact, "little", signed=True) << 8 * each.skipped for each in tallies if each.count
        ]
        rests = [tally.rest for tally in tallies if tally.count]
        if any(map(math.isnan, rests)):
            return math.nan
        if metric.kind in ("min", "max"):
            return (min if metric.kind == "min" else max)(rests if is_float else exacts)
        if not_finite := sum(rests):
            return math.nan if math.isnan(not_finite) else not_finite
        exact = sum(exacts)
        if metric.kind == "sum" and not is_float and abs(exact) < 2**63:
            return exact
        try:  # Python divides whole numbers exactly, and rounds once
            return exact / ((count if metric.kind == "mean" else 1) << _LEAST_FLOAT_BITS * is_float)
        except OverflowError:
            return math.inf if exact > 0 else -math.inf
