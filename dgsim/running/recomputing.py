"""Repeats a stored run from its first interval and its journal, and compares what comes out with what is stored."""

from collections.abc import Callable

from msgspec.structs import replace

from dgsim.running.embedded import Embedded
from dgsim.running.launch import Execution, load_stored
from dgsim.watcher import Watcher
from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.versions import Manifest
from dgsim_stdb.runfile.archiver import Archiver, trim
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import state_digest
from dgsim_stdb.state.blobs import decode_record
from dgsim_stdb.stores.memory_store import MemoryStore
from dgsim_worker.fingerprint import engine_of, engine_version


def recompute_run(file: RunFile, watcher: Watcher) -> None:
    """Raise at the first interval that differs. Setup is not redone, as the files that it read are not in the run."""
    record, last, checked = file.record(), file.reached().interval, 0
    _check_fingerprints(file, engine_version(), engine_of)  # before the model, which another version might refuse
    # A pause or an intervention may have had any interval kept, so each needs its state.
    record = replace(record, options=replace(record.options, until=last, keep_every=1), parent=None)
    loaded, hot = load_stored(file, file.kept(0), record.options, watcher, "be recomputed"), MemoryStore()
    _check_fingerprints(file, loaded.fingerprint, str)
    spec, start, manifest = Archiver(hot, file).load(file.kept(0))

    def compare() -> int:
        nonlocal checked
        if not (versions := hot.versions(checked + 1, last)):
            return checked
        for version in versions:
            (stored,) = file.versions(version.interval, version.interval)
            version = replace(version, digest=None)
            if stored.digest:
                assert version.manifest is not None
                state = decode_record(hot.get([version.manifest])[0], Manifest)
                version = replace(version, digest=state_digest(hot, spec, state))
            for part in ("digest", "agents", "metrics", "groups"):
                was, now = getattr(stored, part), getattr(version, part)
                if repr(was) != repr(now):  # as text, since a NaN does not equal itself
                    raise RunError(
                        f"Recomputing gives another interval {version.interval}: the file has the {part} {was}, and "
                        f"this gives {now}. {_suspect(spec, record.options.compiled)}"
                    )
        trim(hot, record, spec, versions[-1])
        checked = versions[-1].interval
        return checked

    threads = Execution().thread_count(record.options)
    finish = Embedded(loaded, record, start, manifest, hot, threads, journal=file.journal()).compute(watcher, compare)
    if compare() < last:
        raise RunError(f"Recomputing ends at interval {checked}, and the file at {last}. {finish.error or ''}")


def _check_fingerprints(file: RunFile, mine: str, part_of: Callable[[str], str]) -> None:
    for first, theirs in file.record().fingerprints:
        if first <= file.reached().interval and part_of(theirs) != mine:
            raise InputError(
                f"{file.path} can't be recomputed here: from interval {first} it took {theirs}, and this is {mine}. "
                "Recompute it where those are the same. Without --recompute, verify checks all that the file holds."
            )


def _suspect(spec: Spec, compiled: bool) -> str:
    if compiled and all(rule.compiled for rule in spec.rules):
        return "Does the model read a file or the clock as it is imported?"
    return "Does a rule with compiled=False read a file, the clock or a global?"
