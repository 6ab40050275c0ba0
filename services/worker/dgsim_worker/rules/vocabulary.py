"""What a behaviour can say to `me`, `ctx` and the rest, defined once for both modes.

Each function here works through a `Backend`. The interpreter's backend does the thing at once; the compiler's writes
the machine code that will. So the two modes check the same rules, draw the same numbers and emit the same records.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.agents import METHODS, OFFSETS
from dgsim_shared.modeling.links import may_be
from dgsim_shared.records.clock import DATES, NEEDS_START
from dgsim_shared.records.spec import NOBODY, AgentType, Field
from dgsim_worker.kernels import call_checks, frames, random_draws
from dgsim_worker.kernels.spaces import RULES
from dgsim_worker.layers import clock_kernels
from dgsim_worker.rules.frame_layout import CLOCK, Block, Layout

NOTHING = object()
"""What an effect returns."""
RESULT_USED = (
    "An effect returns nothing, so its result can't be used: it happens when the stage ends. "
    "A call that loses a claim is undone by itself, so go on as if the claim stood."
)
NOT_A_HANDLER = "ctx.schedule and ctx.cancel take a function that is decorated with this model's @model.event."
NOT_ONE_AGENT = "A query finds any number of agents, not one. Loop over them, or take one with [0] or .pick()."
BY_DOT = "Reach a member with a dot, as in ctx.params.NAME, and not with [brackets]."
NO_SLICES = "What a query found can't be sliced. Give k= to dg.Nearest or dg.Sample, or loop over a range."

_HABITS = {
    ("ctx", "random"): "Draw from ctx.rng.",
    **dict.fromkeys([("ctx", "step"), ("ctx", "steps"), ("ctx", "ticks")], "Did you mean 'interval'?"),
    **{("ctx", name): NEEDS_START for name in DATES},
    ("ctx.rng", "choice"): "Take one of a query's agents with .pick(), or index a tuple with ctx.rng.integers(n).",
    ("ctx.rng", "randint"): "Did you mean 'integers'?",
}


class Backend(Protocol):
    """Values are the backend's own, or Python constants."""

    layout: Layout
    frame: Any
    shape: Any
    me: Any

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any: ...
    def real(self, value: Any) -> Any: ...
    def seconds(self, value: Any) -> Any: ...
    def whole(self, value: Any) -> Any: ...
    def block_of(self, value: Any) -> Block | None: ...
    def type_of(self, value: Any) -> AgentType | None: ...
    def is_none(self, value: Any) -> bool: ...
    def read(self, agent: Any, field: Field) -> Any: ...
    def write(self, field: Field, value: Any) -> None: ...
    def address(self, agent: Any) -> Any: ...
    def point(self, agent: Any) -> Any: ...
    def length(self, seen: Any) -> Any: ...
    def item(self, seen: Any, place: Any) -> Any: ...
    def text(self, value: Any) -> Any: ...
    def handler(self, value: Any) -> Any: ...
    def begin_effect(self) -> None: ...
    def emit(self, kind: int, name: Any, to: Any, at: Any, value: Any) -> None: ...


def unknown_member(owner: str, name: str, known: Iterable[str]) -> str:
    return f"{owner} has no {name!r}. {_HABITS.get((owner, name)) or suggest(name, known)}"


def unknown_field(block: Block, layout: Layout, name: str) -> str:
    if block is layout.me and name in OFFSETS:
        return f"Only a seen agent has `{name}`. For `me`, use me.distance_to(...)."
    if block is not layout.me and name in METHODS:
        return f"Only `me` has {name}(). A seen agent has dx, dy and distance, and changes through ctx.set or ctx.add."
    if name == "link" and layout.spec.link_types:
        return "Only an agent that dg.Linked has found has `.link`."
    if block.link and name in block.link.type.fields:
        return f"{name} is a field of the link, and not of the {block.type.name}. Write other.link.{name}."
    if name in (*OFFSETS, *METHODS):
        return f"`{name}` needs positions, and an agent here has none."
    return block.type.lack_of(name)


