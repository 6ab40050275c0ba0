"""Performs tasks. Each is a pure function of the store, so a worker keeps only caches."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.caching import recent
from dgsim_shared.errors import Error
from dgsim_shared.records import tasks
from dgsim_shared.records.tasks import PART_OF, Failure, Loss, Refusal, Reply, Result, Task, task_id
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.state.blobs import BlobError, decode_record
from dgsim_stdb.state.costs import read_costs
from dgsim_stdb.state.store_contract import Blobs
from dgsim_worker.fingerprint import engine_of, engine_version
from dgsim_worker.frozen_state import State
from dgsim_worker.kernels.jit import compile_clock
from dgsim_worker.profiling import MeteredStore, meter
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.steps import (
    advance,
    behave,
    births,
    costs,
    effects,
    intervene,
    lookups,
    merge,
    metrics,
    sorting,
    together,
    untying,
)
from dgsim_worker.steps.job import Crew, Job
from dgsim_worker.steps.tiles import HeldTiles

UNFIT_REST_S = 1.0

_STATES = 4
_ALONE = Crew()
_LARGE_BLOCK_BYTES = 30_000_000

_STEPS: dict[type, Callable[[Job, Any], None]] = {
    tasks.Advance: advance.advance,
    tasks.Offer: lookups.offer,
    tasks.Ask: lookups.ask,
    tasks.Answer: lookups.answer,
    tasks.Convene: together.convene,
    tasks.Behave: behave.behave,
    tasks.Arbitrate: effects.arbitrate,
    tasks.Dispatch: behave.dispatch,
    tasks.Merge: merge.merge,
    tasks.Birth: births.birth,
    tasks.Untie: untying.untie,
    tasks.Survey: sorting.survey,
    tasks.Scatter: sorting.scatter,
    tasks.Gather: sorting.gather,
    tasks.Measure: metrics.measure,
    tasks.Reprice: costs.reprice,
    tasks.Intervene: intervene.intervene,
}

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, model_of: Callable[[Task, Blobs], LoadedModel], crew: Crew = _ALONE) -> None:
        self._model_of, self._crew = model_of, crew
        self._states, self.tiles = recent(_STATES), HeldTiles()
        self._steps: dict[type, Callable[[Job, Any], None]] = {**_STEPS, tasks.AdvanceTile: self.tiles.advance}
        # Once it has seen a block this large freed, glibc keeps smaller ones for reuse. Otherwise every task's
        # columns go back to the system and are paged in again, which costs a tenth of a light behaviour's time.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)

    def perform(self, task: Task, store: Blobs) -> Reply:
        """Any thread may call it. A `ConnectionError` passes, since another try may succeed."""
        address = task_id(task)
        if task.fingerprint and engine_of(task.fingerprint) != engine_version():  # the model might not even load
            return _unfit(task, engine_version())
        try:
            return self._perform(task, store)
        except ConnectionError:
            raise
        except BlobError as error:
            return Loss(*address, str(error))
        except Error as error:
            return Failure(*address, str(error), error.exit_status)
        except MemoryError:
            return Failure(*address, "A worker ran out of memory. Try a smaller --chunk-size, or a narrower query.")
        except Exception as error:
            log.exception("A task failed.")
            return Failure(*address, f"A worker hit a bug in dgsim: {error!r}")

    def _perform(self, task: Task, store: Blobs) -> Result | Refusal:
        before_s = compile_clock.seconds
        model = self._model_of(task, store).at(task.revision, store)
        if task.fingerprint not in (None, model.fingerprint):
            return _unfit(task, model.fingerprint)
        result = Result(*task_id(task), model.fingerprint)
        began_s, loaded_s = time.perf_counter(), compile_clock.seconds
        meter.begin(PART_OF[type(task.step)])
        store = MeteredStore(store)
        state = partial(
            self._states,
            (task.run, task.generation, task.manifest, task.revision),
            lambda: State(model.spec, decode_record(store.get([task.manifest])[0], Manifest), store),
        )
        if model.spec.costs and not isinstance(task.step, tasks.Reprice):
            model = model.with_costs(state().manifest.costs, partial(read_costs, store, model.spec))
        job = Job(task, model, state, store, result, self._crew)
        self._steps[type(task.step)](job, task.step)
        store.put(job.writer.blobs)
        result.profile, result.lane = meter.end(), meter.lane
        result.compile_seconds = compile_clock.seconds - before_s
        result.seconds = time.perf_counter() - began_s - (compile_clock.seconds - loaded_s)
        return result


def _unfit(task: Task, mine: str) -> Refusal:
    reason = f"The run is computed with {task.fingerprint}, and a worker has {mine}."
    return Refusal(*task_id(task), reason, UNFIT_REST_S)
