"""Explains an agent with a cluster's workers, since no other service may run a model's code."""

from dgsim.cluster.errands import LENT_S, Errands
from dgsim.explaining.explanation import Explanation
from dgsim.explaining.retracing import Retracing
from dgsim_shared.cluster.messages import NO_COORDINATOR
from dgsim_shared.records.tasks import Refusal, Reply, Task
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.stores.redis_store import SCRATCH, RedisStore


def explain_on_workers(file: RunFile, agent: int, at: int, store_url: str) -> Explanation:
    """An outage is a `ConnectionError`."""
    retracing = Retracing(file, agent, at)
    hot = RedisStore(store_url, retracing.run_id, SCRATCH)

    def perform(task: Task) -> Reply:
        hot.lease(2 * LENT_S)
        while (reply := errands.reply(task, lambda: False)) and reply.number != task.number:
            pass  # the task before it was sent twice
        if reply is None:
            raise ConnectionError(f"No worker has computed the interval in {LENT_S} s. Try `dgsim explain`.")
        if isinstance(reply, Refusal):
            raise ConnectionError(f"The interval could not be computed again. {reply.message}")
        return reply

    with Errands() as errands:
        if not errands.has_coordinator():
            raise ConnectionError(NO_COORDINATOR)
        try:
            hot.commit(retracing.start)
            hot.lease(10 * LENT_S)
            return Explanation(*retracing.story(hot, SCRATCH, perform))
        finally:
            hot.clear()
