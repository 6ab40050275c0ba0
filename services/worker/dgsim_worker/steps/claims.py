"""Settles claims: they meet in the bucket of their target, and the calls that lose are told."""

import numpy as np

from dgsim_shared.records.tasks import Arbitrate, Behave
from dgsim_stdb.state.tables import take
from dgsim_worker.kernels.frames import CLAIM, R_NAME, R_ROW, R_TO, R_VALUE
from dgsim_worker.kernels.hashing import buckets_of
from dgsim_worker.steps.call_results import CallResults
from dgsim_worker.steps.job import Job


def lodge(job: Job, step: Behave, results: CallResults) -> None:
    if not len(records := results.of_kind(CLAIM)):
        return
    claims = {
        "target": records[:, R_TO],
        "priority": records[:, R_VALUE].view(np.float64),
        "slots": records[:, R_NAME],
        "lot": results.lots(records, "claim"),
        "source": results.sources(records),
        "behavior": np.full(len(records), results.rule.rank),
        "task": np.full(len(records), step.number),
        "row": records[:, R_ROW],
    }
    job.send("claim", buckets_of(claims["target"], step.buckets), claims)


def arbitrate(job: Job, step: Arbitrate) -> None:
    claims = job.received("claim")
    call = claims["behavior"], claims["source"]
    claims = take(claims, np.lexsort((*call, claims["lot"], -claims["priority"], claims["target"])))
    # A call that claims one target twice takes one place in the queue, its best.
    by_call = np.lexsort((claims["behavior"], claims["source"], claims["target"]))
    is_first = _begins(*(claims[name][by_call] for name in ("target", "source", "behavior")))
    counts, best = np.empty(len(by_call), bool), np.empty(len(by_call), np.int64)
    counts[by_call], best[by_call] = is_first, by_call[is_first][is_first.cumsum() - 1]
    before = counts.cumsum() - counts
    ahead = before - np.maximum.accumulate(np.where(_begins(claims["target"]), before, 0))
    lost = take(claims, ahead[best] >= claims["slots"])
    job.send("lost", lost["task"], {"behavior": lost["behavior"], "row": lost["row"]})


def _begins(*columns: np.ndarray) -> np.ndarray:
    """Which rows differ from the row before."""
    return np.concatenate(([True], np.logical_or.reduce([column[1:] != column[:-1] for column in columns])))
