"""Explains an agent with this process's threads."""

from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from dgsim.explaining.explanation import Explanation
from dgsim.explaining.retracing import Retracing
from dgsim.running.launch import Execution, load_stored
from dgsim.watcher import Watcher
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.rules.loaded_model import LoadedModel
from dgsim_worker.steps.job import Crew
from dgsim_worker.steps.worker import Worker


def explain_here(
    file: RunFile, agent: int, at: int, watcher: Watcher, loaded: LoadedModel | None = None
) -> Explanation:
    """This runs the code that is stored in the file, unless its model is already `loaded`."""
    retracing, hot = Retracing(file, agent, at), MemoryStore()
    options = replace(file.record().options, compiled=retracing.is_compiled)
    if loaded:  # in a notebook, whose globals may have been changed since
        loaded.check_globals(rule for rule in loaded.rules if not rule.is_compiled)
    if loaded and loaded.may_compile != options.compiled:
        loaded = LoadedModel(loaded.model, file.spec(), options.compiled, file)
    model = loaded or load_stored(file, retracing.start, options, watcher, "be explained")
    with ThreadPoolExecutor(threads := Execution().thread_count(options), "dgsim-worker") as pool:
        worker = Worker(lambda task, store: model, Crew(pool, threads))
        try:
            return Explanation(*retracing.story(hot, 0, lambda task: worker.perform(task, hot)))
        finally:
            model.drop_large_patches()
