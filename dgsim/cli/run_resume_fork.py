"""`dgsim run`, `resume` and `fork`: their flags."""

from pathlib import Path
from typing import Annotated

import typer

from dgsim.cli.flags import Cluster, Compile, Json, ModelArgument, NoBrowser, Port, RunArgument, Threads, values_of
from dgsim.cli.run_paths import claim_name, download, is_on_cluster, opened, release_name
from dgsim.terminal.printing import counted, note

ChunkSize = Annotated[int | None, typer.Option(metavar="N", help="Fix the number of agents in a chunk and in a task.")]
KeepEvery = Annotated[
    int | None, typer.Option(metavar="K", help="Keep the state of only every K-th interval, and of the first and last.")
]
Watch = Annotated[bool, typer.Option("--watch", help="Show the run in the browser, and steer it from there.")]
Pace = Annotated[float | None, typer.Option(metavar="R", help="At most R intervals a second, for watching.")]
Paused = Annotated[bool, typer.Option("--paused", help="Wait for the page's Resume, or `dgsim play` or `step`.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
]
Profile = Annotated[bool, typer.Option("--profile", help="Say where the time went, by behaviour and by part.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the file that --out names.")]


def run(
    model: ModelArgument,
    intervals: Annotated[
        int | None, typer.Option(metavar="N", help="The interval to end at.  [default: the model's]")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The seed of all random numbers.")] = 0,
    settings: Settings = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of parameters. --set overrides it.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The run file to write.  [default: MODEL.dgsim, or MODEL-2.dgsim, ...]"),
    ] = None,
    threads: Threads = None,
    chunk_size: ChunkSize = None,
    keep_every: KeepEvery = None,
    compiled: Compile = None,
    cluster: Cluster = False,
    watch: Watch = False,
    port: Port = None,
    no_browser: NoBrowser = False,
    pace: Pace = None,
    paused: Paused = False,
    as_json: Json = False,
    profile: Profile = False,
    force: Force = False,
) -> None:
    """Run a model, and store the run in a file.

    Ctrl-C stops at the end of an interval, and `dgsim resume` goes on from there.
    """
    from dgsim.cli.run_console import RunConsole
    from dgsim.cli.watch_flag import screen_for
    from dgsim.running.launch import Execution, start_run

    params = values_of(settings)
    execution = Execution(intervals, keep_every, chunk_size, compiled, threads, cluster, pace, paused)
    with screen_for(watch, port, no_browser, cluster) as screen:
        path = out or claim_name(Path(model).stem or "run")
        with RunConsole(path, execution, as_json, profile, screen, is_claimed=out is None) as console:
            start_run(model, path, params, seed, force or out is None, execution, console, scenario)


def resume(
    run: RunArgument,
    intervals: Annotated[
        int | None, typer.Option(metavar="N", help="The interval to end at.  [default: the run's]")
    ] = None,
    threads: Threads = None,
    chunk_size: ChunkSize = None,
    keep_every: KeepEvery = None,
    compiled: Compile = None,
    cluster: Cluster = False,
    watch: Watch = False,
    port: Port = None,
    no_browser: NoBrowser = False,
    pace: Pace = None,
    paused: Paused = False,
    as_json: Json = False,
    profile: Profile = False,
) -> None:
    """Go on from a run's last kept interval.

    This runs the model's code that is stored in the file, so resume only files that you trust. The run keeps its
    --chunk-size, --keep-every and --no-compile unless you give others.
    """
    from dgsim.cli.run_console import RunConsole
    from dgsim.cli.watch_flag import screen_for
    from dgsim.running.launch import Execution, resume_run
    from dgsim_stdb.runfile.file import RunFile

    path = Path(run)
    if is_on_cluster(run):
        path = claim_name(run)
        release_name(path)
        download(run, path)
    with RunFile.open(path) as file:
        note(f"Resuming {path} from interval {file.reached().interval}. This runs the model's code stored in the file.")
    execution = Execution(intervals, keep_every, chunk_size, compiled, threads, cluster, pace, paused)
    with (
        screen_for(watch, port, no_browser, cluster) as screen,
        RunConsole(path, execution, as_json, profile, screen) as console,
    ):
        resume_run(path, execution, console)


def fork(
    run: RunArgument,
    at: Annotated[int | None, typer.Option(metavar="N", help="The interval to branch at.  [default: the last]")] = None,
    settings: Settings = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Another seed, from --at on.  [default: the parent's]")
    ] = None,
    intervals: Annotated[
        int | None, typer.Option(metavar="N", help="The interval to end at.  [default: the parent's]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN2", help="The run file to write.  [default: RUN-at-N.dgsim]")
    ] = None,
    threads: Threads = None,
    chunk_size: ChunkSize = None,
    keep_every: KeepEvery = None,
    compiled: Compile = None,
    cluster: Cluster = False,
    watch: Watch = False,
    port: Port = None,
    no_browser: NoBrowser = False,
    pace: Pace = None,
    paused: Paused = False,
    as_json: Json = False,
    profile: Profile = False,
    force: Force = False,
) -> None:
    """Branch a run at any interval, into a file of its own.

    This runs the model's code that is stored in the file, so fork only files that you trust. The branch has the
    parent's interventions from before --at, and no later ones.
    """
    from dgsim.cli.run_console import RunConsole
    from dgsim.cli.watch_flag import screen_for
    from dgsim.running.forking import fork_run
    from dgsim.running.launch import Execution
    from dgsim_stdb.reading.summary import met_stop

    params = values_of(settings)
    execution = Execution(intervals, keep_every, chunk_size, compiled, threads, cluster, pace, paused)
    with opened(run) as parent, screen_for(watch, port, no_browser, cluster) as screen:
        at = parent.reached().interval if at is None else at
        note(f"Forking {run} at interval {at}. This runs the model's code stored in the file.")
        if later := sum(entry.interval >= at for entry in parent.journal()):
            note(f"The fork leaves out {counted(later, 'later intervention')}.")
        if at == (last := parent.reached()).interval and (stop := met_stop(parent, last)):
            note(f"The run ended here, as {stop}. While that holds the fork ends too, so choose an earlier --at.")
        parent.close()  # its run may be going on, and can't tidy up while anyone has the file open
        path = out or claim_name(f"{Path(run).stem}-at-{at}")
        with RunConsole(path, execution, as_json, profile, screen, is_claimed=out is None) as console:
            fork_run(parent.path, at, path, params, force or out is None, execution, console, seed=seed)
