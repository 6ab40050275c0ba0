"""Puts the answers of the table of `meanings` into a block, whose types are final."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import errors, ir, types

from dgsim_worker.rules.compiler.containers import set_tables, stand_ins
from dgsim_worker.rules.compiler.containers.lookup import PYTHONS, answer_to, key_of, signature_of, store_of
from dgsim_worker.rules.compiler.containers.meanings import Check, Method, compiled, has_meaning
from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock
from dgsim_worker.rules.compiler.containers.widening import converter, narrower_sources
from dgsim_worker.rules.compiler.handles import MARK, present
from dgsim_worker.rules.compiler.scalars import inference as number_typing

_KEEPS_ITS_TYPE = (
    "This list or set is given values of a wider type than those that it was made with, such as floats after whole "
    "numbers. Write 0.0 for 0 where it is made."
)


@contextmanager
def _blaming(place: Any) -> Iterator[None]:
    try:
        yield
    except errors.TypingError as error:
        raise errors.TypingError(str(error), loc=place) from None


class Substitution(TypedBlock):
    def __init__(self, state: Any, block: Any, owners: dict[str, frozenset[bool]]) -> None:
        super().__init__(state, block)
        self._owners = owners

    def apply(self) -> None:
        steps, self.block.body = self.block.body, []
        for step in steps:
            with _blaming(step.loc):
                if isinstance(step, ir.SetItem | ir.StaticSetItem | ir.DelItem):
                    if call := self._replacement(*store_of(step), step.loc):
                        self.held(call, types.none)
                        continue
                elif isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr):
                    step.value = self._set(step) or self._converted(step, self._expression(step.value) or step.value)
                if isinstance(step, ir.Assign) and narrower_sources(step, self.kinds, self.state.calltypes):
                    raise errors.TypingError(f"{MARK}{_KEEPS_ITS_TYPE}{MARK}")
            self.block.append(step)

    def _expression(self, value: Any) -> Any:
        match None if isinstance(self.state.calltypes.get(value), number_typing.Planned) else value.op:
            case "binop" | "inplace_binop":
                return self._replacement(value.fn, [value.lhs, value.rhs], value.loc)
            case "unary":
                return self._replacement(value.fn, [value.value], value.loc)
            case "getitem":
                return self._replacement(operator.getitem, [value.value, value.index], value.loc)
            case "static_getitem" if value.index_var and self.state.calltypes.get(value):
                return self._replacement(operator.getitem, [value.value, value.index_var], value.loc)
            case "static_getitem" if isinstance(kind := self.kinds[value.value.name], types.Optional):
                there = self.held(value.value, kind.type)  # numba can't index a tuple that may be None
                item = ir.Expr.static_getitem(there, value.index, value.index_var, value.loc)
                self.state.calltypes[item] = None
                return item
            case "getiter" | "iternext" | "exhaust_iter" | "getattr":
                return self._replacement(value.op, [value.value], value.loc)
            case "build_map":
                for key, _ in value.items:
                    self._replacement("key", [key], value.loc)
            case "call":
                operation, receiver = key_of(self.kinds[value.func.name])
                if has_meaning(operation):
                    given = [*(self._receiver(value.func, kind) for kind in receiver), *value.args]
                    return self._replacement(operation, given, value.loc, value.kws, value.vararg)
        return None

    def _set(self, step: Any) -> Any:
        """A new set, which starts empty with the type that its variable ended up with."""
        value, place = step.value, step.loc
        is_call = value.op == "call" and key_of(self.kinds[value.func.name])[0] is set
        if not (is_call or value.op == "build_set"):
            return None
        kind, slots = present(self.kinds[step.target.name]), value._kws.get("slots", ())
        made = self.held(self.call(set_tables.new_like, [self.held(ir.Expr.null(place), kind)], place), kind)
        taken = (slot for slot, is_taken in enumerate(slots) if is_taken)
        if len(slots) > set_tables.SMALLEST:
            size = self.held(ir.Const(len(slots), place), types.intp)
            self.held(self.call(set_tables.blank, [made, size], place), types.none)
        for item in self.arguments(value) if is_call else value.items:
            if slots:
                slot = self.held(ir.Const(next(taken), place), types.intp)
                call = self.call(set_tables.place, [made, slot, self.held(item, kind.dtype)], place)
            else:
                call = self._replacement(Method(types.Set, "update" if is_call else "add"), [made, item], place)
            self.held(call, types.none)
        return made

    def _receiver(self, method: Any, kind: Any) -> Any:
        """A bound method's value is its receiver's."""
        return self.held(self.call(stand_ins.receiver_of, [method], method.loc), kind)

    def _replacement(self, operation: Any, given: list[Any], place: Any, named: Any = (), starred: Any = None) -> Any:
        if not has_meaning(operation):
            return None
        kinds = (*(self.kinds[each.name] for each in given), *(self.kinds[starred.name] if starred else ()))
        keywords = {name: self.kinds[each.name] for name, each in named}
        owners = [self._owners.get(each.name, PYTHONS) for each in given]
        answer, kinds = answer_to(operation, kinds, keywords, owners)
        if answer is None:
            return None
        function = answer.function if isinstance(answer, Check) else answer
        call = ir.Expr.call(self.function(types.Dispatcher(compiled(function)), place), given, named, place, starred)
        self.state.calltypes[call] = signature_of(self.state.typingctx, function, kinds, keywords)
        if type(answer) is Check:
            self.held(call, types.none)
            return None
        return call

    def _converted(self, step: Any, value: Any) -> Any:
        """A new collection whose variable was widened, as `list(range(3))` is by a later `a[0] = 0.5`."""
        made: Any = self.state.calltypes.get(value) if step.value.op == "call" else None
        is_copy = made and getattr(self.kinds[step.value.func.name], "typing_key", None) in (list, sorted)
        if not (is_copy and (convert := converter(made.return_type, self.kinds[step.target.name]))):
            return value
        return self.call(compiled(convert), [self.held(value, made.return_type)], step.loc)
