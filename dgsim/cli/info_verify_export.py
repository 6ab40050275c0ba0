"""`dgsim info`, `verify` and `export`: the commands that read a run. Only `verify --recompute` runs its code."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dgsim.cli.flags import Json, RunArgument
from dgsim.cli.run_paths import opened
from dgsim.terminal.printing import counted, note, show
from dgsim_shared.errors import InputError, RunError


def info(run: RunArgument, as_json: Json = False) -> None:
    """Describe a run, even while it goes on."""
    from dgsim.terminal import run_reports
    from dgsim_stdb.reading.summary import summarize

    with opened(run) as file:
        show(run_reports.as_json(summarize(file, run)) if as_json else run_reports.description(file, run))


def verify(
    run: RunArgument,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Also repeat the run, with the model's code stored in the file.")
    ] = False,
) -> None:
    """Check a run file's checksums and digests.

    The exit status is 0 for a sound file, 1 if faults are found, and 2 if it can't be read as a run file at all.
    """
    from dgsim.terminal.progress_bar import Bar
    from dgsim_stdb.runfile.verify import find_faults

    with opened(run) as file:
        last = file.reached()
        with Bar("verifying") as bar:
            faults = find_faults(file, bar.interval)
        if faults:
            raise RunError("\n  ".join([f"{run} is damaged.", *faults]))
        kept = counted(len(file.kept_intervals()), "kept state")
        show(f"{run} is sound: intervals 0 to {last.interval}, {kept}, last digest {last.digest}.")
        if recompute:
            from dgsim.running.recomputing import recompute_run

            note(f"Recomputing {run}. This runs the model's code stored in the file.")
            with Bar("recomputing") as bar:
                recompute_run(file, bar)
            entries = counted(file.journal_length(), "intervention")
            show(f"Recomputed from interval 0 with {entries}: every digest and metric is the same.")


def export(
    run: RunArgument,
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="The file to write: .csv, .parquet, .geojson, .gpkg or .tif.")
    ],
    what: Annotated[Literal["agents", "tracks", "metrics", "log"], typer.Option(help="The table to write.")] = "agents",
    type_name: Annotated[
        str | None, typer.Option("--type", metavar="T", help="Only this agent type, and those that extend it.")
    ] = None,
    at: Annotated[int | None, typer.Option(metavar="N", help="Only this interval.")] = None,
    first: Annotated[int | None, typer.Option("--from", metavar="A", help="Every interval from this one.")] = None,
    last: Annotated[int | None, typer.Option("--to", metavar="B", help="Every interval up to this one.")] = None,
    where: Annotated[str | None, typer.Option(metavar="EXPR", help='Only rows that meet this: "health < 50".')] = None,
    bbox: Annotated[
        str | None, typer.Option(metavar="W,S,E,N", help="Only rows whose position is in this box.")
    ] = None,
    readable: Annotated[
        bool, typer.Option("--readable", help="Write enums by name, and a date beside each time.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite OUT.")] = False,
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="With --what metrics: those that are grouped by this field.")
    ] = None,
) -> None:
    """Write agents, tracks, metrics or log, as a table or for GIS.

    Unless told otherwise: the agents of every type at the last interval, or any other table for the whole run.
    """
    from dgsim.terminal.progress_bar import Bar
    from dgsim_stdb.export import selection as exporting

    if at is not None:
        if first is not None or last is not None:
            raise InputError("Give either --at, or --from and --to.")
        first = last = at
    box = None if bbox is None else _numbers(bbox)
    selection = exporting.Selection(what, type_name, first, last, where, box, by, readable)
    with opened(run) as file, Bar("exporting") as bar:
        rows = exporting.export(file, out, selection, force, bar.interval)
    show(f"Wrote {counted(rows, 'row')} to {out}.")


def _numbers(bbox: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, bbox.split(",")))
    except ValueError:
        raise InputError(f"--bbox takes four numbers, WEST,SOUTH,EAST,NORTH, not {bbox!r}.") from None
