"""A cluster's status, put together from the broker's counts and the services' heartbeats. It needs no one service."""

import time
from collections import Counter

from msgspec import Struct

from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.heartbeats import (
    HEARTBEAT_S,
    CoordinatorHeartbeat,
    Effort,
    Heartbeat,
    StdbHeartbeat,
    VizHeartbeat,
    WorkerHeartbeat,
)
from dgsim_shared.cluster.messages import COORDINATOR, STDB, TASKS, heartbeat_queue
from dgsim_shared.cluster.settings import Settings
from dgsim_shared.errors import RunError
from dgsim_shared.records.ids import new_id
from dgsim_stdb.stores.redis_store import memory_of

PATIENCE_S = 6 * HEARTBEAT_S


class Worker(Struct):
    name: str
    threads: int
    in_flight: int
    load: float
    tasks: int
    tasks_per_second: float


class Queue(Struct):
    name: str
    depth: int
    consumers: int
    in_flight: int


class Run(Struct):
    id: str
    model: str
    status: str
    waiting: str | None
    interval: int
    until: int
    archive_lag: int
    generation: int
    tasks_waiting: int
    tasks_in_flight: int
    retries: int
    seconds: dict[str, float]
    long_calls: list[str]


class Service(Struct):
    service: str
    name: str
    standby: bool


class Store(Struct):
    used_bytes: int | None
    limit_bytes: int | None


class Status(Struct):
    """Users' programs read these names, in `status --json`."""

    workers: list[Worker]
    queues: list[Queue]
    runs: list[Run]
    services: list[Service]
    store: Store
    problems: list[str]

    @property
    def knows_runs(self) -> bool:
        return any(each.service == "stdb" for each in self.services)


def take_status(settings: Settings) -> Status:
    """It listens for a beat, and longer if someone whom the broker counts has not been heard."""
    with Broker(settings.broker) as broker:
        broker.listen(heartbeat_queue(new_id()))
        began_s, heard = time.monotonic(), dict[str, Heartbeat]()
        loads = {queue: broker.load(queue) for queue in (TASKS, COORDINATOR, STDB)}
        expected = sum(load.listeners for load in loads.values())
        while (waited_s := time.monotonic() - began_s) < PATIENCE_S:
            if waited_s > 1.2 * HEARTBEAT_S and sum(map(_listens, heard.values())) >= expected:
                break
            if delivery := broker.receive(0.05):
                heard[f"{type(delivery.message).__name__} {delivery.message.name}"] = delivery.message
        loads = {queue: broker.load(queue) for queue in loads}
        alarm = broker.ask_for_alarm() if expected and not heard else None
    beats = [beat for _, beat in sorted(heard.items())]
    workers = [beat for beat in beats if isinstance(beat, WorkerHeartbeat) and (beat.threads or beat.in_hand)]
    listening = [beat for beat in beats if _listens(beat)]
    in_flight = Counter(run for worker in workers for run, _, _ in worker.in_hand)
    problems = [alarm] if alarm else []
    for name, queue, kind in (
        ("coordinator", COORDINATOR, CoordinatorHeartbeat),
        ("stdb", STDB, StdbHeartbeat),
        ("worker", TASKS, WorkerHeartbeat),
    ):
        if not loads[queue].listeners:
            problems.append(f"No {name} is running. Start one with `dgsim {name}`.")
        elif not alarm and (silent := loads[queue].listeners - sum(isinstance(p, kind) for p in listening)) > 0:
            problems.append(f"{silent} {name} process(es) are connected but silent: frozen, cut off or overloaded.")
    try:
        store = Store(*memory_of(settings.store))
    except (ConnectionError, RunError) as error:
        store = Store(None, None)
        problems.append(str(error))
    return Status(
        [Worker(w.name, w.threads, len(w.in_hand), w.load, w.tasks, w.tasks_per_s) for w in workers],
        [Queue(q.name, load.waiting, load.listeners, in_flight.total() if q.work else 0) for q, load in loads.items()],
        _runs(beats, in_flight),
        [_service(beat) for beat in beats if not isinstance(beat, WorkerHeartbeat)],
        store,
        problems,
    )


def _listens(beat: Heartbeat) -> bool:
    if isinstance(beat, CoordinatorHeartbeat):
        return beat.is_active
    return beat.threads > 0 if isinstance(beat, WorkerHeartbeat) else isinstance(beat, StdbHeartbeat)


def _service(beat: CoordinatorHeartbeat | StdbHeartbeat | VizHeartbeat) -> Service:
    standby = isinstance(beat, CoordinatorHeartbeat) and not beat.is_active
    return Service(type(beat).__name__.removesuffix("Heartbeat").lower(), beat.name, standby)


def _runs(beats: list[Heartbeat], in_flight: Counter[str]) -> list[Run]:
    efforts = {run: e for beat in beats if isinstance(beat, CoordinatorHeartbeat) for run, e in beat.runs.items()}
    calls = [(*call, beat.name) for beat in beats if isinstance(beat, WorkerHeartbeat) for call in beat.long_calls]
    runs = []
    for run in (run for beat in beats if isinstance(beat, StdbHeartbeat) for run in beat.runs):
        effort = efforts.get(run.run, Effort(0, 0, {}))
        runs.append(
            Run(
                id=run.run,
                model=run.model,
                status="paused" if run.paused else "waiting" if run.waiting else "running",
                waiting=run.waiting and run.waiting.removeprefix("waiting: "),
                interval=run.interval,
                until=run.until,
                archive_lag=run.interval - run.archived,
                generation=run.generation,
                tasks_waiting=max(effort.unanswered - in_flight[run.run], 0),
                tasks_in_flight=in_flight[run.run],
                retries=effort.retries,
                seconds=effort.seconds,
                long_calls=[f"{call} (worker {worker})" for of, call, worker in calls if of == run.run],
            )
        )
    return runs
