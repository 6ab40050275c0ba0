"""The viewer, wired to a cluster: it reads Redis and the run files, and uses the broker only to pass on a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from dgsim.cluster.session import Session
from dgsim.progress import Watcher
from dgsim_shared import control
from dgsim_shared.broker import Broker
from dgsim_shared.errors import InputError, RunError
from dgsim_shared.settings import Settings, load_settings, load_viewer_settings
from dgsim_shared.steering import Command
from dgsim_shared.versions import RunRecord
from dgsim_stdb.redis_store import RedisStore, check_store
from dgsim_viz.runs import Runs
from dgsim_viz.server import listen, serving

log = logging.getLogger(__name__)


def serve(folder: Path, host: str, port: int | None, stop: Event) -> None:
    settings, viewer_settings = load_settings(), load_viewer_settings()
    check_store(settings.store)
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --dir the one in which `dgsim stdb` keeps run files.")
    with serving(Runs(folder, _Cluster(settings), cluster=True), viewer_settings, listen(host, port)) as url:
        # A token that was made up just now has no other way out. One from the settings stays out of the log.
        log.info("Ready at %s", url.partition("?")[0] if viewer_settings.token else url)
        stop.wait()


class _Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def hot(self, record: RunRecord) -> RedisStore:
        return RedisStore(self._settings.store, record.id, record.generation)

    def standing(self, record: RunRecord) -> control.Standing | None:
        return self.hot(record).standing()

    def steer(self, record: RunRecord, command: Command) -> None:
        with _as_outage(), Broker(self._settings.broker) as broker:
            if not broker.load(control.STDB).listeners:
                raise RunError(control.NO_STDB)
            Session(broker, record.id, Watcher()).ask(control.Steer(command))


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise ConnectionError(str(error)) from None
