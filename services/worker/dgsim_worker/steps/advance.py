"""Takes the whole world through intervals in one task. Only a state that is to be kept, and the last, become blobs."""

from itertools import islice
from time import perf_counter

from msgspec.structs import replace

from dgsim_shared.errors import RunError
from dgsim_shared.records.tasks import Advance, Tally
from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import encode_record, key_for
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.stores.memory_store import return_freed_memory
from dgsim_worker.patch.patch import Patch, borrowed
from dgsim_worker.patch.program import Program
from dgsim_worker.patch.stretch import Stretch
from dgsim_worker.patch.whole_world import WholeWorld
from dgsim_worker.profiling import meter
from dgsim_worker.search.indexes import CACHED_ROWS
from dgsim_worker.steps.costs import reprice_patch
from dgsim_worker.steps.effects import take_log
from dgsim_worker.steps.job import Job

MOMENT_S = 0.04
"""After so long a task returns with the next state that is kept anyway. So often it asks if someone is waiting."""
_WORK_PER_SAVE = 100
"""Otherwise it goes on until saving its state would add only a hundredth."""
_LONGEST_STRETCH = 128
_LARGE_ROWS = 2**18
"""With more, what the ops have shed is given back before a save. In every interval that pays only with many more."""


def advance(job: Job, step: Advance) -> None:
    """An interpreted rule may do anything, such as write a file, so its intervals go one by one and never twice.

    For a `together` rule that would cost several times the rule itself.
    """
    meter.switch("effects")
    versions, first = job.result.versions, job.task.interval + 1
    try:
        _advance(job, step if job.model.may_repeat else replace(step, until=first))
    except RunError:
        if not versions:
            raise
        # The intervals before the failure count, but their last state is gone. The next task will meet it again.
        step = replace(step, until=versions[-1].interval)
        versions.clear()
        _advance(job, step)


def _advance(job: Job, step: Advance) -> None:
    task, versions, crew, metrics = job.task, job.result.versions, job.crew, job.model.metrics
    with borrowed(job.model, is_whole=True, threads=crew.threads) as patch:
        world: WholeWorld = patch.notes.get(WholeWorld) or patch.notes.setdefault(WholeWorld, WholeWorld(patch))
        key, values, interval, is_last = task.manifest, task.metrics, task.interval, False
        if world.holds != (task.run, task.generation, key):
            meter.switch("store")
            world.load(job.state, crew.release)
            meter.switch("effects")
        world.holds, end_s = None, perf_counter() + _WORK_PER_SAVE * world.save_s
        moment_s = ask_s = perf_counter() + max(MOMENT_S, step.patience_s)
        tables = [(name, each.table) for name, each in patch.agents.items()]
        ahead, is_quiet = patch.inputs.ahead(interval, max(step.until, interval + 1)), _is_quiet(job, patch)
        periods = [costs.every for costs in job.spec.costs.values()]
        while not is_last:
            began_s = perf_counter()
            if periods:
                world.new_costs |= reprice_patch(patch, interval)
            patch.inputs.set(interval, values, next(ahead))
            programs = world.programs if interval >= 0 else [world.measuring]  # interval 0 is only measured
            if step.traced is None:
                _compute(job, patch, programs)
            else:
                _trace(job, patch, programs, step.traced)
            interval += 1
            log, logged = _log(job, patch, interval) if patch.world.log.used else ((), {})
            agents = {name: table.rows for name, table in tables}
            tallies = patch.tallies()
            totals = {metric.name: metrics.total(metric, [tallies[metric.name]]) for metric in metrics.tallied}
            groups = _groups(job, tallies, interval) if metrics.grouped else None
            values, is_kept = metrics.values(totals, agents, logged, interval), interval % step.keep_every == 0
            is_kept &= not task.is_errand
            is_last = interval >= step.until or metrics.call_for_stop(values, interval)
            if not is_last and (now_s := perf_counter()) > (moment_s if is_kept else ask_s):
                is_last, ask_s = is_kept or crew.must_yield(interval) or now_s > end_s, now_s + MOMENT_S
            if (is_kept or is_last) and sum(agents.values()) > _LARGE_ROWS * (8 if step.keep_every == 1 else 1):
                return_freed_memory()
            key, digest = _save(job, world, interval, key) if is_kept or is_last else (key, None)
            versions.append(Version(interval, digest and key, agents, values, log, digest, task.revision, groups))
            count = min(step.until - interval, step.keep_every - interval % step.keep_every, _LONGEST_STRETCH) - 1
            for every in periods:
                count = min(count, -interval % every)
            is_on_one_thread = crew.threads == 1 or world.programs[0].is_light
            spare_s = ask_s - (now_s := perf_counter()) - (now_s - began_s)  # one more interval comes before the asking
            if count > 0 and spare_s > 0 and is_quiet and is_on_one_thread and interval > 0 and not is_last:
                _stretch(job, world.stretch, list(islice(ahead, count)), spare_s)
                if versions[-1].interval < interval + count:
                    ahead = patch.inputs.ahead(versions[-1].interval, step.until)
                interval, values = versions[-1].interval, versions[-1].metrics
        world.holds, job.result.manifest = (task.run, task.generation, key), world.manifest
        for program in (world.measuring, *world.programs):
            program.account()


