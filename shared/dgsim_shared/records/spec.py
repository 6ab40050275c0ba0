"""A model's declarations with every parameter resolved: plain data that is stored with a run and sent to services.

These records are part of the run-file format. A new field needs a default, and none may change its meaning.
"""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.kinds import FIELD, QUERIES, SPACES

NOBODY = -1
"""The value of a `Ref` that names no agent."""
MAX_WIDTH = 2**16
"""Of a vector."""
ENDS = ("source", "target")
"""The fields of a link that name its two ends."""
MOST_GROUPS = 10_000
"""Of a metric with `by`, in one interval."""

_HABITS = {
    **dict.fromkeys(("remove", "die"), "To remove an agent, call ctx.remove(me)."),
    **dict.fromkeys(("unique_id", "who"), "Did you mean 'id'?"),
    **dict.fromkeys(("random", "rng"), "Draw from ctx.rng."),
    "model": "A rule reads ctx.params and ctx.metrics, and sees others through `sees=`.",
    "n": "The number of agents has no keyword: spawn(Type, 100).",
}
"""For names that other tools' agents have."""


class Space(Struct, frozen=True):
    kind: Literal[*SPACES]  # type: ignore[valid-type]
    width: float = 0.0
    height: float = 0.0
    wrap: bool = False

    @property
    def axes(self) -> tuple[str, ...]:
        return SPACES[self.kind].axes

    @property
    def on_earth(self) -> bool:
        return "lat" in self.axes

    @property
    def is_lattice(self) -> bool:
        return SPACES[self.kind].is_lattice

    @property
    def position(self) -> tuple[str, ...]:
        return (*self.axes, "alt") if self.on_earth else self.axes


class Field(Struct, frozen=True):
    name: str
    kind: Literal["float", "int", "bool", "enum", "ref", "vector", "label"]
    dtype: str
    """How it is stored, as a little-endian numpy type; "O" for a label."""
    default: Any = 0
    width: int = 0
    """A vector's length."""
    members: dict[str, int] = {}
    """An enum's names and numbers."""
    to: str | None = None
    """The enum's name, or the type that a ref names."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one agent's value."""
        return (self.width,) if self.kind == "vector" else ()


class AgentType(Struct, frozen=True):
    name: str
    fields: dict[str, Field]
    """`id` first, then the position, then the declared fields."""
    spatial: bool
    covers: tuple[str, ...]
    """This type and all that extend it. Each type stores only its own instances."""
    is_link: bool = False

    @property
    def ends(self) -> dict[str, str]:
        """Of a link: the type of each end, by its field."""
        return {name: str(self.fields[name].to) for name in ENDS if self.is_link}

    def changeable(self, name: str) -> Field:
        """A field of an agent that already lives."""
        if name in self.ends:
            raise InputError(
                f"{self.name}.{name} can't be changed, since a link's ends are fixed. Remove it, and spawn another."
            )
        return self.field(name)

    def field(self, name: str) -> Field:
        if name not in self.fields:
            raise InputError(self.lack_of(name))
        return self.fields[name]

    def lack_of(self, name: str) -> str:
        axes = [axis for axis in ("lon", "lat", "x", "y") if axis in self.fields][:2]
        if self.spatial and name in ("x", "y", "lon", "lat", "pos", "position", "xcor", "ycor", "cell"):
            return f"{self.name} has no field {name!r}. Its position is {' and '.join(axes)}."
        return f"{self.name} has no field {name!r}. {_HABITS.get(name) or suggest(name, self.fields)}"


class Query(Struct, frozen=True):
    kind: Literal[*QUERIES]  # type: ignore[valid-type]
    type: str
    where: str | None = None
    radius: float = float("inf")
    k: int | None = None
    field: str | None = None
    order_by: str | None = None
    diagonal: bool = True
    link: str | None = None
    """For `Linked`, the type of the links. `type` is that of their far ends."""
    direction: Literal["both", "out", "in"] = "both"

    @property
    def sides(self) -> list[tuple[str, str]]:
        """For each way in which it follows a link: the field that names the caller, and then the other's."""
        return {"out": [ENDS], "in": [ENDS[::-1]], "both": [ENDS, ENDS[::-1]]}[self.direction]

    @property
    def is_spatial(self) -> bool:
        return QUERIES[self.kind].wanted is None

    @property
    def keys(self) -> list[str | None]:
        """The caller's and the others', as a field's name if they are fields."""
        return [self.field if key == FIELD else key for key in QUERIES[self.kind][:2]]


