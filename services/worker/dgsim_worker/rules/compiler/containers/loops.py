"""A loop over a set or a dict, which in Python fails if that changes size meanwhile.

Their places are kept on the heap, since numba's own iterators can't leave the function that made them.
"""

from typing import Any

import numpy as np
from numba.core import cgutils, errors, imputils, types
from numba.cpython.setobj import SetInstance
from numba.extending import intrinsic, models, register_model

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.backwards import backwards
from dgsim_worker.rules.compiler.containers.keyed import removal_count
from dgsim_worker.rules.compiler.containers.meanings import meaning
from dgsim_worker.rules.compiler.stops import write_stop

_WORDS = types.Array(types.intp, 1, "C")
_VIEWS = types.DictKeysIterableType, types.DictValuesIterableType, types.DictItemsIterableType
_DICT, _TABLE, _SIZE, _PLACE, _REMOVED, _ENDED = range(6)
"""The words of a loop. The first four are an iterator of numba's dictobject.h. There a dict begins with its size and
its table."""
_SWAPPED = "In compiled code a loop over a dict can't both remove a key and add one. Write `for key in list(d)`."


class _Walk(types.SimpleIteratorType):
    def __init__(self, items: Any, order: Any) -> None:
        """`items` is a set, or an iterator of a dict. `order` is another that gives the items, if not that."""
        self.items, self.order = items, order
        given = items.dtype if isinstance(items, types.Set) else (items if order == types.none else order).yield_type
        super().__init__(f"loop over {items}{'' if order == types.none else ', backwards'}", given)


@register_model(_Walk)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("items", kind.items), ("order", kind.order), ("words", _WORDS)])


def _word(builder: Any, address: Any, place: int) -> Any:
    words = cgutils.intp_t.as_pointer()
    return cgutils.gep(
        builder, (builder.inttoptr if address.type == cgutils.intp_t else builder.bitcast)(address, words), place
    )


@intrinsic
def _walk(_: Any, items: Any, order: Any, words: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, words = values[0], context.make_array(_WORDS)(context, builder, values[2]).data
        if isinstance(items, types.Set):
            builder.store(SetInstance(context, builder, items, first).payload.used, _word(builder, words, _SIZE))
        else:
            inner = context.make_helper(builder, items, first)
            cgutils.memcpy(builder, words, _word(builder, inner.state, 0), cgutils.intp_t(_REMOVED))
            removed = builder.load(removal_count(context, builder, items.parent, inner.parent))
            builder.store(removed, _word(builder, words, _REMOVED))
            inner.state = builder.bitcast(words, inner.state.type)
            first = inner._getvalue()
        parts = cgutils.make_anonymous_struct(builder, [first, *values[1:]])
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, parts)

    return _Walk(items, order)(items, order, _WORDS), write


@imputils.lower_builtin("iternext", _Walk)
@imputils.iternext_impl(imputils.RefType.NEW)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    (kind,), parts = signature.args, context.make_helper(builder, signature.args[0], values[0])
    words = context.make_array(_WORDS)(context, builder, parts.words).data
    result.set_exhausted()
    with builder.if_then(cgutils.is_null(builder, builder.load(_word(builder, words, _ENDED))), likely=True):
        (_next_of_set if isinstance(kind.items, types.Set) else _next_of_dict)(
            context, builder, kind, parts, words, result
        )
        builder.store(builder.zext(builder.not_(result.is_valid()), cgutils.intp_t), _word(builder, words, _ENDED))


def _differs(builder: Any, now: Any, words: Any, place: int) -> Any:
    return builder.icmp_signed("!=", now, builder.load(_word(builder, words, place)))


def _check_size(context: Any, builder: Any, size: Any, words: Any) -> None:
    with cgutils.if_unlikely(builder, _differs(builder, size, words, _SIZE)):
        context.call_conv.return_user_exc(builder, RuntimeError, ("It changed size during iteration.",))


def _next_of_set(context: Any, builder: Any, kind: Any, parts: Any, words: Any, result: Any) -> None:
    table, slot = SetInstance(context, builder, kind.items, parts.items).payload, _word(builder, words, _PLACE)
    _check_size(context, builder, table.used, words)
    with table._iterate(start=builder.load(slot)) as loop:
        result.set_valid()
        result.yield_(imputils.impl_ret_borrowed(context, builder, kind.yield_type, loop.entry.key))
        builder.store(builder.add(loop.index, loop.index.type(1)), slot)
        loop.do_break()


def _next_of_dict(context: Any, builder: Any, kind: Any, parts: Any, words: Any, result: Any) -> None:
    """Whether Python goes on after a swap of keys depends on when it rebuilds its table, and so that stops."""
    size, table = (builder.load(_word(builder, builder.load(_word(builder, words, _DICT)), at)) for at in range(2))
    _check_size(context, builder, size, words)
    whole = context.make_helper(builder, kind.items, parts.items).parent
    removed = builder.load(removal_count(context, builder, kind.items.parent, whole))
    is_swapped = builder.or_(_differs(builder, table, words, _TABLE), _differs(builder, removed, words, _REMOVED))
    with cgutils.if_unlikely(builder, is_swapped):
        write_stop(context, builder, _SWAPPED)
    source = (kind.items, parts.items) if kind.order == types.none else (kind.order, parts.order)
    found = imputils.call_iternext(context, builder, *source)
    result.set_valid(found.is_valid())
    with builder.if_then(found.is_valid()):
        result.yield_(found.yielded_value())


def _is_keyed(items: Any) -> bool:
    """Until it is known what one holds, numba must not give its iterator a type."""
    whole = items.parent if isinstance(items, _VIEWS) else items
    if isinstance(whole, types.Set | types.DictType) and not whole.is_precise():
        raise errors.TypingError("Nothing is ever put into this dict or set.")
    return isinstance(whole, types.Set | types.DictType)


@meaning("getiter", iter)
def _go_through(_: Any, items: Any, *__: Any) -> Any:
    if not _is_keyed(items):
        return None
    if isinstance(items, types.Set):
        return lambda items: _walk(items, None, np.zeros(_ENDED + 1, np.intp))
    return lambda items: _walk(iter(items), None, np.zeros(_ENDED + 1, np.intp))


@meaning(reversed)
def _reversed(_: Any, items: Any) -> Any:
    if not isinstance(items, types.DictType | types.DictKeysIterableType) or not _is_keyed(items):
        return None
    return lambda items: _walk(iter(items), backwards(list(items)), np.zeros(_ENDED + 1, np.intp))


@meaning(enumerate, zip, map, filter)
def _unwatched(operation: Any, *given: Any, **_: Any) -> None:
    """`rewriting` has put `iter` around each argument that it could see."""
    if any(map(_is_keyed, given)):
        raise InputError(f"`{operation.__name__}` can't take a dict or a set in this way. Write iter(...) around it.")
