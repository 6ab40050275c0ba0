"""Branches a run. All is checked before the fork's file is written, and from there it is resumed like any other."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dgsim.running.launch import MAX_SEED, Execution, check_end, load_stored, resume_run
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model_source import require_source
from dgsim_shared.modeling.param_changes import params_entry, revise
from dgsim_shared.number_checks import whole
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.interventions import Intervention, SetParams, SetSeed, action_of
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.fork_writing import check_fork_output, fork_point, write_fork
from dgsim_worker.rules.loaded_model import LoadedModel


def fork_run(
    parent_path: Path,
    at: int,
    out: Path,
    given: Mapping[str, Any],
    force: bool,
    execution: Execution,
    watcher: Watcher,
    loaded: LoadedModel | None = None,
    seed: int | None = None,
) -> LoadedModel:
    """This runs the code that is stored in the parent's file, unless its model is already `loaded`."""
    changes = [] if seed is None else [Intervention(new_id(), at, SetSeed(whole(seed, "The seed", 0, MAX_SEED)))]
    with RunFile.open(parent_path) as parent:
        start, origin, options = fork_point(parent, at)
        check_fork_output(parent, out, force)
        check_end(options := execution.over(options), at, "The fork would begin at")
        if execution.cluster:
            from dgsim.cluster.client import check_reachable

            require_source(parent.spec(), "run on a cluster")
            check_reachable()
        if loaded:  # in a notebook, whose globals may have been changed since
            loaded.check_globals(rule for rule in loaded.rules if not rule.is_compiled)
            if options.compiled != parent.record().options.compiled:
                loaded = LoadedModel(loaded.model, parent.spec(), options.compiled, parent)
        loaded = loaded or load_stored(parent, start, options, watcher, "be forked")
        if not execution.cluster and origin.fingerprint not in (None, loaded.fingerprint):
            raise InputError(
                f"Interval {at} was not kept, and it can't be computed again: that took {origin.fingerprint}, and "
                f"this is {loaded.fingerprint}. Fork at a kept interval, such as {start.interval}."
            )
        if given:
            spec = replace(loaded.spec, params=parent.params_before(at))
            action = action_of(action="params", params=given)
            assert isinstance(action, SetParams)
            loaded.revised(revision := revise(loaded.model, spec, action.params))
            changes.append(change := params_entry(Intervention(new_id(), at, action), spec, revision))
            if change.warning:
                warnings.warn(change.warning, stacklevel=3)
        write_fork(parent, at, out, new_id(), force, options, changes)
    resume_run(out, execution, watcher, loaded)
    return loaded
