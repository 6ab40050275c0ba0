"""`reversed` of a list or an array, which in Python shows what is changed in them while the loop goes on."""

from typing import Any

import numpy as np
from numba.core import cgutils, imputils, types
from numba.cpython.listobj import ListInstance
from numba.extending import intrinsic, models, register_model

from dgsim_worker.rules.compiler.containers.meanings import compiled, meaning


class _Backwards(types.SimpleIteratorType):
    def __init__(self, items: Any) -> None:
        self.items = items
        super().__init__(f"reversed({items})", items.dtype)


@register_model(_Backwards)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("items", kind.items), ("left", types.Array(types.int64, 0, "C"))])


@intrinsic
def _backwards(_: Any, items: Any, left: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = cgutils.make_anonymous_struct(builder, values)
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, parts)

    return _Backwards(items)(items, left), write


@imputils.lower_builtin("iternext", _Backwards)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    parts = context.make_helper(builder, signature.args[0], values[0])
    items = ListInstance(context, builder, signature.args[0].items, parts.items)
    left = context.make_array(types.Array(types.int64, 0, "C"))(context, builder, parts.left).data
    place = builder.sub(builder.load(left), items.size.type(1))
    is_there = builder.icmp_unsigned("<", place, items.size)
    builder.store(builder.select(is_there, place, place.type(0)), left)
    result.set_valid(is_there)
    with builder.if_then(is_there):
        result.yield_(items.getitem(place))


@compiled
def backwards(items: Any) -> Any:
    return _backwards(items, np.array(len(items)))


@meaning(reversed)
def _reversed(_: Any, items: Any) -> Any:
    if isinstance(items, types.List) and items.is_precise():
        return backwards
    return (lambda items: items[::-1]) if isinstance(items, types.Array) else None
