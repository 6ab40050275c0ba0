"""Computes a sweep's run in memory. It gets a run file only if it is stopped, or has too much past to hold."""

import contextlib
import time
from pathlib import Path

from dgsim.running.embedded import Embedded
from dgsim.watcher import Watcher
from dgsim_coordinator.machine import UNARCHIVED_AGENTS, Finish
from dgsim_shared.records.versions import Manifest, RunRecord, Version
from dgsim_stdb.runfile.archiver import Archiver
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.verify import state_digest
from dgsim_stdb.state.blobs import decode_record
from dgsim_stdb.stores.memory_store import MemoryStore, return_freed_memory
from dgsim_worker.rules.loaded_model import LoadedModel

UNFILED_S = 1.0
UNFILED_AGENTS = UNARCHIVED_AGENTS // 4
"""Summed over the states that are held."""


class UnfiledRun(contextlib.ExitStack):
    """`hot` holds what setup made. Until there is a file it is never trimmed, so the file can still have everything."""

    def __init__(self, model: LoadedModel, record: RunRecord, hot: MemoryStore, path: Path) -> None:
        super().__init__()
        self._model, self._record, self._hot, self._path = model, record, hot, path
        self._filed: tuple[RunFile, Archiver] | None = None
        self._file_at_s = time.monotonic() + UNFILED_S
        self._counted, self._held_agents = -1, 0

    def compute(self, manifest: Manifest, threads: int, watcher: Watcher, is_resumable: bool) -> Finish:
        embedded = Embedded(self._model, self._record, None, manifest, self._hot, threads)
        finish = embedded.compute(watcher, self._keep, inline=True)
        if finish.status == "stopped" and is_resumable:
            self._archiver().finish(finish.status, None, finish.fingerprint, {})
        return finish

    def versions(self, last: int) -> list[Version]:
        filed = self._filed[0].versions(0, last) if self._filed else []
        return filed + self._hot.versions(len(filed), last)

    def digest(self, version: Version) -> str:
        assert version.manifest is not None, "the last interval has its state"
        return version.digest or state_digest(
            self._hot, self._model.spec, decode_record(self._hot.get([version.manifest])[0], Manifest)
        )

    def _keep(self) -> int:
        if self._filed is None and time.monotonic() < self._file_at_s:
            for version in self._hot.versions(self._counted + 1, self._record.options.until):
                self._counted = version.interval
                self._held_agents += sum(version.agents.values()) if version.manifest else 0
            if self._held_agents < UNFILED_AGENTS:
                return self._counted
        return self._archiver().sweep()

    def _archiver(self) -> Archiver:
        if self._filed is None:
            file = self.enter_context(RunFile.create(self._path, self._record, False, self._model.spec.format))
            self._filed = file, Archiver(self._hot, file)
            return_freed_memory()
        return self._filed[1]
