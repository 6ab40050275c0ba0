"""`dgsim replay`, and what every command that shows a run in the browser shares."""

import threading
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from dgsim.cli.printing import note
from dgsim.cli.reading import RunArgument, opened

Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, metavar="P", help="The viewer's port; 0 is any.  [default: 8642, or any if taken]"),
]
Watch = Annotated[bool, typer.Option("--watch", help="Show the run in the browser, and steer it from there.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the viewer's address.")]


def replay(run: RunArgument, port: Port = None, no_browser: NoBrowser = False) -> None:
    """Show a stored run in the browser, until Ctrl-C. This never runs the model's code."""
    from dgsim_shared.settings import load_viewer_settings
    from dgsim_viz.runs import Runs
    from dgsim_viz.server import LOOPBACK, listen, serving

    settings = load_viewer_settings()
    with opened(run) as file:
        file.reached()
        run_id = file.record().id
        file.close()  # the run may still be going on, and its writer can't tidy up while anyone has the file open
        with serving(Runs(file.path), settings, listen(LOOPBACK, port)) as url:
            announce(url, run_id, no_browser)
            note("Ctrl-C closes the viewer.")
            try:
                threading.Event().wait()
            except KeyboardInterrupt:
                return


def announce(viewer_url: str, run_id: str, no_browser: bool) -> None:
    url = f"{viewer_url}{'&' if '?' in viewer_url else '?'}{urlencode({'run': run_id})}"
    note(f"Watch at {url}")
    if not no_browser:
        # Some browsers don't return until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
