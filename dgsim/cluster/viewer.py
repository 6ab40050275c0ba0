"""The viewer, wired to a cluster: it reads Redis and the run files, and uses the broker for commands and status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from dgsim.cluster.client import asking
from dgsim.cluster.session import PATIENCE_S
from dgsim.cluster.status import Status, take_status
from dgsim.cluster.worker_explaining import explain_on_workers
from dgsim.steering.requests import PAGE_PATIENCE_S, intervene
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.heartbeats import HEARTBEAT_S, Heartbeat, StdbHeartbeat, VizHeartbeat
from dgsim_shared.cluster.monitoring import Monitor
from dgsim_shared.cluster.settings import Settings, load_settings, load_viewer_settings
from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.interventions import Action, Intervention
from dgsim_shared.records.steering import Command
from dgsim_shared.records.versions import RunRecord
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.stores.redis_store import RedisStore, check_store
from dgsim_viz.runs import Runs
from dgsim_viz.server import listen, serving

MOST_MISSED_HEARTBEATS = 6
SILENT_STDB = "The stdb service is silent: frozen, cut off or overloaded. The run goes on when it is back."

log = logging.getLogger(__name__)


def serve(folder: Path, host: str, port: int | None, monitor: Monitor, stop: Event) -> None:
    settings, viewer_settings = load_settings(), load_viewer_settings()
    check_store(settings.store)
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --dir the one in which `dgsim stdb` keeps run files.")
    cluster = _Cluster(settings)
    with (
        Broker(settings.broker) as broker,
        monitor.watching(broker, lambda: check_store(settings.store)),
        serving(Runs([folder], cluster, cluster.status), viewer_settings, listen(host, port)) as url,
    ):
        monitor.report(VizHeartbeat(monitor.name))
        # A token that was made up just now has no other way out. One from the settings stays out of the log.
        log.info("Ready at %s for browsers.", url.partition("?")[0] if viewer_settings.token else url)
        broker.listen(messages.heartbeat_queue(new_id()))
        broker.serve(cluster.hear, lambda: cluster.check_stdb(broker), HEARTBEAT_S, stop)


class _Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._outage: str | None = None
        self._missed_heartbeats = 0
        """Of stdb's. They are counted and not timed, so that a viewer that was itself held up blames nobody."""

    def hear(self, heartbeat: Heartbeat) -> None:
        if isinstance(heartbeat, StdbHeartbeat):
            self._missed_heartbeats = 0

    def check_stdb(self, broker: Broker) -> None:
        self._missed_heartbeats += 1
        silence = SILENT_STDB if self._missed_heartbeats > MOST_MISSED_HEARTBEATS else None
        try:
            self._outage = silence if broker.load(messages.STDB).listeners else messages.NO_STDB
        except BrokerError as error:
            self._outage = str(error)

    def hot(self, record: RunRecord) -> RedisStore:
        return RedisStore(self._settings.store, record.id, record.generation)

    def standing(self, record: RunRecord) -> messages.Standing | None:
        """What stdb left in Redis holds only while stdb is there."""
        if outage := self._outage:
            raise ConnectionError(outage)
        return self.hot(record).standing()

    def steer(self, record: RunRecord, command: Command) -> None:
        with _as_outage(), asking(record.id) as ask:
            ask(messages.Steer(command))

    def intervene(self, record: RunRecord, action: Action) -> Intervention:
        with _as_outage(), asking(record.id) as ask:
            return intervene(ask, action, PAGE_PATIENCE_S)

    def fork(self, path: Path, at: int) -> Path:
        with _as_outage(), asking(path.stem, PATIENCE_S) as ask:
            ask(messages.Fork(at, child := new_id()))
        return path.with_stem(child)

    def explain(self, path: Path, agent: int, at: int) -> dict[str, Any]:
        try:
            with RunFile.open(path) as file:
                return explain_on_workers(file, agent, at, self._settings.store)._for_page()
        except BrokerError as error:
            raise ConnectionError(str(error)) from None

    def status(self) -> Status:
        with _as_outage():
            return take_status(self._settings)


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise ConnectionError(str(error)) from None
