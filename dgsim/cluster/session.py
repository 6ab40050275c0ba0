"""A client's conversation with the stdb service about one run: requests, repeated until they are answered."""

import time
from typing import Any

from dgsim.progress import Watcher
from dgsim_shared import control
from dgsim_shared.broker import Broker
from dgsim_shared.errors import RunError, error_for
from dgsim_shared.ids import checked_run_id, new_id

OUTAGE_PATIENCE_S = 20.0
"""How long a part of the cluster may be away, as for a restart, before the client gives up."""
ANSWER_PATIENCE_S = 600.0
"""The service answers nobody while it copies a large run."""
REPEAT_S = 5.0


class Session:
    def __init__(self, broker: Broker, run_id: str, watcher: Watcher) -> None:
        self._broker, self._run, self._watcher = broker, checked_run_id(run_id), watcher
        self._client, self._number = new_id(), 0
        self._phase: str | None = None
        broker.listen(control.client_queue(self._client))

    def phase(self, name: str) -> None:
        if name != self._phase:
            self._phase = name
            self._watcher.phase(name)

    def ask(self, body: control.Question) -> Any:
        self._number += 1
        request = control.Request(self._client, self._number, self._run, body)
        began_s = present_s = repeat_s = time.monotonic()
        while (now_s := time.monotonic()) < began_s + ANSWER_PATIENCE_S:
            if not self._broker.load(control.STDB).listeners:
                if now_s > present_s + OUTAGE_PATIENCE_S:
                    raise RunError(control.NO_STDB)
                self.phase("waiting for the stdb service")
                repeat_s = now_s
            else:
                present_s = now_s
                if now_s >= repeat_s:
                    self._broker.send(control.STDB, request)
                    repeat_s = now_s + REPEAT_S
            delivery = self._broker.receive(0.5)
            if delivery and delivery.message.number == self._number:
                answer = delivery.message.body
                if isinstance(answer, control.Rejected):
                    raise error_for(answer.message, answer.exit_status)
                return answer
        raise RunError("The stdb service does not answer. Check its log, and that it has this version of dgsim.")
