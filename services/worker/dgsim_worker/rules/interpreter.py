"""Runs a behaviour as the plain Python that it is, over the same frame and vocabulary as compiled code."""

import ctypes
import numbers
import operator
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import OFFSETS
from dgsim_shared.modeling.dates import span_s
from dgsim_shared.modeling.model import Handler
from dgsim_shared.records.spec import AgentType, Field, Spec
from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.engine import calls
from dgsim_worker.kernels import call_checks, frames
from dgsim_worker.kernels.memory import view
from dgsim_worker.kernels.spaces import shape_of
from dgsim_worker.kernels.structs import address_of
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.frame_layout import Block, Layout
from dgsim_worker.tables.texts import Texts

_MOTION = vocabulary.methods_of(vocabulary.Motion)


_word, _float = ctypes.c_int64.from_address, ctypes.c_double.from_address


class Interpreter:
    """The vocabulary's backend for plain Python values. It hands out copies, since the frame's memory may move."""

    def __init__(self, layout: Layout, words: np.ndarray, texts: Texts) -> None:
        self.layout, self.frame, self.shape = layout, address_of(words), shape_of(layout.space)
        self.me: Any = None
        self._calls = 0
        self._words, self._texts = words.data, texts
        self._enums: Mapping[str, type] = {}
        self._inputs: Mapping[str, Any] | None = None
        self._met: dict[tuple[object, ...], _Agent] = {}
        self._vectors: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        """Those of `me` that the call has touched: its own copy, and where that goes back to."""

    def run(
        self, function: FunctionType, given: tuple[Mapping[str, type], Mapping[str, Any]], first: int, last: int
    ) -> None:
        """`given` is the enums, and the members of `ctx` other than the effects and `rng`."""
        if given[1] is not self._inputs:
            self._enums, self._inputs = given
            rng = Names("ctx.rng", self._bound(vocabulary.Draws))
            self._context = Names("ctx", {**given[1], "rng": rng, **self._bound(vocabulary.Effects)})
            self._moment = {name: partial(say, self) for name, say in vocabulary.moment_of(self.layout).items()}
            if self.layout.is_event and has_times(self.layout.spec):
                self._moment["layers"] = partial(self._layers_now, given[1]["layers"])
        for call in range(first, last):
            row, self._calls = frames.begin(self.frame, call), self._calls + 1
            self.me, self._met, self._vectors = _Agent(self, self.layout.me, row), {}, {}
            vars(self._context).update((name, read()) for name, read in self._moment.items())
            seen = [_Seen(self, block, call) for block in self.layout.seen]
            function(self.me, *seen, self._context)
            for mine, stored in self._vectors.values():
                stored[:] = mine
            self._release(seen)

    def _layers_now(self, layers: "Names") -> "Names":
        return layers_at(self.layout.spec, layers, frames.now(self.frame))

    def _release(self, seen: list["_Seen"]) -> None:
        """An agent that the rule has kept, say in a list of its own, keeps the values that it has now."""
        for each in seen:
            if sys.getrefcount(each) > 3:
                each._kept = list(each)
        for agent in (self.me, *self._met.values()):
            if sys.getrefcount(agent) > 4:
                names = (*agent._block.words, *(OFFSETS if agent is not self.me and agent._block.has_points else ()))
                vars(agent).update({name: getattr(agent, name) for name in names})

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return kernel(*arguments)

    def real(self, value: Any) -> float:
        return float(_number(value))

    def seconds(self, value: Any) -> float:
        return self.real(span_s(value))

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
        if agent._call != self._calls:
            return vars(agent)[field.name]
        if field.kind == "vector":
            return self._vector(agent, field)
        address = self._words[agent._block.words[field.name]] + 8 * agent._row
        if field.kind == "float":
            return _float(address).value
        value = _word(address).value
        if field.kind == "enum" and value in field.members.values():
            return self._enums[str(field.to)](value)
        return bool(value) if field.kind == "bool" else self._texts.all[value] if field.kind == "label" else value

    def write(self, field: Field, value: Any) -> None:
        block, row = self.layout.me, self.me._row
        address = self._words[block.words[field.name]] + 8 * row
        if field.kind == "vector":
            call_checks.same_length(len(numbers := _row(value)), field.width)
            mine = self._vector(self.me, field)
            if not (isinstance(value, np.ndarray) and value.__array_interface__ == mine.__array_interface__):
                self._vectors[field.name] = numbers, self._vectors[field.name][1]  # whoever holds `mine` keeps it
        elif field.kind == "label":
            if not isinstance(value, str):
                raise InputError(f"{field.name} can't be {value!r}. It is a label: give text.")
            _word(address).value = self._texts.number_of(value)
        elif field.kind == "float":
            _float(address).value = _number(value)
        else:
            _word(address).value = bool(_number(value)) if field.kind == "bool" else _number(value)
        ctypes.c_bool.from_address(self._words[block.word + block.flags(field.name)] + row).value = True

    def _vector(self, agent: "_Agent", field: Field) -> np.ndarray:
        if agent is self.me and field.name in self._vectors:
            return self._vectors[field.name][0]
        stored = view(self._words[agent._block.words[field.name]] + 8 * agent._row * field.width, field.width, float)
        values = stored.copy()
        if agent is self.me:
            self._vectors[field.name] = values, stored
        values.flags.writeable = agent is self.me
        return values

    def address(self, agent: "_Agent") -> int:
        if agent._call != self._calls:
            return frames.UNKNOWN
        return _word(self._words[agent._block.word + calls.ADDRESSES] + 8 * agent._row).value

    def point(self, agent: "_Agent") -> tuple[float, ...]:
        first = agent._block.word + calls.POINT_A
        return tuple(_float(address + 8 * agent._row).value for address in self._words[first : first + 3])

    def length(self, seen: "_Seen") -> int:
        return len(seen)

    def item(self, seen: "_Seen", place: int) -> "_Agent":
        """One object for each agent that a call meets, and for each link that leads to it, so that `is` holds."""
        if seen._kept is not None:
            return seen._kept[place]
        if (link := seen._block.link) is None:
            return self._meet(seen._block, ctypes.c_int32.from_address(seen._rows + 4 * place).value)
        link_row, row = divmod(_word(seen._rows + 8 * place).value, 1 << ROW_BITS)
        by = self._meet(link, link_row)
        vars(agent := self._meet(seen._block, row, by.id))["link"] = by
        return agent

    def _meet(self, block: Block, row: int, *link: int) -> "_Agent":
        key = block.type.name, _word(self._words[block.words["id"]] + 8 * row).value, *link
        return self._met.get(key) or self._met.setdefault(key, _Agent(self, block, row))

    def text(self, value: Any) -> int:
        if not isinstance(value, str):
            raise InputError('A log\'s kind is text, as in ctx.log("fire").')
        return self._texts.number_of(value)

    def handler(self, value: Any) -> int:
        return handler_number(self.layout, value)

    def begin_effect(self) -> None:
        self._words[frames.SEQUENCE] += 1

    def emit(self, kind: int, name: int, to: int, at: int, value: Any) -> None:
        if isinstance(value, str):
            form, words = frames.TEXT, [self.text(value)]
        elif isinstance(value, np.ndarray | tuple | list):
            form, words = len(value), _row(value).view(np.int64).tolist()
        elif isinstance(_number(value), float | np.floating):
            form, words = frames.FLOAT, [np.float64(value).view(np.int64).item()]
        else:
            form, words = frames.INTEGER, [self.whole(value)]
        for word in words:
            frames.emit(self.frame, kind, name, form, to, at, word)

    def _bound(self, group: type) -> dict[str, Callable[..., Any]]:
        def say(method: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            result = method(self, *arguments, **keywords)
            return NO_RESULT if result is vocabulary.NOTHING else result

        return {name: partial(say, method) for name, method in vocabulary.methods_of(group).items()}


def handler_number(layout: Layout, value: Any) -> int:
    if not (isinstance(value, Handler) and value.__name__ in layout.handlers):
        raise InputError(vocabulary.NOT_A_HANDLER)
    return layout.handlers.index(value.__name__)


def _number(value: Any) -> Any:
    if value is NO_RESULT:
        raise InputError(vocabulary.RESULT_USED)
    if not isinstance(value, float | int | np.bool_ | numbers.Real) or type(value) is np.timedelta64:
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


def has_times(spec: Spec) -> bool:
    return any(layer.last_time is not None for layer in spec.layers.values())


def layers_at(spec: Spec, layers: Names, time: float) -> Names:
    """`ctx.layers`, with the bands and rows that are in force at a time."""
    timed = (name for name, layer in spec.layers.items() if layer.last_time is not None)
    return Names("ctx.layers", vars(layers) | {name: getattr(layers, name)._at(time) for name in timed})


class _Agent:
    _stands_for_an_agent = True
    _backend: Interpreter
    _block: Block
    _call: int
    _row: int

    def __init__(self, backend: Interpreter, block: Block, row: int) -> None:
        vars(self).update(_backend=backend, _block=block, _row=row, _call=backend._calls)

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
    def __init__(self, backend: Interpreter, block: Block, call: int) -> None:
        ends, found = backend._words[block.word + calls.ENDS : block.word + calls.FOUND + 1]
        first, last = _word(ends + 8 * call).value, _word(ends + 8 * call + 8).value
        self._backend, self._block, self._count = backend, block, last - first
        self._rows = found + (8 if block.link else 4) * first
        self._kept: list[_Agent] | None = None

    def __len__(self) -> int:
        return self._count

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


def ids_of(seen: _Seen) -> list[np.ndarray]:
    """Of all that a query found and, for `Linked`, of the links that led there. Only while the call lasts."""
    blocks = [block for block in (seen._block, seen._block.link) if block]
    found = np.frombuffer(ctypes.string_at(seen._rows, 4 * len(blocks) * len(seen)), np.int32)
    return [
        view(seen._backend._words[block.words["id"]], int(rows.max(initial=-1)) + 1)[rows]
        for block, rows in zip(blocks, found.reshape(-1, len(blocks)).T, strict=True)
    ]


class _Nothing:
    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(vocabulary.RESULT_USED)

    __bool__ = __eq__ = __ne__ = __lt__ = __gt__ = __add__ = __radd__ = __int__ = __index__ = __getattr__ = _refuse


NO_RESULT = _Nothing()
