"""The coordinator service. Any number may run: the one that holds the coordinator's queue leads, and the rest stand by.

The queue is the lease. RabbitMQ gives it to one listener, and takes it from one that misses its heartbeats. A leader
that wakes up deposed is fenced by the generation, which the takeover has raised in every key and message.
"""

import logging
import time
from contextlib import suppress
from threading import Event

from dgsim_coordinator.coordination import TICK_S, Coordination
from dgsim_shared.cluster.broker import Broker, TakenError
from dgsim_shared.cluster.heartbeats import CoordinatorHeartbeat
from dgsim_shared.cluster.messages import COORDINATOR, STDB, TASKS
from dgsim_shared.cluster.monitoring import Monitor
from dgsim_shared.cluster.settings import Settings
from dgsim_stdb.stores.redis_store import RedisStore, check_store

log = logging.getLogger(__name__)


def serve(settings: Settings, monitor: Monitor, stop: Event) -> None:
    check_store(settings.store)
    with Broker(settings.broker) as broker, monitor.watching(broker, lambda: check_store(settings.store)):
        broker.load(STDB)
        with suppress(TakenError):
            broker.listen(COORDINATOR)
        while not stop.is_set():
            if not broker.is_listening:
                log.info("Standing by.")
                monitor.report(CoordinatorHeartbeat(monitor.name, False, 0, {}))
            while not (broker.is_listening or stop.is_set()):
                broker.receive(0)
                stop.wait(TICK_S)
            if not stop.is_set():
                _lead(settings, broker, monitor, stop)


def _lead(settings: Settings, broker: Broker, monitor: Monitor, stop: Event) -> None:
    log.info("Leading.")
    term, report_at_s = broker.listens, 0.0
    broker.purge(TASKS)  # any tasks are an earlier leader's
    leader = Coordination(broker, lambda run: RedisStore(settings.store, run.id, run.generation), time.monotonic)
    while broker.is_listening and broker.listens == term and not stop.is_set():
        if delivery := broker.receive(leader.keep_time() - time.monotonic()):
            leader.handle(delivery.message)
        if time.monotonic() >= report_at_s:
            monitor.report(CoordinatorHeartbeat(monitor.name, True, leader.retries, leader.efforts()))
            report_at_s = time.monotonic() + TICK_S
