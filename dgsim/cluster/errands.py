"""Has a cluster's workers compute short runs of a sweep, each in one task, with no run file on either side."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.messages import COORDINATOR, Errand, errand_queue
from dgsim_shared.cluster.settings import load_settings
from dgsim_shared.cluster.signing import sign
from dgsim_shared.modeling.metric_values import Metrics
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Advance, Reply, Result, Task
from dgsim_shared.records.versions import Manifest, Options, Version
from dgsim_stdb.state.blobs import encode_record, key_for
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.stores.redis_store import RedisStore

LONGEST_S = 2.0
"""A run that takes longer loses little by having a file, and can then be stopped and go on."""
MOST_BYTES = 2**25
LENT_S = 60
_REPEAT_S, _LOOK_S = 2.0, 0.1


class Errands(ExitStack):
    """Any thread may call it."""

    def __init__(self) -> None:
        super().__init__()
        self._settings, self._client = load_settings(), new_id()
        self._replies: dict[str, SimpleQueue[Reply]] = {}
        self._are_runs_long = self._is_closing = False
        self._broker = Broker(self._settings.broker)

    def __enter__(self) -> "Errands":
        self.enter_context(self._broker.closed_unawaited())
        self._broker.listen(errand_queue(self._client))
        threading.Thread(target=self._receive, name="dgsim-errands", daemon=True).start()
        self.callback(setattr, self, "_is_closing", True)
        return self

    def run(
        self,
        spec: Spec,
        spec_key: str,
        manifest: Manifest,
        options: Options,
        store: Blobs,
        wants_stop: Callable[[], bool],
    ) -> list[Version] | None:
        """All the intervals of a run that `store` has the setup of. None if it must be submitted like any other."""
        if self._are_runs_long or not (spec.source and options.compiled and all(rule.compiled for rule in spec.rules)):
            return None
        keys = [spec_key, *(layer.blob for layer in spec.layers.values()), *manifest.blobs()]
        blobs = dict(zip(keys, store.get(keys), strict=True))
        if sum(map(len, blobs.values())) > MOST_BYTES:
            return None
        listing = encode_record(manifest)
        blobs[key := key_for(listing, 0)] = listing
        step, signature = (
            Advance(options.until, options.keep_every, LONGEST_S),
            sign(spec.source, self._settings.secret),
        )
        task = Task(new_id(), 0, 0, spec_key, signature, True, None, -1, key, {}, step, is_errand=True)
        reply = None
        with suppress(ConnectionError, BrokerError), RedisStore(self._settings.store, task.run, 0).lent(blobs, LENT_S):
            reply = self.reply(task, wants_stop)
        if not isinstance(reply, Result):
            return None
        last = reply.versions[-1]
        if last.interval == options.until or Metrics(spec).call_for_stop(last.metrics, last.interval):
            return reply.versions
        self._are_runs_long |= reply.seconds >= LONGEST_S  # otherwise a rule has failed in the next interval
        return None

    def has_coordinator(self) -> bool:
        return bool(self._broker.load(COORDINATOR).listeners)

    def reply(self, task: Task, wants_stop: Callable[[], bool]) -> Reply | None:
        replies = self._replies[task.run] = SimpleQueue()
        began_s = repeat_s = time.monotonic()
        try:
            while (now_s := time.monotonic()) < began_s + LENT_S and not wants_stop():
                if now_s >= repeat_s:
                    if repeat_s > began_s and not self.has_coordinator():
                        break
                    self._broker.send(COORDINATOR, Errand(self._client, task))
                    repeat_s = now_s + _REPEAT_S
                with suppress(Empty):
                    return replies.get(timeout=_LOOK_S)
            return None
        finally:
            del self._replies[task.run]

    def _receive(self) -> None:
        while not self._is_closing:
            if (delivery := self._broker.receive(_LOOK_S)) and (replies := self._replies.get(delivery.message.run)):
                replies.put(delivery.message)
