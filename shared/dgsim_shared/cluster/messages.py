"""A cluster's queues, and the messages with which clients, the stdb service and the coordinator steer runs.

Any message may be lost. So a client asks until it is answered, the two services repeat where each run stands, and
either answers `Unknown` for a run that it does not have. That one message is how every crash is noticed.
"""

from msgspec import Struct

from dgsim_shared.cluster.heartbeats import Heartbeat
from dgsim_shared.cluster.queue_kind import Queue
from dgsim_shared.records.ids import Id
from dgsim_shared.records.interventions import Docket, Intervention, Proposal, Verdict
from dgsim_shared.records.steering import Command, IntervalsPerSecond, Steering
from dgsim_shared.records.tasks import Reply, Task
from dgsim_shared.records.versions import Options, Profile, RunRecord, Status


class Begin(Struct, frozen=True, tag=True):
    """To the coordinator, once a generation: its hot store holds a version to go on from."""

    record: RunRecord
    steering: Steering
    fingerprint: str | None = None
    """That of the generation before, if this one recovers from a fault and so must give the same bits."""
    journal: tuple[Intervention, ...] = ()
    """The entries from that version's interval on."""


class Errand(Struct, frozen=True, tag=True):
    """To the coordinator, from a sweep's client, which repeats it until it has the task's reply."""

    client: Id
    task: Task


class _News(Struct, frozen=True, tag=True):
    run: Id
    generation: int


class Saved(_News, frozen=True):
    """To the coordinator: the run file has reached `interval`."""

    interval: int
    steering: Steering
    docket: Docket = Docket()


class Progress(_News, frozen=True):
    """To stdb: `interval` is committed."""

    interval: int
    fingerprint: str | None
    urgent: bool
    waiting: str | None
    """Why no task is being done, for the user to read."""
    verdict: Verdict | None = None
    """On the docket's proposal."""
    held_under: int | None = None
    """The serial of the steering under which the run last came to rest."""


class Ended(_News, frozen=True):
    """To stdb: the run is over at its last commit."""

    status: Status
    error: str | None = None
    exit_status: int = 0
    fingerprint: str | None = None
    compile_s: float = 0.0
    run_s: float = 0.0
    profile: Profile = Profile()
    interval: int = -1
    """Of that commit, which a Redis that has failed over may lack."""


class Unknown(_News, frozen=True):
    """The sender does not have this generation. The coordinator then drops it, and stdb begins the next."""

    loss: str | None = None
    """What the store has lost, if that is why."""


class Upload(Struct, frozen=True, tag=True):
    """A piece of the client's run file. Answered by `Received`."""

    offset: int
    data: bytes


class Submit(Struct, frozen=True, tag=True):
    """Take the client's run on from `interval`, or attach to it. Answered by `Standing`, or by `Missing`."""

    interval: int
    journaled: int
    lineage: str
    """Of the client's file, by which stdb tells whether its own copy holds all that one does."""
    options: Options
    signature: str | None
    seconds: dict[str, float]
    pace: IntervalsPerSecond | None = None
    paused: bool = False


class Inquire(Struct, frozen=True, tag=True):
    """Answered by `Standing`."""

    stop: bool = False


class Steer(Struct, frozen=True, tag=True):
    """Answered by `Standing`."""

    command: Command


class Propose(Struct, frozen=True, tag=True):
    """Answered by `Standing` until there is a `Verdict`."""

    proposal: Proposal


class Fork(Struct, frozen=True, tag=True):
    """Branch the run, and hold the branch there. Answered by its `Standing`."""

    at: int
    child: Id


class Download(Struct, frozen=True, tag=True):
    """Answered by a `Piece` of at most `size` bytes."""

    offset: int
    size: int = 4 * 2**20


class Discard(Struct, frozen=True, tag=True):
    """End the run and delete the cluster's copy of it, if there is one. Answered by `Received`."""


Asking = Inquire | Steer | Propose
"""What an embedded run answers, too."""
Question = Asking | Upload | Submit | Fork | Download | Discard


class Reminder(Struct, frozen=True, tag=True):
    """Follows a request that has no answer yet, under its number. Answered by `Unheard`, unless that one is in hand.

    Messages keep their order. So if `Unheard` comes first, the request or its answer was lost, and is not just slow.
    """

    sending: int
    """How often the request has been sent."""


class Request(Struct, frozen=True, tag=True):
    """From a client to stdb. Sending one twice does no harm."""

    client: Id
    number: int
    run: Id
    body: Question | Reminder


class Received(Struct, frozen=True, tag=True):
    pass


class Missing(Struct, frozen=True, tag=True):
    """The service lacks the run file, or the start of this transfer. Begin the transfer again."""


class Standing(Struct, frozen=True, tag=True):
    status: Status
    interval: int
    until: int
    waiting: str | None = None
    outage: str | None = None
    """Which part of the cluster the run can't go on without."""
    error: str | None = None
    exit_status: int = 0
    steering: Steering = Steering()
    is_held: bool = False
    """It has come to rest as the steering asks, and the run file has that interval."""


class Piece(Struct, frozen=True, tag=True):
    """Of a run file. An empty one is its end."""

    data: bytes
    file_bytes: int = 0


class Unheard(Struct, frozen=True, tag=True):
    sending: int


class Rejected(Struct, frozen=True, tag=True):
    message: str
    exit_status: int


class Response(Struct, frozen=True):
    number: int
    body: Received | Missing | Standing | Verdict | Piece | Unheard | Rejected


TASKS = Queue("dgsim.tasks", Task, work=True)
COORDINATOR = Queue("dgsim.coordinator", Begin | Errand | Saved | Unknown | Reply | Heartbeat, hears_broadcasts=True)
STDB = Queue("dgsim.stdb", Request | Progress | Ended | Unknown)

NO_COORDINATOR = "No coordinator is running. Start one with `dgsim coordinator`."
NO_STDB = "No stdb service is running. Start one with `dgsim stdb`."


def client_queue(client: Id) -> Queue:
    return Queue(f"dgsim.client.{client}", Response, private=True)


def errand_queue(client: Id) -> Queue:
    return Queue(f"dgsim.errands.{client}", Reply, private=True)


def worker_queue(worker: str) -> Queue:
    """For the tasks whose tiles it holds."""
    return Queue(f"dgsim.tasks.{worker}", Task, work=True, private=True)


def heartbeat_queue(client: Id) -> Queue:
    return Queue(f"dgsim.pulses.{client}", Heartbeat, private=True, hears_broadcasts=True)
