"""A loop over a set, which in Python fails if the set changes size meanwhile."""

from typing import Any

import numpy as np
from numba.core import cgutils, imputils, types
from numba.cpython.setobj import SetInstance
from numba.extending import intrinsic, models, register_model

from dgsim_worker.rules.compiler.containers.meanings import meaning

_SLOT = types.Array(types.intp, 0, "C")


class _Walk(types.SimpleIteratorType):
    def __init__(self, items: Any) -> None:
        self.items = items
        super().__init__(f"walk({items})", items.dtype)


@register_model(_Walk)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("items", kind.items), ("size", types.intp), ("slot", _SLOT)])


@intrinsic
def _walk(_: Any, items: Any, size: Any, slot: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = cgutils.make_anonymous_struct(builder, values)
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, parts)

    return _Walk(items)(items, types.intp, _SLOT), write


@imputils.lower_builtin("iternext", _Walk)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    parts = context.make_helper(builder, signature.args[0], values[0])
    table = SetInstance(context, builder, signature.args[0].items, parts.items).payload
    slot = context.make_array(_SLOT)(context, builder, parts.slot).data
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", table.used, parts.size)):
        context.call_conv.return_user_exc(builder, RuntimeError, ("Set changed size during iteration",))
    result.set_exhausted()
    with table._iterate(start=builder.load(slot)) as loop:
        result.set_valid()
        result.yield_(loop.entry.key)
        builder.store(builder.add(loop.index, loop.index.type(1)), slot)
        loop.do_break()


@meaning("getiter", iter)
def _go_through(_: Any, items: Any, *__: Any) -> Any:
    is_set = isinstance(items, types.Set) and items.is_precise()
    return (lambda items: _walk(items, len(items), np.array(0))) if is_set else None
