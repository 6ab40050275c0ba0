"""The compiler's backend: writes the LLVM instructions for each primitive of the vocabulary."""

import datetime
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, typeof
from numba.core import cgutils, types

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.dates import span_s
from dgsim_shared.records.spec import AgentType, Field
from dgsim_shared.records.tasks import ROW_BITS
from dgsim_worker.engine import calls as words
from dgsim_worker.kernels import call_checks, frames
from dgsim_worker.kernels.jit import kernel
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter
from dgsim_worker.rules.compiler.handles import NOTHING_TYPE, Code, Handle, TokenType, present
from dgsim_worker.rules.compiler.spans import SPAN
from dgsim_worker.rules.compiler.vectors import MovingVector
from dgsim_worker.rules.frame_layout import Block, Layout, Value
from dgsim_worker.rules.vocabulary import NOT_A_HANDLER, NOTHING, RESULT_USED
from dgsim_worker.tables.columns import ROW_MASK

_WORD = ir.IntType(64)
LABELS = "Compiled code can't use text other than a log's kind. Use an IntEnum, or pass compiled=False."


@kernel
def _place_of_text(texts: tuple[str, ...], text: str) -> int:
    for place in range(len(texts)):
        if texts[place] == text:
            return place
    raise ValueError("In compiled code a log's kind must be written out whole, such as 'fire'.")


