"""Starts and resumes runs. A new run is first written to its file at interval 0, so from there both take one path."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dgsim.running.embedded import Embedded, raise_if_failed
from dgsim.setup.creation import Template
from dgsim.setup.declared_layers import warn_of_ends
from dgsim.setup.model_lookup import load_model
from dgsim.setup.scenario_file import read_scenario
from dgsim.steering.inbox import answering
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.error_lines import blaming
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.model_source import load_source, require_source
from dgsim_shared.modeling.params import Params, check_params
from dgsim_shared.modeling.spec_building import resolve
from dgsim_shared.number_checks import whole
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.steering import MAX_PACE, MIN_PACE, Steering
from dgsim_shared.records.versions import MAX_CHUNK_SIZE, Manifest, Options, RunRecord, Version
from dgsim_stdb.runfile.archiver import Archiver, reopen
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.safe_writing import check_output
from dgsim_stdb.runfile.verify import check_state
from dgsim_stdb.stores.memory_store import MemoryStore, return_freed_memory
from dgsim_worker.kernels.jit import compile_clock
from dgsim_worker.rules.loaded_model import LoadedModel

MAX_THREADS = 1024
MAX_SEED = 2**64 - 1

AnyModel = Model | str | os.PathLike[str]


@dataclass(frozen=True)
class Execution:
    """How a run is to be carried out. None leaves a choice to the stored run, the model or the machine."""

    until: int | None = None
    keep_every: int | None = None
    chunk_size: int | None = None
    compiled: bool | None = None
    threads: int | None = None
    cluster: bool = False
    pace: float | None = None
    paused: bool = False

    def over(self, options: Options) -> Options:
        """`options` with these choices in place."""
        if self.threads is not None:
            whole(self.threads, "The number of threads", 1, MAX_THREADS)
            if self.cluster:
                raise InputError("A cluster's workers have their own threads: give --threads to `dgsim worker`.")
        if self.pace is not None and not MIN_PACE <= self.pace <= MAX_PACE:
            raise InputError(f"--pace is in intervals a second, from {MIN_PACE} to {MAX_PACE:,.0f}, not {self.pace}.")
        return Options(
            options.until if self.until is None else whole(self.until, "The number of intervals", 0),
            options.keep_every if self.keep_every is None else whole(self.keep_every, "--keep-every", 1),
            options.chunk_size
            if self.chunk_size is None
            else whole(self.chunk_size, "--chunk-size", 1, MAX_CHUNK_SIZE),
            options.compiled if self.compiled is None else bool(self.compiled),
        )

    def for_new_run(self, model: Model, params: Params) -> Options:
        until = 0
        if self.until is None:
            with blaming(fallback=model._place):
                until = whole(resolve(model._intervals, params), "`intervals`", 0)
        return self.over(Options(until))

    def thread_count(self, options: Options) -> int:
        """The interpreter gains little from threads, and a debugger wants the main one."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return int(self.threads or (cores if options.compiled else 1))


def start_run(
    model: AnyModel,
    out: Path,
    given: Mapping[str, Any],
    seed: int,
    force: bool,
    execution: Execution,
    watcher: Watcher,
    scenario: Path | None = None,
    setup: Callable[..., object] | None = None,
    only: object = None,
) -> LoadedModel:
    """`out` is written only once the model has compiled and its setup has succeeded."""
    since = clocks()
    execution.over(Options(until=0))  # a bad choice is refused before the model's code is run
    seed = whole(seed, "The seed", 0, MAX_SEED)
    check_output(out, force)
    if execution.cluster:
        from dgsim.cluster.client import check_reachable

        check_reachable()
    model = load_model(model)
    params = check_params(model._params, {**(read_scenario(scenario, model._params) if scenario else {}), **given})
    options, hot = execution.for_new_run(model, params), MemoryStore()
    loaded, spec_key, manifest = Template(model, params, options, watcher, None, setup, only).create_world(seed, hot)
    if execution.cluster:
        require_source(loaded.spec, "run on a cluster")
    launch(loaded, RunRecord(new_id(), spec_key, options), manifest, hot, out, force, execution, watcher, since)
    return loaded


