"""Moves a run between its hot store and its run file: committed intervals one way, and the last kept one back."""

import contextlib
import time
from collections.abc import Mapping

from msgspec.structs import replace

from dgsim_shared.errors import Error
from dgsim_shared.records.interventions import Intervention
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Manifest, Options, Profile, RunRecord, Status, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.keeping import Keeper
from dgsim_stdb.runfile.sqlite import DamagedFileError
from dgsim_stdb.state.batches import batches, keys_of
from dgsim_stdb.state.blobs import BlobError, decode_record, interval_of
from dgsim_stdb.state.store_contract import HotStore, manifest_key

_MANY_AGENTS = 100_000
_LOGS_AT_ONCE = 64


def reopen(file: RunFile, options: Options) -> RunRecord:
    """Begin a new generation at the last kept interval. Whoever wrote the one before can write no more."""
    with file.transaction():
        file.rewind()
        record, last = file.record(), file.reached().interval
        return file.update(
            generation=record.generation + 1,
            options=options,
            status="running",
            error=None,
            profile=Profile(),
            fingerprints=tuple(change for change in record.fingerprints if change[0] <= last),
        )


def is_loss(error: BaseException) -> bool:
    """Whether the hot store lacks or has damaged something. The run can then go on from its file."""
    return isinstance(error, BlobError) and not isinstance(error, DamagedFileError)


