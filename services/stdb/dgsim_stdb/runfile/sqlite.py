"""The SQLite database under a run file: making, recognising, sharing and closing it, and its errors in plain words."""

import contextlib
import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from dgsim_shared.command_lines import command_line
from dgsim_shared.errors import Error, InputError, RunError
from dgsim_stdb.runfile.safe_writing import new_file
from dgsim_stdb.state.blobs import BlobError

APPLICATION_ID = int.from_bytes(b"DGSM")
LAST_FORMAT = 2
PAGE_BYTES = 65536
LOG_PAGES = 256
"""The log is folded in at this length. Writing over a short log is cheaper than growing a long one."""
LOCK_TIMEOUT_S = 60.0
CLOSE_TIMEOUT_S = 1.0

_NO_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMMAP, sqlite3.SQLITE_IOERR_MMAP)
_SCHEMA = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE run (record BLOB NOT NULL, checksum TEXT NOT NULL);
CREATE TABLE versions (
    interval INTEGER PRIMARY KEY, kept INTEGER NOT NULL, record BLOB NOT NULL, checksum TEXT NOT NULL
);
CREATE INDEX kept_versions ON versions (interval) WHERE kept;
CREATE TABLE blobs (key TEXT PRIMARY KEY, stride INTEGER NOT NULL, data BLOB NOT NULL);
"""
JOURNAL = """CREATE TABLE IF NOT EXISTS journal (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record BLOB NOT NULL, checksum TEXT NOT NULL
)"""
"""It comes with the first intervention."""
TABLES = ("run", "versions", "blobs", "journal")


class DamagedFileError(InputError, BlobError):
    """A run file does not hold what was written to it."""


def damaged(path: Path, reason: str) -> DamagedFileError:
    return DamagedFileError(f"{path} is damaged or cut short: {reason}.")


def create_database(path: Path, run_row: tuple[bytes, str], force: bool, format: int) -> None:
    """Write a database that holds only the run's record. It appears under its name whole, or not at all."""
    with contextlib.closing(sqlite3.connect(":memory:")) as draft:
        draft.executescript(f"{_SCHEMA}PRAGMA user_version = {format:d};")
        draft.execute("INSERT INTO run VALUES (?, ?)", run_row)
        draft.commit()
        with new_file(path, force) as stream:
            stream.write(draft.serialize())
            delete_log(path.resolve())  # SQLite would replay an earlier file's log into this one


def uri_of(path: PurePath) -> str:
    """SQLite refuses a URI with a host, so the server of a Windows share goes into its path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def has_log(path: Path) -> bool:
    """Whether part of the run may be in SQLite's log: someone is writing the file, or was killed at it."""
    return Path(f"{path.resolve()}-wal").exists()


def written_at(path: Path) -> float:
    """When the file or its log was last written, in seconds since 1970."""
    written_s = path.stat().st_mtime
    with contextlib.suppress(FileNotFoundError):
        written_s = max(written_s, Path(f"{path.resolve()}-wal").stat().st_mtime)
    return written_s


def delete_database(path: Path) -> None:
    path.unlink(missing_ok=True)
    delete_log(path)


