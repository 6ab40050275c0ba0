"""Has numba type each operation on single numbers by our plan for it. Operations on anything else stay numba's."""

import itertools
import operator
from dataclasses import dataclass
from functools import cache
from typing import Any

from numba.core import ir, ir_utils, types, typing, utils
from numba.extending import models, register_model, typeof_impl

from dgsim_worker.rules.compiler import number_functions, operators, origins
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.number_functions import SameClass
from dgsim_worker.rules.compiler.number_plans import BOOL, Kind, Plan
from dgsim_worker.rules.compiler.passes import constant, held, operation_of

_PLAIN = {
    pow: operator.pow,
    **{utils.INPLACE_BINOPS_TO_OPERATORS[f"{sign}="]: utils.BINOPS_TO_OPERATORS[sign] for sign in "+-*/%&|^"},
    **{operator.ifloordiv: operator.floordiv, operator.ipow: operator.pow},
    **{operator.ilshift: operator.lshift, operator.irshift: operator.rshift},
}
_PLANNED = {id(each) for each in (*_PLAIN, *operators.OPERATORS, *number_functions.FUNCTIONS, min, max)}
_UNARY = (operator.neg, operator.pos, operator.invert, abs)
_SHARED = (types.boolean, types.int64, types.uint64, types.float64)
"""The types that Python's numbers have, too."""


@dataclass(frozen=True)
class Operation:
    """Stands for an operator or a function while types are inferred."""

    function: Any
    owners: tuple[frozenset[bool], ...]


class OperationType(types.Callable, types.Dummy):
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        super().__init__(str(operation.function))

    @property
    def key(self) -> Any:
        return self.operation

    def planned(self, context: Any, given: tuple[Any, ...]) -> Any:
        """The signature, if the operands are single numbers for which we have a plan."""
        is_check = isinstance(self.operation.function, SameClass)
        gives = types.none if is_check else _result_type(context, self.operation, given)
        return None if gives is None else _Planned(gives, given, None)

    def usual(self, context: Any) -> Any:
        return context.resolve_value_type(self.operation.function)

    def get_call_type(self, context: Any, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        return self.planned(context, args) or context.resolve_function_type(self.usual(context), args, kws)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.operation


class _Planned(typing.Signature):
    pass


typeof_impl.register(Operation)(lambda operation, _: OperationType(operation))
register_model(OperationType)(models.OpaqueModel)


def number_type(kind: Any) -> Any:
    """The type without its constant or its None, if it is a real number's. Else None."""
    plain = types.unliteral(present(kind))
    return plain if isinstance(plain, types.Boolean | types.Integer | types.Float) else None


def kinds_of(stored: Any, owners: frozenset[bool]) -> list[Kind]:
    return [Kind(stored, each) for each in sorted(owners)] if stored in _SHARED else [Kind(stored, True)]


def owners_at(place: Any) -> frozenset[bool]:
    return origins.owners(getattr(place, "origin", origins.PYTHON))


def operands_of(expr: Any) -> list[Any]:
    return list(expr.args) if expr.op == "call" else [expr.value] if expr.op == "unary" else [expr.lhs, expr.rhs]


def last_constant(given: Any) -> int | None:
    return given[-1].literal_value if isinstance(given[-1], types.IntegerLiteral) else None


@cache
def plan_of(function: Any, kinds: tuple[Kind, ...], last: int | None, may_be_whole: bool = False) -> Plan | None:
    if (function := _PLAIN.get(function, function)) not in operators.OPERATORS:
        return number_functions.plan_of(function, kinds, may_be_whole)
    return operators.plan_of(function, kinds, last) if len(kinds) == 2 - (function in _UNARY) else None


def _result_type(context: Any, operation: Operation, given: tuple[Any, ...]) -> Any:
    """One that holds the result, whatever kinds the operands turn out to be."""
    stored = [number_type(kind) for kind in given]
    if None in stored:
        return None
    if operation.function in (min, max):
        return context.unify_types(*stored) if len(stored) > 1 else None
    choices = [
        kinds_of(kind, owners) + [BOOL] * (kind not in _SHARED and len(owners) > 1)
        for kind, owners in zip(stored, operation.owners, strict=True)
    ]
    plans = [plan_of(operation.function, kinds, last_constant(given)) for kinds in itertools.product(*choices)]
    gives = {plan.gives for plan in plans if plan}
    if gives == {types.uint64, types.float64} and all(isinstance(kind, types.Integer) for kind in stored):
        return types.int64  # a sum that starts from 0 would otherwise become a float
    return context.unify_types(*gives) if all(plans) else None


def stand_in(state: Any) -> None:
    """Just before types are inferred."""
    function, swapped = state.func_ir, state.metadata.setdefault(__name__, [])
    function._definitions = ir_utils.build_definitions(function.blocks)
    owners = _owners_in(function)
    for block in function.blocks.values():
        body, block.body = block.body, []
        for step in body:
            if (called := _called(function, step)) is not None:
                expr = step.value
                operation = Operation(called, tuple(owners.get(each.name) or _PYTHONS for each in operands_of(expr)))
                swapped.append((expr, called, expr.func if expr.op == "call" else None))
                if expr.op == "call":
                    expr.func = held(block, ir.Global("operation", operation, step.loc), step.loc)
                else:
                    expr.fn = OperationType(operation)
            block.append(step)
    function._definitions = ir_utils.build_definitions(function.blocks)


def step_down(state: Any) -> None:
    """Just after, so that later passes find the usual operations. Each that we plan is marked with its function."""
    for expr, called, variable in state.metadata.pop(__name__):
        if isinstance(state.calltypes.get(expr), _Planned):
            expr.planned = called
        if variable is None:
            expr.fn = called
        elif not isinstance(called, SameClass):
            expr.func = variable


def planned(value: Any) -> Any:
    """The function that `step_down` marked the expression with, or None."""
    return value._kws.get("planned") if operation_of(value) else None


_PYTHONS = origins.owners(origins.PYTHON)


def _called(function: Any, step: Any) -> Any:
    match operation_of(step.value) if isinstance(step, ir.Assign) else None:
        case "binop" | "inplace_binop" | "unary":
            called = step.value.fn
        case "call" if step.value.args and not (step.value.kws or step.value.vararg):
            called = constant(function, step.value.func)
        case _:
            return None
    if isinstance(called, Operation):
        return called.function
    return called if id(called) in _PLANNED else None


def _owners_in(function: Any) -> dict[str, frozenset[bool]]:
    steps = [step for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    owners, before = dict[str, frozenset[bool]](), None
    while owners != before:
        before = dict(owners)
        for step in steps:
            if operation_of(step.value) == "phi" or isinstance(step.value, ir.Var):
                sources = [step.value] if isinstance(step.value, ir.Var) else step.value.list_vars()
                found = frozenset[bool]().union(*(owners.get(each.name, ()) for each in sources))
            else:
                found = _PYTHONS if isinstance(step.value, ir.Const) else owners_at(step.loc)
            owners[step.target.name] = found | owners.get(step.target.name, found)
    return owners
