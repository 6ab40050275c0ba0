"""`dgsim status`: a cluster's runs, workers and queues."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from dgsim.cli.flags import Json
from dgsim.terminal.printing import aligned, show

if TYPE_CHECKING:
    from dgsim.cluster.status import Run, Status


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Show it again and again, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Show a cluster's runs, workers and queues."""
    import msgspec
    from rich.console import Console

    from dgsim.cluster.status import take_status
    from dgsim_shared.cluster.settings import load_settings

    settings = load_settings()
    while True:
        taken = take_status(settings)
        if watch and not as_json and sys.stdout.isatty():
            Console().clear()
        show(msgspec.json.encode(taken).decode() if as_json else _report(taken) + "\n" * watch)
        if not watch:
            return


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
    notes = [f"Run {run.id}: {run.waiting}" for run in status.runs if run.waiting]
    for run in (run for run in status.runs if run.long_calls):
        notes += [f"Run {run.id}: {call}" for call in run.long_calls]
        notes.append(f"If that never ends, `dgsim abort {run.id}` stops the run and frees its workers.")
    notes += status.problems
    return "\n\n".join(
        filter(None, ["No run is under way." * (status.knows_runs and not runs), *parts, "\n".join(notes)])
    )


def _counts(run: Run) -> tuple[int, ...]:
    return run.archive_lag, run.tasks_waiting, run.tasks_in_flight, run.retries


def _time_spent(run: Run) -> str:
    if not (total := sum(run.seconds.values())):
        return ""
    shares = [f"{part} {seconds / total:.0%}" for part, seconds in run.seconds.items() if seconds >= total / 100]
    return f"{total:.3g} s: {', '.join(shares)}"
