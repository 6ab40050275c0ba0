"""`dgsim pause`, `play`, `step`, `abort` and `set`: steering a run that is under way, here or on a cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dgsim.cli.flags import RunArgument, values_of
from dgsim.cli.run_paths import is_on_cluster
from dgsim.terminal.printing import note, show
from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records import steering

if TYPE_CHECKING:
    from dgsim.steering.requests import Ask

Chosen = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run's file or its id.  [default: the cluster's one run that is under way]"),
]


def register(app: typer.Typer) -> None:
    for command in (pause, play, step, abort):
        app.command()(command)
    app.command("set")(intervene)


def pause(run: Chosen = None) -> None:
    """Hold a run at the end of its interval."""
    _steer(run, steering.Pause(), "pauses")


def play(run: Chosen = None) -> None:
    """Let a paused run go on."""
    _steer(run, steering.Play(), "goes on")


def step(
    run: Chosen = None,
    count: Annotated[int, typer.Option(min=1, max=2**32, metavar="N", help="How many intervals.")] = 1,
) -> None:
    """Let a run do one more interval, and pause."""
    _steer(run, steering.Step(count), "does one more interval" if count == 1 else f"does {count:,} more intervals")


def abort(run: Chosen = None) -> None:
    """Stop a run at the end of its interval. `dgsim resume` can go on with it."""
    _steer(run, steering.Abort(), "stops")


def intervene(
    run: RunArgument,
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE]...", help="Parameters or, with --agent or --spawn, fields."),
    ] = None,
    agents: Annotated[
        list[int] | None, typer.Option("--agent", metavar="ID", help="The agent to act on. May be repeated.")
    ] = None,
    spawn: Annotated[str | None, typer.Option(metavar="TYPE", help="Add agents of this type.")] = None,
    count: Annotated[int | None, typer.Option(metavar="N", help="How many --spawn adds.  [default: 1]")] = None,
    remove: Annotated[list[int] | None, typer.Option(metavar="ID", help="Remove this agent. May be repeated.")] = None,
    fire: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Fire this action, for --agent or else for all of its type.")
    ] = None,
    value: Annotated[float | None, typer.Option(metavar="X", help="The ctx.value of --fire.  [default: 0]")] = None,
) -> None:
    """Change a run's parameters or agents, or fire an action.

    The run may be under way or paused. The change takes effect at the next edge between two intervals, and is in the
    run's journal when this command ends.
    """
    from dgsim.steering import requests
    from dgsim.terminal.run_reports import in_words
    from dgsim_shared.records.interventions import action_of

    values = values_of(settings)
    flags = {"NAME=VALUE": values, "--agent": agents, "--spawn": spawn, "--remove": remove, "--fire": fire}
    given = {flag for flag, is_given in flags.items() if is_given}
    given |= {flag for flag, number in (("--count", count), ("--value", value)) if number is not None}
    parts: dict[str, Any]
    if given == {"NAME=VALUE"}:
        parts = {"action": "params", "params": values}
    elif given == {"NAME=VALUE", "--agent"}:
        parts = {"action": "set", "agents": agents, "fields": values}
    elif given == {"--remove"}:
        parts = {"action": "remove", "agents": remove}
    elif given - {"NAME=VALUE", "--count"} == {"--spawn"}:
        parts = {"action": "spawn", "type": spawn, "count": 1 if count is None else count, "fields": values}
    elif given - {"--agent", "--value"} == {"--fire"}:
        parts = {"action": "fire", "label": fire, "agents": agents or None, "value": value or 0.0}
    else:
        raise InputError(
            "Give one of: NAME=VALUE; --agent ID FIELD=VALUE; --spawn TYPE [--count N] [FIELD=VALUE]; --remove ID; "
            "--fire LABEL [--agent ID] [--value X]."
        )
    action = action_of(**parts)
    with _reaching(run) as (_, ask):
        entry = requests.intervene(ask, action)
    if entry.warning:
        note(f"Warning: {entry.warning}")
    show(f"At interval {entry.interval}: {in_words(entry, values)}.")


def _steer(run: str | None, command: steering.Command, outcome: str) -> None:
    from dgsim_shared.cluster.messages import Steer

    with _reaching(run) as (run_id, ask):
        standing = ask(Steer(command))
    name = run or run_id
    if standing.status != "running":
        raise InputError(f"Run {name} is not under way: it is {standing.status}, at interval {standing.interval}.")
    show(f"Run {name}, at interval {standing.interval}, {outcome}.")


@contextlib.contextmanager
def _reaching(run: str | None) -> Iterator[tuple[str, Ask]]:
    """The run's id, and a way to ask whoever carries it out."""
    from dgsim.cluster.client import asking
    from dgsim.steering import inbox
    from dgsim_shared.cluster.messages import Asking, Propose, Standing
    from dgsim_shared.records.interventions import Verdict
    from dgsim_stdb.runfile.file import RunFile

    run_id = run or _only_run()
    if not is_on_cluster(run_id):
        with RunFile.open(path := Path(run_id)) as file:
            record = file.record()

        def ask_here(question: Asking) -> Standing | Verdict:
            try:
                return inbox.ask(path, question)
            except inbox.UnansweredError:
                with RunFile.open(path) as file:  # the run may have ended, or died, just after it took the proposal
                    if isinstance(question, Propose) and (entry := file.intervention(question.proposal.id)):
                        return entry
                    if (ended := file.record()).status != "running":
                        return Standing(ended.status, file.reached().interval, ended.options.until)
                raise

        run_id = record.id
        if record.signature is None or record.status != "running":
            yield run_id, ask_here
            return
    with asking(run_id) as ask:
        yield run_id, ask


def _only_run() -> str:
    from dgsim.cluster.status import take_status
    from dgsim_shared.cluster.settings import load_settings

    if not (status := take_status(load_settings())).knows_runs and status.problems:
        raise RunError("\n".join(status.problems))
    if len(runs := status.runs) != 1:
        listed = "".join(f"\n  {each.id}  {each.model}" for each in runs)
        raise InputError(f"Name one of the runs that are under way:{listed}" if runs else "No run is under way.")
    return runs[0].id
