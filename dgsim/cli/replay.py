"""`dgsim replay`, and what every command that shows a run in the browser shares."""

import contextlib
import threading
import time
import webbrowser
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from dgsim.cli.flags import NoBrowser, Port
from dgsim.cli.run_paths import opened
from dgsim.terminal.printing import note
from dgsim_shared.errors import Error

RunArguments = Annotated[
    list[str],
    typer.Argument(
        metavar="RUN...",
        help="Run files, or ids of runs on the cluster. The first is opened, compared with the second.",
    ),
]


def replay(
    runs: RunArguments,
    port: Port = None,
    no_browser: NoBrowser = False,
    allow_fork: Annotated[
        bool,
        typer.Option(
            "--allow-fork", help="Let the page fork and explain, which run the model's code stored in the file."
        ),
    ] = False,
) -> None:
    """Show stored runs in the browser, until Ctrl-C. Without --allow-fork, this never runs the model's code."""
    from dgsim_shared.cluster.settings import load_viewer_settings
    from dgsim_viz.runs import Runs
    from dgsim_viz.server import LOOPBACK, listen, serving

    settings = load_viewer_settings()
    with contextlib.ExitStack() as stack:
        paths: dict[str, Path] = {}
        for run in runs:
            # A run may still be going on, and its writer can't tidy up while anyone has the file open.
            with contextlib.closing(stack.enter_context(opened(run))) as file:
                file.reached()
                if not (first := paths.setdefault(file.record().id, file.path)).samefile(file.path):
                    note(f"{run} is left out, as it has the same run id as {first}.")
        opening, *others = paths
        for path in list(paths.values()):
            _add_ancestors(path, paths)
        local_runs = None
        if allow_fork:
            from dgsim.cli.local_runs import LocalRuns

            note("Fork and Why? run the model's code stored in the file. A fork is written beside its parent.")
            local_runs = stack.enter_context(contextlib.closing(LocalRuns({})))
        shown = Runs(list(paths.values()), local_runs, pair=(opening, others[0]) if others else None)
        with serving(shown, settings, listen(LOOPBACK, port)) as url:
            announce(url, opening, no_browser)
            note("Ctrl-C closes the viewer.")
            try:
                while True:  # on Windows, Ctrl-C ends a sleep but not a wait for a lock
                    time.sleep(0.2)  # a Ctrl-C that comes just as a sleep begins is heard only when it ends
            except KeyboardInterrupt:
                return


def _add_ancestors(path: Path, paths: dict[str, Path]) -> None:
    """As far back as each fork's parent lies beside it. A fork stands alone, so one that is missing is no fault."""
    from dgsim_stdb.runfile.file import RunFile

    with contextlib.suppress(Error):
        with RunFile.open(path) as file:
            parent = file.record().parent
        if parent and parent.run not in paths:
            with RunFile.open(path.parent / Path(parent.file).name) as file:
                if file.record().id != parent.run:
                    return
            paths[parent.run] = file.path
            _add_ancestors(file.path, paths)


def announce(viewer_url: str, run_id: str, no_browser: bool) -> None:
    url = f"{viewer_url}{'&' if '?' in viewer_url else '?'}{urlencode({'run': run_id})}"
    note(f"Watch at {url}")
    if not no_browser:
        # Some browsers don't return until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
