"""The stdb service: takes run files from clients, has their runs computed and archived, and hands them back."""

import logging
import os
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from typing import BinaryIO

from dgsim_shared.cluster import messages
from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.heartbeats import StdbHeartbeat
from dgsim_shared.cluster.messages import Missing, Piece, Received, Rejected, Request, Response, Standing, Unheard
from dgsim_shared.cluster.monitoring import Monitor
from dgsim_shared.cluster.settings import Settings
from dgsim_shared.errors import Error, InputError
from dgsim_shared.records.interventions import Verdict
from dgsim_shared.records.steering import Abort, Pace, Pause, Steering
from dgsim_stdb.runfile.file import RunFile
from dgsim_stdb.service.file_transfer import DRAFTS, PIECE_BYTES, Draft, lineage, snapshot
from dgsim_stdb.service.hosting import Host
from dgsim_stdb.service.lanes import Lanes
from dgsim_stdb.stores.redis_store import check_store

SWEEP_EVERY_S = 0.5
TRANSFER_PATIENCE_S = 120.0

_Answer = Received | Missing | Standing | Verdict | Piece | Unheard

log = logging.getLogger(__name__)


def serve(settings: Settings, folder: Path, monitor: Monitor, stop: Event) -> None:
    check_store(settings.store)
    with Broker(settings.broker) as broker, monitor.watching(broker, lambda: check_store(settings.store)):
        broker.listen(messages.STDB)
        broker.load(messages.COORDINATOR)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for draft in folder.glob(DRAFTS):
                draft.unlink()
        except OSError as error:
            raise InputError(f"Can't keep run files in {folder}: {error.strerror}.") from None
        host = Host(folder, settings.store, broker, lanes := Lanes())
        service = _Service(host, broker, monitor, lanes)
        try:
            host.recover()
            log.info("Ready. Run files are in %s.", folder)
            broker.serve(service.handle, service.tick, SWEEP_EVERY_S, stop)
        finally:
            lanes.drain()
            service.drop_transfers()
            host.suspend()


class _InterruptedError(Exception):
    """A piece does not follow the one before, as after a restart."""


@dataclass
class _Transfer:
    file: Draft | BinaryIO
    used_at_s: float = field(default_factory=time.monotonic)


