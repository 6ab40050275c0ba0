"""Mutable records that Python builds and compiled code works on in place.

Every member is one word: a number, an array's address, or another struct or a list of them. Only a `Buffer` lies
inside its owner. Compiled code holds a struct as its address, which is 0, and false, for None.
"""

import ctypes
import operator
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl, lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing import templates
from numba.extending import intrinsic, models, register_model

S = TypeVar("S", bound="type[Struct]")
_WORD = ir.IntType(64)
_WORDS = _WORD.as_pointer()


class Struct(ctypes.Structure):
    """It keeps alive all that it points to."""

    is_inline: typing.ClassVar[bool] = False
    layout: typing.ClassVar[dict[str, tuple[int, Any]]]
    """Each member's word and numba type."""

    def __init__(self, **members: Any) -> None:
        for name, value in members.items():
            setattr(self, name, value)

    def __hash__(self) -> int:
        return id(self)


def address_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    return value or 0 if isinstance(value, int | None) else ctypes.addressof(value)


def place_of(owner: Struct, member: str) -> int:
    """The address of a member's own word."""
    return ctypes.addressof(owner) + 8 * owner.layout[member][0]


class _Reference:
    """With no `__get__`, reading the member gives the object that was assigned."""

    def __init__(self, name: str, is_list: bool) -> None:
        self._name, self._is_list = name, is_list

    def __set__(self, owner: Struct, value: Any) -> None:
        vars(owner)[self._name] = value
        if self._is_list:
            words = (ctypes.c_int64 * (len(value) + 1))(len(value), *map(address_of, value))
            value = vars(owner)[f"{self._name} words"] = words
        setattr(owner, f"_{self._name}", address_of(value))


def struct(cls: S) -> S:
    """Lay out a class's annotated members."""
    fields, cls.layout, word = list[tuple[str, Any]](), {}, 0
    for name, hint in cls.__annotations__.items():
        stored: Any = ctypes.c_double if hint is float else hint if getattr(hint, "is_inline", 0) else ctypes.c_int64
        is_reference = stored is ctypes.c_int64 and hint is not int
        if is_reference:
            setattr(cls, name, _Reference(name, typing.get_origin(hint) is list))
        fields.append((f"_{name}" if is_reference else name, stored))
        cls.layout[name], word = (word, type_of(hint)), word + ctypes.sizeof(stored) // 8
    cls._fields_ = fields
    return cls


def type_of(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return types.CPointer(getattr(types, hint.__metadata__[0].__name__))
    if typing.get_origin(hint) is list:
        return _List(type_of(typing.get_args(hint)[0]))
    return types.int64 if hint is int else types.float64 if hint is float else _Pointer(hint)


class _Pointer(types.Type):
    def __init__(self, cls: type[Struct]) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__name__}")


class _List(types.IterableType):
    """The address of its length, which the items follow."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"structs({item})")

    @property
    def iterator_type(self) -> Any:
        return _Cursor(f"iter({self})", self.item)


class _Cursor(types.SimpleIteratorType):
    pass


for _kind in (_Pointer, _List):
    register_model(_kind)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORDS))
register_model(_Cursor)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("place", types.EphemeralPointer(types.int64)), ("items", types.CPointer(types.int64))]
    )
)


def _member(context: Any, builder: Any, words: Any, place: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(words, [place]), context.get_value_type(kind).as_pointer())


@templates.infer_getattr
class _Members(templates.AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, owner: _Pointer, name: str) -> Any:
        return owner.cls.layout[name][1] if name in owner.cls.layout else None


@lower_getattr_generic(_Pointer)
def _get(context: Any, builder: Any, owner: _Pointer, value: Any, name: str) -> Any:
    word, kind = owner.cls.layout[name]
    if isinstance(kind, _Pointer) and kind.cls.is_inline:
        return builder.gep(value, [_WORD(word)])
    return builder.load(_member(context, builder, value, _WORD(word), kind))


@lower_setattr_generic(_Pointer)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    word, kind = signature.args[0].cls.layout[name]
    value = context.cast(builder, values[1], signature.args[1], kind)
    builder.store(value, _member(context, builder, values[0], _WORD(word), kind))


@lower_builtin("getiter", _List)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    cursor = context.make_helper(builder, signature.return_type)
    cursor.place, cursor.items = cgutils.alloca_once_value(builder, _WORD(1)), values[0]
    return cursor._getvalue()


@lower_builtin("iternext", _Cursor)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    cursor = context.make_helper(builder, signature.args[0], values[0])
    place = builder.load(cursor.place)
    result.set_valid(more := builder.icmp_signed("<=", place, builder.load(cursor.items)))
    with builder.if_then(more):
        result.yield_(builder.load(_member(context, builder, cursor.items, place, signature.args[0].yield_type)))
        builder.store(builder.add(place, _WORD(1)), cursor.place)


def _offer(function: Any, owner: Any, result: Callable[[Any], Any], write: Callable[..., Any]) -> None:
    @templates.infer_global(function)
    class _Template(templates.AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            is_ours = args and isinstance(args[0], owner)
            return result(args[0])(args[0], *[types.int64] * (len(args) - 1)) if is_ours else None

    lower_builtin(function, owner, types.VarArg(types.Any))(lambda c, b, s, values: write(c, b, s.return_type, *values))


_offer(len, _List, lambda _: types.int64, lambda c, b, _, items: b.load(items))
_offer(bool, _Pointer, lambda _: types.boolean, lambda c, b, _, words: cgutils.is_not_null(b, words))
_offer(operator.not_, _Pointer, lambda _: types.boolean, lambda c, b, _, words: cgutils.is_null(b, words))
_offer(
    operator.getitem,
    _List,
    lambda items: items.item,
    lambda c, b, kind, items, place: b.load(_member(c, b, items, b.add(place, _WORD(1)), kind)),
)


@intrinsic
def copied(_: Any, original: Any) -> Any:
    """A copy on the stack, whose members LLVM keeps in registers. It would reload the original's after each store."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = ctypes.sizeof(original.cls) // 8
        copy = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(_WORD, count)), _WORDS)
        for word in map(_WORD, range(count)):
            builder.store(builder.load(builder.gep(values[0], [word])), builder.gep(copy, [word]))
        return copy

    return original(original), write


def caster(cls: type[Struct]) -> Any:
    """A compiled function that gives the struct at an address."""
    signature = _Pointer(cls)(types.int64)
    return intrinsic(lambda _, address: (signature, lambda c, builder, s, values: builder.inttoptr(values[0], _WORDS)))
