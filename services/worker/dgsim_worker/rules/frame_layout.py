"""What a behaviour can touch, and which word of the frame leads to each such thing."""

import datetime
import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from dgsim_shared.modeling.agents import OFFSETS
from dgsim_shared.modeling.bytecode_references import code_in, outside_values, reached, steps_of
from dgsim_shared.records.kinds import EFFECTS
from dgsim_shared.records.spec import AgentType, Behavior, Event, Query, Spec
from dgsim_worker.engine.calls import BLOCK_WORDS
from dgsim_worker.kernels.frames import HEADER_WORDS

CLOCK = "@clock"
"""The path of the array from which a handler tells the hour and the date."""
POSITION = "position"


@dataclass(frozen=True)
class Value:
    """A number in the frame, or an array there as its address and then its shape."""

    word: int
    kind: Any
    """int, float, bool, or an array's (dtype, dimensions)."""
    stands_for: type | None = None
    """`tuple` or `list`, for a parameter's array, or `timedelta` for its seconds."""
    classes: tuple[str, ...] = ()
    """The names of its numbers' classes, if some are enums' members or narrower than the rest."""


class ParameterArray(np.ndarray):
    """Holds a parameter that is a tuple or a list."""

    source: tuple[Any, ...] | list[Any]


@dataclass(frozen=True)
class Block:
    """After its first words come its columns' addresses, then those of the flags that say which rows were assigned."""

    word: int
    type: AgentType
    read: tuple[str, ...]
    has_points: bool
    link: "Block | None" = None
    """What `Linked` found has a second block, for the links. Each row that it lists has the link's in its high bits."""

    def column(self, field: str) -> int:
        return BLOCK_WORDS + list(self.type.fields).index(field)

    @cached_property
    def words(self) -> dict[str, int]:
        """Where in the frame each column that is read has its address."""
        return {name: self.word + self.column(name) for name in self.read}

    def flags(self, field: str) -> int:
        return self.column(field) + len(self.type.fields)


