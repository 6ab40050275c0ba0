"""Checks that a run file is whole and agrees with itself, without running any of its code."""

import contextlib
import math
from collections.abc import Callable, Iterator

from dgsim_shared.errors import Error
from dgsim_shared.records.spec import AgentType, Spec
from dgsim_shared.records.versions import Chunk, Manifest, Version
from dgsim_stdb.layer_format.checks import read_layer
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.batches import batches
from dgsim_stdb.state.blobs import interval_of, require
from dgsim_stdb.state.chunks import read_columns
from dgsim_stdb.state.costs import read_costs
from dgsim_stdb.state.digest import costs_sum, digest_of, hash_sums
from dgsim_stdb.state.log_records import decode_log
from dgsim_stdb.state.metric_groups import decode_groups
from dgsim_stdb.state.pending_events import NO_EVENTS, calendar_keys, calendar_of, checked_calendar
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.state.tables import concatenate

MAX_FAULTS = 10


def find_faults(file: RunFile, progress: Callable[[int, int], None]) -> list[str]:
    """Up to `MAX_FAULTS` sentences on what is wrong, and none for a sound file. `progress` hears (interval, last)."""
    faults: dict[str, str] = {}

    @contextlib.contextmanager
    def checking(place: str) -> Iterator[None]:
        """A fault ends only its own check. One in a blob that many intervals share is reported once."""
        try:
            yield
        except Error as error:
            fault = str(error).removeprefix(f"{file.path} is damaged or cut short: ")
            faults.setdefault(f"{fault.removesuffix('.')}.", place)

    with checking("The database"):
        require(not (found := file.structure_faults()), f"SQLite finds: {'; '.join(found)}")
    with checking("The run"):
        spec, last = file.spec(), file.last_row()
        for name, layer in spec.layers.items():
            with checking(f"Layer {name!r}"):
                read_layer(file, layer)
        for interval in range(last + 1):
            with checking(f"Interval {interval}"):
                _check_interval(file, interval)
            progress(interval, last)
            if len(faults) >= MAX_FAULTS:
                break
        _check_end(file)
    with checking("The journal"):
        _check_journal(file)
    return [f"{place}: {fault}" for fault, place in faults.items()][:MAX_FAULTS]


def _check_interval(file: RunFile, interval: int) -> None:
    found = file.versions(interval, interval)
    require(bool(found), f"the chain of intervals lacks {interval}")
    version = found[0]
    if version.revision:
        file.spec(version)
    if version.log:
        decode_log(file.get(version.log))
    if version.groups:
        decode_groups(file.spec(), *file.get([version.groups]))
    require(interval > 0 or version.manifest is not None, "it was not kept")
    if version.manifest is not None:
        check_state(file, version)


def check_state(file: RunFile, version: Version) -> None:
    digest = state_digest(file, file.spec(), file.manifest(version))
    require(digest == version.digest, f"it should have the digest {version.digest}, but its state has {digest}")


def state_digest(store: Blobs, spec: Spec, manifest: Manifest) -> str:
    sums = [
        _hash_sum(store, spec, agent_type, batch)
        for name, agent_type in spec.types.items()
        for batch in batches(agent_type, manifest.chunks[name])
    ]
    for name, key in manifest.costs.items():
        read_costs(store, spec, name, key)
    return digest_of([*sums, costs_sum(manifest.costs)])


def _hash_sum(store: Blobs, spec: Spec, agent_type: AgentType, chunks: list[Chunk]) -> int:
    table = concatenate([read_columns(store, [chunk], agent_type.fields.values()) for chunk in chunks])
    calendars = dict(zip(keys := calendar_keys(chunks), store.get(keys), strict=True))
    for chunk in chunks if calendars or any(chunk.due < math.inf for chunk in chunks) else ():
        checked_calendar(spec, chunk, calendars)
    return hash_sums(agent_type, table, calendar_of(chunks, calendars) if calendars else NO_EVENTS, [0])[0]


def _check_end(file: RunFile) -> None:
    """Blobs are written together with their interval, so one from beyond the end shows that rows were lost."""
    newest = max(map(interval_of, file.keys()))
    require(newest <= (last := file.last_row()), f"it ends at interval {last}, but has blobs of interval {newest}")
    ended = file.record().status in ("done", "stopped")
    require(not ended or file.reached().interval >= last, f"its last interval, {last}, was not kept")


def _check_journal(file: RunFile) -> None:
    intervals, parent = [entry.interval for entry in file.journal()], file.record().parent
    require(len(intervals) == file.journal_length(), "it has lost an entry")
    require(intervals == sorted(intervals), "its entries are out of order")
    strays = set(intervals).difference(file.kept_intervals(), [parent.at] if parent else [])
    require(not strays, f"it has an entry at interval {min(strays, default=0)}, which was not kept")
