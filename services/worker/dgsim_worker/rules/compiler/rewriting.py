"""Before types are inferred, some steps of the user's functions become calls of our own."""

import enum
import inspect
import numbers
import operator
from collections.abc import Callable
from typing import Any

from numba.core import imputils, ir, ir_utils, registry, types
from numba.extending import models, register_model

from dgsim_worker.rules.compiler import cloning, kept_iterators, python_meanings
from dgsim_worker.rules.compiler.handles import ASSIGN
from dgsim_worker.rules.compiler.passes import constant, definition, held, refusal
from dgsim_worker.rules.compiler.scalars.functions import SameClass

_IDENTITY = {operator.is_: python_meanings.identical, operator.is_not: python_meanings.distinct}
_ITERATED = (enumerate, slice(1)), (zip, slice(None)), (map, slice(1, None)), (filter, slice(1, None))
"""The builtins that keep iterators, and the places of the arguments that they go through."""


def rewrite(state: Any) -> None:
    function = state.func_ir
    function._definitions = ir_utils.build_definitions(function.blocks)
    keepers = kept_iterators.Keepers(function).by_step
    for block in function.blocks.values():
        body, block.body = block.body, []
        for step in body:
            _Step(function, block, step.loc, keepers.get(id(step))).append(step)
    function._definitions = ir_utils.build_definitions(function.blocks)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_is_plain(item) and not isinstance(item, enum.Enum) for item in value)
    return isinstance(value, numbers.Number | str | None)


class _Passed(registry.CPUDispatcher):
    """A function of the user's. numba would pass it on as its address in this process, and that can't be cached."""

    @property
    def _numba_type_(self) -> Any:
        return _PassedType(self)


class _PassedType(types.Dispatcher):
    pass


register_model(_PassedType)(models.OpaqueModel)
imputils.lower_constant(_PassedType)(lambda context, builder, kind, function: context.get_dummy_value())


class _Step:
    """Appends one step to a block, rewritten if need be."""

    def __init__(self, function: Any, block: Any, place: Any, keeper: Any) -> None:
        self._function, self._block, self._place, self._keeper = function, block, place, keeper

    def append(self, step: Any) -> None:
        if isinstance(step, ir.SetAttr):
            # numba would cast the value to the field's type before we saw it, and so cut 2.5 to 2 in silence.
            method = self._held(ir.Expr.getattr(step.target, ASSIGN + step.attr, self._place))
            self._held(ir.Expr.call(method, [step.value], (), self._place))
            return
        if isinstance(step, ir.Assign) and isinstance(step.value, ir.Global | ir.FreeVar):
            if type(called := step.value.value) is registry.CPUDispatcher and called.__module__ == cloning.__name__:
                called.__class__ = _Passed
        elif isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr):
            indexed = self._constant(step.value.value) if step.value.op.endswith("getitem") else None
            if isinstance(indexed, python_meanings.Members):
                raise refusal("In compiled code, reach an enum's member with a dot or by its value.", self._place)
            if step.value.op == "call":
                step.value = self._rewritten_call(step.value)
            elif step.value.op in ("binop", "inplace_binop"):
                step.value = self._rewritten_operation(step.value)
            elif step.value.op == "getitem" and (table := python_meanings.table_of(indexed)) is not None:
                rows = self._held(ir.Global("table", table, self._place))
                step.value = self._call(python_meanings.looked_up, step.value.value, rows, step.value.index)
            elif step.value.op == "getattr" and isinstance(
                owner := self._constant(step.value.value), python_meanings.Members
            ):
                number = getattr(owner, step.value.attr, None)
                step.value = ir.Const(number, self._place) if isinstance(number, int) else step.value
        self._block.append(step)

    def _rewritten_call(self, call: Any) -> Any:
        called, keywords = self._constant(call.func), dict(call.kws)
        if original := getattr(getattr(called, "py_func", None), "original", None):
            self._check_arguments(original, call)
        if isinstance(called, type) and getattr(called, "_field_defaults", None) and not call.vararg:
            return self._with_defaults(called, call)
        if called is isinstance and len(call.args) == 2 and (classes := self._classes(call.args[1])):
            check = self._held(ir.Global("check", SameClass(classes), self._place))
            self._held(ir.Expr.call(check, call.args[:1], (), self._place))
        if places := next((places for each, places in _ITERATED if called is each), None):
            call.args = list(call.args)  # numba would make iterators of its own, which don't see a dict or set change
            call.args[places] = [self._held(self._call(iter, each)) for each in call.args[places]]
            if self._keeper:
                call.args[places] = [self._held(self._call(self._keeper, each)) for each in call.args[places]]
        if self._keeper:  # `reversed` makes a view of an array
            return self._call(
                self._keeper, self._held(self._call(iter, self._held(call)) if called is reversed else call)
            )
        if len(call.args) != 1 or call.vararg:
            return call
        if isinstance(called, python_meanings.Members):
            return self._call(python_meanings.member, call.func, *call.args)
        if (called is min or called is max) and list(keywords) == ["key"]:
            greatest = self._held(ir.Const(called is max, self._place))
            return self._call(python_meanings.min_or_max, *call.args, keywords["key"], greatest)
        return call

    def _with_defaults(self, named_tuple: Any, call: Any) -> Any:
        """numba would make a tuple of only the fields that are given."""
        given, keywords = {*named_tuple._fields[: len(call.args)], *dict(call.kws)}, list(call.kws)
        for name, value in named_tuple._field_defaults.items():
            if name not in given:
                if not _is_plain(value):
                    raise refusal(f"In compiled code {named_tuple.__name__}() must be given `{name}`.", self._place)
                plain = python_meanings.number_of(value) if isinstance(value, enum.IntEnum) else value
                keywords.append((name, self._held(ir.Global(name, plain, self._place))))
        return ir.Expr.call(call.func, call.args, keywords, self._place)

    def _rewritten_operation(self, operation: Any) -> Any:
        sides = operation.lhs, operation.rhs
        if operation.fn in _IDENTITY and not any(isinstance(self._constant(side), bool | None) for side in sides):
            return self._call(_IDENTITY[operation.fn], *sides)
        return operation

    def _check_arguments(self, helper: Callable[..., Any], call: Any) -> None:
        """The copy that is compiled has no keyword-only parameters, and so would take more than Python does."""
        try:
            if not call.vararg:
                inspect.signature(helper, follow_wrapped=False).bind(*call.args, **dict(call.kws))
        except TypeError as error:
            raise refusal(f"{helper.__name__}(): {error}.", self._place) from None

    def _classes(self, variable: Any) -> tuple[type, ...]:
        made = definition(self._function, variable)
        parts = made.items if isinstance(made, ir.Expr) and made.op == "build_tuple" else [variable]
        classes = [each for part in map(self._constant, parts) for each in (part if type(part) is tuple else [part])]
        return tuple(classes) if all(isinstance(each, type) for each in classes) else ()

    def _constant(self, variable: Any) -> Any:
        return constant(self._function, variable)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        called = self._held(ir.Global(function.__name__, function, self._place))
        return ir.Expr.call(called, list(arguments), (), self._place)

    def _held(self, value: Any) -> Any:
        return held(self._block, value, self._place)
