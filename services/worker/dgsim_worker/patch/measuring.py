"""Lays out the tally of one metric in a patch, and reads what its ops have found."""

import numpy as np

from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.spec import Metric
from dgsim_shared.records.tasks import Tally
from dgsim_worker.engine import groups, tallies
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.program import Step
from dgsim_worker.search.indexes import Source

_WHOLE_LIMBS = 4


class Measuring:
    def __init__(self, metric: Metric, where: Condition | None, covered: list[Agents]) -> None:
        self.names = {"id", metric.field or "id", metric.by or "id", *(where.names if where else ())}
        """The fields that it reads."""
        term = where.term if where else ("constant", 1)
        self.tallying = tallies.Tallying(
            sources=[Source(table=each.table, test=each.filter(term, is_after=True)) for each in covered],
            columns=[each.columns[metric.field or "id"] for each in covered],
            watched=[each.columns[name] for each in covered for name in ("id", metric.field or "id")]
            + [column for each in covered for column in each.tested_by(term)],
            stamp=-1,
            fold=tallies.FOLDS[metric.kind],
        )
        self.steps = [Step(tallies.take_tally, self.tallying, "metrics")]
        self._is_sum, self._grouping = self.tallying.fold == tallies.SUM, None
        if metric.by:
            is_long = self._is_sum and covered[0].kind.fields[str(metric.field)].kind == "float"
            keys, limbs = [each.columns[metric.by] for each in covered], tallies.LIMBS if is_long else _WHOLE_LIMBS
            self._grouping = groups.Grouping(tally=self.tallying, keys=keys, limbs=limbs)
            self.steps.append(Step(groups.tally_groups, self._grouping, "metrics"))

    def tally(self) -> Tally:
        tally = self.tallying
        if self._is_sum:
            exact = tally.limbs.view()[: tallies.LIMBS // 2].tobytes()
        else:
            exact = tally.extreme.to_bytes(8, "little", signed=True)
        return Tally(tally.count, exact, tally.rest, 0, self._groups(self._grouping) if self._grouping else None)

    def _groups(self, grouping: groups.Grouping) -> dict[int, Tally]:
        """A message may carry thousands, so each has only the limbs that any of them uses."""
        words = grouping.groups.view().reshape(-1, groups.EXACT + grouping.limbs)
        limbs = words[:, groups.EXACT :].view(np.int32)[:, : grouping.limbs if self._is_sum else 2]
        low = int(limbs.any(axis=0).argmax())
        high = int(np.flatnonzero((limbs != limbs[:, -1:] >> 31).any(axis=0)).max(initial=low)) + 2
        keys, counts, rests = words[:, groups.KEY], words[:, groups.COUNT], words[:, groups.REST].view(np.float64)
        return {
            key: Tally(count, exact.tobytes(), rest, 4 * low)
            for key, count, exact, rest in zip(
                keys.tolist(), counts.tolist(), limbs[:, low:high], rests.tolist(), strict=True
            )
        }