def _is_quiet(job: Job, patch: Patch) -> bool:
    """Whether nothing that an interval leaves must be dealt with before the next."""
    has_log = any("log" in rule.layout.effects for rule in job.model.rules)
    return job.model.is_compiled and not (
        has_log or patch.inputs.has_metrics or job.spec.stop_when or job.model.metrics.grouped
    )


def _stretch(job: Job, stretch: Stretch, inputs: list[bytes], patience_s: float) -> None:
    versions, metrics, revision = job.result.versions, job.model.metrics, job.task.revision
    try:
        stretch.run(inputs, patience_s)
    finally:
        for interval, (agents, tallies) in enumerate(stretch.outcomes(), versions[-1].interval + 1):
            totals = {metric.name: metrics.total(metric, [tallies[metric.name]]) for metric in metrics.tallied}
            values = metrics.values(totals, agents, {}, interval)
            versions.append(Version(interval, None, agents, values, revision=revision))


def _log(job: Job, patch: Patch, interval: int) -> tuple[tuple[str, ...], dict[str, int]]:
    keys, logged = take_log(patch, writer := ChunkWriter(job.spec.space, interval))
    job.store.put(writer.blobs)
    return tuple(keys), logged


def _groups(job: Job, tallies: dict[str, Tally], interval: int) -> str:
    data = encode_record(job.model.metrics.groups([tallies], interval))
    job.store.put({(key := key_for(data, interval)): data})
    return key


def _save(job: Job, world: WholeWorld, interval: int, old_key: str) -> tuple[str, str]:
    """Nothing searches by these chunks' boxes, so none is tried round a wrapping edge, where it might be smaller."""
    meter.switch("store")
    digest = world.save(writer := ChunkWriter(replace(job.spec.space, wrap=False), interval))
    key = writer.blob(encode_record(world.manifest), old_key)
    job.store.put(writer.blobs)
    meter.switch("effects")
    return key, digest


def _trace(job: Job, patch: Patch, programs: list[Program], agent: int) -> None:
    from dgsim_worker.tracing.tracer import trace

    steps = [step for program in programs for step in program.steps]
    if story := trace(patch, steps, lambda step: _compute(job, patch, [Program([step])]), agent):
        job.result.story = job.writer.blob(encode_record(story))


def _compute(job: Job, patch: Patch, programs: list[Program]) -> None:
    pool, threads, *_ = job.crew
    for program in programs:
        patch.texts.update_ranks()
        if pool and threads > 1:
            is_heavy = program.is_new and (patch.rows > CACHED_ROWS or not job.model.is_compiled)
            program.share(pool, threads, patch.set_values, is_heavy)
        else:
            program.run()
