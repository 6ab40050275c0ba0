"""The numba types of a behaviour's arguments, and the hooks that teach numba to use them.

Every handle is the same three words, passed by value: the frame's address, a block's, and a row. What a handle offers
is in its type, as functions that write code. To learn such a function's result type, it is run once on a scratch pad.
"""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.imputils import RefType, iternext_impl, lower_builtin, lower_constant, lower_getattr_generic
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import models, register_model, typeof_impl

from dgsim_shared.errors import InputError

ASSIGN = "="
"""`x.field = value` is rewritten as a call of the method named `=field`, which sees the value's own type."""
MARK = "\u2063"
"""Brackets our own messages, so that they can be picked out of numba's."""


class Code(NamedTuple):
    """A value in the code being written."""

    type: Any
    value: Any


Writer = Callable[..., Code]
"""(context, builder, handle, *arguments, **keywords)"""


@dataclass(frozen=True)
class Member:
    write: Writer
    is_method: bool = False
    classes: tuple[str, ...] = ()
    """The names of those that its numbers have in Python, unless its type says."""


class Handle(types.Type):
    def __init__(self, name: str, member: Callable[[str], Member], subject: Any = None) -> None:
        """`member` finds a member by name or raises `InputError`. `subject` is what the handle stands for."""
        self.member, self.subject = member, subject
        self.results: dict[Any, Any] = {}
        """The result types that are known, by member and argument types. numba asks for each many times."""
        super().__init__(name)


class Seen(Handle, types.IterableType):
    def __init__(self, name: str, member: Callable[[str], Member], other: Handle) -> None:
        self.other = other
        super().__init__(name, member)

    @property
    def iterator_type(self) -> Any:
        return _Cursor(self)


class _Cursor(types.SimpleIteratorType):
    def __init__(self, seen: Seen) -> None:
        self.seen = seen
        super().__init__(f"iter({seen})", seen.other)


@dataclass(frozen=True)
class Token:
    """Stands for an agent class among a behaviour's globals."""

    name: str


class TokenType(types.Dummy):
    def __init__(self, type_name: str) -> None:
        self.type_name = type_name
        super().__init__(f"class({type_name})")


class _Nothing(types.Dummy):
    """An effect's result. No operation accepts it."""


NOTHING_TYPE = _Nothing("result_of_an_effect")


class _Method(types.BoundFunction):
    def __init__(self, this: Handle, method: str, keywords: tuple[str, ...] = ()) -> None:
        self.this, self.method, self.keywords, self.typing_key = this, method, keywords, _Method
        types.Callable.__init__(self, f"{this}.{method}{list(keywords) or ''}")

    @property
    def key(self) -> Any:
        return self.name

    def unify(self, context: Any, other: Any) -> Any:
        """A call's receiver is the method with its keywords, and numba checks that against the handle."""
        return other if other == self.this else None

    def copy(self, this: Handle) -> "_Method":
        return self

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_call_type(self, context: Any, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        called, given = _Method(self.this, self.method, tuple(kws)), (*args, *kws.values())
        names = [f"_{place}" for place in range(len(args))] + list(kws)
        pysig = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])
        return templates.Signature(_result_type(called, called.write, (self.this, *given)), given, called, pysig)

    def write(self, context: Any, builder: Any, this: Code, *given: Code) -> Code:
        positional = len(given) - len(self.keywords)
        keywords = dict(zip(self.keywords, given[positional:], strict=True))
        return self.this.member(self.method).write(context, builder, this, *given[:positional], **keywords)


def present(kind: Any) -> Any:
    """The type of an optional value when it is there. A cast to it raises on None."""
    return kind.type if isinstance(kind, types.Optional) else kind


def _result_type(member: object, write: Writer, argument_types: tuple[Any, ...]) -> Any:
    known, key = argument_types[0].results, (member, argument_types)
    if key not in known:
        known[key] = _try_out(write, argument_types)
    return known[key]


