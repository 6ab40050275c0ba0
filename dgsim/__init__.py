"""Geospatial agent-based simulation: plain Python rules, compiled, with one answer on threads or on a cluster.

Each name is imported when it is first used, so that `dgsim --help` answers at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dgsim_shared.errors import Error, InputError, RunError
from dgsim_shared.release import VERSION as __version__

if TYPE_CHECKING:
    from dgsim import behaviors
    from dgsim.api.live_run import LiveRun, start
    from dgsim.api.run import Run, run
    from dgsim.api.run import open_run as open
    from dgsim.setup.world import World
    from dgsim.studies.fit_result import Fit
    from dgsim.studies.fitting import fit
    from dgsim.studies.sensitivity import sensitivity
    from dgsim.sweeps.sweeping import sweep
    from dgsim_shared.modeling.agents import Agent, Link, Ref, Vector, zeros
    from dgsim_shared.modeling.declarations import (
        Adjacent,
        All,
        Count,
        Earth,
        Grid,
        Linked,
        Logged,
        Max,
        Mean,
        Members,
        Min,
        Near,
        Nearest,
        Plane,
        Same,
        Sample,
        Sum,
        Under,
        Via,
    )
    from dgsim_shared.modeling.editor_types import Context, Seen
    from dgsim_shared.modeling.model import Model
    from dgsim_shared.modeling.params import Param, Params
    from dgsim_shared.records.spec import NOBODY

__all__ = [
    "NOBODY", "Adjacent", "Agent", "All", "Context", "Count", "Earth", "Error", "Fit", "Grid", "InputError", "Link",
    "Linked", "LiveRun", "Logged", "Max", "Mean", "Members", "Min", "Model", "Near", "Nearest", "Param", "Params",
    "Plane", "Ref", "Run", "RunError", "Same", "Sample", "Seen", "Sum", "Under", "Vector", "Via", "World",
    "__version__", "behaviors", "fit", "open", "run", "sensitivity", "start", "sweep", "zeros",
]  # fmt: skip

_HOMES = {
    "dgsim.api.live_run": ("LiveRun", "start"),
    "dgsim.api.run": ("Run", "open", "run"),
    "dgsim.studies.fit_result": ("Fit",),
    "dgsim.studies.fitting": ("fit",),
    "dgsim.studies.sensitivity": ("sensitivity",),
    "dgsim.sweeps.sweeping": ("sweep",),
    "dgsim.setup.world": ("World",),
    "dgsim_shared.modeling.agents": ("Agent", "Link", "Ref", "Vector", "zeros"),
    "dgsim_shared.modeling.editor_types": ("Context", "Seen"),
    "dgsim_shared.modeling.model": ("Model",),
    "dgsim_shared.modeling.params": ("Param", "Params"),
    "dgsim_shared.records.spec": ("NOBODY",),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            from dgsim_shared.errors import suggest

            raise AttributeError(f"dgsim has no {name!r}. {suggest(name, __all__)}")
        if name == "behaviors":
            return importlib.import_module("dgsim.behaviors")
        home = next((home for home, names in _HOMES.items() if name in names), "dgsim_shared.modeling.declarations")
        globals()[name] = getattr(importlib.import_module(home), {"open": "open_run"}.get(name, name))
        return globals()[name]
