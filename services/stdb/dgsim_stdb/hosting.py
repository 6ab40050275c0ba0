"""The stdb service's runs: a folder of run files, and for each unfinished one an archiver and its generation."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dgsim_shared.broker import Broker, BrokerError
from dgsim_shared.control import COORDINATOR, NO_COORDINATOR, Begin, Ended, Progress, Saved, Standing, Unknown
from dgsim_shared.errors import Error, InputError, RunError
from dgsim_shared.ids import checked_run_id, is_run_id
from dgsim_shared.steering import Command, Steering
from dgsim_shared.versions import Options, RunRecord
from dgsim_stdb.archiver import Archiver, reopen
from dgsim_stdb.redis_store import RedisStore, clear_run, stored_runs
from dgsim_stdb.runfile import RunFile

log = logging.getLogger(__name__)


@dataclass
class _Run:
    """One generation of an unfinished run."""

    file: RunFile
    record: RunRecord
    hot: RedisStore
    archiver: Archiver
    interval: int
    steering: Steering
    fingerprint: str | None = None
    waiting: str | None = None
    outage: str | None = None

    def standing(self) -> Standing:
        until = self.record.options.until
        return Standing("running", self.interval, until, self.waiting, self.outage, steering=self.steering)


class Host:
    """For one thread. A run's troubles end that run, and never the service."""

    def __init__(self, folder: Path, store_url: str, broker: Broker) -> None:
        self._folder, self._store_url, self._broker = folder, store_url, broker
        self._runs: dict[str, _Run] = {}
        self._failures: dict[str, tuple[str, int]] = {}
        """Message and exit status. A run file holds no exit status, and on a full disk not even the message."""
        self._uncleared: set[str] = set()

    def path(self, run_id: str) -> Path:
        return self._folder / f"{checked_run_id(run_id)}.dgsim"

    def recover(self) -> None:
        """Go on with what an earlier service left unfinished, and clear what it left in Redis."""
        run_ids = {path.stem for path in self._folder.glob("*.dgsim") if is_run_id(path.stem)}
        self._uncleared = run_ids & stored_runs(self._store_url)
        for run_id in sorted(run_ids):
            try:
                with RunFile.open(self.path(run_id)) as file:
                    record = file.record()
                if record.status == "running" and record.id == run_id:
                    posted = RedisStore(self._store_url, run_id, record.generation).standing()
                    self.begin(run_id, record.options, posted.steering if posted else Steering())
            except BrokerError:
                raise
            except Error as error:
                log.warning("Skipped run %s: %s", run_id, error)

    def begin(self, run_id: str, options: Options, steering: Steering, **changes: object) -> None:
        """Begin a generation at the last kept interval, in place of any that is under way."""
        file = RunFile.open(self.path(run_id), writable=True)
        try:
            file.update(**changes)
            record, interval = reopen(file, options), file.reached().interval
        except BaseException:
            file.close()
            raise
        hot = RedisStore(self._store_url, run_id, record.generation)
        if earlier := self._runs.get(run_id):
            earlier.file.close()
        run = self._runs[run_id] = _Run(file, record, hot, Archiver(hot, file), interval, steering)
        self._failures.pop(run_id, None)
        self._uncleared.discard(run_id)
        log.info("Run %s begins generation %d at interval %d.", run_id, record.generation, interval)
        with self._guarded(run):
            clear_run(self._store_url, run_id)
            run.archiver.load()
            hot.post(run.standing())
            self._broker.send(COORDINATOR, Begin(record, steering))

    def is_running(self, run_id: str) -> bool:
        return run_id in self._runs

    def steer(self, run_id: str, command: Command) -> None:
        """Does nothing to a run that has ended."""
        if run := self._runs.get(run_id):
            with self._guarded(run):
                with suppress(ConnectionError):  # a command holds through an outage
                    run.interval = head.interval if (head := run.hot.head()) else run.interval
                before, run.steering = run.steering, run.steering.after(command, run.interval)
                if run.steering != before:
                    self._tell(run, run.file.last_row())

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

    def hear(self, news: Progress | Ended | Unknown) -> None:
        run = self._runs.get(news.run)
        if run is None or run.record.generation != news.generation:
            if isinstance(news, Progress):
                self._broker.send(COORDINATOR, Unknown(news.run, news.generation))
            elif isinstance(news, Ended):  # the coordinator may have written since this generation was cleared
                with suppress(ConnectionError, RunError):
                    RedisStore(self._store_url, news.run, news.generation).clear()
            return
        with self._guarded(run):
            if isinstance(news, Progress):
                run.interval, run.fingerprint, run.waiting = news.interval, news.fingerprint, news.waiting
                if news.urgent:
                    self._sweep(run)
            elif isinstance(news, Ended) and run.hot.is_live():
                self._finish(run, news)
            else:
                self._begin_again(run)

    def tick(self) -> None:
        coordinated = self._broker.load(COORDINATOR).listeners > 0
        for run in list(self._runs.values()):
            run.outage = None if coordinated else NO_COORDINATOR
            with self._guarded(run):
                if not run.hot.is_live():
                    self._begin_again(run)
                elif run.steering.stop and not coordinated:
                    self._finish(run, Ended(run.record.id, run.record.generation, "stopped"))
                else:
                    self._sweep(run)
        self._clear()

    def suspend(self) -> None:
        """Keep what is committed, and leave the runs unfinished for the next service to go on with."""
        for run in list(self._runs.values()):
            with suppress(Error, ConnectionError):
                self._keep_head(run)
            self._release(run)

    def _sweep(self, run: _Run) -> None:
        self._tell(run, run.archiver.sweep(run.fingerprint))

    def _tell(self, run: _Run, archived: int) -> None:
        self._broker.send(COORDINATOR, Saved(run.record.id, run.record.generation, archived, run.steering))
        run.hot.post(run.standing())

    def _keep_head(self, run: _Run) -> None:
        if run.hot.is_live():
            run.archiver.finish("running", None, run.fingerprint, {})

    def _begin_again(self, run: _Run) -> None:
        self._keep_head(run)
        self.begin(run.record.id, run.record.options, run.steering)

    def _finish(self, run: _Run, ended: Ended) -> None:
        began = time.monotonic()
        run.archiver.finish(ended.status, ended.error, ended.fingerprint or run.fingerprint, {})
        seconds = run.record.seconds
        compile_s, run_s = seconds.get("compile", 0.0) + ended.compile_s, ended.run_s + time.monotonic() - began
        run.file.update(seconds={**seconds, "compile": compile_s, "run": run_s})
        if ended.error:
            self._failures[ended.run] = ended.error, ended.exit_status
        log.info("Run %s is %s at interval %d.", ended.run, ended.status, run.file.reached().interval)
        self._release(run)

    def _release(self, run: _Run) -> None:
        run.file.close()
        del self._runs[run.record.id]
        self._uncleared.add(run.record.id)
        self._clear()

    def _clear(self) -> None:
        with suppress(ConnectionError, RunError):
            for run_id in list(self._uncleared):
                clear_run(self._store_url, run_id)
                self._uncleared.remove(run_id)

    @contextmanager
    def _guarded(self, run: _Run) -> Iterator[None]:
        try:
            yield
        except BrokerError:
            raise
        except ConnectionError as error:
            run.outage = str(error)  # the ticks that follow make up for whatever was left undone
        except Exception as error:
            message = str(error) if isinstance(error, Error) else f"The stdb service hit a bug in dgsim: {error!r}"
            log.error("Run %s failed: %s", run.record.id, message, exc_info=not isinstance(error, Error))
            self._failures[run.record.id] = message, 1
            with suppress(Error):
                run.file.update(status="failed", error=message)
            self._release(run)