def _try_out(write: Writer, argument_types: tuple[Any, ...]) -> Any:
    context = cpu_target.target_context.subtarget(enable_nrt=True)
    library = context.codegen().create_library("scratch")
    function = ir.Function(context.create_module("scratch"), context.call_conv.get_function_type(types.none, ()), "pad")
    arguments = [Code(kind, context.get_constant_undef(kind)) for kind in argument_types]
    with context.push_code_library(library):
        try:
            return write(context, ir.IRBuilder(function.append_basic_block()), *arguments).type
        except InputError as error:
            raise errors.TypingError(f"{MARK}{error}{MARK}") from None


def _member(handle: Handle, name: str) -> Member:
    try:
        return handle.member(name)
    except InputError as error:
        raise errors.TypingError(f"{MARK}{error}{MARK}") from None


@register_model(Handle)
@register_model(Seen)
class _HandleModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("frame", types.int64), ("block", types.int64), ("row", types.int64)])


@register_model(_Cursor)
class _CursorModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("seen", kind.seen), ("count", types.int64), ("place", types.EphemeralPointer(types.int64))]
        super().__init__(manager, kind, members)


register_model(_Method)(lambda manager, kind: manager[kind.this])
register_model(TokenType)(models.OpaqueModel)
register_model(_Nothing)(models.OpaqueModel)
typeof_impl.register(Token)(lambda token, _: TokenType(token.name))
lower_constant(TokenType)(lambda context, builder, kind, token: context.get_dummy_value())


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = Handle

    def generic_resolve(self, handle: Handle, name: str) -> Any:
        member = _member(handle, name)
        return _Method(handle, name) if member.is_method else _result_type(name, member.write, (handle,))


@lower_getattr_generic(Handle)
def _lower_attribute(context: Any, builder: Any, handle: Handle, value: Any, name: str) -> Any:
    return handle.member(name).write(context, builder, Code(handle, value)).value


@lower_builtin(_Method, _Method, types.VarArg(types.Any))
def _lower_method(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    method = signature.args[0]
    return method.write(context, builder, *map(Code, (method.this, *signature.args[1:]), values)).value


def _offer_operator(function: Callable[..., Any], member: str) -> None:
    """Let `function(seen, ...)` call a member of what is seen."""

    @templates.infer_global(function)
    class _Operator(templates.AbstractTemplate):
        def generic(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            if args and isinstance(args[0], Seen):
                return templates.signature(_result_type(member, _member(args[0], member).write, args), *args)
            return None

    @lower_builtin(function, Seen, types.VarArg(types.Any))
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return signature.args[0].member(member).write(context, builder, *map(Code, signature.args, values)).value


_offer_operator(len, "__len__")
_offer_operator(bool, "__bool__")
_offer_operator(operator.not_, "__not__")
_offer_operator(operator.getitem, "__getitem__")
_offer_operator(operator.setitem, "__setitem__")  # which nothing has, so that it is refused in our words


@lower_builtin("getiter", Seen)
def _lower_iter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    seen = Code(signature.args[0], values[0])
    cursor = context.make_helper(builder, signature.return_type)
    cursor.seen, cursor.count = seen.value, seen.type.member("__len__").write(context, builder, seen).value
    cursor.place = cgutils.alloca_once_value(builder, cursor.count.type(0))
    return cursor._getvalue()


@lower_builtin("iternext", _Cursor)
@iternext_impl(RefType.UNTRACKED)
def _lower_next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    cursor = context.make_helper(builder, signature.args[0], values[0])
    seen, place = Code(signature.args[0].seen, cursor.seen), builder.load(cursor.place)
    more = builder.icmp_signed("<", place, cursor.count)
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(seen.type.member("__next__").write(context, builder, seen, Code(types.int64, place)).value)
        builder.store(builder.add(place, place.type(1)), cursor.place)