def delete_log(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Database:
    """One connection, which any thread may use. A reader holds no lock between two calls."""

    def __init__(self, path: Path, writable: bool) -> None:
        self.path = path
        self._writable = writable
        self._lock = threading.RLock()
        self._identity = self._find()
        self._location = path.resolve()
        if writable and not (os.access(self._location, os.W_OK) and os.access(self._location.parent, os.W_OK)):
            raise InputError(f"Can't write to {path}: it or its folder is read-only. Copy it to a folder of your own.")
        with self._explained():
            self._connection = self._connect()
            try:
                self._recognize()
            except BaseException:
                self._connection.close()
                raise

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise self._explain(error) from None
            except UnicodeDecodeError:  # SQLite's message quotes a mangled schema
                raise damaged(self.path, "its schema is not text") from None

    def write_rows(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Carry out one statement for each row, within a transaction."""
        with self._lock, self._explained():
            self._connection.executemany(sql, rows)

    @contextlib.contextmanager
    def transaction(self, synced: bool) -> Iterator[bool]:
        """Make everything in the block last, or nothing. Blocks nest; the value is true for the outermost."""
        with self._lock:
            if self._connection.in_transaction:
                yield False
                return
            if self._moved():
                raise RunError(f"{self.path} was moved, deleted or replaced while this run was writing to it.")
            self.query(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            try:
                self.query("BEGIN IMMEDIATE")
                yield True
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.query("ROLLBACK")

    def close(self) -> None:
        with self._lock:
            # Once the file has been replaced, the log that bears its name belongs to someone else.
            if self._writable and not self._moved():
                self._end_logging()
            self._writable = False
            self._connection.close()

    def _find(self) -> os.stat_result:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            raise InputError(f"There is no file {self.path}.") from None
        except OSError as error:
            raise InputError(f"Can't open {self.path}: {error.strerror}.") from None
        if not self.path.is_file():
            raise InputError(f"{self.path} is {'a folder' if self.path.is_dir() else 'a device'}, not a run file.")
        return found

    def _moved(self) -> bool:
        try:
            return not os.path.samestat(self._identity, self._location.stat())
        except OSError:
            return True

    def _connect(self) -> sqlite3.Connection:
        mode = "mode=rw" if self._writable else "mode=ro"
        if not (os.access(self._location.parent, os.W_OK) or has_log(self._location)) and self._marked_as_logging():
            mode = "immutable=1"
        return sqlite3.connect(
            f"{uri_of(self._location)}?{mode}",
            uri=True,
            timeout=LOCK_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
        )

    def _marked_as_logging(self) -> bool:
        """Whether SQLite would insist on making a log in order to read, which a read-only folder does not allow."""
        with contextlib.closing(sqlite3.connect(f"{uri_of(self._location)}?mode=ro", uri=True)) as probe:
            try:
                probe.execute("PRAGMA user_version")
            except sqlite3.OperationalError as error:
                return _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
        return False

    def _recognize(self) -> None:
        self.query("PRAGMA trusted_schema = OFF")
        if self.query("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise self._foreign()
        if not 1 <= (found := self.query("PRAGMA user_version")[0][0]) <= LAST_FORMAT:
            raise InputError(
                f"{self.path} is a run file of format {found}, and this dgsim reads up to {LAST_FORMAT}. Upgrade dgsim."
            )
        # A view or a trigger would let the file decide what our statements do.
        if self.query("SELECT 1 FROM sqlite_master WHERE type NOT IN ('table', 'index') OR NOT rootpage"):
            raise self._foreign()
        # So would a generated column, or an index on an expression.
        own = "SELECT sql FROM sqlite_master WHERE lower(tbl_name) IN (?, ?, ?, ?) AND sql NOT NULL"
        expected = f"{_SCHEMA}{JOURNAL.replace('IF NOT EXISTS ', '')};"
        if not all(f"\n{sql};" in expected for (sql,) in self.query(own, TABLES)):
            raise damaged(self.path, "its tables are not those of a run file")
        # SQLite notices missing pages, but reads the lost end of the last page as zeros.
        if not self._logging() and self._location.stat().st_size % self.query("PRAGMA page_size")[0][0]:
            raise damaged(self.path, "it ends in the middle of a page")

    def _logging(self) -> bool:
        self.query("PRAGMA user_version")  # a read, which makes SQLite notice a change of mode
        return self.query("PRAGMA journal_mode") == [("wal",)]

    # Both switches go by way of MEMORY, and change only bytes of the header. By way of DELETE, a kill could leave a
    # hot journal, and nobody without the right to write could then read the file.

    def begin_logging(self) -> None:
        """Turn on the write-ahead log, which lets others read meanwhile. A writer must, before any transaction."""
        deadline_s = time.monotonic() + LOCK_TIMEOUT_S
        with self._explained():
            while not self._logging():
                if time.monotonic() > deadline_s:
                    raise self._locked()
                if not (self._switch("memory") and self._switch("wal")):
                    time.sleep(0.01)
        self.query(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
        self.query("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves the data in the drive's cache

    def _end_logging(self) -> None:
        """Fold the log into the file. If a reader or a full disk prevents it the log stays, and nothing is lost."""
        deadline_s = time.monotonic() + CLOSE_TIMEOUT_S
        with contextlib.suppress(sqlite3.Error):
            self._connection.execute(f"PRAGMA busy_timeout = {CLOSE_TIMEOUT_S * 1000:.0f}")
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            while not self._switch("memory") and time.monotonic() < deadline_s:
                time.sleep(0.01)

    def _switch(self, mode: str) -> bool:
        """False if someone else is using the file: SQLite does not wait for this lock."""
        try:
            return self._connection.execute(f"PRAGMA journal_mode = {mode}").fetchall() == [(mode,)]
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise
            return False

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.Error) -> Error:
        if getattr(error, "sqlite_errorcode", 0) in _NO_SHARED_MEMORY:
            return InputError(
                f"Can't use {self.path}: its folder does not let files be memory-mapped, as with some network drives "
                "and virtual machines' shared folders. Keep run files on a local disk, and copy them when done."
            )
        match _code(error):
            case sqlite3.SQLITE_NOTADB:
                return self._foreign()
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
                return self._locked()
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR if self._writable:
                cause = "the disk is full" if _code(error) == sqlite3.SQLITE_FULL else "the disk is full or failing"
                return RunError(
                    f"Can't write to {self.path}: {cause}. The intervals kept so far are safe.\n"
                    f"Free some space, and go on with: dgsim resume {command_line(self.path)}"
                )
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return RunError(f"Can't read {self.path}: {error}.")
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                return InputError(f"Can't open {self.path}: {error}. Check your rights to it and to its folder.")
        return damaged(self.path, str(error))

    def _foreign(self) -> InputError:
        return InputError(f"{self.path} is not a run file. `dgsim run` writes those, with names that end in .dgsim.")

    def _locked(self) -> RunError:
        return RunError(f"{self.path} is locked by another program. Close it there, and try again.")


def _code(error: sqlite3.Error) -> int:
    """The primary result code. Errors that Python's own module raises have none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
