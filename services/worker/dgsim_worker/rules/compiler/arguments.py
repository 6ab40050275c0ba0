"""The handle types of one behaviour: which members `me`, `ctx` and what it sees have, in compiled code."""

import inspect
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import OFFSETS
from dgsim_shared.records.clock import members_of
from dgsim_worker.kernels import frames
from dgsim_worker.kernels.jit import kernel
from dgsim_worker.layers.data import NO_TIMES
from dgsim_worker.layers.layer_columns import read_only, unknown_column
from dgsim_worker.rules import vocabulary
from dgsim_worker.rules.compiler import layers
from dgsim_worker.rules.compiler.handles import ASSIGN, Code, Handle, Member, Seen
from dgsim_worker.rules.compiler.lowering import LABELS, Lowering
from dgsim_worker.rules.frame_layout import Block, Layout


class Arguments:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tag = uuid.uuid4().hex[:12]  # numba shares types, and links functions, by name
        self._me = self._agent(
            "me", layout.me, vocabulary.methods_of(vocabulary.Motion) if layout.me.type.spatial else {}
        )
        names = [block.type.name + (f" by {block.link.type.name}" if block.link else "") for block in layout.seen]
        others = {name: self._agent(name, block, {}) for name, block in zip(names, layout.seen, strict=True)}
        self._seen = [self._found(others[name]) for name in names]
        self._context = self._context_handle()

    def maker(self) -> Any:
        """A compiled function of (frame, call) that begins the call and gives its arguments."""
        result = types.Tuple([self._me, *self._seen, self._context])

        def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
            b = Lowering(context, builder, self._layout, self._me, values[0])
            me = b.handle(
                self._me, self._layout.me.word, b.call(frames.begin, b.frame, Code(types.int64, values[1])).value
            )
            for name in self._layout.moving:
                b.moving(name).begin()
            seen = [
                b.handle(kind, block.word, values[1]) for kind, block in zip(self._seen, self._layout.seen, strict=True)
            ]
            return b.code((me, *seen, b.handle(self._context))).value

        return intrinsic(lambda _, frame, call: (result(types.int64, types.int64), write))

    def finisher(self) -> Any:
        """A compiled function of the frame that ends the call."""

        def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
            b = Lowering(context, builder, self._layout, self._me, values[0])
            for name in self._layout.moving:
                b.moving(name).end()
            return b.code(None).value

        return intrinsic(lambda _, frame: (types.none(types.int64), write))

    def _member(self, say: Callable[..., Any], is_method: bool = False, classes: tuple[str, ...] = ()) -> Member:
        """`say` takes the backend, the handle and the call's arguments."""

        def write(context: Any, builder: Any, this: Code, /, *given: Code, **keywords: Code) -> Code:
            frame = builder.extract_value(this.value, 0)
            b = Lowering(context, builder, self._layout, self._me, frame)
            return b.code(say(b, this, *given, **keywords))

        return Member(write, is_method, classes)

    def _method(self, name: str, say: Callable[..., Any]) -> Member:
        """`say` takes the backend and the call's arguments."""

        def checked(b: Lowering, _: Code, /, *given: Code, **keywords: Code) -> Any:
            try:
                inspect.signature(say).bind(b, *given, **keywords)
            except TypeError as error:
                raise InputError(f"{name}(): {error}.") from None
            return say(b, *given, **keywords)

        return self._member(checked, is_method=True)

    def _handle(self, name: str, members: Mapping[str, Member], problems: Mapping[str, str] = {}) -> Handle:
        return Handle(f"{name}#{self._tag}", partial(_find, name, members, problems))

    def _agent(self, name: str, block: Block, methods: Mapping[str, Callable[..., Any]]) -> Handle:
        mine, link = block is self._layout.me, block.link and self._agent(f"link of {name}", block.link, {})

        def member(wanted: str) -> Member:
            if wanted.startswith(ASSIGN):
                if not mine:
                    raise InputError(vocabulary.refuse_assignment(block, wanted[1:]))
                return self._method(wanted, lambda b, value: vocabulary.assign(b, wanted[1:], value))
            if field := block.type.fields.get(wanted):
                classes = (str(field.to),) if field.kind == "enum" else ()
                return self._member(lambda b, this: b.held(b.read(this, field)), classes=classes)
            if wanted == "link" and link:
                return self._member(lambda b, this: b.link(this, link))
            if wanted in methods:
                return self._method(f"me.{wanted}", methods[wanted])
            if wanted in OFFSETS and not mine and block.has_points:
                return self._member(lambda b, this: vocabulary.offset(b, this, wanted))
            raise InputError(vocabulary.unknown_field(block, self._layout, wanted))

        return Handle(f"{name}#{self._tag}", member, block)

    def _found(self, other: Handle) -> Seen:
        members = {
            "pick": self._member(vocabulary.pick, is_method=True),
            "__len__": self._member(Lowering.length),
            "__bool__": self._member(lambda b, seen: b.call(_is_zero, b.length(seen), False)),
            "__not__": self._member(lambda b, seen: b.call(_is_zero, b.length(seen), True)),
            "__getitem__": self._member(vocabulary.item),
            "__next__": self._member(Lowering.item),
        }
        problems = dict.fromkeys((*other.subject.type.fields, *OFFSETS, "link"), vocabulary.NOT_ONE_AGENT)
        return Seen(f"seen({other})", partial(_find, "What a query found", members, problems), other)

    def _context_handle(self) -> Handle:
        layout = self._layout
        unreadable = {
            name: f"Compiled code reads parameters that are numbers, IntEnums or tuples of numbers, and {name} is "
            f"{value!r}. Use it in setup or in `where`, or pass compiled=False."
            for name, value in layout.spec.params.items()
        }
        inner = {
            "params": self._handle("Params", self._values("params."), unreadable),
            "metrics": self._handle("ctx.metrics", self._values("metrics.")),
            "layers": self._handle("ctx.layers", {name: self._inner(self._layer(name)) for name in layout.spec.layers}),
            "rng": self._handle("ctx.rng", self._methods("ctx.rng", vocabulary.Draws)),
        }
        members = {name: self._member(partial(_value, name)) for name in members_of(layout.spec)}
        members |= {name: self._inner(handle) for name, handle in inner.items()}
        for name, say in vocabulary.moment_of(layout).items():
            members[name] = self._member(lambda b, _, say=say: say(b))
        return self._handle("ctx", members | self._methods("ctx", vocabulary.Effects))

    def _inner(self, handle: Handle) -> Member:
        return self._member(lambda b, _: b.handle(handle))

    def _methods(self, owner: str, group: type) -> dict[str, Member]:
        return {name: self._method(f"{owner}.{name}", say) for name, say in vocabulary.methods_of(group).items()}

    def _values(self, prefix: str) -> dict[str, Member]:
        return {
            path.removeprefix(prefix): self._member(partial(_value, path), classes=value.classes)
            for path, value in self._layout.values.items()
            if path.startswith(prefix)
        }

    def _layer(self, layer: str) -> Handle:
        if (declared := self._layout.spec.layers[layer]).kind == "array":
            return self._array(layer)
        members = {name: self._method(name, say) for name, say in layers.methods_of(self._layout, layer).items()}
        members |= {group: self._inner(self._columns(layer, group)) for group in layers.groups_of(self._layout, layer)}
        problems = {name: f"`{name}` is for setup, and not for compiled code." for name in ("bounds", "random_points")}
        if declared.kind == "table":
            problems = {"now": NO_TIMES.format(layer)}
            members |= {} if declared.last_time is None else {"now": self._inner(self._now(layer))}
        return self._handle(f"The {declared.kind} {layer}", members, problems)

    def _now(self, layer: str) -> Handle:
        members, problems = {}, {}
        for name, (_, read) in layers.columns_of(self._layout, layer, "rows").items():
            if read is None:
                problems[name] = f"{layer}.now.{name} is text. {LABELS}"
            else:
                members[name] = self._member(lambda b, _, read=read: layers.read_now(layer, read, b))
        return self._handle(f"{layer}.now", members, problems)

    def _array(self, layer: str) -> Seen:
        item = self._member(lambda b, _, index: layers.read_array(layer, b, index))
        members = {
            "shape": self._member(lambda b, _: b.shape_of(layers.array_of(b, layer))),
            "__len__": self._member(lambda b, _: b.unpacked(b.shape_of(layers.array_of(b, layer)))[0]),
            "__getitem__": item,
            "__next__": item,
        }
        problems = {
            name: f"Compiled code reads array {layer!r} by its indexes, and a row such as {layer}[i] is a numpy array. "
            f"Work out its `{name}` beforehand, as another array, or pass compiled=False."
            for name in dir(np.ndarray)
        }
        find = partial(_find, f"The array {layer}", members, problems)
        return Seen(f"{layer}[]#{self._tag}", find, layers.item_type(self._layout, layer))

    def _columns(self, layer: str, group: str) -> Seen:
        """A layer's rows, nodes or edges. These and each of their columns have a length."""
        owner, columns = f"{layer}.{group}", layers.columns_of(self._layout, layer, group)
        length = self._member(partial(_value, f"layers.{layer}.{group}"))

        def member(name: str) -> Member:
            if name == "__len__":
                return length
            if name.startswith(ASSIGN):
                raise InputError(read_only(owner, name.removeprefix(ASSIGN)))
            if name == "geometry" and group == "rows":
                raise InputError("A shapely shape is for the interpreter. Use .find(), or pass compiled=False.")
            if name not in columns:
                raise InputError(unknown_column(owner, name, list(columns)))
            kind, read = columns[name]
            if read is None:
                raise InputError(f"{owner}.{name} is text. {LABELS}")
            item = self._member(lambda b, _, place: read(b, place))
            members = {"__len__": length, "__getitem__": item, "__next__": item}
            problems = {"__setitem__": read_only(owner, name)}
            return self._inner(Seen(f"{owner}.{name}#{self._tag}", partial(_find, owner, members, problems), kind))

        return Seen(f"{owner}#{self._tag}", member, types.int64)


def _value(path: str, b: Lowering, _: Code | None) -> Code:
    if path not in dict(b.layout.used):
        raise InputError(f"Compiled code must name ctx.{path} directly, in the behaviour or a plain helper.")
    return b.value(b.layout.values[path])


def _find(owner: str, members: Mapping[str, Member], problems: Mapping[str, str], name: str) -> Member:
    if name.startswith(ASSIGN):
        raise InputError(vocabulary.refuse_assignment(None, name[1:]))
    if name not in members:
        known = [member for member in members if not member.startswith("__")]
        raise InputError(problems.get(name) or vocabulary.unknown_member(owner, name, known))
    return members[name]


@kernel
def _is_zero(count: int, wanted: bool) -> bool:
    return (count == 0) == wanted
