"""`dgsim status`, `pause`, `play`, `step` and `abort`: watching and steering a cluster's runs."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dgsim.cli.locating import is_on_cluster
from dgsim.cli.printing import aligned, show
from dgsim.cli.reading import Json
from dgsim_shared import steering
from dgsim_shared.errors import InputError

if TYPE_CHECKING:
    from dgsim.cluster.status import Run, Status

Chosen = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id or its file.  [default: the one that is under way]")
]


def register(app: typer.Typer) -> None:
    for command in (status, pause, play, step, abort):
        app.command()(command)


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Show it again and again, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Show a cluster's runs, workers and queues."""
    import msgspec
    from rich.console import Console

    from dgsim.cluster.status import take_status
    from dgsim_shared.settings import load_settings

    settings = load_settings()
    while True:
        taken = take_status(settings)
        if watch and not as_json and sys.stdout.isatty():
            Console().clear()
        show(msgspec.json.encode(taken).decode() if as_json else _report(taken) + "\n" * watch)
        if not watch:
            return


def pause(run: Chosen = None) -> None:
    """Hold a cluster's run at the end of its interval."""
    _steer(run, steering.Pause(), "pauses")


def play(run: Chosen = None) -> None:
    """Let a paused run go on."""
    _steer(run, steering.Play(), "goes on")


def step(run: Chosen = None) -> None:
    """Let a cluster's run do one more interval, and pause."""
    _steer(run, steering.Step(), "does one more interval")


def abort(run: Chosen = None) -> None:
    """Stop a cluster's run at the end of its interval. `dgsim resume` can go on with it."""
    _steer(run, steering.Abort(), "stops")


def _steer(run: str | None, command: steering.Command, outcome: str) -> None:
    from dgsim.cluster.client import steer

    run_id = _run_id(run)
    standing = steer(run_id, command)
    if standing.status != "running":
        raise InputError(f"Run {run_id} is not under way: it is {standing.status}, at interval {standing.interval}.")
    show(f"Run {run_id}, at interval {standing.interval}, {outcome}.")


def _run_id(run: str | None) -> str:
    from dgsim.cluster.status import take_status
    from dgsim_shared.settings import load_settings
    from dgsim_stdb.runfile import RunFile

    if run is None:
        runs = take_status(load_settings()).runs
        if len(runs) != 1:
            listed = "".join(f"\n  {each.id}  {each.model}" for each in runs)
            raise InputError(f"Name one of the runs that are under way:{listed}" if runs else "No run is under way.")
        return runs[0].id
    if is_on_cluster(run):
        return run
    with RunFile.open(Path(run)) as file:
        return file.record().id


def _report(status: Status) -> str:
    runs = [
        (r.id, r.model, r.status, f"{r.interval:,} of {r.until:,}", *map(str, _counts(r)), _time_spent(r))
        for r in status.runs
    ]
    workers = [
        (w.name, f"{w.in_flight} of {w.threads}", f"{w.load:.0%}", f"{w.tasks_per_second:,.1f}", f"{w.tasks:,}")
        for w in status.workers
    ]
    queues = [(queue.name, *map(str, (queue.depth, queue.in_flight, queue.consumers))) for queue in status.queues]
    services = [(each.service, each.name + " (standing by)" * each.standby) for each in status.services]
    if (used := status.store.used_bytes) is not None:
        limit = f" of {status.store.limit_bytes / 2**20:,.0f}" if status.store.limit_bytes else ""
        services.append(("redis", f"{used / 2**20:,.0f}{limit} MiB in use"))
    tables: dict[tuple[str, ...], Sequence[Sequence[str]]] = {
        ("RUN", "MODEL", "STATUS", "INTERVAL", "UNARCHIVED", "QUEUED", "IN FLIGHT", "RETRIES", "AN INTERVAL"): runs,
        ("WORKER", "BUSY", "LOAD", "TASKS/S", "TASKS"): workers,
        ("QUEUE", "DEPTH", "IN FLIGHT", "CONSUMERS"): queues,
        ("SERVICE", ""): services,
    }
    parts = [aligned([heading, *rows]) for heading, rows in tables.items() if rows]
    notes = [f"Run {run.id}: {run.waiting}" for run in status.runs if run.waiting] + status.problems
    return "\n\n".join(filter(None, ["" if runs else "No run is under way.", *parts, "\n".join(notes)]))


def _counts(run: Run) -> tuple[int, ...]:
    return run.archive_lag, run.tasks_waiting, run.tasks_in_flight, run.retries


def _time_spent(run: Run) -> str:
    if not (total := sum(run.seconds.values())):
        return ""
    shares = [f"{part} {seconds / total:.0%}" for part, seconds in run.seconds.items() if seconds >= total / 100]
    return f"{total:.3g} s: {', '.join(shares)}"