def refuse_assignment(block: Block | None, name: str) -> str:
    if block is None:
        return f"`{name}` is read-only here. A behaviour can assign only the fields of `me`."
    what, whom = ("link", "other.link") if block.type.is_link else ("agent", "other")
    return f"A seen {what} is read-only. Use ctx.set({whom}, {name}=...) or ctx.add({whom}, {name}=...)."


def assign(b: Backend, name: str, value: Any) -> None:
    me = b.layout.me
    if name == "id":
        raise InputError("An agent's id never changes.")
    field = me.type.changeable(name)
    if field.kind == "float":
        value = b.real(value)
        if name in b.layout.space.position:
            value = b.call(call_checks.coordinate, value, 90.0 if name == "lat" else math.inf)
    elif field.kind in ("int", "enum", "ref"):
        value = b.whole(_id_if_agent(b, value))
    b.write(field, value)


def offset(b: Backend, other: Any, name: str) -> Any:
    rules, points = RULES[b.layout.space.kind], (b.point(b.me), b.point(other), b.shape)
    value = b.call(rules.distance, *points) if name == "distance" else b.call(rules.offset, *points)[name == "dy"]
    return b.whole(value) if b.layout.space.is_lattice else value


def item(b: Backend, seen: Any, place: Any) -> Any:
    return b.item(seen, b.call(call_checks.index, b.whole(place), b.length(seen)))


def pick(b: Backend, seen: Any) -> Any:
    return b.item(seen, b.call(random_draws.pick, _stream(b), b.length(seen)))


class Motion:
    """The methods of `me`."""

    @staticmethod
    def move(b: Backend, dx: Any, dy: Any) -> None:
        _place(b, *_with_space(b, "move", dx, dy))

    @staticmethod
    def move_toward(b: Backend, x: Any, y: Any, distance: Any) -> Any:
        x, y, arrived = _with_space(b, "move_toward", x, y, distance)
        _place(b, x, y)
        return arrived

    @staticmethod
    def distance_to(b: Backend, x: Any, y: Any) -> Any:
        distance = _with_space(b, "distance_to", x, y)
        return b.whole(distance) if b.layout.space.is_lattice else distance