class Behavior(Struct, frozen=True):
    name: str
    type: str
    queries: tuple[Query, ...]
    where: str | None
    stage: int
    every: int
    offset: int
    compiled: bool
    together: bool = False
    """One call has all the agents, as columns."""


class Event(Behavior, frozen=True, kw_only=True):
    """A handler. It is called like a behaviour, in a stage after all others."""

    on_spawn: bool
    label: str | None


EVENT_STAGE = 2**32


class Metric(Struct, frozen=True):
    name: str
    kind: Literal["count", "sum", "mean", "min", "max", "logged", "derived"]
    of: str
    """The agent type, the log kind, or the expression."""
    field: str | None = None
    where: str | None = None
    by: str | None = None
    """The field for each of whose values it is tallied too."""

    @property
    def reads_agents(self) -> bool:
        """False for those that the manifest, the log or other metrics give."""
        return bool(self.field or self.where or self.by)


class Costs(Struct, frozen=True):
    """Says that a network's costs are a field of its edges' agents, read anew every so many intervals."""

    type: str
    field: str
    every: int


class Layer(Struct, frozen=True):
    kind: Literal["raster", "polygons", "network", "table", "array"]
    blob: str
    """The key of the table of arrays that holds it."""
    credit: str | None = None
    goals: dict[str, list[int]] = {}
    """The sets of a network's nodes that setup named, in order."""
    format: int = 1
    """The first run-file format that can hold it."""
    last_time: float | None = None
    """Of a raster's bands or a table's rows, if they have times."""
    costs: Costs | None = None

    @property
    def is_spatial(self) -> bool:
        return self.kind not in ("table", "array")


class Zone(Struct, frozen=True):
    """A time zone as it was known when the run began."""

    name: str
    changes: tuple[int, ...]
    """When its clocks are changed, in seconds since 1970 began in UTC."""
    offsets: tuple[int, ...]
    """Its seconds ahead of UTC before the first change, and after each."""


class Cells(Struct, frozen=True):
    """Says that a type's agents were made from the cells of a raster."""

    layer: str
    reach: float
    """No two points of adjacent cells are farther apart."""


class Features(Struct, frozen=True):
    """Says that a type's agents were made from a network's edges, or from the rows of a layer of polygons.

    Edge or row `i` belongs for good to the id `first_id + i`. The type's other agents stand for nothing.
    """

    layer: str
    first_id: int
    count: int


class Source(Struct, frozen=True):
    """A model's code: its file, and the files beside it that it imports."""

    main: str
    files: dict[str, str]
    """Text by path, relative to `folder` and with forward slashes."""
    folder: str
    """Where the files were read, for `__file__` and for messages."""


class Revision(Struct, frozen=True):
    """The parts of a `Spec` that follow its parameters and its seed when those change during a run."""

    params: dict[str, Any]
    start: str | None
    enums: dict[str, dict[str, int]]
    behaviors: tuple[Behavior, ...]
    events: tuple[Event, ...]
    metrics: tuple[Metric, ...]
    stop_when: tuple[str, ...]
    seed: int | None = None
    """None leaves it as the run began."""


