"""The process in which a cluster's worker computes tasks against Redis. `isolation` starts it."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

import msgspec
from msgspec.structs import replace

from dgsim_shared.caching import recent
from dgsim_shared.cluster.service_log import log_as
from dgsim_shared.cluster.settings import load_settings
from dgsim_shared.cluster.signing import verified
from dgsim_shared.errors import Error
from dgsim_shared.modeling.model_source import load_source
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Advance, AdvanceTile, Behave, Failure, Refusal, Reply, Task, task_id
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.state.blobs import decode_record, encode_record
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_stdb.stores.redis_store import RedisStore
from dgsim_worker.frozen_state import State
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.service.blob_cache import CachedStore, blob_cache
from dgsim_worker.service.child_supervision import PERFORM
from dgsim_worker.service.long_calls import LongCalls
from dgsim_worker.steps.worker import UNFIT_REST_S, Worker

LOADED_MODELS = 8
_LISTED_IDS = 8
_IDLE_S = 60.0


class _Computer:
    def __init__(self) -> None:
        self._settings, self._blobs = load_settings(), blob_cache()
        self._models = recent(LOADED_MODELS)
        self.worker = Worker(self._model_of)

    def perform(self, task: Task) -> Reply:
        try:
            store = RedisStore(self._settings.store, task.run, task.generation)
            if task.is_errand:
                (hot := MemoryStore()).put(store.loan())
                return self.worker.perform(task, hot)
            if store.is_live():
                is_read_once = isinstance(task.step, AdvanceTile)
                reply = self.worker.perform(task, store if is_read_once else CachedStore(self._blobs, store))
                if store.is_live():
                    return reply
                store.clear()
            # As a rule the run is over, and nobody reads this.
            return Refusal(*task_id(task), "A worker's store lacks the run. Give all services the same DGSIM_STORE.")
        except ConnectionError as error:
            return Refusal(*task_id(task), str(error), UNFIT_REST_S)
        except Error as error:
            return Failure(*task_id(task), str(error))

    def describe(self, task: Task) -> str:
        """Without running any of the model's code."""
        step = task.step
        if not isinstance(step, Behave | Advance | AdvanceTile):
            return f"It was the engine's {type(step).__name__.lower()} step in interval {task.interval}."
        try:
            store = RedisStore(self._settings.store, task.run, task.generation)
            spec_blob, manifest_blob = store.get([task.spec, task.manifest])
            spec = decode_record(spec_blob, Spec)
            if not isinstance(step, Behave):
                whom = "all agents" if isinstance(step, Advance) else "the agents of one area"
                return (
                    f"It called {' and '.join(rule.name for rule in spec.rules) or 'nothing'} for {whom}, from "
                    f"interval {max(task.interval, 0)} on; --chunk-size 1 narrows that down."
                )
            ids = State(spec, decode_record(manifest_blob, Manifest), store).span_table(step.span, ())["id"]
            names = " and ".join(spec.rules[rank].name for rank in step.behaviors)
        except (Error, ConnectionError, LookupError):
            return ""
        listed = ", ".join(map(str, sorted(ids.tolist())[:_LISTED_IDS]))
        more = (
            f" and {len(ids) - _LISTED_IDS:,} more; --chunk-size 1 narrows that down" if len(ids) > _LISTED_IDS else ""
        )
        return f"It called {names} in interval {task.interval} for the {step.span.type} agents {listed}{more}."

    def _model_of(self, task: Task, store: Blobs) -> LoadedModel:
        def read() -> Spec:
            return decode_record(store.get([task.spec])[0], Spec)

        def load(spec: Spec) -> LoadedModel:
            model = load_source(verified(spec.source, task.signature, self._settings.secret))
            return LoadedModel(model, spec, task.compiled, store)

        def adapt(spec: Spec) -> LoadedModel:
            like = self._models((encode_record(spec.outline()), task.signature), lambda: load(spec))
            if like.spec is spec:
                return like
            # That hook runs as parameters are restored, and may set a global which the code holds as a constant.
            return load(spec) if like.model._params.__pydantic_post_init__ else like.for_params(spec)

        if not task.is_errand:
            return self._models((task.spec, task.signature, task.compiled), lambda: load(read()))
        # Its rules are compiled, so they change no global, and runs that differ only in their seeds can share them.
        shared = replace(spec := read(), seed=0)
        return self._models((encode_record(shared), task.signature), lambda: adapt(shared)).for_run(spec)


def _end_with_parent(descriptor: int) -> None:
    os.read(descriptor, 1)
    os._exit(0)


def main(connection: Connection) -> None:
    log_as("worker")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may signal every process, and the parent drains
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    computer, tasks, long_calls = _Computer(), msgspec.msgpack.Decoder(Task), LongCalls(connection)
    connection.send_bytes(b"")
    while True:
        computer.worker.tiles.expire()
        if not connection.poll(_IDLE_S):
            continue
        try:
            request = connection.recv_bytes()
        except (EOFError, ConnectionError):
            return
        task = tasks.decode(request[1:])
        if request[:1] == PERFORM:
            with long_calls.watching():
                reply = computer.perform(task)
            connection.send_bytes(msgspec.msgpack.encode(reply))
        else:
            connection.send_bytes(computer.describe(task).encode())


if __name__ == "__main__":
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    main(Connection(descriptor))
