"""`dgsim fit` and `dgsim sensitivity`: their flags, and what they report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dgsim.cli import flags

if TYPE_CHECKING:
    import pandas as pd

    from dgsim.cli.sweep_console import SweepConsole
    from dgsim.studies.study import Request

Vary = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUES", help="A parameter's range LOW:HIGH, or its choices A,B,C. May be repeated."),
]
Seeds = Annotated[int, typer.Option(metavar="N", help="Runs of each point, which are averaged.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The first seed, which also draws the points.")]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The picture to write: .png, .pdf or .svg.  [default: as TABLE, in .png]"),
]


def fit(
    model: flags.ModelArgument,
    out: flags.Table,
    vary: Vary = None,
    observed: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="The data: a column interval, time or date, and columns named as metrics."),
    ] = None,
    loss: Annotated[
        str | None, typer.Option(metavar="FORMULA", help='What to make small instead, as in "abs(sick.max() - 300)".')
    ] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="FORMULA", help='Which runs count, as in "sick.max() >= 20".')
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="optimize|abc", help="Find the best values, or a posterior.")
    ] = "optimize",
    budget: Annotated[int, typer.Option(metavar="N", help="The most runs to make.")] = 1000,
    seeds: Seeds = 1,
    seed: Seed = 0,
    intervals: flags.EachRunsEnd = None,
    settings: flags.Fixed = None,
    scenario: flags.FixedFile = None,
    plot: Plot = None,
    jobs: flags.Jobs = None,
    threads: flags.Threads = None,
    compiled: flags.Compile = None,
    cluster: flags.Cluster = False,
    as_json: flags.Json = False,
    force: flags.Anew = False,
) -> None:
    """Find the parameters with which a model comes closest to data.

    It writes a row for each run, and a picture. If it is interrupted, the same command goes on with it.
    """
    from dgsim.cli.sweep_console import SweepConsole
    from dgsim.running.launch import Execution
    from dgsim.studies.fitting import Aim, fitted
    from dgsim.studies.study import Request
    from dgsim.sweeps.sweeping import path_of

    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    given = model, flags.varied(vary), seeds, seed, flags.values_of(settings), execution
    request = Request(*given, path_of(out), jobs, force, scenario, path_of(plot))
    with (console := SweepConsole("fitting", as_json)):
        found = fitted(request, Aim(observed, loss, accept, method, budget), console)
    summary = {"params": found.params, "loss": found.loss, "ranges_90": found._intervals() or None}
    _report(console, repr(found), summary, request, found.table)


def sensitivity(
    model: flags.ModelArgument,
    out: flags.Table,
    metric: Annotated[
        str, typer.Option(metavar="NAME|FORMULA", help='A metric, for its final value, or such as "sick.max()".')
    ],
    vary: Vary = None,
    method: Annotated[
        str, typer.Option(metavar="sobol|morris", help="Share out the variance, or rank by fewer runs.")
    ] = "sobol",
    samples: Annotated[
        int, typer.Option(metavar="N", help="Each takes a run for each parameter, and one or two more.")
    ] = 256,
    seeds: Seeds = 1,
    seed: Seed = 0,
    intervals: flags.EachRunsEnd = None,
    settings: flags.Fixed = None,
    scenario: flags.FixedFile = None,
    plot: Plot = None,
    runs: Annotated[Path | None, typer.Option(metavar="TABLE", help="Also write a row for each run.")] = None,
    jobs: flags.Jobs = None,
    threads: flags.Threads = None,
    compiled: flags.Compile = None,
    cluster: flags.Cluster = False,
    as_json: flags.Json = False,
    force: flags.Anew = False,
) -> None:
    """Tell how much each parameter matters to a metric.

    It writes a row for each parameter, and a picture. If it is interrupted, the same command goes on with it.
    """
    from dgsim.cli.sweep_console import SweepConsole
    from dgsim.running.launch import Execution
    from dgsim.studies.sensitivity import analyzed
    from dgsim.studies.study import Request
    from dgsim.sweeps.sweeping import path_of

    execution = Execution(until=intervals, compiled=compiled, threads=threads, cluster=cluster)
    given = model, flags.varied(vary), seeds, seed, flags.values_of(settings), execution
    request = Request(*given, path_of(out), jobs, force, scenario, path_of(plot))
    with (console := SweepConsole("sampling", as_json)):
        found = analyzed(request, metric, method, samples, console, path_of(runs))
    text = found.to_string(float_format="{:.4g}".format, index_names=False)
    _report(console, text, {"indices": found.to_dict("index")}, request, found.runs)


def _report(
    console: "SweepConsole", text: str, summary: Mapping[str, object], request: "Request", runs: "pd.DataFrame"
) -> None:
    written = {"table": str(request.out), "picture": str(request.picture_file) if request.picture_file else None}
    errors = runs.iloc[:, -1]  # whatever its name has had to become
    console.report(
        f"{text}\nWrote {' and '.join(filter(None, written.values()))}.",
        {**summary, **written, "runs": len(runs), "failed": int(errors.count())},
    )
