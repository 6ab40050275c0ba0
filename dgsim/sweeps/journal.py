"""The folder in which an unfinished sweep keeps the outcomes so far, and the files of the runs under way."""

import contextlib
import sqlite3
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from dgsim_shared.errors import InputError, RunError
from dgsim_stdb.runfile.sqlite import delete_database
from dgsim_stdb.service.file_transfer import DRAFTS


class Outcome(msgspec.Struct, frozen=True):
    intervals: int | None = None
    digest: str | None = None
    error: str | None = None
    history: list[tuple[int, float, dict[str, int | float]]] = []
    """Interval, time and metrics: of the last interval, or in a series of each."""
    columns: dict[str, Any] = {}
    """What the sweep's `measure` gave."""
    file: str | None = None
    """Where its run file was kept."""


class Journal:
    """One process at a time has it, on any of its threads."""

    def __init__(self, folder: Path | None) -> None:
        """Without a folder it takes a temporary one, which nobody will go on from."""
        self.is_lasting, folder = folder is not None, folder or Path(tempfile.mkdtemp(prefix="dgsim-"))
        folder.mkdir(exist_ok=True)
        self._folder, self._path, self._lock = folder, folder / "outcomes.sqlite", threading.Lock()
        self._connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._query("PRAGMA locking_mode = EXCLUSIVE")
            # An outcome outlives the process at once. The disk is waited for only now and then, at a checkpoint.
            self._query(f"PRAGMA synchronous = {'NORMAL' if self.is_lasting else 'OFF'}")
            self._query("PRAGMA journal_mode = WAL")
            self._query("CREATE TABLE IF NOT EXISTS marks (what TEXT PRIMARY KEY, mark TEXT)")
            self._query("CREATE TABLE IF NOT EXISTS outcomes (run INTEGER PRIMARY KEY, failed INTEGER, outcome BLOB)")
            self._query("DELETE FROM outcomes WHERE failed")  # the cause may have passed, as a full disk does
        except BaseException:
            self._connection.close()
            raise

    def change(self, marks: Mapping[str, str]) -> str | None:
        """What differs from the sweep that was begun here."""
        sql = "SELECT 1 FROM marks WHERE what = ? AND mark = ?"
        return next((what for what, mark in marks.items() if not self._query(sql, (what, mark))), None)

    def begin(self, marks: Mapping[str, str], first: int = 0) -> None:
        """Forget the outcomes from run `first` on."""
        self._query("DELETE FROM outcomes WHERE run >= ?", (first,))
        for what, mark in marks.items():
            self._query("INSERT OR REPLACE INTO marks VALUES (?, ?)", (what, mark))

    def record(self, run: int, outcome: Outcome) -> None:
        row = run, outcome.error is not None, msgspec.msgpack.encode(outcome)
        self._query("INSERT INTO outcomes VALUES (?, ?, ?)", row)

    def ended(self, first: int = 0, last: int = 2**62) -> set[int]:
        return {run for (run,) in self._query("SELECT run FROM outcomes WHERE run BETWEEN ? AND ?", (first, last))}

    def failed(self) -> list[int]:
        return [run for (run,) in self._query("SELECT run FROM outcomes WHERE failed ORDER BY run")]

    def outcome(self, run: int) -> Outcome:
        return msgspec.msgpack.decode(
            self._query("SELECT outcome FROM outcomes WHERE run = ?", (run,))[0][0], type=Outcome
        )

    def run_file(self, run: int) -> Path:
        return self._folder / f"run-{run}.dgsim"

    def run_files(self) -> dict[Path, int]:
        """Each with its run's number."""
        numbers = {path: path.stem.removeprefix("run-") for path in self._folder.glob("run-*.dgsim")}
        return {path: int(number) for path, number in numbers.items() if number.isdecimal()}

    def close(self, is_spent: bool) -> None:
        """The folder goes if it is spent, or holds no work. Files that someone else has put there stay."""
        is_spent = is_spent or not (self.ended() or self.run_files())
        self._connection.close()
        if is_spent:
            for path in (self._path, *self._folder.glob(DRAFTS)):
                delete_database(path)
            with contextlib.suppress(OSError):
                self._folder.rmdir()

    def _query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another sweep is using {self._folder}. Let it end, or choose another --out."
                ) from None
            if isinstance(error, sqlite3.OperationalError):
                raise RunError(f"Can't write to {self._folder}: {error}. Mend that, and repeat the sweep.") from None
            raise InputError(f"{self._path} is damaged. Delete its folder, and the sweep begins again.") from None