def clocks() -> tuple[float, float]:
    """The wall clock, and the time that has gone on compiling."""
    return time.perf_counter(), compile_clock.seconds


def launch(
    loaded: LoadedModel,
    record: RunRecord,
    manifest: Manifest,
    hot: MemoryStore,
    out: Path,
    force: bool,
    execution: Execution,
    watcher: Watcher,
    since: tuple[float, float],
) -> None:
    """Carry out a run whose setup has filled `hot`. `since` is what `clocks` said before that."""
    options, (began_s, clock_s) = record.options, since
    first = Embedded(loaded, replace(record, options=replace(options, until=0)), None, manifest, hot, 1)
    raise_if_failed(first.compute(Watcher()))
    with RunFile.create(out, record, force, loaded.spec.format) as file:
        Archiver(hot, file).sweep()
        return_freed_memory()
        compile_s = compile_clock.seconds - clock_s
        file.update(seconds={"setup": time.perf_counter() - began_s - compile_s, "compile": compile_s})
        if not execution.cluster:
            _run_here(file, loaded, hot, execution, watcher)
    if execution.cluster:
        _run_on_cluster(out, options, execution, watcher)


def resume_run(path: Path, execution: Execution, watcher: Watcher, loaded: LoadedModel | None = None) -> None:
    """This runs the code that is stored in the file, unless its model is already `loaded`."""
    with RunFile.open(path) as file:
        record, reached, clock_s = file.record(), file.reached().interval, compile_clock.seconds
        options = execution.over(record.options)
        check_end(options, max(reached, record.parent.at if record.parent else 0), f"{path} is already at")
        if not execution.cluster:
            loaded = loaded or load_stored(file, file.reached(), options, watcher, "be resumed")
    if loaded is None or execution.cluster:
        return _run_on_cluster(path, options, execution, watcher)
    with RunFile.open(path, writable=True) as file:
        reopen(file, options)
        file.update(signature=None, seconds={"setup": 0.0, "compile": compile_clock.seconds - clock_s})
        Archiver(hot := MemoryStore(), file).load()
        _run_here(file, loaded, hot, execution, watcher)


def check_end(options: Options, interval: int, subject: str) -> None:
    if options.until < interval:
        raise InputError(f"{subject} interval {interval}. --intervals is the interval to end at.")


def load_stored(file: RunFile, start: Version, options: Options, watcher: Watcher, purpose: str) -> LoadedModel:
    """The engine trusts the state that it goes on from, so that of `start` is checked first."""
    source = require_source(spec := file.spec(), purpose)
    check_state(file, start)
    watcher.phase("compiling")
    model = load_source(source)
    for known in (spec, file.spec(start)):
        missing = [rule.name for rule in known.behaviors if rule.name not in model._behaviors]
        missing += [rule.name for rule in known.events if rule.name not in model._events]
        if missing := missing + sorted(known.params.keys() - model._params.model_fields.keys()):
            raise InputError(f"The code in {file.path} does not declare {missing[0]!r}, which its run uses.")
    return LoadedModel(model, spec, options.compiled, file)


def _run_here(file: RunFile, loaded: LoadedModel, hot: MemoryStore, execution: Execution, watcher: Watcher) -> None:
    """`hot` holds the file's last kept interval."""
    record, version = file.record(), file.reached()
    threads, own_from = execution.thread_count(record.options), record.parent.at if record.parent else 0
    steering = Steering(own_from if execution.paused else None, execution.pace)  # so a step counts from there
    embedded = Embedded(loaded, record, version, file.manifest(version), hot, threads, steering, file.journal())
    with answering(file.path, embedded.answer):
        watcher.began(record.id, embedded)
        watcher.interval(version.interval, record.options.until)
        embedded.run(file, watcher)
    warn_of_ends(loaded.spec, file.reached().interval)


def _run_on_cluster(path: Path, options: Options, execution: Execution, watcher: Watcher) -> None:
    from dgsim.cluster.client import run_on_cluster

    run_on_cluster(path, options, execution.pace, execution.paused, watcher)
    with RunFile.open(path) as file:
        warn_of_ends(file.spec(), file.reached().interval)
