"""Relays errands, which are single tasks, between clients and workers: a sweep's short runs, and explanations.

They take turns with the other runs. Whatever goes wrong is passed on, for the client to deal with.
"""

from dgsim_coordinator.dispatcher import Dispatcher
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.messages import Errand, errand_queue
from dgsim_shared.records.tasks import Refusal, Reply, task_id

FORGOTTEN_S = 10.0
"""After its client last repeated it."""


class Errands:
    def __init__(self, broker: Broker, dispatcher: Dispatcher) -> None:
        self._broker, self._dispatcher = broker, dispatcher
        self.open: dict[str, tuple[Errand, float]] = {}
        """By run, with when each was last heard."""

    def take(self, errand: Errand, now_s: float) -> None:
        if errand.task.run not in self.open:
            self._dispatcher.add(errand.task)
        self.open[errand.task.run] = errand, now_s

    def answer(self, reply: Reply, now_s: float) -> None:
        self._dispatcher.answer(reply, now_s)
        self._dispatcher.drop(reply.run)
        self._broker.send(errand_queue(self.open.pop(reply.run)[0].client), reply)

    def tick(self, now_s: float) -> None:
        for errand, heard_s in list(self.open.values()):
            if not self._dispatcher.capacity or now_s > heard_s + FORGOTTEN_S:
                self.answer(Refusal(*task_id(errand.task), "No worker has taken it."), now_s)