class Layout:
    """Compiled code can reach a field only by its name, so the names in the bytecode bound what must be loaded.

    Interpreted code can reach any.
    """

    def __init__(
        self, spec: Spec, behavior: Behavior, function: FunctionType, compiled: bool, values: Mapping[str, Any]
    ) -> None:
        """`values` has every parameter, metric and layer array, by paths such as "params.risk"."""
        self.spec, self.space, self.is_event = spec, spec.space, isinstance(behavior, Event)
        self.handlers = [event.name for event in spec.events]
        self.field_names = sorted({name for kind in spec.types.values() for name in kind.fields})
        self.type_names = list(spec.types)
        self.words = HEADER_WORDS
        named, assigned, self.texts = _mentions(function) if compiled else (None, None, [])
        me = spec.types[behavior.type]
        self.effects = {name for name in EFFECTS if named is None or name in named}
        self.aims = any(EFFECTS[name].has_target for name in self.effects)
        """Whether it has an effect with a target, and so needs agents' addresses."""
        self.draws = named is None or not named.isdisjoint(("rng", "pick"))
        self.writable = self._writable(me, named, assigned)
        measures = named is None or not named.isdisjoint((*OFFSETS, "log", "distance_to"))
        self.me = self._block(me, None if named is None else named | set(self.writable), measures)
        self.queries = () if behavior.together else behavior.queries
        """Those that each agent puts for itself."""
        self.seen = [self._found(query, named, measures and me.spatial) for query in self.queries]
        self.values = {path: placed for path, value in values.items() if (placed := self._value(path, value))}
        self.used = [
            (path, placed)
            for path, placed in self.values.items()
            if path.startswith("layers.")
            or (path == CLOCK and self.is_event)
            or (named and named.issuperset(path.split(".")))
        ]
        """Those of the values that a frame must hold."""
        vectors = [field for field in me.fields.values() if field.kind == "vector" and field.name in (assigned or ())]
        self.moving = {field.name: self._reserve(2 + field.width) for field in vectors}
        """For each vector that compiled code assigns: its address, the owner of that memory, and a spare row."""

    @property
    def blocks(self) -> list[Block]:
        return [self.me, *(block for seen in self.seen for block in (seen, seen.link) if block)]

    def identity(self) -> object:
        """All that compiled code takes from the layout as constants."""
        fields = {
            name: (kind.spatial, kind.is_link, [(f.name, f.kind, f.width, f.to) for f in kind.fields.values()])
            for name, kind in self.spec.types.items()
        }
        blocks = [(block.type.name, block.read, block.has_points, bool(block.link)) for block in self.blocks]
        values = [(path, repr(value)) for path, value in self.values.items()]
        events = self.handlers, self.is_event
        return self.space.kind, fields, blocks, self.writable, self.moving, values, self.texts, events

    def group_of(self, field: str) -> str:
        """What counts as one field when two behaviours assign it."""
        return POSITION if field in self.space.position else field

    def _writable(self, me: AgentType, named: set[str] | None, assigned: set[str] | None) -> tuple[str, ...]:
        if named is None or assigned is None:
            return tuple(name for name in me.fields if name not in ("id", *me.ends))
        if self.is_event and "spawn" in named:  # a child takes these as earlier events have left them
            assigned = named = {*named, *me.fields}
        if not named.isdisjoint(("move", "move_toward")) or not assigned.isdisjoint(self.space.axes):
            assigned = assigned | set(self.space.axes)
        return tuple(
            name
            for name, field in list(me.fields.items())[1:]
            if field.kind != "label" and name not in me.ends and name in (named if field.kind == "vector" else assigned)
        )

    def _found(self, query: Query, named: set[str] | None, measures: bool) -> Block:
        block = self._block(self.spec.types[query.type], named, measures)
        if query.link is None:
            return block
        of_link = named if named is None or "link" in named else set()
        return replace(block, link=self._block(self.spec.types[query.link], of_link, False))

    def _block(self, agent_type: AgentType, named: set[str] | None, measures: bool) -> Block:
        has_points = measures and agent_type.spatial
        read = tuple(
            name
            for name, field in agent_type.fields.items()
            if named is None
            or name == "id"
            or (name in named and field.kind != "label")
            or ((has_points or "log" in named) and name in self.space.position)
        )
        return Block(self._reserve(BLOCK_WORDS + 2 * len(agent_type.fields)), agent_type, read, has_points)

    def _value(self, path: str, value: Any) -> Value | None:
        if isinstance(value, ParameterArray):
            stands_for = list if isinstance(value.source, list) else tuple
            return Value(self._reserve(2), (value.dtype.name, 1), stands_for, _classes_of(value.source))
        if isinstance(value, np.ndarray):
            return Value(self._reserve(1 + value.ndim), (value.dtype.name, value.ndim))
        if isinstance(value, datetime.timedelta):
            return Value(self._reserve(1), float, datetime.timedelta)
        kind = next((kind for kind in (bool, int, float) if isinstance(value, kind)), None)
        is_held = kind and (kind is float or abs(value) < 2**63)
        return Value(self._reserve(1), kind, classes=_classes_of([value])) if is_held else None

    def _reserve(self, words: int) -> int:
        self.words += words
        return self.words - words


def _classes_of(numbers: Iterable[Any]) -> tuple[str, ...]:
    plain = (bool, int, float)
    classes = {type(n) if isinstance(n, enum.IntEnum) else next(c for c in plain if isinstance(n, c)) for n in numbers}
    return () if len(classes) == 1 and classes <= {*plain} else tuple(sorted(each.__name__ for each in classes))


def _mentions(function: FunctionType) -> tuple[set[str], set[str], list[str]]:
    """In the function and its helpers: every attribute name, those that are assigned, and every string."""
    named, assigned, constants = set[str](), set[str](), list[Any]()
    for called in reached(function):
        constants += outside_values(called)
        for code in code_in(called):
            named.update(code.co_names)
            assigned.update(step.argval for step in steps_of(code) if step.opname == "STORE_ATTR")
            constants += [
                item for constant in code.co_consts for item in (constant if type(constant) is tuple else [constant])
            ]
    texts = sorted({constant for constant in constants if isinstance(constant, str)})
    return named | set(texts) if "getattr" in named else named, assigned, texts
