"""The stdb service's runs: a folder of run files, and for each unfinished one an archiver and its generation."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock

from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.heartbeats import Hosted
from dgsim_shared.cluster.messages import COORDINATOR, NO_COORDINATOR, Begin, Ended, Progress, Standing, Unknown
from dgsim_shared.errors import Error, InputError, RunError
from dgsim_shared.records.ids import checked_run_id, is_run_id
from dgsim_shared.records.interventions import Proposal, Verdict
from dgsim_shared.records.steering import Command, Steering
from dgsim_shared.records.versions import Options, RunRecord
from dgsim_stdb.runfile.archiver import Archiver, is_loss, reopen
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.runfile.fork_writing import write_fork
from dgsim_stdb.runfile.sqlite import delete_database
from dgsim_stdb.service.hosted_run import HostedRun
from dgsim_stdb.service.lanes import Lanes
from dgsim_stdb.state.blobs import BlobError
from dgsim_stdb.stores.redis_store import SCRATCH, RedisStore, clear_run, memory_of, stored_generations

STRAY_KEYS_S = 10.0
MOST_LOSSES = 5
"""Of a run's blobs in a row, with no interval archived in between."""

log = logging.getLogger(__name__)


class Host:
    """A run's troubles end that run, and never the service.

    `begin`, `discard` and `fork` are for the run's lane. The rest wait for no run's file, and are for any thread.
    """

    def __init__(self, folder: Path, store_url: str, broker: Broker, lanes: Lanes) -> None:
        self._folder, self._store_url, self._broker, self._lanes = folder, store_url, broker, lanes
        self._handover = Lock()
        """So that no command is lost between one generation and the next."""
        self._outage: str | None = None
        self._runs: dict[str, HostedRun] = {}
        self._failures: dict[str, tuple[str, int]] = {}
        """Message and exit status. A run file holds no exit status, and on a full disk not even the message."""
        self._discarded: deque[str] = deque(maxlen=4096)
        """The latest, for which a worker may yet write something."""
        self._clear_at_s = 0.0

    def path(self, run_id: str) -> Path:
        return self._folder / f"{checked_run_id(run_id)}.dgsim"

    def recover(self) -> None:
        """Go on with what an earlier service left unfinished."""
        for run_id in sorted(path.stem for path in self._folder.glob("*.dgsim") if is_run_id(path.stem)):
            with _skipping(run_id), RunFile.open(self.path(run_id)) as file:
                if (record := file.record()).status == "running" and record.id == run_id:
                    self._lanes.add(run_id, partial(self._recover, record, self._last_steering(record)))

    def begin(
        self,
        run_id: str,
        options: Options,
        steering: Steering | None,
        fingerprint: str | None,
        losses: int = 0,
        **changes: object,
    ) -> None:
        """Begin a generation at the last kept interval, in place of any that is under way.

        Without `steering`, it is steered as that one is.
        """
        file = RunFile.open(self.path(run_id), writable=True)
        try:
            file.update(**changes, **({"steering": steering} if steering else {}))
            record, interval, model = reopen(file, options), file.reached().interval, file.spec().name
            journal = {entry.id: entry for entry in file.journal()}
        except BaseException:
            file.close()
            raise
        hot = RedisStore(self._store_url, run_id, record.generation)
        run = HostedRun(file, record, hot, Archiver(hot, file), model, interval, interval, journal, fingerprint, losses)
        if earlier := self._runs.get(run_id):
            earlier.close()
        with self._handover:
            run.steering = steering or self._runs[run_id].steering
            self._runs[run_id] = run
        self._failures.pop(run_id, None)
        log.info("Generation %d begins at interval %d.", record.generation, interval, extra={"run": run_id})
        with self._guarded(run), run.announcing():
            clear_run(self._store_url, run_id)
            run.archiver.load()
            hot.post(run.standing())
            ahead = tuple(entry for entry in journal.values() if entry.interval >= interval)
            self._broker.send(COORDINATOR, Begin(record, run.steering, fingerprint, ahead))

    def discard(self, run_id: str) -> None:
        """If the run is under way, the coordinator learns of this when it next reports."""
        if run := self._runs.get(run_id):
            self._release(run)
        delete_database(self.path(run_id))
        self._failures.pop(run_id, None)
        self._discarded.append(run_id)

    def is_running(self, run_id: str) -> bool:
        return run_id in self._runs

    def steer(self, run_id: str, command: Command) -> None:
        """Does nothing to a run that has ended."""
        if run := self._runs.get(run_id):
            with suppress(ConnectionError, RunError):  # a command holds through an outage
                run.interval = head.interval if (head := run.hot.head()) else run.interval
            with self._handover:
                run = self._runs.get(run_id, run)
                run.steering = run.steering.after(command, run.interval)
            self._lanes.add_once(run_id, self._save_steering)
            self._tell_now(run)

    def propose(self, run_id: str, proposal: Proposal) -> Verdict | None:
        """None until it is decided. The asker repeats it, so a new generation need not know what the last was asked."""
        if not (run := self._runs.get(run_id)):
            with self.open(run_id) as file:
                return file.intervention(proposal.id)
        verdict = run.journal.get(proposal.id) or run.proposals.verdict(proposal.id)
        if verdict is None and run.proposals.take(proposal):
            self._tell_now(run)
        return verdict

    def fork(self, run_id: str, at: int, child_id: str) -> None:
        """Begin a branch that is held at `at`, unless that has been done."""
        if self.path(child_id).exists():
            return
        if run := self._runs.get(run_id):
            with self._guarded(run):
                self._sweep(run)
        with self.open(run_id) as parent:
            options = write_fork(parent, at, self.path(child_id), child_id)
        self._lanes.call(child_id, partial(self.begin, child_id, options, Steering(hold_at=at), None))

    def standing(self, run_id: str) -> Standing:
        if run := self._runs.get(run_id):
            return run.standing()
        with self.open(run_id) as file:
            record, interval = file.record(), file.reached().interval
        if record.status in ("done", "stopped") and run_id not in self._failures:
            return Standing(record.status, interval, record.options.until)
        error, exit_status = self._failures.get(run_id, (record.error or "The cluster could not resume the run.", 1))
        return Standing("failed", interval, record.options.until, error=error, exit_status=exit_status)

    def open(self, run_id: str) -> RunFile:
        if not self.path(run_id).exists():
            raise InputError(f"The cluster has no run {run_id}.")
        return RunFile.open(self.path(run_id))

    def overview(self) -> list[Hosted]:
        return [run.overview() for run in self._all()]

    def store_bytes(self) -> int | None:
        try:
            return memory_of(self._store_url)[0]
        except (ConnectionError, RunError):
            return None

    def hear(self, news: Progress | Ended | Unknown) -> None:
        self._lanes.add(news.run, partial(self._hear, news))

    def tick(self) -> None:
        try:
            self._outage = None if self._broker.load(COORDINATOR).listeners else NO_COORDINATOR
        except BrokerError as error:
            self._outage = str(error)
        for run_id in list(self._runs):
            self._lanes.add_once(run_id, self._tend)
        if time.monotonic() >= self._clear_at_s:
            self._clear_strays()

    def suspend(self) -> None:
        """Keep what is committed, and leave the runs unfinished for the next service. The lanes must be idle."""
        for run in self._all():
            with suppress(Error, ConnectionError):
                self._keep_head(run)
            self._release(run)

    def _all(self) -> list[HostedRun]:
        """A copy, as lanes add and remove runs."""
        return list(self._runs.values())

    def _last_steering(self, record: RunRecord) -> Steering:
        """Redis has a command at once, and the file once its archiver is free. Either may be all that is left.

        It must be read before the first tick, which clears what Redis has of a run that is not yet hosted.
        """
        posted = None
        with suppress(ConnectionError):
            posted = RedisStore(self._store_url, record.id, record.generation).standing()
        return posted.steering if posted and posted.steering.serial >= record.steering.serial else record.steering

    def _recover(self, record: RunRecord, steering: Steering) -> None:
        with _skipping(record.id):
            self.begin(record.id, record.options, steering, record.fingerprints[-1][1] if record.fingerprints else None)

    def _save_steering(self, run_id: str) -> None:
        if run := self._runs.get(run_id):
            with self._guarded(run), run.file.transaction(synced=False):
                run.file.update(steering=run.steering)

    def _tell_now(self, run: HostedRun) -> None:
        with suppress(ConnectionError, RunError):  # its lane will tell again, and deal with the fault
            run.tell(self._broker)

    def _hear(self, news: Progress | Ended | Unknown) -> None:
        run = self._runs.get(news.run)
        if run is None or run.record.generation != news.generation:
            if isinstance(news, Progress):
                self._broker.send(COORDINATOR, Unknown(news.run, news.generation))
            self._clear_at_s = 0.0  # the sender may have written since that generation was cleared
            return
        with self._guarded(run):
            if isinstance(news, Progress):
                run.interval, run.waiting = max(run.interval, news.interval), news.waiting
                run.fingerprint = news.fingerprint or run.fingerprint
                if run.proposals.hear(news.verdict, news.held_under, run.archiver, run.fingerprint) or news.urgent:
                    self._sweep(run)
            elif isinstance(news, Ended) and run.hot.is_live():
                self._finish(run, news)
            elif isinstance(news, Unknown) and news.loss and run.hot.is_live():
                raise BlobError(news.loss)
            else:
                self._begin_again(run)

    def _tend(self, run_id: str) -> None:
        if run := self._runs.get(run_id):
            run.outage = self._outage
            with self._guarded(run):
                if run.steering.stop and run.outage:
                    self._finish(run, Ended(run_id, run.record.generation, "stopped"))
                elif not run.hot.is_live():
                    self._begin_again(run)
                else:
                    self._sweep(run)

    def _sweep(self, run: HostedRun) -> None:
        if (archived := run.archiver.sweep(run.fingerprint)) > run.archived:
            run.archived, run.interval, run.losses = archived, max(run.interval, archived), 0
        run.tell(self._broker)

    def _keep_head(self, run: HostedRun) -> None:
        if run.hot.is_live():
            run.archiver.finish("running", None, run.fingerprint, {})

    def _begin_again(self, run: HostedRun) -> None:
        if run.steering.stop:
            return self._finish(run, Ended(run.record.id, run.record.generation, "stopped"))
        self._keep_head(run)
        self.begin(run.record.id, run.record.options, None, run.fingerprint, run.losses)

    def _finish(self, run: HostedRun, ended: Ended) -> None:
        began = time.monotonic()
        if not run.hot.is_live():
            run.file.rewind()
        if run.archiver.sweep(ended.fingerprint or run.fingerprint, trims=False) < ended.interval:
            raise BlobError(f"The store lost interval {ended.interval} before it was kept.")
        run.archiver.finish(ended.status, ended.error, ended.fingerprint or run.fingerprint, {})
        seconds, archive_s = run.file.record().seconds, time.monotonic() - began
        run_s = ended.run_s + archive_s if ended.run_s else seconds.get("run", 0.0)  # without the coordinator's word
        seconds = {**seconds, "compile": seconds.get("compile", 0.0) + ended.compile_s, "run": run_s}
        run.file.update(seconds=seconds, profile=ended.profile.with_archiving(archive_s))
        if ended.error:
            self._failures[ended.run] = ended.error, ended.exit_status
        log.info("The run is %s at interval %d.", ended.status, run.file.reached().interval, extra={"run": ended.run})
        self._release(run)

    def _release(self, run: HostedRun) -> None:
        run.close()
        del self._runs[run.record.id]
        with suppress(ConnectionError, RunError):
            clear_run(self._store_url, run.record.id)

    def _clear_strays(self) -> None:
        """Drop what was left by an outage, or written late by a process that woke up or died before it could tidy."""
        self._clear_at_s = time.monotonic() + STRAY_KEYS_S
        with suppress(ConnectionError, RunError):
            stored = stored_generations(self._store_url)  # first, as a lane may begin a generation meanwhile
            for run_id, generation in stored - {(run.record.id, run.record.generation) for run in self._all()}:
                store = RedisStore(self._store_url, run_id, generation)
                is_ours = run_id in self._discarded or self.path(run_id).exists()  # else it is another cluster's
                if is_ours or (generation == SCRATCH and not store.is_live()):
                    store.clear()

    @contextmanager
    def _guarded(self, run: HostedRun) -> Iterator[None]:
        run_id = run.record.id
        try:
            try:
                yield
            except BlobError as error:
                if not is_loss(error):
                    raise
                if run.losses >= MOST_LOSSES:
                    raise RunError(
                        f"Redis has lost or damaged the run's data {MOST_LOSSES} times in a row. {error} "
                        "Set its maxmemory-policy to noeviction, check its machine's memory, and resume the run."
                    ) from None
                log.warning("%s Going back to the run file.", error, extra={"run": run_id})
                self.begin(run_id, run.record.options, None, run.fingerprint, run.losses + 1)
        except ConnectionError as error:
            run.outage = str(error)  # the ticks that follow make up for whatever was left undone
        except Exception as error:
            message = str(error) if isinstance(error, Error) else f"The stdb service hit a bug in dgsim: {error!r}"
            log.error("The run failed: %s", message, exc_info=not isinstance(error, Error), extra={"run": run_id})
            self._failures[run_id] = message, 1
            with suppress(Error):
                run.file.update(status="failed", error=message)
            self._release(run)


@contextmanager
def _skipping(run_id: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        log.warning("Skipped the run: %s", error, extra={"run": run_id})
