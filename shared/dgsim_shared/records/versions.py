"""The metadata of a run: its settings, its committed intervals, and the manifests that list their chunks.

These records are part of the run-file format. A new field needs a default, and none may change its meaning.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dgsim_shared.records.steering import Steering

MAX_CHUNK_SIZE = 2**24
CHUNK_ROWS = 2048
MOST_CHUNKS = 1024
"""Beyond this many, chunks grow instead, so that manifests stay small."""
MOST_CHUNK_ROWS = 65_536
"""They grow no further than half a task, as a task reads its own chunks and their neighbours whole."""

Box = tuple[float, float, float, float]
"""Centre x, centre y, half width, half height. It may reach over the edge of a space that wraps."""


class Chunk(Struct, frozen=True):
    rows: int
    columns: dict[str, str]
    """A blob's key for every field."""
    box: Box | None = None
    calendar: str | None = None
    """The key of its agents' pending events."""
    due: float = float("inf")
    """The time of the first."""


def chunk_size_for(rows: int, fixed: int | None) -> int:
    return fixed or min(CHUNK_ROWS << (rows // (CHUNK_ROWS * MOST_CHUNKS)).bit_length(), MOST_CHUNK_ROWS)


class Manifest(Struct, frozen=True):
    """The whole state of a run at one moment."""

    chunks: dict[str, list[Chunk]]
    """For every agent type; no chunk is empty."""
    next_id: int
    sorted_spread: dict[str, float] = {}
    """The summed size of a type's boxes when it was last sorted, against which drift is judged."""
    costs: dict[str, str] = {}
    """For each network whose costs change, the key of those in force: a float for each edge. Interval 0 has none."""

    def count(self, type_name: str) -> int:
        return sum(chunk.rows for chunk in self.chunks[type_name])

    def blobs(self) -> set[str]:
        chunks = [chunk for chunks in self.chunks.values() for chunk in chunks]
        return {key for chunk in chunks for key in (*chunk.columns.values(), chunk.calendar) if key} | {
            *self.costs.values()
        }


class Groups(Struct, frozen=True):
    """A metric at one interval, for each value of the field that it is grouped by. Those are in rising order."""

    keys: list[int]
    values: list[int | float]


class Version(Struct, frozen=True):
    """One committed interval."""

    interval: int
    manifest: str | None
    """The manifest's key. None for an interval that is not kept, though a hot store's head always has one."""
    agents: dict[str, int]
    metrics: dict[str, int | float]
    log: tuple[str, ...] = ()
    """Keys of the records that were logged on the way from the interval before to this one."""
    digest: str | None = None
    """Set when the interval is kept, if not before."""
    revision: str | None = None
    """The key of the `Revision` that it was computed with, once parameters have changed."""
    groups: str | None = None
    """The key of a record that has `Groups` for each metric with `by`."""

    @property
    def history(self) -> tuple[str, ...]:
        """Keys of the blobs that it has whether or not it is kept."""
        return (*self.log, self.groups) if self.groups else self.log


class Options(Struct, frozen=True):
    """How a run is carried out. Only `compiled` can change a bit of the result."""

    until: int
    keep_every: int = 1
    chunk_size: int | None = None
    compiled: bool = True


Status = Literal["running", "done", "stopped", "failed"]


class Parent(Struct, frozen=True):
    """The run that a fork came from."""

    run: str
    at: int
    """The last interval that the two share."""
    file: str
    """Its file's name at the time, with no folder."""
    fingerprint: str | None = None
    """What the parent computed `at` with, and so what the fork must, if it has to compute that again."""


class Profile(Struct, frozen=True):
    """Where time went. What concerns one behaviour or handler has a key such as `rule:NAME`."""

    seconds: dict[str, float] = {}
    counts: dict[str, int] = {}
    """`calls:NAME` and `seen:NAME`, and the bytes that tasks have `read` and `written`."""

    def with_archiving(self, seconds: float) -> "Profile":
        return Profile(self.seconds | {"archive": self.seconds.get("archive", 0.0) + seconds}, self.counts)


class RunRecord(Struct, frozen=True):
    """What a run file says of its run, besides the intervals."""

    id: str
    spec: str
    """The key of the `Spec`."""
    options: Options
    signature: str | None = None
    """Of the model's source, by whoever submitted the run to a cluster. None if it last ran embedded."""
    status: Status = "running"
    error: str | None = None
    generation: int = 0
    """Raised by every start and recovery, so that nothing from an earlier one is taken for current."""
    fingerprints: tuple[tuple[int, str], ...] = ()
    """(First interval computed with it, fingerprint), for each change."""
    seconds: dict[str, float] = {}
    """`setup`, `compile` and `run`, for the latest start."""
    parent: Parent | None = None
    profile: Profile = Profile()
    """Of the seconds that `run` counts. The rest of them were spent waiting."""
    started: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    """When its file was made, in seconds since 1970. Older files don't say."""
    steering: Steering = Steering()
    """How it was last steered on a cluster, for an stdb service that starts while it is unfinished."""
