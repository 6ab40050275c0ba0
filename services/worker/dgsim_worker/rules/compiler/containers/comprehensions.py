"""Has `np.array([... for ...])` write its numbers straight into an array, which grows if need be. No list is made."""

from typing import Any

import numpy as np
from numba.core import cgutils, ir, types
from numba.np import arrayobj

from dgsim_worker.rules.compiler.containers.lookup import key_of
from dgsim_worker.rules.compiler.containers.typed_blocks import WRITTEN, TypedBlock
from dgsim_worker.rules.compiler.passes import operation_of

_ROOM, _MOST_ROOM = 32, 4096
"""How many numbers fit at first, and how many may if the loop is over a range."""


class _Row:
    """Writes the instructions for one comprehension."""

    def __init__(self, element: Any) -> None:
        self.kind = types.Array(element, 1, "C")

    def _new(self, lower: Any, room: Any) -> Any:
        return arrayobj._empty_nd_impl(lower.context, lower.builder, self.kind, [room])

    def _parts(self, lower: Any, row: Any) -> Any:
        return lower.context.make_array(self.kind)(lower.context, lower.builder, lower.loadvar(row.name))

    def begin(self, lower: Any, *ranges: Any) -> Any:
        b, room = lower.builder, cgutils.intp_t(_ROOM)
        for each in ranges:
            turns = b.load(lower.context.make_helper(b, lower.typeof(each.name), lower.loadvar(each.name)).count)
            room = b.select(b.icmp_unsigned("<", b.sub(turns, turns.type(1)), turns.type(_MOST_ROOM)), turns, room)
        return self._new(lower, room)._getvalue()

    def append(self, lower: Any, row: Any, count: Any, item: Any) -> Any:
        """Gives the new count."""
        b, place, old = lower.builder, lower.loadvar(count.name), self._parts(lower, row)
        with cgutils.if_unlikely(b, b.icmp_signed("==", place, old.nitems)):
            new = self._new(lower, b.mul(place, place.type(4)))
            cgutils.raw_memcpy(b, new.data, old.data, place, old.itemsize)
            lower.storevar(new._getvalue(), row.name)
        address = b.gep(self._parts(lower, row).data, [place])
        arrayobj.store_item(lower.context, b, self.kind, lower._cast_var(item, self.kind.dtype), address)
        return b.add(place, place.type(1))

    def end(self, lower: Any, row: Any, count: Any) -> Any:
        array = self._parts(lower, row)
        array.nitems = lower.loadvar(count.name)
        array.shape = cgutils.pack_array(lower.builder, [array.nitems])
        lower.incref(self.kind, array._getvalue())
        return array._getvalue()


class _Comprehension:
    """The steps that make and fill a list. It must be a comprehension's, so that nothing else holds it."""

    def __init__(self, using: Any, made: dict[str, Any]) -> None:
        self.using, self.names, self.origins = using, [using.value.args[0].name], list[Any]()
        for name in self.names:
            is_hidden = name in made and (name.startswith("$") or "listcomp" in name)
            value: Any = made[name].value if is_hidden else None
            copies = [other for other, step in made.items() if name in _copied(step.value)]
            self.names += [each for each in dict.fromkeys(_copied(value) + copies) if each not in self.names]
            if not _copied(value):
                self.origins.append(made[name] if operation_of(value) == "build_list" and not value.items else None)
        members = (step for step in made.values() if operation_of(step.value) == "getattr")
        self._methods = {step.target.name: step.value.attr for step in members if step.value.value.name in self.names}
        self.is_found = len(self.origins) == 1 and all(self.origins) and set(self._methods.values()) == {"append"}

    def rewrite(self, state: Any) -> None:
        kinds, origin = state.typemap, self.origins[0]
        writer = _Row(kinds[self.names[0]].dtype)
        row, count, whole = (origin.target.scope.make_temp(origin.loc) for _ in range(3))
        kinds[row.name], kinds[count.name], kinds[whole.name] = writer.kind, types.intp, writer.kind
        for block in state.func_ir.blocks.values():
            steps, block.body, typed, ranges = block.body, [], TypedBlock(state, block), list[Any]()
            for step in steps:
                name = step.target.name if isinstance(step, ir.Assign) else ""
                value: Any = step.value if name else None
                if name and kinds[name] == types.range_iter64_type:
                    ranges = [step.target]
                if step is origin:
                    typed.assign(row, typed.written(writer.begin, ranges, step.loc))
                    typed.assign(count, ir.Const(0, step.loc))
                if name == self.names[0]:
                    typed.assign(whole, typed.written(writer.end, [row, count], step.loc))
                if name in self.names or name in self._methods:
                    step.value = ir.Expr.null(step.loc)
                elif operation_of(value) == "call" and value.func.name in self._methods:
                    typed.assign(count, typed.written(writer.append, [row, count, *value.args], step.loc))
                    step.value = ir.Expr.null(step.loc)
                elif operation_of(value) == WRITTEN and value.items[:1] and value.items[0].name == self.names[0]:
                    value.items.append(whole)
                elif step is self.using:
                    step.value = whole
                block.append(step)


def _copied(value: Any) -> list[str]:
    """The variables that a step passes on as they are."""
    if isinstance(value, ir.Var):
        return [value.name]
    return [each.name for each in value.list_vars()] if operation_of(value) in ("phi", "cast") else []


def hasten(state: Any) -> None:
    kinds = state.typemap
    made = {step.target.name: step for block in state.func_ir.blocks.values() for step in block.find_insts(ir.Assign)}
    for step in made.values():
        call = step.value
        if operation_of(call) != "call" or len(call.args) != 1 or call.kws or call.vararg:
            continue
        kind = kinds[call.args[0].name]
        is_row = isinstance(kind, types.List) and isinstance(kind.dtype, types.Number | types.Boolean)
        is_made = is_row and key_of(kinds[call.func.name])[0] in (np.array, np.asarray)
        if is_made and (comprehension := _Comprehension(step, made)).is_found:
            comprehension.rewrite(state)
