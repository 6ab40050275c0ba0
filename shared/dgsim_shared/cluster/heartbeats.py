"""What each service broadcasts of itself, twice a second. Status, Prometheus and the coordinator all read these."""

from msgspec import Struct

from dgsim_shared.records.tasks import TaskId

HEARTBEAT_S = 0.5
LONG_TASK_S = 10.0
"""After so long a task may be one that never ends. Its worker says what it is doing, and an abort does not wait."""


class _Heartbeat(Struct, frozen=True, tag=lambda name: name.replace("Heartbeat", "Pulse")):  # as released
    name: str
    """The host and the process id."""


class WorkerHeartbeat(_Heartbeat, frozen=True):
    threads: int
    """How many tasks it takes at once. It is 0 once the worker is leaving."""
    in_hand: list[TaskId]
    tasks: int
    busy_s: float
    load: float
    """The share of its threads' time that went on tasks in the last few seconds."""
    tasks_per_s: float
    long_calls: list[tuple[str, str]] = []
    """A run, and a sentence on a call of its model that has not returned."""


class Effort(Struct, frozen=True):
    """The coordinator's part of a run's status."""

    unanswered: int
    """Tasks that are in a worker's hand, in the queue, or held back so that other runs get their turn."""
    retries: int
    seconds: dict[str, float]
    """The wall time of a recent interval, by what it went on."""


class CoordinatorHeartbeat(_Heartbeat, frozen=True):
    is_active: bool
    retries: int
    runs: dict[str, Effort]


class Hosted(Struct, frozen=True):
    """The stdb service's part of a run's status."""

    run: str
    model: str
    generation: int
    interval: int
    until: int
    archived: int
    paused: bool
    waiting: str | None


class StdbHeartbeat(_Heartbeat, frozen=True):
    runs: list[Hosted]
    store_bytes: int | None


class VizHeartbeat(_Heartbeat, frozen=True):
    pass


Heartbeat = WorkerHeartbeat | CoordinatorHeartbeat | StdbHeartbeat | VizHeartbeat
