"""`dgsim sweep`: its flags, and how it ends."""

from pathlib import Path
from typing import Annotated

import typer

from dgsim.cli.flags import Cluster, Compile, ModelArgument, Threads, values_of
from dgsim.terminal.printing import counted, note, show
from dgsim_shared.errors import InputError, RunError


def sweep(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="TABLE", help="The table to write: a .csv or .parquet file.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A parameter's values: A,B,C, or LOW:HIGH:STEP, or LOW:HIGH to sample. May be repeated.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Replicates of each combination.")] = 1,
    seed: Annotated[int, typer.Option(metavar="S", help="The first seed, which also draws the samples.")] = 0,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Points to draw from the ranges.")] = None,
    method: Annotated[str, typer.Option(metavar="lhs|sobol", help="Draw by Latin hypercube, or by Sobol.")] = "lhs",
    intervals: Annotated[
        int | None, typer.Option(metavar="N", help="The interval to end each run at.  [default: the model's]")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Fix a parameter. May be repeated.")
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of parameters. --set and --vary override it.")
    ] = None,
    series: Annotated[bool, typer.Option("--series", help="Write a row for each interval of each run.")] = False,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Runs at once.  [default: one a thread, or 8 on a cluster]")
    ] = None,
    threads: Threads = None,
    compiled: Compile = None,
    cluster: Cluster = False,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite TABLE, or an interrupted sweep to it that differs from this one.")
    ] = False,
) -> None:
    """Run a model many times, and write a row for each run.

    If the sweep is interrupted, the same command goes on with it.
    """
    from dgsim.cli.interrupts import Interrupts
    from dgsim.running.launch import Execution
    from dgsim.sweeps.design import Design
    from dgsim.sweeps.plan import Plan
    from dgsim.sweeps.sweeping import failures, swept
    from dgsim.terminal.progress_bar import Bar

    class SweepConsole(Bar):
        def wants_stop(self) -> bool:
            return interrupts.exit_status is not None

    design = Design(_varied(vary or []), samples, method, seeds, seed)
    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    plan = Plan(model, design, values_of(settings), scenario, execution, series)
    console = SweepConsole("sweeping", "run")
    interrupts = Interrupts(console.close)
    with console, swept(plan, out.expanduser(), jobs, force, console) as journal:
        ended, trouble = len(journal.ended()), failures(plan, journal)
    if ended < len(plan.trials):
        note(f"Stopped after {ended:,} of {len(plan.trials):,} runs. The same command goes on from there.")
        raise typer.Exit(interrupts.exit_status or 1)
    show(f"{out}: {counted(ended, 'run')}")
    if trouble:
        raise RunError(trouble)


def _varied(flags: list[str]) -> dict[str, str]:
    varied: dict[str, str] = {}
    for flag in flags:
        name, equals, values = (part.strip() for part in flag.partition("="))
        if not (name and equals):
            raise InputError(f"--vary takes NAME=A,B,C, with no spaces, not {flag!r}.")
        if name in varied:
            raise InputError(f"--vary names {name} twice. List all its values at once: --vary {name}=A,B,C.")
        varied[name] = values
    return varied