class _Service:
    """Steering is answered at once, from memory. Whatever needs a run's file waits its turn in that run's lane."""

    def __init__(self, host: Host, broker: Broker, monitor: Monitor, lanes: Lanes) -> None:
        self._host, self._broker, self._monitor, self._lanes = host, broker, monitor, lanes
        self._in_hand: set[tuple[str, int]] = set()
        """The requests that are not answered yet, by client and number."""
        self._transfers: dict[tuple[str, str], _Transfer] = {}
        """By run and client."""
        self._obeyed: deque[tuple[str, int]] = deque(maxlen=1024)
        """The latest commands, by client and number: a step that is sent again must not be taken again."""

    def handle(self, message: Request | messages.Progress | messages.Ended | messages.Unknown) -> None:
        if not isinstance(message, Request):
            self._host.hear(message)
        elif (message.client, message.number) not in self._in_hand:
            self._in_hand.add((message.client, message.number))
            is_steering = isinstance(message.body, messages.Asking) and self._host.is_running(message.run)
            if is_steering or isinstance(message.body, messages.Reminder):
                self._respond(message)
            else:
                self._lanes.add(message.run, partial(self._respond, message))

    def tick(self) -> None:
        for run_id, _ in list(self._transfers):
            self._lanes.add_once(run_id, self._drop_forsaken)
        self._host.tick()
        self._monitor.report(StdbHeartbeat(self._monitor.name, self._host.overview(), self._host.store_bytes()))

    def drop_transfers(self) -> None:
        for key in list(self._transfers):
            self._drop(key)

    def _respond(self, request: Request) -> None:
        try:
            self._reply(request, self._answer(request))
        except _InterruptedError:
            self._drop((request.run, request.client))
            self._reply(request, Missing())
        except (Error, OSError) as error:
            self._drop((request.run, request.client))
            self._reply(request, Rejected(str(error), getattr(error, "exit_status", 1)))
        finally:
            self._in_hand.discard((request.client, request.number))

    def _reply(self, request: Request, body: _Answer | Rejected) -> None:
        self._broker.send(messages.client_queue(request.client), Response(request.number, body))

    def _answer(self, request: Request) -> _Answer:
        key = request.run, request.client
        match request.body:
            case messages.Inquire(stop):
                if stop:
                    self._host.steer(request.run, Abort())
                return self._host.standing(request.run)
            case messages.Steer(command):
                if (request.client, request.number) not in self._obeyed:
                    self._obeyed.append((request.client, request.number))
                    self._host.steer(request.run, command)
                return self._host.standing(request.run)
            case messages.Propose(proposal):
                return self._host.propose(request.run, proposal) or self._host.standing(request.run)
            case messages.Fork(at, child):
                self._host.fork(request.run, at, child)
                return self._host.standing(child)
            case messages.Upload(offset, data):
                return self._upload(key, offset, data)
            case messages.Download(offset, size):
                return self._download(key, offset, size)
            case messages.Reminder(sending):
                return Unheard(sending)
            case messages.Discard():
                self._drop_all(request.run)
                self._host.discard(request.run)
                return Received()
            case submit:
                return self._submit(key, submit)

    def _upload(self, key: tuple[str, str], offset: int, data: bytes) -> Received:
        if offset == 0:
            self._drop(key)
            self._transfers[key] = _Transfer(Draft(self._host.path(key[0])))
        draft = self._continued(key)
        if not isinstance(draft, Draft) or offset > draft.size:
            raise _InterruptedError
        if offset == draft.size:
            draft.append(data)
        return Received()

    def _download(self, key: tuple[str, str], offset: int, size: int) -> Piece:
        if offset == 0 and key not in self._transfers:
            with self._host.open(key[0]) as file:
                self._transfers[key] = _Transfer(snapshot(file.path))
        stream = self._continued(key)
        if isinstance(stream, Draft) or not 0 <= offset < 2**63:
            raise _InterruptedError
        file_bytes = stream.seek(0, os.SEEK_END)
        stream.seek(offset)
        if not (data := stream.read(min(max(size, 1), PIECE_BYTES))):
            self._drop(key)
        return Piece(data, file_bytes)

    def _submit(self, key: tuple[str, str], submit: messages.Submit) -> Standing | Missing:
        run_id, host = key[0], self._host
        record = None
        if host.path(run_id).exists():
            with host.open(run_id) as file:
                record, reached = file.record(), file.reached().interval
                holds_all = lineage(file, submit.interval, submit.journaled) == submit.lineage
        if record is not None and holds_all:
            if reached > submit.options.until:
                raise InputError(
                    f"The cluster has already taken run {run_id} to interval {reached}, past {submit.options.until}. "
                    f"Resume with --intervals {reached} or more, or without --cluster."
                )
            under_way = host.is_running(run_id) and record.options == submit.options
            if under_way or (record.status == "done" and record.options.until == submit.options.until):
                self._drop(key)
                if submit.pace is not None:
                    host.steer(run_id, Pace(submit.pace))
                if submit.paused:
                    host.steer(run_id, Pause())
                return host.standing(run_id)
        elif host.is_running(run_id):
            raise InputError(
                f"The cluster is running another copy of run {run_id}, which has gone a different way from this file. "
                "Let it end first, or resume without --cluster."
            )
        elif key in self._transfers and isinstance(draft := self._transfers[key].file, Draft):
            _install(draft, run_id, submit, record.generation if record else 0)
        else:
            return Missing()
        self._drop_all(run_id)  # a download may be reading the very file that is about to change
        steering = Steering(0 if submit.paused else None, submit.pace)
        host.begin(run_id, submit.options, steering, None, signature=submit.signature, seconds=submit.seconds)
        return host.standing(run_id)

    def _continued(self, key: tuple[str, str]) -> Draft | BinaryIO:
        if key not in self._transfers:
            raise _InterruptedError
        self._transfers[key].used_at_s = time.monotonic()
        return self._transfers[key].file

    def _drop(self, key: tuple[str, str]) -> None:
        if transfer := self._transfers.pop(key, None):
            transfer.file.close()

    def _drop_all(self, run_id: str, unused_s: float = 0.0) -> None:
        for key, transfer in list(self._transfers.items()):
            if key[0] == run_id and time.monotonic() - transfer.used_at_s >= unused_s:
                self._drop(key)

    def _drop_forsaken(self, run_id: str) -> None:
        self._drop_all(run_id, TRANSFER_PATIENCE_S)


def _install(draft: Draft, run_id: str, submit: messages.Submit, generation_used: int) -> None:
    with RunFile.open(draft.path, writable=True) as file:
        record = file.record()
        if record.id != run_id or lineage(file, file.reached().interval, file.journal_length()) != submit.lineage:
            raise _InterruptedError
        # Tasks of the copy that this one replaces may still be about, so no generation is used twice.
        file.update(generation=max(record.generation, generation_used), status="stopped")
    draft.install()
