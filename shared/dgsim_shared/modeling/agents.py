"""The `Agent` base class, and how a subclass's annotations become stored fields."""

import enum
import inspect
import sys
import typing
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import numpy.typing as npt
from typing_extensions import TypeAliasType

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.error_lines import Place, caller_place
from dgsim_shared.modeling.value_checks import stored
from dgsim_shared.records.spec import MAX_WIDTH, NOBODY, Field, Space

T = TypeVar("T")

Ref = TypeAliasType("Ref", int, type_params=(T,))
"""`Ref["Type"]`: the id of an agent of that type, or `NOBODY`."""

Vector = TypeAliasType("Vector", npt.NDArray[np.float64])
"""A fixed row of floats, as long as its default: `q: dg.Vector = dg.zeros(4)`."""

OFFSETS = ("dx", "dy", "distance")
METHODS = ("move", "move_toward", "distance_to")

_NARROW = (np.bool_, np.int8, np.int16, np.int32, np.uint8, np.uint16, np.uint32, np.float16, np.float32)
_NUMBERS = {kind: np.dtype(kind).str for kind in (float, int, bool, np.int64, np.float64, *_NARROW)}


def zeros(length: int) -> Vector:
    """The default of a `Vector` field with `length` elements."""
    return np.zeros(length)


class _AgentType(type):
    def __instancecheck__(cls, value: object) -> bool:
        if hasattr(type(value), "_stands_for_an_agent"):
            raise InputError("A behaviour can't ask an agent's class. Give each type its own query, or add a field.")
        return False


class Agent(metaclass=_AgentType):
    """Extend this to declare a type of agent. Each annotated name is a field.

    `class Market(Agent, spatial=False)` has no position. What is declared on a class covers its subclasses.
    """

    _spatial: ClassVar[bool] = True
    _place: ClassVar[Place | None] = None
    _scope: ClassVar[tuple[dict[str, Any], dict[str, Any]]]

    def __init_subclass__(cls, spatial: bool | None = None) -> None:
        if spatial is not None:
            cls._spatial = spatial
        frame = sys._getframe(1)
        cls._place, cls._scope = caller_place(), (frame.f_globals, frame.f_locals)

    def __init__(self, *args: object, **fields: object) -> None:
        name = type(self).__name__
        raise InputError(f"Make agents with world.spawn({name}, n) in setup, or ctx.spawn({name}) in a behaviour.")

    if TYPE_CHECKING:
        id: int
        lon: float
        lat: float
        alt: float
        x: Any
        y: Any
        dx: Any
        dy: Any
        distance: Any
        link: Any

        def move(self, dx: float, dy: float) -> None:
            """Move by an offset: metres east and north on Earth."""

        def move_toward(self, x: float, y: float, distance: float) -> bool:
            """Move up to `distance` the short way to a point, and tell whether it was reached."""

        def distance_to(self, x: float, y: float) -> float:
            """From where I am now."""


class Link(Agent, spatial=False):
    """Extend this to declare a type of link: an agent with two ends and no position.

    It declares `source` and `target`, each a `dg.Ref["Type"]`. They are fixed at birth, and it vanishes with either.
    """


def is_agent_class(value: Any) -> bool:
    """Whether it is one of a model's own."""
    return isinstance(value, type) and issubclass(value, Agent) and value not in (Agent, Link)


def annotations_of(cls: type[Agent]) -> dict[str, Any]:
    """The type of each declared field, the bases' first."""
    found: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base is Agent or base is object:
            continue
        scope = vars(base).get("_scope", (None, None))
        for name, kind in inspect.get_annotations(base, globals=scope[0], locals=scope[1], eval_str=True).items():
            if ClassVar not in (kind, typing.get_origin(kind)) and found.setdefault(name, kind) != kind:
                raise InputError(f"{base.__name__}.{name} must keep the type that it has in its base class.")
    return found


def fields_of(cls: type[Agent], space: Space) -> dict[str, Field]:
    fields = {"id": Field("id", "int", "<i8")}
    for name in space.position if cls._spatial else ():
        fields[name] = Field(name, "int", "<i8") if space.is_lattice else Field(name, "float", "<f8", 0.0)
    declared = annotations_of(cls)
    if cls.__init__ is not Agent.__init__:
        raise InputError(
            f"{cls.__name__}.__init__ would never run. Declare fields in the class, as in `energy: float = 10.0`, and "
            "give first values to world.spawn."
        )
    for name, kind in declared.items():
        if name in ("id", *space.position, *OFFSETS, *METHODS) or name.startswith("_"):
            raise InputError(f"{cls.__name__}.{name}: the engine provides or reserves this name. Remove or rename it.")
        fields[name] = _field(cls.__name__, name, kind, getattr(cls, name, None))
    for base in cls.__mro__[1:]:
        for name, field in fields.items():
            if field.width and len(vars(base).get(name, field.default)) != field.width:
                raise InputError(f"{cls.__name__}.{name} must keep the length that it has in {base.__name__}.")
    for name, value in vars(cls).items():
        untyped = name not in declared and name not in inspect.get_annotations(cls)
        if untyped and isinstance(value, int | float | str) and name.islower() and not name.startswith("_"):
            kind = type(value).__name__
            raise InputError(f"{cls.__name__}.{name} needs a type to be a field: write `{name}: {kind} = ...`.")
    return fields


def _field(owner: str, name: str, kind: Any, default: Any) -> Field:
    if kind is Ref or typing.get_origin(kind) is Ref:
        (target,) = typing.get_args(kind) or (None,)
        target = getattr(target, "__forward_arg__", getattr(target, "__name__", target))
        field = Field(name, "ref", "<i8", NOBODY, to=target)
    elif kind is Vector:
        if np.ndim(default) != 1 or not len(default):
            raise InputError(f"{owner}.{name} takes its length from its default: `{name}: dg.Vector = dg.zeros(4)`.")
        if len(default) > MAX_WIDTH:
            raise InputError(f"{owner}.{name} has {len(default):,} elements, and a vector may have {MAX_WIDTH:,}.")
        field = Field(name, "vector", "<f8", width=len(default))
    elif isinstance(kind, type) and issubclass(kind, enum.IntEnum) and len(kind):
        members = {member: int(value) for member, value in kind.__members__.items()}
        first = 0 if 0 in members.values() else next(iter(members.values()))
        dtype = "|i1" if all(abs(value) < 128 for value in members.values()) else "<i8"
        field = Field(name, "enum", dtype, first, members=members, to=kind.__name__)
    elif kind is str:
        field = Field(name, "label", "O", "")
    elif isinstance(kind, type) and kind in _NUMBERS:
        dtype = _NUMBERS[kind]
        field = Field(name, "float" if "f" in dtype else "bool" if "b" in dtype else "int", dtype)
    else:
        raise InputError(
            f"{owner}.{name} can't be a {getattr(kind, '__name__', kind)}. A field is a float, int, bool, str, "
            "IntEnum, dg.Ref, dg.Vector, or a narrow numpy type such as np.float32."
        )
    value = stored(field, [field.default if default is None else default], lambda _: f"The default of {owner}")
    return Field(name, field.kind, field.dtype, value.tolist()[0], field.width, field.members, field.to)
