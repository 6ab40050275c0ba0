"""What the coordinator asks of workers, and what they answer. Neither holds agent data, only keys of blobs."""

from msgspec import Struct

from dgsim_shared.records.interventions import Action
from dgsim_shared.records.spec import Revision
from dgsim_shared.records.versions import Chunk, Manifest, Profile, Version

SLOTS = 256
"""Ids and keys hash to this many slots, and a bucket is a run of slots. Ranks follow slots, so it is fixed for good."""

SMALL_ROWS = 16_384
"""A population up to this size is read whole, once for all of a round's tasks. No result depends on it."""

ROW_BITS = 32
"""An agent's address is its type's place in the spec, and in these bits its row. It holds until the stage ends."""


class Span(Struct, frozen=True):
    """Rows `first` up to `last` of one type, counted through its chunks."""

    type: str
    first: int
    last: int

    def address(self, type_number: int) -> int:
        return (type_number << ROW_BITS) + self.first


class Lookup(Struct, frozen=True):
    """A query whose agents are found by key. `behavior` is a rank in the spec, `query` a place in its `sees`."""

    behavior: int
    query: int
    is_of_links: bool = False
    """`Linked` finds the callers' links by key, and then the agents at their far ends."""


def topic_of(lookup: Lookup | None) -> str:
    """What follows "offer:", "ask:" or "answer:" in the channels of a lookup, or of the search for ids."""
    return f"{lookup.behavior}.{lookup.query}{'.links' * lookup.is_of_links}" if lookup else "ids"


class Advance(Struct, frozen=True, tag=True):
    """Take the whole world through intervals: at least one, up to `until`, and no more than a moment's worth."""

    until: int
    keep_every: int
    patience_s: float = 0.0
    """It goes on for this long, if that is more than a moment."""
    traced: int | None = None
    """An agent whose story is wanted, of a task that takes one interval."""


Area = tuple[float, float, float, float]
"""From x and y, up to but not including x and y. It is infinite where it meets the edge of the space."""

Seat = tuple[str, int]
"""A worker's own queue, and one of its computing processes."""


class AdvanceTile(Struct, frozen=True, tag=True):
    """Take the agents in an area through one leg of an interval, and send the other tiles those in their reach."""

    tile: int
    area: Area
    next_areas: list[Area]
    """Of all the tiles, in the leg that follows."""
    interval: int
    metrics: dict[str, int | float]
    """These two stand for the task's own, which are those of the last commit."""
    leg: int | None
    """None for a task that only saves."""
    trail: str | None
    """What the tile's last task answered. The first has none, and starts from the manifest."""
    seat: Seat | None = None
    """Where the last was done, and so where this is best done."""
    saves: bool = False
    surveys: bool = False
    is_last: bool = False
    """No task will want the tile again."""


class Offer(Struct, frozen=True, tag=True):
    """Send a span's agents to the buckets of their keys. Without a lookup: every agent's address, by id."""

    span: Span
    lookup: Lookup | None
    buckets: int


class Ask(Struct, frozen=True, tag=True):
    """Tell the buckets which keys the calls of behave task number `asker` will want."""

    span: Span
    lookup: Lookup
    buckets: int
    asker: int
    offered: list[int]
    """How many agents were offered in each slot."""


class Answer(Struct, frozen=True, tag=True):
    """Match one bucket's offers with its asks."""

    lookup: Lookup | None
    offered: list[int]
    buckets: int = 1


class Convene(Struct, frozen=True, tag=True):
    """Call a `together` behaviour, and send what it did to the behave tasks, whose spans these are by number."""

    behavior: int
    spans: dict[int, Span]


class Behave(Struct, frozen=True, tag=True):
    """Call behaviours or handlers for a span, and dispatch their results unless a claim or a `Ref` must wait."""

    span: Span
    behaviors: tuple[int, ...]
    number: int
    buckets: int
    merges: list[int]
    """The first address of each merge task."""
    offered: dict[str, int] = {}
    """For each lookup that was shuffled, by its topic: how many agents were offered."""


class Arbitrate(Struct, frozen=True, tag=True):
    """Rank one bucket's claims and tell the losers."""


class Dispatch(Struct, frozen=True, tag=True):
    """Undo a behave task's lost calls, and send on the rest."""

    behave: Behave


class Merge(Struct, frozen=True, tag=True):
    """Apply the sets, adds and removals that were sent to a span of whole chunks."""

    span: Span


class Birth(Struct, frozen=True, tag=True):
    """Give ids to one bucket's new agents, and store them."""

    born: list[int]
    """How many were born in each slot, in all buckets."""
    chunk_size: int
    time: float
    """When their `on_spawn` events are due."""


class Untie(Struct, frozen=True, tag=True):
    """Remove the links that lack an end from a span of whole chunks, unless it must first ask who lives."""

    span: Span
    number: int
    buckets: int
    has_asked: bool = False


class Survey(Struct, frozen=True, tag=True):
    """Report a few of a span's places on the space-filling curve."""

    span: Span


class Scatter(Struct, frozen=True, tag=True):
    """Send a span's agents to the stretches of the curve that `splits` divide."""

    span: Span
    splits: list[int]


class Gather(Struct, frozen=True, tag=True):
    """Sort one stretch of the curve and cut it into chunks."""

    type_name: str
    chunk_size: int


class Measure(Struct, frozen=True, tag=True):
    """Tally the metrics over a span."""

    span: Span


