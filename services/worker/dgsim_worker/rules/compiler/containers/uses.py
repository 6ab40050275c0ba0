"""What each step of a typed function does with its variables, and whether it can tell an integer from a float."""

import collections
import math
import operator
import re
from typing import Any

import numpy as np
from numba.core import ir, ir_utils, types

from dgsim_worker.rules.compiler.containers.doubt_checks import is_real
from dgsim_worker.rules.compiler.containers.elementwise import ufunc_of
from dgsim_worker.rules.compiler.containers.lookup import key_of
from dgsim_worker.rules.compiler.containers.meanings import name_of
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.kept_iterators import KEEPERS
from dgsim_worker.rules.compiler.passes import operation_of, read_by

_OF_ITS_OWN_TYPE = re.compile(
    r"(nan)?(arg.*|mean|std|var|median|percentile|quantile)|is.*|.*(nonzero|space)|average|interp|any|all|allclose|"
    r"array_eq.*|searchsorted|digitize|histogram|bincount|astype|size|ndim|shape|norm|solve|inv|det|cholesky|trapezoid|"
    r"corrcoef|cov|len|bool|float|int|contains|identical|distinct"
)
"""The functions whose results have the same type for integers and for floats."""
MOVES = ("phi", "cast", "getiter", "iternext", "pair_first", "pair_second", "exhaust_iter", "build_tuple")
PASS_ON = (min, max, abs, sum, round, iter, enumerate, zip, list, sorted, reversed, *KEEPERS)


class Uses:
    def __init__(self, state: Any) -> None:
        self._function, self._kinds = state.func_ir, state.typemap
        self.all = [step for block in state.func_ir.blocks.values() for step in block.body]
        self.uses = collections.defaultdict[str, list[Any]](list)
        for step in self.all:
            for variable in read_by(step):
                self.uses[variable.name].append(step)

    def kind(self, variable: Any) -> Any:
        return present(self._kinds[variable.name])

    def definition(self, variable: Any) -> Any:
        return ir_utils.guard(ir_utils.get_definition, self._function, variable)

    def operation(self, value: Any) -> tuple[Any, list[Any]]:
        match operation_of(value):
            case "binop" | "inplace_binop":
                return value.fn, [value.lhs, value.rhs]
            case "unary":
                return value.fn, [value.value]
            case "getitem" | "static_getitem":
                index = value.index if value.op == "getitem" else value.index_var
                return operator.getitem, [value.value, *([index] if index else [])]
            case "call":
                called, receiver = key_of(self._kinds[value.func.name])
                owner = [self.definition(value.func).value] if receiver and self.definition(value.func) else []
                return called, [*owner, *value.args, *dict(value.kws).values(), *filter(None, [value.vararg])]
        return operation_of(value), value.list_vars() if isinstance(value, ir.Expr) else []

    def spread(self, variable: Any) -> list[Any]:
        """The items of a list or a tuple that is written out for one use, or else the variable."""
        made = self._function._definitions.get(variable.name, [])
        is_single = len(made) == len(self.uses[variable.name]) == 1
        items = made[0].items if is_single and operation_of(made[0]) in ("build_list", "build_tuple") else []
        return [part for item in items for part in self.spread(item)] or [variable]

    def is_positive(self, variable: Any) -> bool:
        return getattr(self.kind(variable), "literal_value", 0) > 0

    def is_telling(self, variable: Any, is_about_reals: bool, met: set[str]) -> bool:
        """Whether what becomes of these numbers may depend on their being integers or floats."""
        kind = self.kind(variable)
        if variable.name in met or isinstance(kind, types.Array) or (is_about_reals and not is_real(kind)):
            return False
        met.add(variable.name)
        return any(self._tells(step, variable, is_about_reals, met) for step in self.uses[variable.name])

    def products_of(self, variable: Any, is_about_reals: bool) -> list[Any] | None:
        """The steps that multiply or negate a number, and so tell only by a zero's sign. None if others tell too."""
        found = []
        for step in self.uses[variable.name]:
            if self._tells(step, variable, is_about_reals, {variable.name}):
                if not self.is_product(step) or (further := self.products_of(step.target, is_about_reals)) is None:
                    return None
                found += [step, *further]
        return found

    def is_blind_to_signs(self, variable: Any) -> bool:
        """Whether all that becomes of it is a function that gives the same float for 0 and for -0.0."""
        uses = (self.operation(getattr(step, "value", None)) for step in self.uses[variable.name])
        return all(ufunc_of(called) in (np.exp, np.exp2, np.cos, np.cosh) and len(given) == 1 for called, given in uses)

    def is_product(self, step: Any) -> bool:
        called, given = self.operation(step.value) if isinstance(step, ir.Assign) else (None, [])
        is_scalar = all(types.unliteral(self._kinds[each.name]) in (types.int64, types.float64) for each in given)
        return called in (operator.mul, operator.imul, operator.neg) and is_scalar

    def _tells(self, step: Any, variable: Any, is_about_reals: bool, met: set[str]) -> bool:
        if isinstance(step, ir.SetItem | ir.StaticSetItem):
            return not (step.value.name == variable.name and isinstance(self.kind(step.target), types.Array))
        if not isinstance(step, ir.Assign):
            return not isinstance(step, ir.Branch)
        (called, given), result = self.operation(step.value), self.kind(step.target)
        ufunc, others = ufunc_of(called), [each for each in given if each.name != variable.name]
        is_method = operation_of(step.value) == "call" and isinstance(self.kind(step.value.func), types.BoundFunction)
        takes_floats = (is_method and called is None) or getattr(called, "__module__", "") == math.__name__
        meets_a_float = ufunc and any(is_real(self.kind(each)) and not self._follows(each, met) for each in others)
        if result == types.boolean or takes_floats or meets_a_float or not keeps_type(called):
            return False
        is_plain = ufunc in (np.add, np.subtract) or (ufunc is np.multiply and all(map(self.is_positive, others)))
        is_move = isinstance(step.value, ir.Var) or called in MOVES or any(called is each for each in PASS_ON)
        is_move |= called is operator.getitem and given[0].name == variable.name
        is_followed = is_move or (is_plain and not isinstance(result, types.Array))
        return not is_followed or self.is_telling(step.target, is_about_reals, met)

    def _follows(self, variable: Any, met: set[str]) -> bool:
        """Whether it may be an integer too, as a running total or another item may."""
        made = self.definition(variable)
        return variable.name in met or operation_of(made) in ("phi", "getitem", "static_getitem", "pair_first")


def keeps_type(called: Any) -> bool:
    if ufunc := ufunc_of(called):
        return any("->l" in loop for loop in ufunc.types)
    return not _OF_ITS_OWN_TYPE.fullmatch(name_of(called))
