"""Makes `np.array([... for ...])` quick: the list starts with room to grow, and its memory then becomes the array's."""

from typing import Any

import numpy as np
from numba.core import cgutils, imputils, ir, types
from numba.cpython.listobj import ListInstance
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from dgsim_worker.rules.compiler.containers.lookup import key_of
from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock
from dgsim_worker.rules.compiler.passes import operation_of

_ROOM = 32


@intrinsic
def _roomy(_: Any, like: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return imputils.impl_ret_new_ref(
            context, builder, like, ListInstance.allocate(context, builder, like, _ROOM).value
        )

    return like(like), write


@intrinsic
def _append(_: Any, items: Any, item: Any) -> Any:
    """numba's own would first give the spare room back."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = ListInstance(context, builder, items, values[0])
        place = row.size
        with cgutils.if_unlikely(builder, builder.icmp_signed("==", place, row._payload.allocated)):
            row.resize(builder.add(place, place))
        row.size = builder.add(place, place.type(1))
        row.inititem(place, values[1], incref=False)
        return context.get_dummy_value()

    return types.none(items, items.dtype), write


@intrinsic
def _as_array(_: Any, items: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row, array = ListInstance(context, builder, items, values[0]), context.make_array(kind)(context, builder)
        width = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(items.dtype)))
        populate_array(array, row.data, [row.size], [width], width, row.meminfo)
        return imputils.impl_ret_borrowed(context, builder, kind, array._getvalue())

    kind = types.Array(items.dtype, 1, "C")
    return kind(items), write


def hasten(state: Any) -> None:
    blocks, kinds = state.func_ir.blocks.values(), state.typemap
    steps = [step for block in blocks for step in block.find_insts(ir.Assign)]
    made = {step.target.name: step for step in steps}
    rewrites: dict[int, tuple[Any, list[Any]]] = {}
    for step in steps:
        call = step.value
        if operation_of(call) != "call" or len(call.args) != 1 or call.kws or call.vararg:
            continue
        kind = kinds[call.args[0].name]
        is_row = isinstance(kind, types.List) and isinstance(kind.dtype, types.Number | types.Boolean)
        is_made = is_row and key_of(kinds[call.func.name])[0] in (np.array, np.asarray)
        if is_made and (found := _rewrites(call.args[0], made, steps)):
            rewrites |= found | {id(step): (_as_array, call.args)}
    for block in blocks:
        body, block.body, typed = block.body, [], TypedBlock(state, block)
        for step in body:
            if id(step) in rewrites:
                function, given = rewrites[id(step)]
                nothing = ir.Expr.null(step.loc)
                given = given or [typed.held(nothing, kinds[step.target.name])]
                step.value = typed.call(function, given, step.loc) if function else nothing
            block.append(step)


def _rewrites(items: Any, made: dict[str, Any], steps: list[Any]) -> dict[int, tuple[Any, list[Any]]]:
    """Of the steps that make and fill the list, if it is a comprehension's and so nothing else can hold it."""
    names, origins = [items.name], []
    for name in names:
        value = made[name].value if name in made and (name.startswith("$") or "listcomp" in name) else None
        if operation_of(value) == "build_list" and not value.items:
            origins.append(made[name])
        elif isinstance(value, ir.Var) or operation_of(value) in ("phi", "cast"):
            names += [
                each.name
                for each in ([value] if isinstance(value, ir.Var) else value.list_vars())
                if each.name not in names
            ]
        else:
            return {}
    methods = {s.target.name: s for s in steps if operation_of(s.value) == "getattr" and s.value.value.name in names}
    if len(origins) != 1 or any(step.value.attr != "append" for step in methods.values()):
        return {}
    found: dict[int, tuple[Any, list[Any]]] = {id(origins[0]): (_roomy, [])}
    for step in steps:
        if operation_of(step.value) == "call" and (method := methods.get(step.value.func.name)):
            found |= {id(method): (None, []), id(step): (_append, [method.value.value, *step.value.args])}
    return found
