"""The worker service: takes tasks from RabbitMQ, computes them against Redis, and keeps nothing but caches."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from dgsim_shared.broker import Broker, TooLargeError
from dgsim_shared.control import COORDINATOR, TASKS
from dgsim_shared.errors import Error
from dgsim_shared.settings import Settings
from dgsim_shared.signing import verified
from dgsim_shared.sources import load_source
from dgsim_shared.spec import Spec
from dgsim_shared.tasks import Failure, Refusal, Reply, Task
from dgsim_stdb.blobs import decode_record
from dgsim_stdb.redis_store import RedisStore, check_store
from dgsim_stdb.store import Store
from dgsim_worker.loaded import LoadedModel
from dgsim_worker.recent import Recent
from dgsim_worker.worker import Worker

POLL_S = 0.2
LOADED_MODELS = 8
OUTAGE_PAUSE_S = 1.0
"""So that a worker cut off from Redis does not empty the queue that the others are working on."""

log = logging.getLogger(__name__)


def serve(settings: Settings, threads: int, stop: Event) -> None:
    """Work on `threads` tasks at a time until `stop` is set, then finish those in hand."""
    check_store(settings.store)
    worker = Worker(_loader(settings))
    with Broker(settings.broker) as broker, ThreadPoolExecutor(threads) as pool:
        broker.listen(TASKS, prefetch=threads)
        log.info("Ready.")
        for thread in [pool.submit(_work, worker, broker, settings.store, stop) for _ in range(threads)]:
            thread.result()


def _loader(settings: Settings) -> Callable[[Task, Store], LoadedModel]:
    """Loads a task's model from its stored source, if that is signed."""
    models = Recent[LoadedModel](LOADED_MODELS)

    def load(task: Task, store: Store) -> LoadedModel:
        spec = decode_record(store.get([task.spec])[0], Spec)
        model = load_source(verified(spec.source, task.signature, settings.secret))
        return LoadedModel(model, spec, task.compiled, store)

    return lambda task, store: models.get((task.spec, task.signature, task.compiled), lambda: load(task, store))


def _work(worker: Worker, broker: Broker, store_url: str, stop: Event) -> None:
    try:
        while not stop.is_set():
            if delivery := broker.receive(POLL_S):
                task = delivery.message
                try:
                    broker.send(COORDINATOR, _perform(worker, task, store_url))
                except TooLargeError as error:
                    broker.send(COORDINATOR, Failure(task.run, task.generation, task.number, str(error)))
                delivery.acknowledge()
    finally:
        stop.set()


def _perform(worker: Worker, task: Task, store_url: str) -> Reply:
    address = task.run, task.generation, task.number
    try:
        store = RedisStore(store_url, task.run, task.generation)
        if store.is_live():
            reply = worker.perform(task, store)
            if store.is_live():
                return reply
            store.clear()
        # As a rule the run is over, and nobody reads this.
        return Refusal(*address, "A worker's store lacks the run. Give all services the same DGSIM_STORE.")
    except ConnectionError as error:
        log.warning("%s", error)
        time.sleep(OUTAGE_PAUSE_S)
        return Refusal(*address, str(error))
    except Error as error:
        return Failure(*address, str(error))
