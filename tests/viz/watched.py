"""Real `dgsim` commands that serve a viewer."""

import contextlib
import re

from cli.command import started
from viz.client import Viewer


@contextlib.contextmanager
def watched(folder, *arguments):
    """The process, and a client of the address that it prints."""
    with started(folder, *arguments) as process:
        said = ""
        while not (found := re.search(r"(http://\S+?)(?:\?run=(\S+))?\s", said)):
            said += (line := process.stderr.readline())
            assert line, said
        yield process, Viewer(*found.groups())


def wait_for(events, condition):
    return next(state for state in events if condition(state))
