"""`--watch`: shows a run in the browser as soon as it has begun."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from dgsim.cli.replay import announce
from dgsim.watcher import LocalRun
from dgsim_shared.errors import InputError


class Screen:
    """It takes its port at once, so that a mistake is told before the model's setup and not after."""

    def __init__(self, stack: ExitStack, port: int | None, no_browser: bool, cluster: bool) -> None:
        from dgsim_shared.cluster.settings import load_viewer_settings
        from dgsim_viz.server import LOOPBACK, listen

        self.is_serving = False
        self._stack, self._no_browser, self._settings = stack, no_browser, load_viewer_settings()
        self._listener: socket.socket | None = None
        if not cluster:
            self._listener = stack.enter_context(listen(LOOPBACK, port))
        elif port is not None:
            raise InputError("A cluster has its own viewer: give --port to `dgsim up` or `dgsim viz`.")
        elif not self._settings.viz:
            raise InputError("--watch needs the cluster's viewer. Start `dgsim viz`, and put its URL in DGSIM_VIZ.")

    def show(self, path: Path, run_id: str, here: LocalRun | None) -> None:
        from dgsim.cli.local_runs import LocalRuns
        from dgsim_viz.runs import Runs
        from dgsim_viz.server import serving

        if self._listener and here:
            local_runs = self._stack.enter_context(closing(LocalRuns({run_id: here})))
            url = self._stack.enter_context(serving(Runs([path], local_runs), self._settings, self._listener))
            self.is_serving = True
        else:
            url = self._settings.viz
            url += f"?{urlencode({'token': self._settings.token})}" if self._settings.token else ""
        announce(url, run_id, self._no_browser)


@contextmanager
def screen_for(watch: bool, port: int | None, no_browser: bool, cluster: bool) -> Iterator[Screen | None]:
    if port is not None and not watch:
        raise InputError("--port is the viewer's, so it needs --watch.")
    with ExitStack() as stack:
        yield Screen(stack, port, no_browser, cluster) if watch else None
