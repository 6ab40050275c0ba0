"""Iterators that are kept for later, and not used up where they are made.

numba keeps an iterator's place in the frame that made it, once for each step, and copies it into a list. It also goes
on with a list that has grown since its iterator ended. None of that shows in a plain loop, which is left as it is.
"""

import builtins
import collections
import sys
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, imputils, ir, types
from numba.extending import models, register_model, type_callable

from dgsim_worker.rules.compiler.passes import called_by, operation_of, read_by

MAKERS = (iter, reversed, enumerate, zip)
_WRAPPERS = (iter, enumerate, zip, map, filter)
_ON_THE_STACK: tuple[type, ...] = (types.ListIter, types.ArrayIterator, types.UniTupleIter, types.RangeIteratorType)
_ON_THE_STACK += (types.UnicodeIteratorType, types.EnumerateType)
_ANYWHERE = 2


def in_frame(iterator: Any) -> Any:
    """For one that a single variable holds."""
    return iterator


def on_heap(iterator: Any) -> Any:
    return iterator


KEEPERS = (in_frame, on_heap)


class Keepers:
    """Which of them each new iterator of a function needs."""

    def __init__(self, function: Any) -> None:
        self._function, self._uses = function, collections.defaultdict[str, list[Any]](list)
        steps = [step for block in function.blocks.values() for step in block.body]
        for step in steps:
            for variable in read_by(step):
                self._uses[variable.name].append(step)
        self.by_step: dict[int, Callable[[Any], Any]] = {}
        """By the step's `id`."""
        for step in steps:
            if any(called_by(function, step) is each for each in MAKERS) and (count := self._holders(step.target, ())):
                self.by_step[id(step)] = in_frame if count == 1 and not function.is_generator else on_heap

    def _holders(self, variable: Any, before: tuple[str, ...]) -> int:
        """How many of the user's variables may hold it at once. One that is set twice may hold an older one too."""
        if variable.name in before:
            return _ANYWHERE
        own = (not variable.is_temp) + (len(self._function._definitions[variable.name]) > 1)
        return own + max(
            (self._onward(step, (*before, variable.name)) for step in self._uses[variable.name]), default=0
        )

    def _onward(self, step: Any, before: tuple[str, ...]) -> int:
        if not isinstance(step, ir.Assign):
            return _ANYWHERE
        called = called_by(self._function, step)
        if isinstance(step.value, ir.Var) or any(called is each for each in _WRAPPERS):
            return self._holders(step.target, before)
        is_builtin = any(called is each for each in vars(builtins).values())
        return 0 if is_builtin or operation_of(step.value) in ("getiter", "exhaust_iter") else _ANYWHERE


class _Kept(types.SimpleIteratorType):
    def __init__(self, inner: Any) -> None:
        self.inner = inner
        super().__init__(f"kept {inner}", inner.yield_type)

    def unify(self, context: Any, other: Any) -> Any:
        """A list's type may still widen."""
        inner = isinstance(other, _Kept) and context.unify_pairs(self.inner, other.inner)
        return _Kept(inner) if inner else None


@register_model(_Kept)
class _Model(models.StructModel):
    """The members of numba's own, with pointers that stay pointers when it is stored, and the memory that they need."""

    def __init__(self, manager: Any, kind: Any) -> None:
        inner = manager[kind.inner]
        self.places = [at for at, each in enumerate(inner._members) if isinstance(each, types.EphemeralPointer)]
        kinds = [types.CPointer(each.dtype) if at in self.places else each for at, each in enumerate(inner._members)]
        members = [*zip(inner._fields, kinds, strict=True), ("memory", types.MemInfoPointer(types.intp))]
        super().__init__(manager, kind, members)


def _typer(_: Any) -> Any:
    def result(iterator: Any) -> Any:
        if isinstance(iterator, types.IteratorType) and iterator.yield_type.is_precise():
            return _Kept(iterator) if isinstance(iterator, _ON_THE_STACK) else iterator
        return None

    return result


def _parts(builder: Any, value: Any) -> list[Any]:
    return [builder.extract_value(value, at) for at in range(len(value.type.elements))]


def _writer(is_on_heap: bool) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (given,), kind = signature.args, signature.return_type
        context.nrt.incref(builder, given, values[0])
        if kind == given:
            return values[0]
        parts, memory = _parts(builder, values[0]), cgutils.voidptr_t(None)
        if is_on_heap:
            places = context.data_model_manager[kind].places
            memory = context.nrt.meminfo_alloc(builder, cgutils.intp_t(len(places) * cgutils.intp_t.width // 8))
            words = builder.bitcast(context.nrt.meminfo_data(builder, memory), cgutils.intp_t.as_pointer())
            for word, at in enumerate(places):
                address = builder.bitcast(cgutils.gep(builder, words, word), parts[at].type)
                builder.store(builder.load(parts[at]), address)
                parts[at] = address
        return cgutils.make_anonymous_struct(builder, [*parts, memory])

    return write


for _keeper in KEEPERS:
    type_callable(_keeper)(_typer)
    imputils.lower_builtin(_keeper, types.IteratorType)(_writer(_keeper is on_heap))


@imputils.lower_builtin("iternext", _Kept)
@imputils.iternext_impl(imputils.RefType.NEW)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    kind, inner = signature.args[0].inner, cgutils.make_anonymous_struct(builder, _parts(builder, values[0])[:-1])
    found = imputils.call_iternext(context, builder, kind, inner)
    result.set_valid(found.is_valid())
    with builder.if_else(found.is_valid()) as (valid, ended):
        with valid:
            result.yield_(found.yielded_value())
        with ended:
            if isinstance(kind, types.ListIter):
                builder.store(cgutils.intp_t(sys.maxsize), context.make_helper(builder, kind, inner).index)
