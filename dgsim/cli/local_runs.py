"""The runs that this process carries out for its viewer: the one that it was started for, and the page's forks."""

import threading
import time
from pathlib import Path
from typing import Any

from dgsim.cli.run_paths import claim_name, release_name
from dgsim.running.background import Background
from dgsim.running.embedded import SWEEP_S
from dgsim.running.forking import fork_run
from dgsim.running.launch import Execution
from dgsim.running.local_explaining import explain_here
from dgsim.steering.requests import PAGE_PATIENCE_S, intervene
from dgsim.terminal.printing import note
from dgsim.watcher import LocalRun, Watcher
from dgsim_shared.cluster.messages import Inquire, Standing, Steer
from dgsim_shared.records.interventions import Action, Intervention
from dgsim_shared.records.steering import Command
from dgsim_shared.records.versions import RunRecord
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.state.store_contract import Store

_ARCHIVE_PATIENCE_S = 10.0


class LocalRuns:
    """To a viewer it is `Live`. Closing it stops the forks, which can be resumed."""

    def __init__(self, runs: dict[str, LocalRun]) -> None:
        self._runs, self._forks = runs, list[Background]()
        self._explaining = threading.Lock()

    def hot(self, record: RunRecord) -> Store | None:
        if here := self._runs.get(record.id):
            here.is_watched = True
        return here.hot if here else None

    def standing(self, record: RunRecord) -> Standing | None:
        answer = here.answer(Inquire()) if (here := self._runs.get(record.id)) else None
        return answer if isinstance(answer, Standing) and answer.status == "running" else None

    def steer(self, record: RunRecord, command: Command) -> None:
        self._here(record).answer(Steer(command))

    def intervene(self, record: RunRecord, action: Action) -> Intervention:
        return intervene(self._here(record).answer, action, PAGE_PATIENCE_S)

    def fork(self, path: Path, at: int) -> Path:
        with RunFile.open(path) as file:
            here, give_up_s = self._runs.get(file.record().id), time.monotonic() + _ARCHIVE_PATIENCE_S
            # The page shows an interval a moment before the file has it.
            while here and here.hot.versions(at, at) and file.last_row() < at and time.monotonic() < give_up_s:
                time.sleep(SWEEP_S / 10)
        out = claim_name(path.with_name(f"{path.stem}-at-{at}"))
        loaded = here.model if here else None
        try:
            fork = Background(
                lambda watcher: fork_run(path, at, out, {}, True, Execution(paused=True), watcher, loaded)
            )
        finally:
            release_name(out)
        assert fork.here is not None
        self._runs[fork.run_id] = fork.here
        self._forks.append(fork)
        note(f"Forked at interval {at}, into {out}.")
        return out

    def explain(self, path: Path, agent: int, at: int) -> dict[str, Any]:
        """One at a time, since each holds a whole state."""
        with self._explaining, RunFile.open(path) as file:
            here = self._runs.get(file.record().id)
            return explain_here(file, agent, at, Watcher(), here.model if here else None)._for_page()

    def close(self) -> None:
        for fork in self._forks:
            fork.stop()

    def _here(self, record: RunRecord) -> LocalRun:
        if record.id not in self._runs:
            raise ConnectionError("This viewer does not carry the run out, so it can't steer it.")
        return self._runs[record.id]
