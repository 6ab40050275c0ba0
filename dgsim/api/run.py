"""`dg.run`, and a stored run as Python users read it: its states, metrics and log as DataFrames."""

from __future__ import annotations

import numbers
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from dgsim.watcher import Watcher
from dgsim_shared.errors import Error, InputError
from dgsim_shared.modeling.links import joins_places
from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.versions import Manifest, Status, Version
from dgsim_stdb.reading import queries
from dgsim_stdb.reading.grouped_metrics import metrics_by
from dgsim_stdb.reading.readable import Dating, with_group_names, with_names
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import concatenate

if TYPE_CHECKING:
    import pandas as pd

    from dgsim.api.live_run import LiveRun
    from dgsim.api.notebook import Shown
    from dgsim.explaining.explanation import Explanation
    from dgsim.running.launch import AnyModel
    from dgsim_worker.rules.loaded_model import LoadedModel


class Run:
    """A run file, up to its last kept interval. Reading it never runs the model's code.

    The file is open only during a call, so there is nothing to close, and each call sees how far a run in progress
    has come. Get one from `run` or `open`.
    """

    def __init__(self, path: str | os.PathLike[str], _temporary: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        if _temporary:  # the file's whole folder is then deleted along with this object
            weakref.finalize(self, _delete_folder, self.path.parent, os.getpid())
        self._unstored: LoadedModel | None = None
        """A model that was defined outside any file, and so is known only to this process."""

    def __repr__(self) -> str:
        try:
            with self._open() as file:
                last = file.reached()
                return (
                    f"<Run of {file.spec().name!r}: {file.record().status} at interval {last.interval}, "
                    f"{sum(last.agents.values()):,} agents, in {self.path}>"
                )
        except Error as error:
            return f"<Run: {error}>"

    @property
    def status(self) -> Status:
        """One of "done", "stopped", "failed" and "running". A run that was killed still says "running"."""
        with self._open() as file:
            return file.record().status

    @property
    def intervals(self) -> int:
        """The last kept interval, which is how many have been run."""
        with self._open() as file:
            return file.reached().interval

    @property
    def seed(self) -> int:
        """The seed of its random numbers. If a fork changed it, the one of the last kept interval."""
        with self._open() as file:
            return file.spec(file.reached()).seed

    def params(self, at: int | None = None) -> dict[str, Any]:
        """The parameters that a kept interval, by default the last, was computed with, as JSON would hold them."""
        with self._open() as file:
            return dict(file.spec(_version(file, at)).params)

    def digest(self, at: int | None = None) -> str:
        """32 hex digits that stand for the whole state at a kept interval, by default the last."""
        with self._open() as file:
            return str(_version(file, at).digest)

    def agents(
        self,
        type: str | type,
        at: int | None = None,
        where: str | None = None,
        bbox: Sequence[float] | None = None,
        within: Any = None,
        geo: bool = False,
        *,
        readable: bool = False,
    ) -> pd.DataFrame:
        """The agents of a type and of those that extend it, by id, at a kept interval, by default the last.

        `where` is a condition such as "health == ILL". `bbox` is (west, south, east, north), edges included; west
        beyond east crosses the antimeridian. An enum comes back as its number, and a vector `q` as `q_0`, `q_1`, ...
        `within` is a shapely shape or a GeoDataFrame, outline included. With `geo`, the result is a GeoDataFrame.
        With `readable`, an enum comes back by name, and a model that has a start adds a `date` column.
        """
        with self._open() as file:
            spec = file.spec(version := _version(file, at))
            agent_type = spec.type(str(getattr(type, "__name__", type)))
            chosen = queries.Filter(spec, agent_type, where, bbox, within, version.interval)
            if geo and not (agent_type.spatial or joins_places(spec, agent_type)):
                raise InputError(f"{agent_type.name} has no position, so it can't be a GeoDataFrame. Drop geo=True.")
            table = queries.select_agents(file, manifest := file.manifest(version), chosen, agent_type.covers)
            if readable:
                moment = version.interval, version.interval * spec.dt
                table = Dating(file).dated(with_names(table, agent_type), moment)
            return _geo_frame(file, manifest, agent_type, table) if geo else _frame(table)

    def metrics(self, *, by: str | None = None, readable: bool = False) -> pd.DataFrame:
        """A row for every interval from 0, kept or not: `interval`, `time` and each metric.

        With `by`, a row for each value of that field too, and only the metrics that are grouped by it.
        """
        with self._open() as file:
            span = 0, file.reached().interval
            table = queries.metrics(file, *span) if by is None else metrics_by(file, by, *span)
            return _frame(Dating(file).dated(with_group_names(table, file.spec(), by)) if readable else table)

    def log(self, *, readable: bool = False) -> pd.DataFrame:
        """Every `ctx.log` record: `interval`, `time`, `kind`, `agent`, `to`, `value` and both agents' positions.

        `interval` and `time` are the `ctx.interval` and `ctx.time` of the call. So the effects of a record of
        interval 3 show in the state at 4, and `dg.Logged` counts it there.
        """
        with self._open() as file:
            table = concatenate(list(queries.log_parts(file, 0, file.reached().interval)))
            return _frame(Dating(file).dated(table, is_log=True) if readable else table)

    def track(self, agent_id: int, *, readable: bool = False) -> pd.DataFrame:
        """One agent's `interval`, `time` and fields, at each kept interval of its life."""
        with self._open() as file:
            kind, table = queries.track(file, _whole_number(agent_id, "An agent's id"))
            return _frame(Dating(file).dated(with_names(table, kind)) if readable else table)

    def layer(self, name: str) -> Any:
        """A stored layer: a GeoDataFrame of edges or polygons, a DataFrame, an array, or `(array, Affine, crs)`."""
        from dgsim.api.stored_layers import stored_layer

        with self._open() as file:
            return stored_layer(file, name)

    def plot(self, *metrics: str) -> Shown:
        """For a notebook: a chart of each named metric, or of all."""
        from dgsim.api import notebook

        with self._open() as file:
            return notebook.plot(file, metrics)

    def view(self, height: int = 600) -> Shown:
        """For a notebook: the viewer, which this process serves on loopback. Anywhere else it prints as its URL."""
        from dgsim.api import notebook

        return notebook.view(self.path, height, self)

    def _repr_html_(self) -> str | None:
        from dgsim.api import notebook

        try:
            with self._open() as file:
                return notebook.summary(file)
        except Error:
            return None  # the notebook then shows the `repr`, which says what is wrong

    def interventions(self) -> pd.DataFrame:
        """The journal, in order: `interval`, which is the last without it, `time`, `action` and a dict of `details`."""
        with self._open() as file:
            return _frame(queries.interventions(file))

    @overload
    def fork(self, *given: Any, paused: Literal[True], **options: Any) -> LiveRun: ...
    @overload
    def fork(
        self,
        at: int | None = None,
        params: Mapping[str, Any] | None = None,
        intervals: int | None = None,
        out: str | os.PathLike[str] | None = None,
        *,
        seed: int | None = None,
        paused: bool = False,
        threads: int | None = None,
        chunk_size: int | None = None,
        keep_every: int | None = None,
        compiled: bool | None = None,
        cluster: bool = False,
        force: bool = False,
    ) -> Run: ...
    def fork(  # type: ignore[misc]
        self,
        at: int | None = None,
        params: Mapping[str, Any] | None = None,
        intervals: int | None = None,
        out: str | os.PathLike[str] | None = None,
        *,
        seed: int | None = None,
        paused: bool = False,
        threads: int | None = None,
        chunk_size: int | None = None,
        keep_every: int | None = None,
        compiled: bool | None = None,
        cluster: bool = False,
        force: bool = False,
    ) -> Run:
        """Branch at any interval, by default the last, and return the finished branch. This runs the model's code.

        `intervals` is the interval to end at. The branch has this run's interventions from before `at`, and no others.
        It draws its random numbers from `seed` from there on. With `paused`, it is a `LiveRun` that waits at `at`.
        """
        from dgsim.api.live_run import LiveRun
        from dgsim.running.forking import fork_run
        from dgsim.running.launch import Execution

        child = (LiveRun if paused else Run)(*place_for(out))
        execution = Execution(intervals, keep_every, chunk_size, compiled, threads, cluster, paused=bool(paused))
        with self._open() as file:
            at = file.reached().interval if at is None else _whole_number(at, "An interval")
        carry = partial(
            fork_run, file.path, at, child.path, dict(params or {}), force, execution, loaded=self._unstored, seed=seed
        )
        if isinstance(child, LiveRun):
            child._begin(carry)
            child.pause()  # it may have to compute its way to `at`
        else:
            child._remember(carry(Watcher()))
        return child

    def explain(self, agent_id: int, at: int) -> Explanation:
        """Tell what an agent saw and did in the interval that began at `at`, and what was done to it.

        This computes the interval again, with the model's code. Print the result, or let a notebook show it.
        """
        from dgsim.running.local_explaining import explain_here

        agent_id, at = _whole_number(agent_id, "An agent's id"), _whole_number(at, "An interval")
        with self._open() as file:
            return explain_here(file, agent_id, at, Watcher(), self._unstored)

    def _open(self) -> RunFile:
        return RunFile.open(self.path)

    def _remember(self, model: LoadedModel) -> None:
        self._unstored = None if model.spec.source else model


def run(
    model: AnyModel,
    intervals: int | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    chunk_size: int | None = None,
    keep_every: int = 1,
    compiled: bool = True,
    cluster: bool = False,
    force: bool = False,
    setup: Callable[..., object] | None = None,
    only: Iterable[str | Callable[..., object]] | None = None,
) -> Run:
    """Run a model, given as a `Model`, the path of its file or a bundled name, and return the finished run.

    Without `out`, the run is in a temporary file that lasts as long as the returned object. To test a rule,
    `setup` takes the place of the model's own, and `only` lists the rules that run, as functions or names.
    """
    from dgsim.running.launch import Execution, start_run

    stored, execution = Run(*place_for(out)), Execution(intervals, keep_every, chunk_size, compiled, threads, cluster)
    given = dict(params or {})
    stored._remember(start_run(model, stored.path, given, seed, force, execution, Watcher(), setup=setup, only=only))
    return stored


def place_for(out: str | os.PathLike[str] | None) -> tuple[Path, bool]:
    """The file of a run that Python starts, and whether it is temporary."""
    from dgsim_shared.modeling.model_source import loading

    if loading.get():
        raise InputError('This file starts a run whenever it is loaded. Put that under `if __name__ == "__main__":`.')
    return (Path(tempfile.mkdtemp(prefix="dgsim-"), "run.dgsim"), True) if out is None else (Path(out), False)


def open_run(path: str | os.PathLike[str]) -> Run:
    """Read a run file, even while its run goes on. This never runs code from the file."""
    run = Run(path)
    with RunFile.open(run.path) as file:
        file.reached()
    return run


def _version(file: RunFile, at: int | None) -> Version:
    return file.reached() if at is None else file.kept(_whole_number(at, "An interval"))


def _whole_number(value: Any, what: str) -> int:
    """Whole floats pass, since a row of a DataFrame with mixed columns holds its ids as floats."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or value % 1 != 0:
        raise InputError(f"{what} is a whole number, not {value!r}.")
    return int(value)


def _frame(table: Table) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(table)


def _geo_frame(file: RunFile, manifest: Manifest, kind: AgentType, table: Table) -> pd.DataFrame:
    import geopandas

    from dgsim_stdb.reading.agent_shapes import AgentShapes

    name, crs = queries.free_name("geometry", table), "EPSG:4326" if file.spec().space.on_earth else None
    shapes = geopandas.array.from_shapely(AgentShapes(file, kind.covers).of(kind.name, table, manifest))
    return geopandas.GeoDataFrame(table | {name: shapes}, geometry=name, crs=crs)


def _delete_folder(folder: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child has a copy of the Run, but the parent may still need the file
        shutil.rmtree(folder, ignore_errors=True)