class Lowering:
    def __init__(self, context: Any, builder: Any, layout: Layout, me: Handle, frame: Any) -> None:
        self._context, self._builder, self._me = context, builder, me
        self.layout, self.frame = layout, Code(types.int64, frame)

    @property
    def shape(self) -> tuple[Code, ...]:
        return tuple(
            self._fixed(self.frame.value, at, types.float64) for at in (frames.WIDTH, frames.HEIGHT, frames.WRAP)
        )

    @property
    def me(self) -> Code:
        return self.handle(self._me, self.layout.me.word, self._builder.load(self._at(self.frame.value, frames.ROW)))

    def handle(self, kind: Handle, block_word: int = 0, row: Any = None) -> Code:
        block = self._builder.add(self.frame.value, _WORD(8 * block_word))
        return Code(kind, cgutils.make_anonymous_struct(self._builder, [self.frame.value, block, row or _WORD(0)]))

    def code(self, value: Any) -> Code:
        """A Python constant, or a tuple of values, as code."""
        if isinstance(value, Code):
            return value
        if value is None or value is NOTHING:
            return Code(types.none if value is None else NOTHING_TYPE, self._context.get_dummy_value())
        if isinstance(value, tuple):
            parts = [self.code(part) for part in value]
            kind = types.Tuple([part.type for part in parts])
            return Code(kind, self._context.make_tuple(self._builder, kind, [part.value for part in parts]))
        return Code(typeof(value), self._context.get_constant_generic(self._builder, typeof(value), value))

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        given, function = [self.code(argument) for argument in arguments], typeof(kernel)
        signature = function.get_call_type(self._context.typing_context, tuple(part.type for part in given), {})
        values = [self._cast(part, kind).value for part, kind in zip(given, signature.args, strict=True)]
        result = self._context.get_function(function, signature)(self._builder, values)
        if isinstance(signature.return_type, types.BaseTuple):
            return self.unpacked(Code(signature.return_type, result))
        return Code(signature.return_type, result)

    def unpacked(self, row: Code) -> tuple[Code, ...]:
        """The members of a tuple."""
        return tuple(map(Code, row.type, cgutils.unpack_tuple(self._builder, row.value)))

    def shape_of(self, array: Code) -> Code:
        shape = self._context.make_array(array.type)(self._context, self._builder, array.value).shape
        return Code(types.UniTuple(types.int64, array.type.ndim), shape)

    def real(self, value: Any) -> Code:
        return self._cast(self._number(value), types.float64)

    def seconds(self, value: Any) -> Code:
        code = self.code(value)
        if isinstance(code.type, types.NPTimedelta):
            unit = np.timedelta64(1, code.type.unit) if code.type.unit else np.timedelta64(1)
            span_s(unit)  # which refuses a month
            return self.call(_quotient, code, np.timedelta64(1, "s"))
        return Code(types.float64, code.value) if code.type == SPAN else self.real(code)

    def whole(self, value: Any) -> Code:
        number = self._number(value)
        if isinstance(number.type, types.Float):
            return self.call(call_checks.whole, self._cast(number, types.float64))
        return self._cast(number, types.int64)

    def block_of(self, value: Any) -> Block | None:
        subject = getattr(present(self.code(value).type), "subject", None)
        return subject if isinstance(subject, Block) else None

    def type_of(self, value: Any) -> AgentType | None:
        kind = self.code(value).type
        return self.layout.spec.type(kind.type_name) if isinstance(kind, TokenType) else None

    def is_none(self, value: Any) -> bool:
        return bool(self.code(value).type == types.none)

    def read(self, agent: Code, field: Field) -> Code:
        if field.kind == "label":
            raise InputError(f"{field.name} is a label. {LABELS}")
        block = self.block_of(agent)
        assert block is not None
        if field.name not in block.read:
            raise InputError(f"Compiled code must name the field {field.name} directly.")
        column, row = self._column(agent, block.column(field.name))
        if field.kind == "vector":
            kind = types.Array(types.float64, 1, "C", readonly=block is not self.layout.me)
            if block is self.layout.me and field.name in self.layout.moving:
                vector = self.moving(field.name)
                return self._array(kind, vector.data, [_WORD(field.width)], vector.owner)
            first = self._at(column, self._builder.mul(row, _WORD(field.width)), types.float64)
            return self._array(kind, first, [_WORD(field.width)])
        load = self._load if block is self.layout.me else self._fixed
        if field.kind == "bool":
            return self._cast(load(column, row), types.boolean)
        return load(column, row, types.float64 if field.kind == "float" else types.int64)

    def held(self, value: Code) -> Code:
        """What `read` gives is borrowed, and numba releases whatever an attribute gives."""
        self._context.nrt.incref(self._builder, value.type, value.value)
        return value

    def moving(self, name: str) -> MovingVector:
        block = self.layout.me
        (column, row), width = self._column(self.me, block.column(name)), block.type.fields[name].width
        home = self._at(column, self._builder.mul(row, _WORD(width)), types.float64)
        words = self._at(self.frame.value, self.layout.moving[name])
        return MovingVector(self._context, self._builder, words, home, width)

    def write(self, field: Field, value: Any) -> None:
        me, block = self.me, self.layout.me
        if field.kind == "label":
            raise InputError(f"{field.name} is a label. {LABELS}")
        column, row = self._column(me, block.column(field.name))
        if field.kind == "vector":
            builder, vector, (length, elements) = self._builder, self.moving(field.name), self._elements(value)
            self.call(call_checks.same_length, Code(types.int64, length), field.width)
            with builder.if_then(vector.is_not(*value)):
                vector.move(lambda to: elements(lambda at, number: builder.store(number.value, builder.gep(to, [at]))))
        else:
            if field.kind == "bool":
                value = self._cast(self._cast(self._number(value), types.boolean), types.int64)
            self._builder.store(value.value, self._at(column, row, value.type))
        flags, _ = self._column(me, block.flags(field.name))
        self._builder.store(ir.IntType(8)(1), self._at(flags, row, types.uint8))

    def address(self, agent: Code) -> Code:
        return self._fixed(*self._column(agent, words.ADDRESSES))

    def point(self, agent: Code) -> tuple[Code, ...]:
        coordinates = (words.POINT_A, words.POINT_B, words.POINT_C)
        return tuple(self._fixed(*self._column(agent, word), types.float64) for word in coordinates)

    def length(self, seen: Code) -> Code:
        ends, call = self._column(seen, words.ENDS)
        end = self._fixed(ends, self._builder.add(call, _WORD(1)))
        return Code(types.int64, self._builder.sub(end.value, self._fixed(ends, call).value))

    def item(self, seen: Code, place: Code) -> Code:
        start = self._fixed(*self._column(seen, words.ENDS))
        kind = types.int64 if seen.type.other.subject.link else types.int32
        row = self._fixed(self._column(seen, words.FOUND)[0], self._builder.add(start.value, place.value), kind)
        return Code(seen.type.other, self._builder.insert_value(seen.value, self._cast(row, types.int64).value, 2))

    def link(self, agent: Code, kind: Handle) -> Code:
        """Of an agent that `Linked` found. Its block lies as far beyond the agent's in every query of their type."""
        builder, apart = self._builder, kind.subject.word - agent.type.subject.word
        block = builder.add(builder.extract_value(agent.value, 1), _WORD(8 * apart))
        row = builder.lshr(builder.extract_value(agent.value, 2), _WORD(ROW_BITS))
        return Code(kind, cgutils.make_anonymous_struct(builder, [self.frame.value, block, row]))

    def text(self, value: Code) -> Any:
        if isinstance(value.type, types.StringLiteral) and value.type.literal_value in self.layout.texts:
            return self.layout.texts.index(value.type.literal_value)
        if types.unliteral(value.type) != types.unicode_type:
            raise InputError('A log\'s kind is text, as in ctx.log("fire").')
        return self.call(_place_of_text, ("", *self.layout.texts)[bool(self.layout.texts) :], value)

    def handler(self, value: Any) -> Code:
        if not isinstance(self.code(value).type, types.Integer):
            raise InputError(NOT_A_HANDLER)
        return self.whole(value)

    def begin_effect(self) -> None:
        counter = self._at(self.frame.value, frames.SEQUENCE)
        self._builder.store(self._builder.add(self._builder.load(counter), _WORD(1)), counter)

    def emit(self, kind: int, name: Any, to: Any, at: Any, value: Any) -> None:
        def record(form: Any, number: Code) -> None:
            bits = Code(types.int64, self._builder.bitcast(number.value, _WORD))
            self.call(frames.emit, self.frame, kind, name, form, to, at, bits)

        if isinstance(self.code(value).type, types.Array | types.BaseTuple | types.List):
            length, elements = self._elements(value)
            elements(lambda _, element: record(Code(types.int64, length), element))
        elif isinstance(self._number(value).type, types.Float):
            record(frames.FLOAT, self.real(value))
        else:
            record(frames.INTEGER, self.whole(value))

    def value(self, value: Value) -> Code:
        """A parameter, a metric, the clock, or a layer's array."""
        if isinstance(value.kind, tuple):
            dtype, dimensions = from_dtype(np.dtype(value.kind[0])), value.kind[1]
            address, *shape = (self._fixed(self.frame.value, value.word + at).value for at in range(1 + dimensions))
            kind = types.Array(dtype, dimensions, "C", readonly=True)
            kind = Parameter(dtype, value.stands_for) if value.stands_for else kind
            return self._array(kind, self._at(address, 0, dtype), shape)
        code = self._fixed(self.frame.value, value.word, types.float64 if value.kind is float else types.int64)
        if value.stands_for is datetime.timedelta:
            return Code(SPAN, code.value)
        return self._cast(code, types.boolean) if value.kind is bool else code

    def _number(self, value: Any) -> Code:
        code = self.code(value)
        kind = types.unliteral(present(code.type))
        if kind == NOTHING_TYPE:
            raise InputError(RESULT_USED)
        if kind == types.unicode_type:
            raise InputError(LABELS)
        if not isinstance(kind, types.Integer | types.Float | types.Boolean):
            raise InputError(f"This needs a number, not {'an agent' if self.block_of(code) else kind}.")
        return self._cast(code, kind)

    def _elements(self, value: Code) -> tuple[Any, Callable[[Callable[[Any, Code], Any]], None]]:
        """A row of numbers: its length, and a function that writes a loop over it."""
        if isinstance(value.type, types.BaseTuple):
            value = self.code(tuple(map(self.real, self.unpacked(value))))
        elif not isinstance(value.type, types.Array | types.List) or getattr(value.type, "ndim", 1) != 1:
            raise InputError("A vector takes a row of numbers: an array, a list or a tuple.")
        length = self.call(_length, value).value

        def loop(body: Callable[[Any, Code], Any]) -> None:
            with cgutils.for_range(self._builder, length) as step:
                body(step.index, self.real(self.call(_element, value, Code(types.int64, step.index))))

        return length, loop

    def _column(self, handle: Code, word: int) -> tuple[Any, Any]:
        """The address that a handle's block holds in `word`, and the handle's row."""
        parts = self._cast(handle, present(handle.type)).value
        block, row = self._builder.extract_value(parts, 1), self._builder.extract_value(parts, 2)
        if (subject := self.block_of(handle)) and subject.link:
            row = self._builder.and_(row, _WORD(ROW_MASK))
        return self._fixed(block, word).value, row

    def _at(self, address: Any, place: Any, kind: Any = types.int64) -> Any:
        first = self._builder.inttoptr(address, self._context.get_data_type(kind).as_pointer())
        return self._builder.gep(first, [_WORD(place) if isinstance(place, int) else place], inbounds=True)

    def _load(self, address: Any, place: Any, kind: Any = types.int64) -> Code:
        return Code(kind, self._builder.load(self._at(address, place, kind)))

    def _fixed(self, address: Any, place: Any, kind: Any = types.int64) -> Code:
        """A load of what no call changes, which LLVM may then lift out of loops."""
        code = self._load(address, place, kind)
        code.value.set_metadata("invariant.load", self._builder.module.add_metadata([]))
        return code

    def _array(self, kind: Any, data: Any, shape: list[Any], owner: Any = None) -> Code:
        array = self._context.make_array(kind)(self._context, self._builder)
        size = _WORD(self._context.get_abi_sizeof(self._context.get_data_type(kind.dtype)))
        strides = list(accumulate(shape[:0:-1], self._builder.mul, initial=size))[::-1]
        self._context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=owner)
        return Code(kind, array._getvalue())

    def _cast(self, code: Code, kind: Any) -> Code:
        return Code(kind, self._context.cast(self._builder, code.value, code.type, kind))


@kernel
def _quotient(span: Any, unit: Any) -> float:
    return span / unit


@kernel
def _length(row: Any) -> int:
    return len(row)


@kernel
def _element(row: Any, place: int) -> Any:
    return row[place]
