"""`dg.start`: a run that goes on in the background, while Python steers it and steps into it."""

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dgsim.api.run import Run, place_for
from dgsim.running.background import Background
from dgsim.running.launch import AnyModel, Execution, start_run
from dgsim.steering.requests import Ask, hold, intervene
from dgsim.terminal.printing import counted
from dgsim.watcher import Watcher
from dgsim_shared.cluster.messages import Inquire, Standing, Steer
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.value_checks import stored
from dgsim_shared.number_checks import whole
from dgsim_shared.records.interventions import Intervention, action_of
from dgsim_shared.records.spec import Field
from dgsim_shared.records.steering import Abort, Pause, Play, Step
from dgsim_stdb.runfile.file import RunFile


def start(
    model: AnyModel,
    intervals: int | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    paused: bool = False,
    pace: float | None = None,
    threads: int | None = None,
    chunk_size: int | None = None,
    keep_every: int = 1,
    compiled: bool = True,
    cluster: bool = False,
    force: bool = False,
    setup: Callable[..., object] | None = None,
    only: Iterable[str | Callable[..., object]] | None = None,
) -> "LiveRun":
    """As `run`, but return as soon as setup is done. `pace` is a limit in intervals a second.

    When Python exits, an embedded run stops and can be resumed, and a cluster's goes on.
    """
    live, given = LiveRun(*place_for(out)), dict(params or {})
    execution = Execution(intervals, keep_every, chunk_size, compiled, threads, cluster, pace, paused)
    live._begin(lambda watcher: start_run(model, live.path, given, seed, force, execution, watcher, None, setup, only))
    return live


class LiveRun(Run):
    """A `Run` that can be steered. Get one from `start`, or from `Run.fork` with `paused`.

    An intervention takes effect at the next edge between two intervals, so the state shows it one interval later. Its
    method returns once it is in the run's journal, and raises `InputError` if it is refused, which changes nothing.
    """

    _run: Background
    _copy: tuple[Standing, tempfile.TemporaryDirectory[str]] | None = None

    def step(self, intervals: int = 1) -> None:
        """Do so many more intervals and pause. Return when they are done, and warn if the run ends before that."""
        command = Step(whole(intervals, "The number of intervals", 1, 2**32))
        with self._asking() as ask:
            began = ask(Inquire()).interval
        if (standing := self._hold(command)).status != "running" and standing.interval - began < command.count:
            warnings.warn(
                f"The run has ended, at interval {standing.interval}, so step() did {standing.interval - began} of "
                f"{counted(command.count, 'interval')}. To go further, call fork(intervals=N) with a later end.",
                stacklevel=2,
            )

    def pause(self) -> None:
        """Return once the run rests between two intervals."""
        self._hold(Pause())

    def play(self) -> None:
        """Let the run go on, and return at once."""
        with self._asking() as ask:
            ask(Steer(Play()))

    def wait(self, timeout_s: float | None = None) -> "LiveRun":
        """Return when the run has ended, and raise if it failed. A paused run ends only if someone lets it go on."""
        self._run.wait(timeout_s)
        return self

    def abort(self) -> None:
        """Stop at the next edge, and return then. `dgsim resume` can go on from there."""
        with self._asking() as ask:
            ask(Steer(Abort()))
        self._run.over.exception()

    def set_params(self, /, **params: Any) -> None:
        self._intervene(action="params", params=params)

    def set(self, ids: Any, /, **fields: Any) -> None:
        """Change an agent or several. Each field takes one value for all, or one for each."""
        self._intervene(action="set", agents=_listed(ids), fields=fields)

    def spawn(self, type: str | type, n: int = 1, /, **fields: Any) -> np.ndarray:
        """Add `n` agents, and return their ids."""
        entry = self._intervene(action="spawn", type=getattr(type, "__name__", type), count=n, fields=fields)
        return np.arange(n, dtype=np.int64) + (entry.first_id or 0)

    def remove(self, ids: Any, /) -> None:
        self._intervene(action="remove", agents=_listed(ids))

    def fire(self, label: str, to: Any = None, value: float = 0.0) -> None:
        """Run the handler that has this label, for the agents `to`, or else for all of its type."""
        self._intervene(action="fire", label=label, agents=None if to is None else _listed(to), value=value)

    def _begin(self, carry: Callable[[Watcher], object]) -> None:
        self._run = Background(carry)
        if self._run.here:
            self._remember(self._run.here.model)

    def _hold(self, command: Pause | Step) -> Standing:
        with self._asking() as ask:
            standing = hold(ask, command)
        if standing.status != "running":
            self.wait()
        return standing

    def _intervene(self, **parts: Any) -> Intervention:
        action = action_of(**parts)
        with self._asking() as ask:
            entry = intervene(ask, action)
        self._copy = None
        if entry.warning:
            warnings.warn(entry.warning, stacklevel=3)
        return entry

    @contextlib.contextmanager
    def _asking(self) -> Iterator[Ask]:
        if self._run.here:
            yield self._run.here.answer
        else:
            from dgsim.cluster.client import asking
            from dgsim.cluster.session import PATIENCE_S

            with asking(self._run.run_id, PATIENCE_S) as ask:
                yield ask

    def _open(self) -> RunFile:
        """A cluster hands the file back only at the end. Until then a copy is fetched whenever the run has changed."""
        if self._run.over.done() or self._run.here:
            return super()._open()
        from dgsim.cluster.client import fetch

        with self._asking() as ask:
            standing = ask(Inquire())
        if self._copy is None or self._copy[0] != standing or not standing.is_held:
            folder = tempfile.TemporaryDirectory(prefix="dgsim-")
            fetch(self._run.run_id, Path(folder.name, self.path.name))
            self._copy = standing, folder
        return RunFile.open(Path(self._copy[1].name, self.path.name))


def _listed(ids: Any) -> np.ndarray:
    """Whole floats pass, since a row of a DataFrame with mixed columns holds its id as one."""
    if (listed := np.ma.ravel(ids)).dtype == bool:
        raise InputError("An intervention takes ids, not a mask. Select them first, as in agents.id[mask].")
    if not len(listed):
        raise InputError("No agent was given, so nothing was changed.")
    return stored(Field("id", "int", "<i8"), listed, lambda _: "The intervention")
