"""Has numba type each operation on single numbers by our plan for it. Operations on anything else stay numba's."""

import itertools
import operator
from functools import cache
from typing import Any

from numba.core import ir, types, typing, utils
from numba.extending import typeof_impl

from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.passes import constant, operation_of
from dgsim_worker.rules.compiler.python_meanings import distinct, identical
from dgsim_worker.rules.compiler.scalars import functions, operators, origins
from dgsim_worker.rules.compiler.scalars.functions import SameClass
from dgsim_worker.rules.compiler.scalars.plans import BOOL, Kind, Plan

PLAIN = {
    **{pow: operator.pow, identical: operator.is_, distinct: operator.is_not},
    **{utils.INPLACE_BINOPS_TO_OPERATORS[f"{sign}="]: utils.BINOPS_TO_OPERATORS[sign] for sign in "+-*/%&|^"},
    **{operator.ifloordiv: operator.floordiv, operator.ipow: operator.pow},
    **{operator.ilshift: operator.lshift, operator.irshift: operator.rshift},
}
_PLANNED = {id(each) for each in (*PLAIN, *operators.OPERATORS, *functions.FUNCTIONS, min, max, bool)}
_UNARY = (operator.neg, operator.pos, operator.invert, abs)
_SHARED = (types.boolean, types.int64, types.uint64, types.float64)
"""The types that Python's numbers have, too."""


class Operation(types.Dummy):
    """Stands for an operator or a function while types are inferred."""

    def __init__(self, function: Any, owners: tuple[frozenset[bool], ...]) -> None:
        self.function, self.owners = function, owners
        super().__init__(f"{function}{owners}")

    @property
    def key(self) -> Any:
        return self.function, self.owners

    def planned(self, context: Any, given: tuple[Any, ...]) -> "Planned | None":
        """If the operands are single numbers for which we have a plan."""
        gives = types.none if isinstance(self.function, SameClass) else _result_type(context, self, given)
        if gives is None:
            return None
        signature = Planned(gives, given, None)
        signature.function = PLAIN.get(self.function, self.function)
        return signature


class Planned(typing.Signature):
    function: Any


typeof_impl.register(SameClass)(lambda check, _: types.none)
"""It is never looked at: a call of it is always planned."""


def number_type(kind: Any) -> Any:
    """The type without its constant or its None, if it is a real number's. Else None."""
    plain = types.unliteral(present(kind))
    return plain if isinstance(plain, types.Boolean | types.Integer | types.Float) else None


def kinds_of(stored: Any, owners: frozenset[bool]) -> list[Kind]:
    return [Kind(stored, each) for each in sorted(owners)] if stored in _SHARED else [Kind(stored, True)]


def operands_of(expr: Any) -> list[Any]:
    return list(expr.args) if expr.op == "call" else [expr.value] if expr.op == "unary" else [expr.lhs, expr.rhs]


def last_constant(given: Any) -> int | None:
    return given[-1].literal_value if isinstance(given[-1], types.IntegerLiteral) else None


@cache
def plan_of(function: Any, kinds: tuple[Kind, ...], last: int | None) -> Plan | None:
    if (function := PLAIN.get(function, function)) not in operators.OPERATORS:
        return functions.plan_of(function, kinds)
    return operators.plan_of(function, kinds, last) if len(kinds) == 2 - (function in _UNARY) else None


def _result_type(context: Any, operation: Operation, given: tuple[Any, ...]) -> Any:
    """One that holds the result, whatever kinds the operands turn out to be."""
    stored = [number_type(kind) for kind in given]
    if None in stored:
        return None
    if operation.function is bool:  # numba would raise at None
        return types.boolean if isinstance(given[0], types.Optional) else None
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


def operations_in(function: Any) -> dict[Any, Operation]:
    """By the expression, those that we may have a plan for."""
    owners, found = owners_in(function), {}
    for step in (step for block in function.blocks.values() for step in block.find_insts(ir.Assign)):
        if (called := _called(function, step)) is not None:
            given = tuple(owners.get(each.name) or _PYTHONS for each in operands_of(step.value))
            found[step.value] = Operation(called, given)
    return found


_PYTHONS = origins.owners(origins.PYTHON)


def _called(function: Any, step: Any) -> Any:
    match operation_of(step.value):
        case "binop" | "inplace_binop" | "unary":
            called = step.value.fn
        case "call" if step.value.args and not (step.value.kws or step.value.vararg):
            called = constant(function, step.value.func)
        case _:
            return None
    return called if id(called) in _PLANNED or isinstance(called, SameClass) else None


def owners_in(function: Any) -> dict[str, frozenset[bool]]:
    steps = [step for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    owners, before = dict[str, frozenset[bool]](), None
    while owners != before:
        before = dict(owners)
        for step in steps:
            if operation_of(step.value) == "phi" or isinstance(step.value, ir.Var):
                sources = [step.value] if isinstance(step.value, ir.Var) else step.value.list_vars()
                found = frozenset[bool]().union(*(owners.get(each.name, ()) for each in sources))
            else:
                found = _PYTHONS if isinstance(step.value, ir.Const) else origins.owners(origins.origin_of(step))
            owners[step.target.name] = found | owners.get(step.target.name, found)
    return owners
