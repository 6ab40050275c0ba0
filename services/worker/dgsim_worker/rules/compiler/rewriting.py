"""The numba pipeline for the user's functions: before types are inferred, some steps become calls of our own."""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

from numba.core import compiler, compiler_machinery, imputils, ir, ir_utils, registry, types, untyped_passes
from numba.extending import models, register_model

from dgsim_worker.rules.compiler import cloning, python_meanings
from dgsim_worker.rules.compiler.arguments import ASSIGN
from dgsim_worker.rules.compiler.containers.inference import Infer
from dgsim_worker.rules.compiler.generators import Fold
from dgsim_worker.rules.compiler.linking import HelperLibrary
from dgsim_worker.rules.compiler.walrus import Translate

_UNKNOWN = object()
_IDENTITY = {operator.is_: python_meanings.identical, operator.is_not: python_meanings.distinct}


class Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [(Translate if p is untyped_passes.TranslateByteCode else p, name) for p, name in passes.passes]
        passes.passes = [(Infer if p is Infer.__base__ else p, name) for p, name in passes.passes]
        passes.add_pass_after(Fold, untyped_passes.WithLifting)
        passes.add_pass_after(_Rewrite, untyped_passes.InlineInlinables)
        passes.finalize()
        return [passes]


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(compiler_machinery.FunctionPass):
    _name = "dgsim_rewrite"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        function._definitions = ir_utils.build_definitions(function.blocks)
        for block in function.blocks.values():
            body, block.body = block.body, []
            for step in body:
                _Step(function, block, step.loc).append(step)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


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

    def __init__(self, function: Any, block: Any, place: Any) -> None:
        self._function, self._block, self._place = function, block, place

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
            if step.value.op == "call":
                step.value = self._rewritten_call(step.value)
            elif step.value.op in ("binop", "inplace_binop"):
                step.value = self._rewritten_operation(step.value)
            elif (
                step.value.op == "getitem"
                and (table := python_meanings.table_of(self._constant(step.value.value))) is not None
            ):
                held = self._held(ir.Global("table", table, self._place))
                step.value = self._call(python_meanings.looked_up, step.value.value, held, step.value.index)
            elif step.value.op == "getattr" and isinstance(
                owner := self._constant(step.value.value), python_meanings.Members
            ):
                number = getattr(owner, step.value.attr, None)
                step.value = ir.Const(number, self._place) if isinstance(number, int) else step.value
        self._block.append(step)

    def _rewritten_call(self, call: Any) -> Any:
        called, keywords = self._constant(call.func), dict(call.kws)
        if len(call.args) != 1 or call.vararg:
            return call
        if isinstance(called, python_meanings.Members):
            return self._call(python_meanings.member, call.func, *call.args)
        if (called is min or called is max) and list(keywords) == ["key"]:
            greatest = self._held(ir.Const(called is max, self._place))
            return self._call(python_meanings.min_or_max, *call.args, keywords["key"], greatest)
        if callable(called) and called in python_meanings.CHECKS and not keywords:
            self._held(self._call(python_meanings.CHECKS[called], *call.args))
        return call

    def _rewritten_operation(self, operation: Any) -> Any:
        sides = operation.lhs, operation.rhs
        if operation.fn in (operator.pow, operator.ipow):
            power = self._constant(operation.rhs)
            if not isinstance(power, int | float) or power < 0:
                operation.rhs = self._held(self._call(python_meanings.exponent, *sides))
        elif operation.fn in _IDENTITY and all(self._constant(side) is not None for side in sides):
            return self._call(_IDENTITY[operation.fn], *sides)
        return operation

    def _constant(self, variable: Any) -> Any:
        definition = ir_utils.guard(ir_utils.get_definition, self._function, variable)
        if isinstance(definition, ir.Const | ir.Global | ir.FreeVar):
            return definition.value
        is_member = isinstance(definition, ir.Expr) and definition.op == "getattr"
        if is_member and isinstance(owner := self._constant(definition.value), ModuleType):
            return getattr(owner, definition.attr, _UNKNOWN)
        return _UNKNOWN

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        called = self._held(ir.Global(function.__name__, function, self._place))
        return ir.Expr.call(called, list(arguments), (), self._place)

    def _held(self, value: Any) -> Any:
        variable = self._block.scope.make_temp(self._place)
        self._block.append(ir.Assign(value, variable, self._place))
        return variable
