"""Python's meaning for what numba lacks or would read otherwise: enums, agents as values, and some builtins.

`rewriting` puts calls of these functions into the user's code.
"""

import collections
import enum
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import errors, types
from numba.extending import intrinsic, models, overload, overload_attribute, register_jitable, register_model

from dgsim_worker.rules.compiler.handles import MARK, Handle, Seen, present

_NO_AGENT = -2


class Members:
    """Marks the named tuple that stands for an `IntEnum`. In compiled code each member is held as an integer."""


class MemberNumber(int):
    """Stands for a member of an `IntEnum`."""

    enum: str


class _MemberLiteral(types.IntegerLiteral):
    """A type of its own, since numba may make a constant again from its type."""

    def __init__(self, number: MemberNumber) -> None:
        super().__init__(number)
        self.name = f"Literal[{number.enum}]({number})"


types.Literal.ctor_map[MemberNumber] = _MemberLiteral
register_model(_MemberLiteral)(models.IntegerModel)


def number_of(member: enum.IntEnum) -> MemberNumber:
    number = MemberNumber(member)
    number.enum = type(member).__name__
    return number


def members_of(kind: type[enum.IntEnum]) -> Any:
    fields = collections.namedtuple(kind.__name__, [member.name for member in kind], rename=True)  # type: ignore[misc]
    aliases = {name: number_of(member) for name, member in kind.__members__.items() if name != member.name}
    return type(kind.__name__, (fields, Members), aliases)(*map(number_of, kind))


@register_jitable
def member(members: Any, value: Any) -> int:
    for known in members:
        if known == value:
            return known
    raise ValueError("The enum has no member with this value.")


overload_attribute(types.Integer, "value")(lambda number: lambda number: number)


@register_jitable
def min_or_max(choices: Any, key: Any, greatest: bool) -> Any:
    best = choices[0]
    record = key(best)
    for place in range(1, len(choices)):
        score = key(choices[place])
        if score > record if greatest else score < record:
            best, record = choices[place], score
    return best


def _by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A function for compiled code alone. `choose` takes the arguments' types and gives the implementation."""
    overload(choose, prefer_literal=True, jit_options={"forceinline": True})(choose)
    return choose


def table_of(items: Any) -> np.ndarray | None:
    """A constant tuple of numbers of one type, or of such tuples of one length, as an array."""
    rows = items if isinstance(items, tuple) and all(isinstance(row, tuple) for row in items) else [items]
    if not (rows and isinstance(rows[0], tuple) and len(set(map(len, rows))) == 1):
        return None
    is_even = {type(number) for row in rows for number in row} in ({int}, {MemberNumber}, {float})
    return table if is_even and (table := np.array(items)).dtype in (np.int64, np.float64) else None


@_by_type
def looked_up(items: Any, table: Any, place: Any) -> Any:
    """`items[place]`. numba would branch on the place, which the processor can't foresee if that was drawn."""
    if not (isinstance(place, types.Integer) and isinstance(items, types.UniTuple)):
        return lambda items, table, place: items[place]

    def look_up(items: Any, table: Any, place: Any) -> Any:
        if not -len(table) <= place < len(table):
            raise IndexError("tuple index out of range")
        return _item_like(items, table, place + len(table) if place < 0 else place)

    return look_up


@intrinsic
def _item_like(_: Any, items: Any, table: Any, place: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(table)(context, builder, values[1]).data
        return builder.load(
            builder.gep(builder.bitcast(data, context.get_value_type(items.dtype).as_pointer()), [values[2]])
        )

    return items.dtype(items, table, types.int64), write


def _is_agent(kind: Any) -> bool:
    return isinstance(present(kind), Handle) and present(kind).subject is not None


def _has_id(kind: Any) -> bool:
    return _is_agent(kind) or isinstance(present(kind), types.Integer)


@_by_type
def _id_of(value: Any) -> Any:
    def of_agent(value: Any) -> Any:
        return _NO_AGENT if value is None else value.id

    def of_ref(value: Any) -> Any:
        return _NO_AGENT if value is None else value + 0

    return of_agent if _is_agent(value) else of_ref


@_by_type
def identical(a: Any, b: Any) -> Any:
    """`a is b`, which numba takes for false whenever one side alone may be None."""

    def by_id(a: Any, b: Any) -> Any:
        return _id_of(a) == _id_of(b)

    def as_it_is(a: Any, b: Any) -> Any:
        return a is b

    if _is_agent(a) and _is_agent(b) and (present(a).subject.link or present(b).subject.link):
        raise errors.TypingError(f"{MARK}Compare an agent that dg.Linked has found with ==, and not with `is`.{MARK}")
    return by_id if _has_id(a) and _has_id(b) and _is_agent(a) == _is_agent(b) else as_it_is


@register_jitable
def distinct(a: Any, b: Any) -> bool:
    return not identical(a, b)


def _compare_by_id(a: Any, b: Any) -> bool:
    return _has_id(a) and _has_id(b) and (_is_agent(a) or _is_agent(b))


overload(operator.eq)(lambda a, b: (lambda a, b: _id_of(a) == _id_of(b)) if _compare_by_id(a, b) else None)
overload(operator.ne)(lambda a, b: (lambda a, b: _id_of(a) != _id_of(b)) if _compare_by_id(a, b) else None)


@overload(operator.contains)
def _contains(seen: Any, agent: Any) -> Any:
    def contains(seen: Any, agent: Any) -> Any:
        for other in seen:  # noqa: SIM110 - generator expressions compile only in the user's code
            if other == agent:
                return True
        return False

    return contains if isinstance(seen, Seen) else None


overload(bool)(lambda agent: (lambda agent: agent is not None) if _is_agent(agent) else None)
overload(operator.not_)(lambda agent: (lambda agent: agent is None) if _is_agent(agent) else None)


@overload(reversed)
def _reversed(items: Any) -> Any:
    def of_range(items: Any) -> Any:
        return range(items.start + (len(items) - 1) * items.step, items.start - items.step, -items.step)

    def of_others(items: Any) -> Any:
        return [items[place] for place in range(len(items) - 1, -1, -1)]

    return of_range if isinstance(items, types.RangeType) else of_others


@overload(math.dist)
def _dist(p: Any, q: Any) -> Any:
    def dist(p: Any, q: Any) -> Any:
        if len(p) != len(q):
            raise ValueError("both points must have the same number of dimensions")
        total = 0.0
        for axis in range(len(p)):
            total = math.hypot(total, p[axis] - q[axis])
        return total

    return dist


@register_jitable
def _has(items: Any, truth: bool) -> bool:
    for item in items:  # noqa: SIM110
        if bool(item) == truth:
            return True
    return False


overload(any)(lambda items: lambda items: _has(items, True))
overload(all)(lambda items: lambda items: not _has(items, False))