class Reprice(Struct, frozen=True, tag=True):
    """Read a network's costs anew from its edges' agents."""

    network: str


class Intervene(Struct, frozen=True, tag=True):
    """Check a person's action and do it: to a span of whole chunks, if it is about agents that already live."""

    action: Action
    span: Span | None
    turn: int
    """How many interventions came before it at this interval."""
    is_journaled: bool
    """It was accepted once, so its parameters are not put to the model's validators again."""
    chunk_size: int


Step = (
    Advance | AdvanceTile | Offer | Ask | Answer | Behave | Arbitrate | Dispatch | Merge | Birth | Untie
    | Convene | Survey | Scatter | Gather | Measure | Intervene | Reprice
)  # fmt: skip

PARTS = {
    "behaviours": (Advance, AdvanceTile, Convene, Behave),
    "lookups": (Offer, Ask, Answer),
    "effects": (Arbitrate, Dispatch, Merge, Birth, Untie, Intervene, Reprice),
    "sorting": (Survey, Scatter, Gather),
    "metrics": (Measure,),
}
"""What users are told that each step's time went on."""
PART_OF = {kind: part for part, kinds in PARTS.items() for kind in kinds}


class Task(Struct, frozen=True, tag=True):
    """A pure function of the store: any worker gives the same result, however often it is tried."""

    run: str
    generation: int
    number: int
    """Unique in the generation."""
    spec: str
    signature: str | None
    compiled: bool
    fingerprint: str | None
    """What the worker's must be, once the run has one."""
    interval: int
    """The interval being left: what behaviours see as `ctx.interval`. It is -1 while interval 0 is made."""
    manifest: str
    metrics: dict[str, int | float]
    step: Step
    parcels: dict[str, list[str]] = {}
    """Keys of what earlier tasks sent to this one, by channel."""
    revision: str | None = None
    """The key of what amends the spec, once parameters have changed."""
    is_errand: bool = False
    """It is a whole run of a sweep. Its client has lent the store what it reads, and what it writes is dropped."""


class Parcel(Struct, frozen=True, array_like=True):
    channel: str
    to: int
    key: str


class Tally(Struct, frozen=True):
    """One metric over some agents."""

    count: int
    exact: bytes = b""
    """The sum of the finite values or a whole extreme, signed and little-endian. Floats count in the least float."""
    rest: float = 0.0
    """The sum of the values that are not finite, or a float extreme."""
    skipped: int = 0
    """How many zero bytes were left off the low end of `exact`."""
    groups: "dict[int, Tally] | None" = None


class TileReport(Struct, frozen=True):
    trail: str
    """The key of a record from which any worker can make the tile again, as it now is."""
    agents: dict[str, int]
    ghosts: int
    """How many agents of other tiles it held as well."""
    store_s: float
    """What loading the tile, or saving it, has last taken."""
    work_s: float
    digest: str | None = None
    """Of its agents alone, if they were saved."""
    spots: list[tuple[float, float]] = []
    """The positions of a fair sample of its agents, if it was to survey."""


class Result(Struct, tag=True):
    run: str
    generation: int
    number: int
    fingerprint: str
    seconds: float = 0.0
    """Time spent on the task, less compiling."""
    compile_seconds: float = 0.0
    parcels: list[Parcel] = []
    changed: dict[int, Chunk | None] = {}
    """Replacements by place among the chunks of the task's type; None for one that is now empty."""
    added: dict[str, list[Chunk]] = {}
    counts: list[int] = []
    """Agents offered or born in each slot, or a survey's places."""
    log: list[str] = []
    logged: dict[str, int] = {}
    tallies: dict[str, Tally] = {}
    found: list[int] = []
    """Of the agents that an action lists, those that it was done to."""
    costs: dict[str, str] = {}
    """As in a manifest."""
    versions: list[Version] = []
    manifest: Manifest | None = None
    """Of the last of those. Of the others, only those that are to be kept have a state."""
    revision: Revision | None = None
    tile: TileReport | None = None
    """None from a tile that has met something which only rounds can settle, or put into words."""
    story: str | None = None
    """The key of the traced agent's `Story`, if it lived."""
    seat: Seat | None = None
    profile: Profile = Profile()
    lane: int = 0
    """The same for all the tasks that one thread performs."""


class _Trouble(Struct, frozen=True, tag=True):
    run: str
    generation: int
    number: int
    message: str


class Failure(_Trouble, frozen=True):
    """The task can never succeed, so its run ends."""

    exit_status: int = 1


class Refusal(_Trouble, frozen=True):
    """This worker may not compute the task. Another may."""

    rest_s: float = 0.0
    """How long the worker then stays away, so that it does not empty the queue that the others are working on."""


class Crash(_Trouble, frozen=True):
    """A process died with the task in hand. The message says what the task was, and what is known of the death."""

    is_witnessed: bool
    """The worker saw the task's own process die. Otherwise a whole worker vanished, which has many innocent causes."""


class Loss(_Trouble, frozen=True):
    """A blob that the task needs is missing or damaged, so the run must go back to its file."""


Reply = Result | Failure | Refusal | Crash | Loss
TaskId = tuple[str, int, int]


def seat_of(task: Task) -> Seat | None:
    return task.step.seat if isinstance(task.step, AdvanceTile) else None


def task_id(message: Task | Reply) -> TaskId:
    """What a task and its replies share."""
    return message.run, message.generation, message.number