class Archiver:
    """Reads how far it has come from the file, so any call may be repeated after a failure. One thread at a time."""

    def __init__(self, hot: HotStore, file: RunFile) -> None:
        self._hot, self._file = hot, file
        self._first_interval = _interval(file.head()) + 1
        self._spec: Spec | None = None
        self._keeper: Keeper | None = None
        self._began_s = time.monotonic()

    def load(self, version: Version | None = None) -> tuple[Spec, Version, Manifest]:
        """Copy the spec, the layers and a kept version, by default the last, to the hot store, and commit it there."""
        file, version = self._file, version or self._file.reached()
        spec, manifest = file.spec(), file.manifest(version)
        groups = [
            [key] for key in (*_lasting_keys(file.record(), spec), *_record_keys(version), *manifest.costs.values())
        ]
        for name, chunks in manifest.chunks.items():
            groups += (keys_of(spec.types[name], batch) for batch in batches(spec.types[name], chunks))
        for keys in groups:
            self._hot.put(dict(zip(keys, file.get(keys), strict=True)))
        self._hot.commit(version)
        self._spec, self._first_interval = spec, version.interval + 1
        return spec, version, manifest

    def sweep(self, fingerprint: str | None = None, trims: bool = True) -> int:
        """Copy what is newly committed, trim the hot store, and return the interval that the file has reached.

        `fingerprint` is what the intervals were computed with, if that is known yet.
        """
        archived, head = _interval(self._file.head()), self._hot.head()
        if head is None or head.interval <= archived:
            return archived
        versions = self._hot.versions(archived + 1, head.interval)
        if len(versions) != head.interval - archived:
            raise BlobError(f"The store lost intervals between {archived} and {head.interval}.")
        record = self._file.record()
        spec, forked_at = self._spec_of(record), record.parent and record.parent.at
        self.make_room(archived)
        with self._file.transaction(synced=False):
            if archived < 0:
                for key in _lasting_keys(record, spec):
                    self._copy([key])
            logs = [key for version in versions for key in version.history]
            logs += {v.revision for v in versions if v.revision and interval_of(v.revision) > archived}
            for first in range(0, len(logs), _LOGS_AT_ONCE):
                self._copy(logs[first : first + _LOGS_AT_ONCE])
            every = record.options.keep_every
            digests = self._keep(spec, [v for v in versions if v.interval % every == 0 or v.interval == forked_at])
            self._file.commit(*(_as_stored(version, digests) for version in versions))
            self._note(fingerprint)
            self._file.update(seconds=record.seconds | {"run": time.monotonic() - self._began_s})  # in case of a kill
        if trims:  # the head's state stays, as the next interval starts from it and it may turn out to be the last
            trim(self._hot, record, spec, head)
        return head.interval

    def make_room(self, archived: int) -> None:
        """Drop a large state that the file has reached as soon as the next is committed, not when that is copied."""
        for version in self._hot.versions(archived + 1, archived + 1):
            if version.manifest and sum(version.agents.values()) > _MANY_AGENTS:
                trim(self._hot, record := self._file.record(), self._spec_of(record), version, *version.history)

    def keep_head(self, fingerprint: str | None, synced: bool = True) -> int:
        """Sweep, and keep the last interval whatever `keep_every` says."""
        file, last = self._file, self.sweep(fingerprint)
        if _interval(file.last_kept()) < last:
            if not (held := self._hot.versions(last, last)):
                raise BlobError(f"The store lost interval {last} before it was kept.")
            with file.transaction(synced):
                file.keep_head(_as_stored(held[0], self._keep(self._spec_of(file.record()), held)))
        return last

    def enter(self, entry: Intervention, fingerprint: str | None) -> None:
        """Its interval is kept first, so that a run that resumes is never behind its journal."""
        if self.keep_head(fingerprint) != entry.interval:
            raise BlobError(f"The store lost interval {entry.interval} before it was kept.")
        self._file.enter(entry)

    def finish(self, status: Status, error: str | None, fingerprint: str | None, seconds: Mapping[str, float]) -> None:
        """Sweep, keep the last interval, and record how the run ended. `seconds` amends those in the record."""
        file = self._file
        try:
            self.keep_head(fingerprint, synced=False)  # the next transaction syncs the whole log
            with file.transaction():
                self._note(fingerprint)
                file.update(status=status, error=error, seconds={**file.record().seconds, **seconds})
        except Error as failure:
            if not is_loss(failure):
                with contextlib.suppress(Error):  # a disk too full for a state often has room for a record
                    file.update(status="failed", error=error or str(failure))
            raise

    def _spec_of(self, record: RunRecord) -> Spec:
        if self._spec is None:
            self._spec = decode_record(self._hot.get([record.spec])[0], Spec)
        return self._spec

    def _copy(self, keys: list[str]) -> None:
        self._file.put(dict(zip(keys, self._hot.get(keys), strict=True)))

    def _keep(self, spec: Spec, versions: list[Version]) -> dict[int, str]:
        """Copy their states, and return their digests by interval."""
        self._keeper = self._keeper or Keeper(self._hot, self._file, spec)
        return self._keeper.keep(versions, _interval(self._file.last_kept()))

    def _note(self, fingerprint: str | None) -> None:
        if fingerprint is None or _interval(self._file.head()) < self._first_interval:
            return
        changes = self._file.record().fingerprints
        if not changes or changes[-1][1] != fingerprint:
            self._file.update(fingerprints=(*changes, (self._first_interval, fingerprint)))


def trim(hot: HotStore, record: RunRecord, spec: Spec, head: Version, *needed: str) -> None:
    """Drop all that is older than `head` and that it does not need."""
    manifest = decode_record(hot.get([manifest_key(head)])[0], Manifest)
    hot.trim(head.interval, {*_lasting_keys(record, spec), *_record_keys(head), *manifest.blobs(), *needed})


def _interval(version: Version | None) -> int:
    return -1 if version is None else version.interval


def _as_stored(version: Version, digests: Mapping[int, str]) -> Version:
    digest = digests.get(version.interval)
    return replace(version, manifest=digest and version.manifest, digest=digest)


def _record_keys(version: Version) -> list[str]:
    return [manifest_key(version), *filter(None, [version.revision])]


def _lasting_keys(record: RunRecord, spec: Spec) -> list[str]:
    return [record.spec, *(layer.blob for layer in spec.layers.values())]
