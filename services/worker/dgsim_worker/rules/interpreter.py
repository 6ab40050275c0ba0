"""Runs a behaviour as the plain Python that it is, over the same frame, tables and vocabulary as compiled code."""

import numbers
import operator
import reprlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import OFFSETS
from dgsim_shared.modeling.model import Handler
from dgsim_shared.records.spec import AgentType, Field
from dgsim_stdb.state.blobs import Table
from dgsim_worker.frozen_state import ADDRESS, POINTS
from dgsim_worker.kernels import call_checks, frames
from dgsim_worker.kernels.spaces import shape_of
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.frame import Frame
from dgsim_worker.rules.frame_layout import Block

_MOTION = vocabulary.methods_of(vocabulary.Motion)


class Interpreter:
    """The vocabulary's backend for plain Python values."""

    def __init__(self, frame: Frame, enums: Mapping[str, type], inputs: Mapping[str, Any]) -> None:
        """`inputs` are the members of `ctx` other than the effects and `rng`."""
        self.layout, self.frame, self.shape = frame.layout, frame.address, shape_of(frame.layout.space)
        self.me: Any = None
        self._frame, self._enums = frame, enums
        self._met: dict[tuple[str, int], _Agent] = {}
        rng = Names("ctx.rng", self._bound(vocabulary.Draws))
        self._context = Names("ctx", {**inputs, "rng": rng, **self._bound(vocabulary.Effects)})
        self._moment = self._bound(vocabulary.Moment) if self.layout.is_event else {}

    def run(self, function: FunctionType, first: int, last: int) -> int:
        frame = self._frame
        for call in range(first, last):
            self.me = _Agent(self, self.layout.me, frame.callers, frames.begin(self.frame, call))
            self._met.clear()
            vars(self._context).update((name, read()) for name, read in self._moment.items())
            seen = [
                _Seen(self, block, found.table, found.rows_of(call))
                for block, found in zip(self.layout.seen, frame.found, strict=True)
            ]
            function(self.me, *seen, self._context)
        return last

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return kernel(*arguments)

    def real(self, value: Any) -> float:
        return float(_number(value))

    def whole(self, value: Any) -> int:
        return (
            call_checks.whole(float(value)) if isinstance(_number(value), float | np.floating) else int(np.int64(value))
        )

    def block_of(self, value: Any) -> Block | None:
        return value._block if isinstance(value, _Agent) else None

    def type_of(self, value: Any) -> AgentType | None:
        return self.layout.spec.type(value.__name__) if isinstance(value, type) else None

    def is_none(self, value: Any) -> bool:
        return value is None

    def read(self, agent: "_Agent", field: Field) -> Any:
        column = agent._table[field.name]
        if field.kind == "vector":
            row = column[agent._row]
            row.flags.writeable = agent._block is self.layout.me
            return row
        value = column.item(agent._row)
        return self._enums[str(field.to)](value) if field.members and value in field.members.values() else value

    def write(self, field: Field, value: Any) -> None:
        if field.kind == "vector":
            call_checks.same_length(len(value := _row(value)), field.width)
        elif field.kind != "label":
            value = _number(value)
        self._frame.callers[field.name][self.me._row] = value
        self._frame.flags[field.name][self.me._row] = True

    def address(self, agent: "_Agent") -> int:
        return agent._table[ADDRESS].item(agent._row)

    def point(self, agent: "_Agent") -> tuple[float, ...]:
        return tuple(agent._table[name].item(agent._row) for name in POINTS)

    def length(self, seen: "_Seen") -> int:
        return len(seen)

    def item(self, seen: "_Seen", place: int) -> "_Agent":
        """One object for each agent that a call meets, so that `is` holds."""
        row = seen._rows.item(place)
        key = seen._block.type.name, seen._table["id"].item(row)
        return self._met.get(key) or self._met.setdefault(key, _Agent(self, seen._block, seen._table, row))

    def text(self, value: Any) -> int:
        if not isinstance(value, str):
            raise InputError('A log\'s kind is text, as in ctx.log("fire").')
        return self._frame.texts.setdefault(value, len(self._frame.texts))

    def handler(self, value: Any) -> int:
        if not (isinstance(value, Handler) and value.__name__ in self.layout.handlers):
            raise InputError(vocabulary.NOT_A_HANDLER)
        return self.layout.handlers.index(value.__name__)

    def begin_effect(self) -> None:
        self._frame.make_room(2)  # for the records that a kernel emits by itself
        self._frame.words[frames.SEQUENCE] += 1

    def emit(self, kind: int, name: int, to: int, at: int, value: Any) -> None:
        if isinstance(value, str):
            form, words = frames.TEXT, [self.text(value)]
        elif isinstance(value, np.ndarray | tuple | list):
            form, words = len(value), _row(value).view(np.int64).tolist()
        elif isinstance(_number(value), float | np.floating):
            form, words = frames.FLOAT, [np.float64(value).view(np.int64).item()]
        else:
            form, words = frames.INTEGER, [self.whole(value)]
        self._frame.make_room(len(words))
        for word in words:
            frames.emit(self.frame, kind, name, form, to, at, word)

    def _bound(self, group: type) -> dict[str, Callable[..., Any]]:
        def say(method: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            result = method(self, *arguments, **keywords)
            return _NOTHING if result is vocabulary.NOTHING else result

        return {name: partial(say, method) for name, method in vocabulary.methods_of(group).items()}


def _number(value: Any) -> Any:
    if value is _NOTHING:
        raise InputError(vocabulary.RESULT_USED)
    if not isinstance(value, float | int | np.bool_ | numbers.Real):
        given = "an agent" if isinstance(value, _Agent) else "a query's agents" if isinstance(value, _Seen) else None
        raise InputError(f"This needs a number, not {given or reprlib.repr(value)}.")
    return value


def _row(value: Any) -> np.ndarray:
    if np.ndim(value) != 1 or not len(value):
        raise InputError("A vector takes a row of numbers: an array, a list or a tuple.")
    return np.array(value, dtype=np.float64)


class Names:
    """Read-only members, such as those of `ctx`."""

    def __init__(self, owner: str, members: Mapping[str, Any]) -> None:
        vars(self).update(members, _owner=owner)

    def __getattr__(self, name: str) -> NoReturn:
        known = [member for member in vars(self) if member != "_owner"]
        raise AttributeError(vocabulary.unknown_member(self._owner, name, known))

    def __getitem__(self, name: str) -> NoReturn:
        raise InputError(vocabulary.BY_DOT)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise InputError(vocabulary.refuse_assignment(None, name))


class _Agent:
    _stands_for_an_agent = True
    _backend: Interpreter
    _block: Block
    _table: Table
    _row: int

    def __init__(self, backend: Interpreter, block: Block, table: Table, row: int) -> None:
        vars(self).update(_backend=backend, _block=block, _table=table, _row=row)

    def __getattr__(self, name: str) -> Any:
        b, block = self._backend, self._block
        if field := block.type.fields.get(name):
            return b.read(self, field)
        if block is b.layout.me and block.type.spatial and name in _MOTION:
            return partial(_MOTION[name], b)
        if block is not b.layout.me and block.has_points and name in OFFSETS:
            return vocabulary.offset(b, self, name)
        raise AttributeError(vocabulary.unknown_field(block, b.layout, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if self is not self._backend.me:
            raise InputError(vocabulary.refuse_assignment(self._block, name))
        vocabulary.assign(self._backend, name, value)

    def __eq__(self, other: object) -> bool:
        return bool(self.id == (other.id if isinstance(other, _Agent) else other))

    def __hash__(self) -> int:
        return int(self.id)

    def __dir__(self) -> list[str]:
        return list(self._block.read)

    def __repr__(self) -> str:
        return f"{self._block.type.name}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._block.read)})"


class _Seen:
    def __init__(self, backend: Interpreter, block: Block, table: Table, rows: np.ndarray) -> None:
        self._backend, self._block, self._table, self._rows = backend, block, table, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[_Agent]:
        return (self._backend.item(self, place) for place in range(len(self)))

    def __getitem__(self, place: int) -> _Agent:
        if isinstance(place, slice):
            raise InputError(vocabulary.NO_SLICES)
        return vocabulary.item(self._backend, self, operator.index(place))

    def pick(self) -> _Agent:
        return vocabulary.pick(self._backend, self)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(vocabulary.NOT_ONE_AGENT)

    def __repr__(self) -> str:
        return repr(list(self))


class _Nothing:
    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(vocabulary.RESULT_USED)

    __bool__ = __eq__ = __ne__ = __lt__ = __gt__ = __add__ = __radd__ = __int__ = __index__ = __getattr__ = _refuse


_NOTHING = _Nothing()
