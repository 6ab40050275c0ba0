"""Run files on their way between a client and a cluster, which share no disk."""

import contextlib
import os
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import xxhash

from dgsim_shared.errors import RunError
from dgsim_shared.records.ids import new_id
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.safe_writing import sync_file, sync_folder
from dgsim_stdb.runfile.sqlite import delete_database, delete_log, has_log, uri_of
from dgsim_stdb.state.blobs import encode_record

PIECE_BYTES = 4 * 2**20
DRAFTS = ".dgsim-*.part*"


def lineage(file: RunFile, interval: int, journaled: int) -> str:
    """Equal for two files if they have one model, the same kept states up to `interval`, and the same first entries."""
    kept = [(version.interval, version.digest) for version in file.versions(0, interval) if version.digest]
    entries = [entry.id for entry in file.journal()[:journaled]]
    return xxhash.xxh3_128_hexdigest(encode_record((file.record().spec, kept, entries)))


def snapshot(path: Path) -> BinaryIO:
    """The bytes of a run file that stands alone: its own, or those of a copy if part of it is in SQLite's log."""
    path = path.resolve()
    with _explained(f"copy {path}"):
        if not has_log(path):
            return path.open("rb")
        copy = _draft_beside(path)
        try:
            with contextlib.closing(sqlite3.connect(f"{uri_of(path)}?mode=ro", uri=True)) as connection:
                connection.execute("VACUUM INTO ?", (str(copy),))
            if sys.platform == "win32":  # which can't delete an open file, but will when this one is closed
                return open(os.open(copy, os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY), "rb")
            stream = copy.open("rb")
        except BaseException:
            copy.unlink(missing_ok=True)
            raise
        copy.unlink()
        return stream


class Draft:
    """A run file that is arriving. Its target is untouched until `install`; `close` removes what is left."""

    def __init__(self, target: Path) -> None:
        self._target = target.resolve()
        self.path = _draft_beside(self._target)
        self.size = 0

    def append(self, data: bytes) -> None:
        with _explained(f"write {self._target}"), self.path.open("ab") as stream:
            stream.write(data)
        self.size += len(data)

    def install(self) -> None:
        with _explained(f"write {self._target}"):
            sync_file(self.path)
            delete_log(self._target)  # or SQLite would replay it into the new file
            self.path.replace(self._target)
            sync_folder(self._target.parent)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            delete_database(self.path)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".dgsim-{new_id()}.part")


@contextlib.contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise RunError(f"Can't {action}: {getattr(error, 'strerror', None) or error}.") from None
