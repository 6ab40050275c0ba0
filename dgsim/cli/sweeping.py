"""`dgsim sweep`: its flags, and how it ends."""

from pathlib import Path
from typing import Annotated

import typer

from dgsim.cli import flags
from dgsim.terminal.printing import counted
from dgsim_shared.errors import InputError, RunError


def sweep(
    model: flags.ModelArgument,
    out: flags.Table,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A parameter's values: A,B,C, or LOW:HIGH:STEP, or LOW:HIGH to sample. May be repeated.",
        ),
    ] = None,
    design: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="In place of --vary: a table with a row for each combination.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Replicates of each combination.")] = 1,
    seed: Annotated[int, typer.Option(metavar="S", help="The first seed, which also draws the samples.")] = 0,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Points to draw from the ranges.")] = None,
    method: Annotated[str, typer.Option(metavar="lhs|sobol", help="Draw by Latin hypercube, or by Sobol.")] = "lhs",
    intervals: flags.EachRunsEnd = None,
    settings: flags.Fixed = None,
    scenario: flags.FixedFile = None,
    series: Annotated[bool, typer.Option("--series", help="Write a row for each interval of each run.")] = False,
    keep: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep each run's file in this folder.")] = None,
    keep_every: Annotated[
        int | None, typer.Option(metavar="K", help="In those files, keep the state of only every K-th interval.")
    ] = None,
    jobs: flags.Jobs = None,
    threads: flags.Threads = None,
    compiled: flags.Compile = None,
    cluster: flags.Cluster = False,
    as_json: flags.Json = False,
    force: flags.Anew = False,
) -> None:
    """Run a model many times, and write a row for each run.

    If the sweep is interrupted, the same command goes on with it.
    """
    from dgsim.cli.sweep_console import SweepConsole
    from dgsim.running.launch import Execution
    from dgsim.sweeps.design import Design
    from dgsim.sweeps.plan import Plan
    from dgsim.sweeps.results import Results
    from dgsim.sweeps.sweeping import StoppedError, failures, path_of, swept

    if design and vary:
        raise InputError("--design lists the combinations itself. Drop --vary, and add its column to the table.")
    console = SweepConsole("sweeping", as_json)
    execution = Execution(intervals, keep_every, compiled=compiled, threads=threads, cluster=cluster)
    plan = Plan(model, flags.values_of(settings), scenario, execution, Results(series, None, path_of(keep)))
    plan.add_design(Design(design or flags.varied(vary), samples, method, seeds, seed))
    with console, swept(plan, out.expanduser(), jobs, force, console) as journal:
        ended, failed, trouble = len(journal.ended()), len(journal.failed()), failures(plan, journal)
        if ended < len(plan.trials):
            raise StoppedError(ended, len(plan.trials))
    console.report(f"{out}: {counted(ended, 'run')}", {"table": str(out), "runs": ended, "failed": failed})
    if trouble:
        raise RunError(trouble)
