"""Finds the file behind a RUN argument, and a name for a new run that has been given none."""

from __future__ import annotations

import contextlib
import itertools
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dgsim_shared.errors import InputError

if TYPE_CHECKING:
    from dgsim_stdb.runfile.file import RunFile


def is_on_cluster(run: str) -> bool:
    """A file of that name comes first."""
    from dgsim_shared.records.ids import is_run_id

    return is_run_id(run) and not Path(run).exists()


def download(run_id: str, path: Path) -> None:
    from dgsim.cluster.client import fetch

    fetch(run_id, path)


@contextlib.contextmanager
def opened(run: str) -> Iterator[RunFile]:
    from dgsim_stdb.runfile.file import RunFile

    # As an exception, SIGTERM lets a download or a half-written export be removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with contextlib.ExitStack() as stack:
        path = Path(run)
        if is_on_cluster(run):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dgsim-")), f"{run}.dgsim")
            download(run, path)
        yield stack.enter_context(RunFile.open(path))


def claim_name(stem: str | Path) -> Path:
    """The first of STEM.dgsim, STEM-2.dgsim, ... that is free. It is made, empty, so that no other process takes it."""
    for number in itertools.count(1):
        path = Path(f"{stem}.dgsim" if number == 1 else f"{stem}-{number}.dgsim")
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Can't write {path}: {error.strerror}. Choose a place with --out.") from None
    return path


def release_name(path: Path) -> None:
    """Remove a claimed file if no run came to be in it."""
    if path.is_file() and path.stat().st_size == 0:
        path.unlink(missing_ok=True)
