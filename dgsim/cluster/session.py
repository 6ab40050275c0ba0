"""A client's conversation with the stdb service about one run: requests, repeated until they are answered."""

import time
from typing import Any

from dgsim.watcher import Watcher
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.errors import RunError, error_for
from dgsim_shared.records.ids import checked_run_id, new_id

PATIENCE_S = 600.0
"""The service may be restarting, and it answers nobody while it copies a large run."""
REPEAT_S = 2.0


class Session:
    def __init__(self, broker: Broker, run_id: str, watcher: Watcher, patience_s: float = PATIENCE_S) -> None:
        self._broker, self._run, self._watcher, self._patience_s = broker, checked_run_id(run_id), watcher, patience_s
        self._client, self._number = new_id(), 0
        self._phase: str | None = None
        broker.listen(messages.client_queue(self._client))

    def phase(self, name: str) -> None:
        if name != self._phase:
            self._phase = name
            self._watcher.phase(name)

    def ask(self, body: messages.Question) -> Any:
        self._number += 1
        request = messages.Request(self._client, self._number, self._run, body)
        repeat_s = time.monotonic()
        give_up_s, outage = repeat_s + self._patience_s, None
        while (now_s := time.monotonic()) < give_up_s and not (outage and self._watcher.wants_stop()):
            if now_s >= repeat_s:
                self._broker.send(messages.STDB, request)
                repeat_s = now_s + REPEAT_S
            if not (delivery := self._broker.receive(0.5)):
                if outage := self._outage():
                    self.phase(f"waiting: {outage}")
            elif delivery.message.number == self._number:
                answer = delivery.message.body
                if isinstance(answer, messages.Rejected):
                    raise error_for(answer.message, answer.exit_status)
                return answer
        raise RunError(outage or "The stdb service does not answer. Check its log, and its version of dgsim.")

    def _outage(self) -> str | None:
        try:
            return None if self._broker.load(messages.STDB).listeners else messages.NO_STDB
        except BrokerError as error:
            return str(error)
