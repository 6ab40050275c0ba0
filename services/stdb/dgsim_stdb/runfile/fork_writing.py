"""Writes a fork's file: its parent's past, as a run of its own that has stopped. No code of the model runs here."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dgsim_shared.errors import InputError
from dgsim_shared.records.interventions import Intervention, SetSeed
from dgsim_shared.records.versions import Options, Parent, RunRecord, Version
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.safe_writing import check_output, new_path
from dgsim_stdb.runfile.sqlite import delete_log


def fork_point(parent: RunFile, at: int) -> tuple[Version, Parent, Options]:
    """The last kept interval up to `at`, from which a fork computes the rest again; how it names its parent; and its
    options. It ends where its parent does or, if that is at `at`, runs as long again.
    """
    last = parent.last_row()
    if not 0 <= at <= last:
        raise InputError(f"{parent.path} has no interval {at}. Its intervals are 0 to {last}.")
    record, kept = parent.record(), max((each for each in parent.kept_intervals() if each <= at), default=at)
    fingerprints = [fingerprint for first, fingerprint in record.fingerprints if first <= at]
    origin = Parent(record.id, at, parent.path.name, fingerprints[-1] if fingerprints and kept < at else None)
    until = record.options.until
    return parent.kept(kept), origin, replace(record.options, until=until if until > at else max(2 * at, 1))


def check_fork_output(parent: RunFile, path: Path, force: bool) -> None:
    if path.exists() and path.samefile(parent.path):
        raise InputError(f"A fork can't overwrite its parent, {path}. Choose another name.")
    check_output(path, force)


def write_fork(
    parent: RunFile,
    at: int,
    path: Path,
    run_id: str,
    force: bool = False,
    options: Options | None = None,
    changes: Sequence[Intervention] = (),
) -> Options:
    """The fork has the interventions from before `at`, and then `changes`."""
    (start, origin, usual), record = fork_point(parent, at), parent.record()
    check_fork_output(parent, path, force)
    options = options or usual
    fingerprints = tuple(each for each in record.fingerprints if each[0] <= start.interval)
    child = RunRecord(run_id, record.spec, options, record.signature, "stopped", None, 0, fingerprints, {}, origin)
    journal = [*(entry for entry in parent.journal() if entry.interval < at), *changes]
    format = max(parent.spec().format, 2 if any(isinstance(entry.action, SetSeed) for entry in journal) else 1)
    with new_path(path, force) as draft:
        with RunFile.create(draft, child, force=False, format=format) as file, file.transaction():
            file.copy_blobs(parent, start.interval)
            for version in parent.each_version(0, start.interval):
                file.commit(version)
            for entry in journal:
                file.enter(entry)
        delete_log(path.resolve())  # SQLite would replay an earlier file's log into this one
    return options
