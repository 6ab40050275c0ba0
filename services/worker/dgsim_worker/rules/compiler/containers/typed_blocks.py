"""Adds steps to a block whose types have been inferred."""

from collections.abc import Callable
from typing import Any

from numba.core import ir, lowering

WRITTEN = "written"
"""The operation of a step whose instructions a function of ours writes. That takes the lowering and the variables."""


class WrittenLower(lowering.Lower):
    def lower_expr(self, stored: Any, expr: Any) -> Any:
        return expr.write(self, *expr.items) if expr.op == WRITTEN else super().lower_expr(stored, expr)


class TypedBlock:
    def __init__(self, state: Any, block: Any) -> None:
        self.state, self.block, self.kinds = state, block, state.typemap

    def call(self, function: Any, given: list[Any], place: Any) -> Any:
        kind = self.state.typingctx.resolve_value_type(function)
        call = ir.Expr.call(self.function(kind, place), given, (), place)
        kinds = tuple(self.kinds[each.name] for each in given)
        self.state.calltypes[call] = kind.get_call_type(self.state.typingctx, kinds, {})
        return call

    def function(self, kind: Any, place: Any) -> Any:
        """A call goes by its function's type. The value would be an address in this process, which can't be cached."""
        return self.held(ir.Expr.null(place), kind)

    def held(self, value: Any, kind: Any) -> Any:
        variable = self.block.scope.make_temp(value.loc)
        self.kinds[variable.name] = kind
        self.assign(variable, value)
        return variable

    def assign(self, variable: Any, value: Any) -> None:
        self.block.append(ir.Assign(value, variable, value.loc))

    def written(self, write: Callable[..., Any], given: list[Any], place: Any) -> Any:
        return ir.Expr(WRITTEN, place, write=write, items=list(given))

    def arguments(self, call: Any) -> list[Any]:
        """Those without a keyword, with a variable for each of `*arguments`."""
        given = list(call.args)
        for place, kind in enumerate(self.kinds[call.vararg.name] if call.vararg else ()):
            item = ir.Expr.static_getitem(call.vararg, place, None, call.loc)
            self.state.calltypes[item] = None
            given.append(self.held(item, kind))
        return given