class Spec(Struct, frozen=True):
    name: str
    space: Space
    dt: float
    start: str | None
    """The clock at interval 0, in ISO 8601."""
    types: dict[str, AgentType]
    behaviors: tuple[Behavior, ...]
    """By name: a behaviour's place here is its rank when effects are ordered."""
    metrics: tuple[Metric, ...]
    stop_when: tuple[str, ...]
    shows: dict[str, dict[str, Any]]
    params: dict[str, Any]
    params_schema: dict[str, Any]
    enums: dict[str, dict[str, int]]
    """The members of each enum that a field or a parameter has."""
    seed: int
    layers: dict[str, Layer] = {}
    source: Source | None = None
    """None for a model that was not defined at the top of a file."""
    cells: dict[str, Cells] = {}
    """By type."""
    events: tuple[Event, ...] = ()
    """By name. A stored event names its handler by its place here."""
    fixed_params: dict[str, str] = {}
    """Those that can't change during the run, each with what read it, such as "the space", "dt" or "layer 'NAME'"."""
    setup_params: tuple[str, ...] = ()
    """Those that setup read. They may change, but setup is not redone."""
    charts: tuple[str, ...] = ()
    """The log kinds that are drawn as steps."""
    gauges: dict[str, str | None] = {}
    """The metrics that are drawn as counters, each with its colour."""
    global_hashes: dict[str, str] = {}
    """Of the data that behaviours and handlers read from outside themselves, by name, before setup ran."""
    features: dict[str, Features] = {}
    """By type."""
    zone: Zone | None = None
    """With one, `start` has its offset at that moment."""
    only: tuple[str, ...] | None = None
    """The names of the rules that the run has, if not all. `behaviors` lacks the others, but `events` does not."""

    def has(self, rule_name: str) -> bool:
        return self.only is None or rule_name in self.only

    @property
    def rules(self) -> tuple[Behavior, ...]:
        """What a task names by rank."""
        return self.behaviors + self.events

    @property
    def costs(self) -> dict[str, Costs]:
        """Of the networks whose costs change."""
        return {name: layer.costs for name, layer in self.layers.items() if layer.costs}

    def costs_due(self, interval: int) -> list[str]:
        """The networks whose costs are read anew at the start of an interval."""
        return [name for name, costs in self.costs.items() if interval >= 0 and interval % costs.every == 0]

    @property
    def format(self) -> int:
        """The first run-file format that can hold the run, which is the one that its file is given."""
        queries = [query for behavior in self.behaviors for query in behavior.queries]
        if self.zone or self.link_types or self.only is not None or any(query.kind == "under" for query in queries):
            return 2
        if any(metric.by for metric in self.metrics):
            return 2
        return max((layer.format for layer in self.layers.values()), default=1)

    @property
    def link_types(self) -> list[AgentType]:
        return [kind for kind in self.types.values() if kind.is_link]

    def revised(self, revision: Revision) -> "Spec":
        return replace(self, **asdict(revision) | {"seed": self.seed if revision.seed is None else revision.seed})

    def outline(self) -> object:
        """What runs must have in common to share their opened layers and their compiled code."""
        rules = [(r.name, r.type, r.compiled, [(query.kind, query.type) for query in r.queries]) for r in self.rules]
        rest = replace(self, params={}, enums={}, behaviors=(), events=(), metrics=(), stop_when=(), shows={}, seed=0)
        return rest, rules

    def revision(self) -> Revision:
        return Revision(*(getattr(self, name) for name in Revision.__struct_fields__))

    def action(self, label: str) -> int:
        """The number of the handler that has a label."""
        numbers = {event.label: number for number, event in enumerate(self.events) if event.label}
        if label not in numbers:
            raise InputError(f"Model {self.name!r} has no action labelled {label!r}. {suggest(label, numbers)}")
        return numbers[label]

    def handlers_of(self, type_name: str) -> list[int]:
        return [number for number, event in enumerate(self.events) if type_name in self.types[event.type].covers]

    def cells_of(self, type_name: str) -> Cells | None:
        """Those of a type, or of any that extends it."""
        made = [self.cells[name] for name in self.types[type_name].covers if name in self.cells]
        return max(made, key=lambda cells: cells.reach, default=None)

    def features_of(self, type_name: str) -> list[Features]:
        """Those of a type, and of any that extends it."""
        return [self.features[name] for name in self.types[type_name].covers if name in self.features]

    def is_ground(self, type_name: str) -> bool:
        """Whether `Under` can find it: just one of the types that it covers was made from cells or from polygons."""
        made = self.cells | self.features
        kinds = [self.layers[made[name].layer].kind for name in self.types[type_name].covers if name in made]
        return kinds in (["raster"], ["polygons"])

    def type(self, name: str) -> AgentType:
        if name not in self.types:
            raise InputError(f"Model {self.name!r} has no agent type {name!r}. {suggest(name, self.types)}")
        return self.types[name]
