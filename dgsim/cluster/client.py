"""Has a cluster carry on a run file: hands it over, follows the run, and brings the file back.

A new run, a resumed one and one whose client died all take this one path. The run never depends on the client.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgsim.cluster.session import Session
from dgsim.cluster.transfers import downloaded, upload
from dgsim.watcher import Watcher
from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.settings import Settings, load_settings
from dgsim_shared.cluster.signing import sign, verified
from dgsim_shared.command_lines import command_line
from dgsim_shared.errors import InputError, RunError, error_for
from dgsim_shared.modeling.model_source import require_source
from dgsim_shared.records.versions import Options, RunRecord
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.safe_writing import check_output
from dgsim_stdb.service.file_transfer import Draft, lineage
from dgsim_stdb.stores.redis_store import check_store

POLL_S, SLOWEST_POLL_S = 0.05, 0.2
"""Asking takes time from the cluster, so a run that has lasted a while is asked after less often."""
STEERING_PATIENCE_S = 30.0


def check_reachable() -> None:
    """Raise unless the settings are sound and the servers and services are there. Workers may come later."""
    settings = load_settings()
    with Broker(settings.broker).closed_unawaited() as broker:
        _check_services(broker, settings)


def run_on_cluster(path: Path, options: Options, pace: float | None, paused: bool, watcher: Watcher) -> None:
    """Return when the run is done or stopped, and raise if it failed. Either way `path` then holds it."""
    settings = load_settings()
    with RunFile.open(path) as file:
        record, interval = file.record(), file.reached().interval
        signature = sign(require_source(file.spec(), "run on a cluster"), settings.secret)
        held = interval, (journaled := file.journal_length()), lineage(file, interval, journaled)
        submit = messages.Submit(*held, options, signature, record.seconds, pace, paused)
    check_output(path, force=True)
    with _connected(settings) as broker, _with_way_back(path):
        session = Session(broker, record.id, watcher)
        standing = _submit(session, path, submit)
        # So that, if this client dies, a plain `resume` asks for the same and attaches.
        with RunFile.open(path, writable=True) as file:
            record = file.update(options=options, status="running", error=None, signature=signature)
        watcher.began(record.id, None)
        standing = _follow(session, standing, watcher)
        with downloaded(session, path) as draft:
            _check_unchanged(path, record, draft)
            draft.install()
    if standing.status == "failed":
        raise error_for(standing.error or "", standing.exit_status)


@contextmanager
def asking(run_id: str, patience_s: float = STEERING_PATIENCE_S) -> Iterator[Callable[[messages.Question], Any]]:
    """A way to put questions about a run to the stdb service."""
    with Broker(load_settings().broker) as broker:
        if not broker.load(messages.STDB).listeners:
            raise RunError(messages.NO_STDB)
        yield Session(broker, run_id, Watcher(), patience_s).ask


def discard(run_id: str) -> None:
    """Have the cluster end a run and delete its copy."""
    with Broker(load_settings().broker) as broker:
        Session(broker, run_id, Watcher(), STEERING_PATIENCE_S).ask(messages.Discard())


def fetch(run_id: str, path: Path) -> None:
    """Write the cluster's copy of a run, as far as it has come, to a file that is new or empty."""
    settings = load_settings()
    check_output(path, force=path.is_file() and path.stat().st_size == 0)
    with _connected(settings) as broker, downloaded(Session(broker, run_id, Watcher()), path) as draft:
        with RunFile.open(draft.path) as file:
            # Resuming will run and sign this source, which anyone with the broker's password could have put there.
            verified(file.spec().source, file.record().signature, settings.secret)
        draft.install()


@contextmanager
def _connected(settings: Settings) -> Iterator[Broker]:
    with Broker(settings.broker) as broker:
        _check_services(broker, settings)
        yield broker


def _check_services(broker: Broker, settings: Settings) -> None:
    check_store(settings.store)
    services = {messages.NO_STDB: messages.STDB, messages.NO_COORDINATOR: messages.COORDINATOR}
    if missing := [advice for advice, queue in services.items() if not broker.load(queue).listeners]:
        raise RunError("\n".join(missing))


@contextmanager
def _with_way_back(path: Path) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        command = f"dgsim resume {command_line(path)} --cluster"
        raise RunError(f"{error}\nEvery kept interval is safe. To go on: {command}") from None


def _submit(session: Session, path: Path, submit: messages.Submit) -> messages.Standing:
    while isinstance(answer := session.ask(submit), messages.Missing):
        upload(session, path)
    return answer


def _follow(session: Session, standing: messages.Standing, watcher: Watcher) -> messages.Standing:
    shown, poll_s = None, POLL_S
    while True:
        activity = "running" if standing.steering.hold_at is None else "paused"
        session.phase(f"waiting: {standing.outage}" if standing.outage else standing.waiting or activity)
        if standing.interval != shown:
            watcher.interval(shown := standing.interval, standing.until)
        if standing.status != "running":
            return standing
        time.sleep(poll_s)
        poll_s = min(1.2 * poll_s, SLOWEST_POLL_S)
        standing = session.ask(messages.Inquire(watcher.wants_stop()))


def _check_unchanged(path: Path, submitted: RunRecord, draft: Draft) -> None:
    """Refuse to replace a file that someone has resumed or overwritten since, unless with what it already holds."""
    with RunFile.open(draft.path) as file:
        arrived = file.record()
    if path.exists():
        with RunFile.open(path) as file:
            found = file.record()
        if found.id != submitted.id or found.generation not in (submitted.generation, arrived.generation):
            raise InputError(
                f"{path} was changed while the cluster ran it, so it was left as it is. "
                f"To fetch the cluster's copy: dgsim resume {submitted.id} --cluster"
            )
