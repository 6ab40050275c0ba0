"""A client's conversation with the stdb service about one run: requests, sent again only if they were lost."""

import time
from typing import Any

from dgsim.watcher import Watcher
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.errors import RunError, error_for
from dgsim_shared.records.ids import checked_run_id, new_id

PATIENCE_S = 600.0
"""The service may be restarting, or copying a large run."""
REMIND_S = 2.0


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

    def transfer(self, activity: str, done_bytes: int, file_bytes: int) -> None:
        self.phase(activity)
        self._watcher.transfer(activity, done_bytes, file_bytes)

    def ask(self, body: messages.Question) -> Any:
        self._number += 1
        self._send(body)
        sending, outage = 1, None
        remind_s, give_up_s = time.monotonic() + REMIND_S, time.monotonic() + self._patience_s
        while (now_s := time.monotonic()) < give_up_s and not (outage and self._watcher.wants_stop()):
            if now_s >= remind_s:
                self._send(messages.Reminder(sending))
                remind_s = now_s + REMIND_S
            if not (delivery := self._broker.receive(0.5)):
                if outage := self._outage():
                    self.phase(f"waiting: {outage}")
            elif delivery.message.number == self._number:
                answer = delivery.message.body
                if isinstance(answer, messages.Rejected):
                    raise error_for(answer.message, answer.exit_status)
                if not isinstance(answer, messages.Unheard):
                    return answer
                if answer.sending == sending:
                    self._send(body)
                    sending += 1
        raise RunError(outage or "The stdb service does not answer. Check its log, and its version of dgsim.")

    def _send(self, body: messages.Question | messages.Reminder) -> None:
        self._broker.send(messages.STDB, messages.Request(self._client, self._number, self._run, body))

    def _outage(self) -> str | None:
        try:
            return None if self._broker.load(messages.STDB).listeners else messages.NO_STDB
        except BrokerError as error:
            return str(error)
