"""The run file: a run's record, versions and blobs in one SQLite database. docs/run-file.md states the format."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import xxhash

from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records.interventions import Intervention, SetParams
from dgsim_shared.records.spec import Revision, Spec
from dgsim_shared.records.versions import Manifest, RunRecord, Version
from dgsim_stdb.runfile import record_checks
from dgsim_stdb.runfile.compression import MAX_BLOB_BYTES, Packer
from dgsim_stdb.runfile.sqlite import JOURNAL, TABLES, Database, create_database, damaged, delete_database
from dgsim_stdb.state.blobs import BlobError, MalformedError, checked, decode_record, encode_record, interval_of
from dgsim_stdb.state.store_contract import CommitError, advances, check_batch

T = TypeVar("T")

_KEY = re.compile("[0-9]{1,16}-[0-9a-f]{32}")

Packed = tuple[str, int, bytes]
"""A blob's key, its stride and its stored bytes."""


class RunFile:
    """A `Store` that lasts. Get one from `create` or `open`, and close it.

    A writer belongs to the generation that it found or set, and may not write once someone else has raised it.
    A reader checks that what it reads makes sense. What does not, even to its caller, leaves a `with` block as damage.
    """

    def __init__(self, path: Path, writable: bool) -> None:
        self.path, self._writable = path, writable
        self._database = Database(path, writable)
        self._packer, self._packer_lock = Packer(), threading.Lock()
        try:
            self._generation = self.record().generation
            if writable:
                self._database.begin_logging()
        except BaseException as error:
            self.close()
            if isinstance(error, MalformedError):
                raise damaged(path, str(error)) from None
            raise

    @classmethod
    def create(cls, path: Path, record: RunRecord, force: bool, format: int = 1) -> Self:
        create_database(Path(path), _sealed(msgspec.structs.replace(record, started=time.time())), force, format)
        try:
            return cls(Path(path), writable=True)
        except InputError:
            delete_database(Path(path).resolve())
            raise

    @classmethod
    def open(cls, path: Path, writable: bool = False) -> Self:
        return cls(Path(path), writable)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, MalformedError) and not self._writable:
            raise damaged(self.path, str(error)) from None

    @contextlib.contextmanager
    def transaction(self, synced: bool = True) -> Iterator[None]:
        """Make all writes in the block at once, or none. Unless `synced`, a power cut may yet undo them, as one."""
        with self._database.transaction(synced) as outermost:
            if outermost and self.record().generation != self._generation:
                raise CommitError(f"Another process has resumed {self.path}, so this one stops. Nothing is lost.")
            generation = self._generation
            try:
                yield
            except BaseException:
                self._generation = generation
                raise

    def record(self) -> RunRecord:
        rows = self._database.query("SELECT record, checksum FROM run LIMIT 2")
        if len(rows) != 1:
            raise damaged(self.path, "it does not hold exactly one run")
        record = self._unsealed(rows[0][0], rows[0][1], RunRecord, "the run's record")
        record_checks.check_record(record)
        return record

    def update(self, **changes: Any) -> RunRecord:
        with self.transaction():
            record = msgspec.structs.replace(self.record(), **changes)
            self._database.query("UPDATE run SET record = ?, checksum = ?", _sealed(record))
            self._generation = record.generation
        return record

    def spec(self, version: Version | None = None) -> Spec:
        """As the run began, or with the parameters that `version` was computed with."""
        if version is None or version.revision is None:
            return self.first_spec
        record_checks.check_spec(spec := self.first_spec.revised(decode_record(self._blob(version.revision), Revision)))
        record_checks.check_version(spec, version)
        return spec

    @cached_property
    def first_spec(self) -> Spec:
        """Whoever opens a file often, and has this from before, may assign it."""
        if self.last_row() < 0:
            raise self._no_interval()  # the spec is archived with interval 0
        record_checks.check_spec(spec := decode_record(self._blob(self.record().spec), Spec))
        return spec

    def journal(self, first: int = 0) -> list[Intervention]:
        """The interventions in the order in which they were made, leaving out the `first` earliest."""
        return self._entries("WHERE place >= ? ORDER BY place", first)

    def params_before(self, interval: int) -> dict[str, Any]:
        """Those in force before any intervention at `interval`."""
        changes = [entry.action for entry in self.journal() if entry.interval < interval]
        return self.spec().params | {k: v for a in changes if isinstance(a, SetParams) for k, v in a.params.items()}

    def journal_length(self) -> int:
        return next((place + 1 for (place,) in self._of_journal("place", "ORDER BY place DESC LIMIT 1")), 0)

    def intervention(self, proposal_id: str) -> Intervention | None:
        return next(iter(self._entries("WHERE id = ?", proposal_id)), None)

    def enter(self, entry: Intervention) -> None:
        """Add to the journal."""
        with self.transaction():
            self._database.query(JOURNAL)
            row = self.journal_length(), entry.id, *_sealed(entry)
            self._database.query("INSERT INTO journal VALUES (?, ?, ?, ?)", row)

    def put(self, blobs: Mapping[str, bytes], stride: int = 1) -> None:
        """As `Store.put`. Blobs of numbers that are `stride` bytes wide compress better if that is known."""
        self.put_packed(self.packed(blobs, stride))

    def packed(self, blobs: Mapping[str, bytes], stride: int) -> list[Packed]:
        """It does not touch the file, so one thread can pack while another writes."""
        if (largest := max(map(len, blobs.values()), default=0)) > MAX_BLOB_BYTES:
            raise RunError(
                f"A run file holds layers and columns of up to {MAX_BLOB_BYTES:,} bytes, and one has "
                f"{largest:,}. Use a smaller layer or a smaller --chunk-size."
            )
        with self._packer_lock:
            return [(key, *self._packer.pack(data, stride)) for key, data in blobs.items()]

    def put_packed(self, rows: list[Packed]) -> None:
        with self.transaction():
            self._database.write_rows("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", rows)

    def get(self, keys: Sequence[str]) -> list[bytes]:
        return [self._blob(key) for key in keys]

    def copy_blobs(self, source: "RunFile", last: int) -> None:
        """Those of another file up to the interval `last`, as they are packed there."""
        with self.transaction():
            for key in source.keys():  # noqa: SIM118 - it is no dict
                if interval_of(key) <= last:
                    (row,) = source._database.query("SELECT key, stride, data FROM blobs WHERE key = ?", (key,))
                    self._database.query("INSERT INTO blobs VALUES (?, ?, ?)", row)

    def keys(self) -> Iterator[str]:
        """Of every blob."""
        after = ""
        while rows := self._database.query("SELECT key FROM blobs WHERE key > ? ORDER BY key LIMIT 4096", (after,)):
            yield from (self._checked_key(key) for (key,) in rows)
            after = rows[-1][0]

    def commit(self, *versions: Version) -> None:
        check_batch(versions, is_hot=False)
        with self.transaction():
            if advances(self.head(), versions):
                self._write(versions)

    def keep_head(self, version: Version) -> None:
        """Replace the head, which was not kept, by the same interval with its state."""
        with self.transaction():
            self._write([version])

    def rewind(self) -> None:
        """Drop the intervals after the last kept, whose state is gone, and their logs."""
        with self.transaction():
            last = self.reached().interval
            if self._select("WHERE interval > ? LIMIT 1", last):
                self._database.query("DELETE FROM versions WHERE interval > ?", (last,))
                self._database.query(
                    "DELETE FROM blobs WHERE key IN (SELECT key FROM blobs WHERE CAST(key AS INTEGER) > ?)", (last,)
                )

    def head(self) -> Version | None:
        return next(iter(self._select("ORDER BY interval DESC LIMIT 1")), None)

    def versions(self, first: int, last: int) -> list[Version]:
        return list(self.each_version(first, last))

    def each_version(self, first: int, last: int) -> Iterator[Version]:
        """As `versions`, in bounded memory."""
        while page := self._select("WHERE interval BETWEEN ? AND ? ORDER BY interval LIMIT 1024", first, last):
            yield from page
            first = page[-1].interval + 1

    def last_kept(self) -> Version | None:
        return next(iter(self._select("WHERE kept ORDER BY interval DESC LIMIT 1")), None)

    def reached(self) -> Version:
        """The last kept interval, where the run ends for readers and goes on for `resume`."""
        if (version := self.last_kept()) is None:
            raise self._no_interval()
        return version

    def kept_intervals(self, after: int = -1) -> list[int]:
        sql = "SELECT interval FROM versions WHERE kept AND interval > ? ORDER BY interval"
        return [row[0] for row in self._database.query(sql, (after,))]

    def check_interval(self, interval: int) -> None:
        last = self.reached().interval
        if not 0 <= interval <= last:
            raise InputError(f"{self.path} has no interval {interval}. Its intervals are 0 to {last}.")

    def kept(self, interval: int) -> Version:
        """A version with its state, or an error that names the nearest that have one."""
        self.check_interval(interval)
        nearest = self._select("WHERE kept AND interval <= ? ORDER BY interval DESC LIMIT 1", interval)
        if nearest and nearest[0].interval == interval:
            return nearest[0]
        nearest += self._select("WHERE kept AND interval > ? ORDER BY interval LIMIT 1", interval)
        raise InputError(
            f"Interval {interval} of {self.path} was not kept. "
            f"The nearest kept are {' and '.join(str(version.interval) for version in nearest)}."
        )

    def manifest(self, version: Version) -> Manifest:
        """Of a version that was kept."""
        assert version.manifest is not None
        manifest = decode_record(self._blob(version.manifest), Manifest)
        record_checks.check_manifest(self.spec(), version, manifest)
        return manifest

    def last_row(self) -> int:
        """The head's interval, even if its record is damaged."""
        return int(self._database.query("SELECT ifnull(max(interval), -1) FROM versions")[0][0])

    def structure_faults(self) -> list[str]:
        """What SQLite finds wrong with its own pages and indexes."""
        present = {name for (name,) in self._database.query("SELECT name FROM sqlite_master")}
        checks = [f"PRAGMA integrity_check({table})" for table in TABLES if table in present]
        return [fault for check in checks for (fault,) in self._database.query(check) if fault != "ok"][:5]

    def _no_interval(self) -> InputError:
        return InputError(f"{self.path} holds no interval: its run has not finished setting up, or never did.")

    def _checked_key(self, key: object) -> str:
        if not (isinstance(key, str) and _KEY.fullmatch(key)):
            raise damaged(self.path, f"{key!r:.80} is not the key of a blob")
        return key

    def _blob(self, key: str) -> bytes:
        rows = self._database.query("SELECT stride, data FROM blobs WHERE key = ?", (self._checked_key(key),))
        if not rows:
            raise damaged(self.path, f"blob {key} is missing")
        try:
            with self._packer_lock:
                return checked(key, self._packer.unpack(*rows[0]))
        except ValueError as error:
            raise damaged(self.path, f"blob {key} can't be unpacked, as {error}") from None
        except BlobError:
            raise damaged(self.path, f"blob {key} does not match its checksum") from None

    def _write(self, versions: Sequence[Version]) -> None:
        rows = ((version.interval, version.manifest is not None, *_sealed(version)) for version in versions)
        self._database.write_rows("INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?)", rows)

    def _select(self, clause: str, *values: int) -> list[Version]:
        versions = []
        for interval, kept, record, checksum in self._database.query(
            f"SELECT interval, kept, record, checksum FROM versions {clause}", values
        ):
            version = self._unsealed(record, checksum, Version, f"the record of interval {interval}")
            if (interval, kept) != (version.interval, version.manifest is not None):
                raise damaged(self.path, f"the row of interval {interval} disagrees with its record")
            if not self._writable:
                record_checks.check_version(self.spec(), version)
            versions.append(version)
        return versions

    def _entries(self, clause: str, value: object) -> list[Intervention]:
        rows = self._of_journal("place, record, checksum", clause, value)
        entries = [self._unsealed(data, check, Intervention, f"entry {n} of the journal") for n, data, check in rows]
        for entry in () if self._writable else entries:
            record_checks.check_entry(self.spec(), entry)
        return entries

    def _of_journal(self, columns: str, clause: str, *values: object) -> list[Any]:
        if not self._database.query("SELECT 1 FROM sqlite_master WHERE name = 'journal'"):
            return []
        return self._database.query(f"SELECT {columns} FROM journal {clause}", values)

    def _unsealed(self, record: object, checksum: object, kind: type[T], what: str) -> T:
        if not isinstance(record, bytes) or xxhash.xxh3_128_hexdigest(record) != checksum:
            raise damaged(self.path, f"{what} does not match its checksum")
        return decode_record(record, kind)


def _sealed(record: object) -> tuple[bytes, str]:
    data = encode_record(record)
    return data, xxhash.xxh3_128_hexdigest(data)