class Draws:
    """The methods of `ctx.rng`."""

    @staticmethod
    def random(b: Backend, size: Any = None) -> Any:
        return _draw(b, random_draws.random, size)

    @staticmethod
    def uniform(b: Backend, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _draw(b, random_draws.uniform, size, b.real(low), b.real(high))

    @staticmethod
    def integers(b: Backend, low: Any, high: Any = None, size: Any = None, *, endpoint: Any = False) -> Any:
        low, high = (0, low) if b.is_none(high) else (low, high)
        return _draw(b, random_draws.integers, size, b.whole(low), b.whole(high), b.whole(endpoint))

    @staticmethod
    def normal(b: Backend, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw(b, random_draws.normal, size, b.real(loc), b.real(scale))

    @staticmethod
    def exponential(b: Backend, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw(b, random_draws.exponential, size, b.real(scale))

    @staticmethod
    def gamma(b: Backend, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw(b, random_draws.gamma, size, b.real(shape), b.real(scale))

    @staticmethod
    def poisson(b: Backend, lam: Any = 1.0, size: Any = None) -> Any:
        return _draw(b, random_draws.poisson, size, b.real(lam))


class Effects:
    """The methods of `ctx`: one for each row of `EFFECTS`."""

    @staticmethod
    def add(b: Backend, target: Any, /, **amounts: Any) -> object:
        return _change(b, frames.ADD, target, amounts)

    @staticmethod
    def set(b: Backend, target: Any, /, **values: Any) -> object:
        return _change(b, frames.SET, target, values)

    @staticmethod
    def remove(b: Backend, target: Any, /) -> object:
        b.begin_effect()
        b.emit(frames.REMOVE, 0, *_target(b, target), 0)
        return NOTHING

    @staticmethod
    def claim(b: Backend, target: Any, /, *more: Any, priority: Any = 0.0, slots: Any = 1) -> object:
        if b.layout.is_event:
            raise InputError("A handler can't claim, since it sees nobody else. Do that in a behaviour.")
        priority, slots = b.real(priority), b.whole(slots)
        b.call(call_checks.claim, priority, slots)
        for claimed in (target, *more):
            b.emit(frames.CLAIM, slots, *_target(b, claimed), priority)
        return NOTHING

    @staticmethod
    def spawn(b: Backend, what: Any, /, **values: Any) -> object:
        layout, me = b.layout, b.layout.me.type
        copied = b.block_of(what) is layout.me
        if (born := me if copied else b.type_of(what)) is None:
            raise InputError("ctx.spawn takes an agent type, or `me` for a copy.")
        if born.spatial and not me.spatial and not values.keys() >= {*layout.space.axes}:
            raise InputError(f"A {me.name} has no position to pass on: give {' and '.join(layout.space.axes)}.")
        for end, wanted in born.ends.items():
            if not (copied or end in values):
                raise InputError(f"A {born.name} needs both its ends: give source= and target=.")
            if (given := end in values and b.block_of(values[end])) and not may_be(
                layout.spec, given.type.name, wanted
            ):
                raise InputError(f"The {end} of a {born.name} is a {wanted}, and not a {given.type.name}.")
        b.begin_effect()
        b.emit(frames.SPAWN, frames.COPY if copied else layout.type_names.index(born.name), NOBODY, frames.UNKNOWN, 0)
        passed_on = me.fields if copied else layout.space.position if born.spatial else ()
        mine = {name: b.read(b.me, me.fields[name]) for name in layout.writable if name in passed_on}
        _emit_fields(b, frames.BORN_WITH, born, NOBODY, frames.UNKNOWN, mine | values)
        return NOTHING

    @staticmethod
    def log(b: Backend, kind: Any, to: Any = None, value: Any = 0.0) -> object:
        target, at = (NOBODY, frames.UNKNOWN) if b.is_none(to) else _target(b, to)
        b.begin_effect()
        b.emit(frames.LOG, b.text(kind), target, at, b.real(value))
        for record, agent in ((frames.LOG_FROM, b.me), (frames.LOG_TOWARD, to)):
            if (block := b.block_of(agent)) and block.type.spatial:
                for axis, coordinate in enumerate(_position(b, agent)):
                    b.emit(record, axis, NOBODY, frames.UNKNOWN, coordinate)
        if b.layout.is_event:
            b.emit(frames.LOG_TIME, 0, NOBODY, frames.UNKNOWN, Moment.time(b))
        return NOTHING

    @staticmethod
    def schedule(b: Backend, handler: Any, after: Any, to: Any = None, value: Any = 0.0) -> object:
        number, target = b.handler(handler), _target(b, b.me if b.is_none(to) else to)
        b.begin_effect()
        b.call(frames.schedule, b.frame, number, len(b.layout.handlers), *target, b.seconds(after), b.real(value))
        return NOTHING

    @staticmethod
    def cancel(b: Backend, handler: Any) -> object:
        number = b.call(call_checks.cancelled, b.handler(handler), len(b.layout.handlers))
        b.begin_effect()
        b.emit(frames.CANCEL, number, *_target(b, b.me), 0)
        return NOTHING


class Moment:
    """The members of a handler's `ctx` that change from one event to the next."""

    @staticmethod
    def time(b: Backend) -> Any:
        return b.call(frames.now, b.frame)

    @staticmethod
    def value(b: Backend) -> Any:
        return b.call(frames.value, b.frame)

    @staticmethod
    def sender(b: Backend) -> Any:
        return b.call(frames.sender, b.frame)

    @staticmethod
    def hour(b: Backend) -> Any:
        return _told(b, clock_kernels.hour_and_weekday)[0]

    @staticmethod
    def weekday(b: Backend) -> Any:
        return _told(b, clock_kernels.hour_and_weekday)[1]

    @staticmethod
    def year(b: Backend) -> Any:
        return _told(b, clock_kernels.date)[0]

    @staticmethod
    def month(b: Backend) -> Any:
        return _told(b, clock_kernels.date)[1]

    @staticmethod
    def day(b: Backend) -> Any:
        return _told(b, clock_kernels.date)[2]


def moment_of(layout: Layout) -> dict[str, Callable[..., Any]]:
    """Those of `Moment` that a rule's `ctx` has."""
    members = methods_of(Moment) if layout.is_event else {}
    return {name: say for name, say in members.items() if layout.spec.start or name not in DATES}


def _told(b: Backend, kernel: Callable[..., Any]) -> Any:
    return b.call(kernel, b.frame, b.layout.values[CLOCK].word)


def methods_of(group: type) -> dict[str, Callable[..., Any]]:
    return {name: getattr(group, name) for name in vars(group) if not name.startswith("_")}


def _position(b: Backend, agent: Any) -> list[Any]:
    block = b.block_of(agent)
    assert block is not None
    return [b.real(b.read(agent, block.type.fields[axis])) for axis in b.layout.space.axes]


def _with_space(b: Backend, rule: str, *numbers: Any) -> Any:
    return b.call(getattr(RULES[b.layout.space.kind], rule), *_position(b, b.me), *map(b.real, numbers), b.shape)


def _place(b: Backend, x: Any, y: Any) -> None:
    for axis, value in zip(b.layout.space.axes, (x, y), strict=True):
        b.write(b.layout.me.type.fields[axis], value)


def _draw(b: Backend, draw: Callable[..., Any], size: Any, *arguments: Any) -> Any:
    if b.is_none(size):
        return b.call(draw, _stream(b), *arguments)
    return b.call(random_draws.many(draw), _stream(b), b.whole(size), arguments)


def _stream(b: Backend) -> Any:
    """The frame, whose calls are seeded only if the rule is known to draw."""
    if not b.layout.draws:
        raise InputError("Compiled code must name ctx.rng or pick() directly, in the behaviour or a plain helper.")
    return b.frame


def _id_if_agent(b: Backend, value: Any) -> Any:
    return b.read(value, block.type.fields["id"]) if (block := b.block_of(value)) else value


def _target(b: Backend, target: Any) -> tuple[Any, Any]:
    """The id, and the address if it is known."""
    if b.type_of(target) or b.is_none(target):
        raise InputError("An effect's target is `me`, a seen agent or a Ref.")
    return b.whole(_id_if_agent(b, target)), b.address(target) if b.block_of(target) else frames.UNKNOWN


def _change(b: Backend, kind: int, target: Any, values: dict[str, Any]) -> object:
    if not values:
        raise InputError("Name the fields to change, as in ctx.add(other, health=-1).")
    block = b.block_of(target)
    b.begin_effect()
    _emit_fields(b, kind, block.type if block else None, *_target(b, target), values)
    return NOTHING


def _emit_fields(b: Backend, kind: int, owner: AgentType | None, to: Any, at: Any, values: dict[str, Any]) -> None:
    """`owner` is None for a `Ref`, whose type is checked when the effect reaches it."""
    names = b.layout.field_names
    for name, value in values.items():
        if name == "id":
            raise InputError("An agent's id can't be given or changed.")
        if owner:
            check_change(kind, owner, name)
        elif name not in names:
            raise InputError(f"No agent type has a field {name!r}. {suggest(name, names)}")
        b.emit(kind, names.index(name), to, at, _id_if_agent(b, value))


def check_change(kind: int, owner: AgentType, name: str) -> Field:
    field = owner.field(name) if kind == frames.BORN_WITH else owner.changeable(name)
    if kind == frames.ADD and field.kind not in ("float", "int", "vector"):
        raise InputError(f"{owner.name}.{name} is of kind {field.kind}, which can't be added to. Use ctx.set.")
    return field
