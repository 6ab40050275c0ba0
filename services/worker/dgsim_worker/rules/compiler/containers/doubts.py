"""Follows the arrays that numpy might have given another type, and stops the run where that would show.

numpy goes by the values: it makes floats of an empty list, and integers of `[0] * 3` until a float is put in. A
compiled array's type is fixed. So such an array is noted as in doubt when it is made, and so is what is made of it.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import ir, ir_utils, types

from dgsim_worker.rules.compiler.containers import doubt_checks as checks
from dgsim_worker.rules.compiler.containers import held_bools
from dgsim_worker.rules.compiler.containers.array_marks import holds_arrays
from dgsim_worker.rules.compiler.containers.doubt_checks import is_real, numbers_in
from dgsim_worker.rules.compiler.containers.elementwise import ufunc_of
from dgsim_worker.rules.compiler.containers.lookup import store_of
from dgsim_worker.rules.compiler.containers.making import dtype_of
from dgsim_worker.rules.compiler.containers.meanings import CONTAINERS, name_of
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter, is_numpy
from dgsim_worker.rules.compiler.containers.stored_products import StoredProducts
from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock
from dgsim_worker.rules.compiler.containers.uses import PASS_ON, Uses, keeps_type
from dgsim_worker.rules.compiler.passes import operation_of, read_by

_TAKE_PLACES = {"getitem", "take", "take_along_axis", "delete", "insert", "repeat", "bincount", "partition"}
_TAKE_PLACES |= {"split", "array_split"}
_WIDE = {types.int64, types.float64, types.boolean}
_BITWISE = re.compile(r"bitwise_.*|invert|.*_shift|gcd|lcm")
_FUSED = (np.add, np.subtract, np.multiply, np.negative)
_DIVIDING = (np.floor_divide, np.remainder, np.divmod)


class Doubts:
    def __init__(self, state: Any) -> None:
        self._state, self._steps = state, Uses(state)
        self._stored = StoredProducts(state, self._steps)
        self._suspects = set[str]()
        """The variables that may hold an array in doubt."""
        self._flags: dict[str, Any] = {}
        """The doubts about results that numba never makes, as it fuses their steps with the next."""
        self._signs: dict[str, list[Any]] = {}
        """Those among them about a product, whose zero has a sign only if it is a float."""
        self._products: dict[str, list[tuple[bool, Any]]] = {}
        """By their results, the products of single numbers in doubt: whether those are floats, and their flags."""

    def follow(self) -> None:
        assignments, count = [step for step in self._steps.all if isinstance(step, ir.Assign)], -1
        while count != (count := len(self._suspects)):
            self._suspects.update(step.target.name for step in assignments if self._may_give_one(step))
        blocks = self._state.func_ir.blocks
        for block in map(blocks.get, ir_utils.find_topo_order(blocks)):
            self._block, steps, block.body = TypedBlock(self._state, block), block.body, []
            for step in steps:
                self._place = step.loc
                self._stored.store(self._block, step)
                if isinstance(step, ir.SetItem | ir.StaticSetItem):
                    target, index, value = store_of(step)[1]
                    self._guard_store(target, index, value)
                    if index and isinstance(self._steps.kind(target), types.Array):
                        held_bools.guard(self._steps, self._block, step, operator.getitem, [target, index])
                elif isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr):
                    self._guard(step, steps)
                block.append(step)

    def _may_give_one(self, step: Any) -> bool:
        kind, (called, given) = self._steps.kind(step.target), self._steps.operation(step.value)
        if isinstance(kind, Parameter) or not numbers_in(kind) & _WIDE:
            return isinstance(kind, types.DictType) or hasattr(kind, "iterator_type")
        if self._is_numpys(called, given):
            return (holds_arrays(kind) or isinstance(kind, types.List)) and bool(self._sources(step))
        callee = self._steps.kind(step.value.func) if operation_of(step.value) == "call" else None
        is_foreign = isinstance(step.value, ir.Arg) or isinstance(kind, types.List)
        is_foreign |= isinstance(callee, types.Dispatcher | types.RecursiveCall)
        return is_foreign or any(each.name in self._suspects for each in (*given, *read_by(step)))

    def _is_numpys(self, called: Any, given: list[Any]) -> bool:
        kinds = [self._steps.kind(each) for each in given]
        is_on_array = (called in (operator.getitem, abs) or ufunc_of(called)) and types.Array in map(type, kinds[:1])
        return bool(given and (is_on_array or is_numpy(called, kinds)))

    def _is_suspect(self, variable: Any) -> bool:
        return variable.name in self._suspects and holds_arrays(self._steps.kind(variable))

    def _may_be_one(self, variable: Any) -> bool:
        """Or may make one."""
        kind = self._steps.kind(variable)
        if holds_arrays(kind) and not isinstance(kind, Parameter):
            return self._is_suspect(variable)
        is_sequence = isinstance(kind, types.List | Parameter)
        return is_sequence or (is_real(kind) and not isinstance(self._steps.definition(variable), ir.Const))

    def _sources(self, step: Any) -> list[Any]:
        """Those that put the result in doubt: of a float all of them together, and else any one."""
        (called, given), result = self._steps.operation(step.value), self._steps.kind(step.target)
        kinds, name = [self._steps.kind(each) for each in given], name_of(called)
        names_type = any(isinstance(kind, types.DTypeSpec | types.Function) and dtype_of(kind) for kind in kinds[1:])
        if names_type or not keeps_type(called) or not numbers_in(result) <= _WIDE:
            return []
        given = given[:1] if name in _TAKE_PLACES or name.endswith("_like") else given[name == "where" :]
        parts = [part for each in given for part in self._steps.spread(each)]
        parts = [part for part in parts if isinstance(self._steps.kind(part), (*CONTAINERS, types.Float))]
        reals = [part for part in parts if is_real(self._steps.kind(part))]
        if is_real(result):
            return reals if all(map(self._may_be_one, reals)) else []
        return [part for part in parts if part not in reals and self._may_be_one(part)]

    def _written(self, write: Callable[..., Any], *given: Any, kind: Any = types.boolean) -> Any:
        return self._block.held(self._block.written(write, list(given), self._place), kind)

    def _flag(self, variable: Any) -> Any:
        return self._flags.get(variable.name) or self._written(checks.doubt_about, variable)

    def _stop_at(self, variable: Any) -> None:
        if self._is_suspect(variable):
            self._written(checks.stopper(is_real(self._steps.kind(variable))), self._flag(variable))

    def _guard_store(self, target: Any, index: Any, value: Any) -> None:
        if isinstance(self._steps.kind(target), types.Array):
            if index:
                self._stop_at(index)
            if self._is_suspect(target) and is_real(self._steps.kind(target)):
                self._written(checks.check_whole, self._flag(target), value)

    def _guard(self, step: Any, neighbors: list[Any]) -> None:
        steps, kind = self._steps, self._state.typemap[step.target.name]
        called, given = steps.operation(step.value)
        products = self._products.get(step.target.name, [])
        is_followed = self._stored.follow(
            self._block, step, [doubt for is_of_reals, doubt in products if not is_of_reals]
        )
        for is_about_reals, doubt in products:
            if is_about_reals or not is_followed:
                self._written(checks.product_checker(is_about_reals), doubt, *given)
        if not self._is_numpys(called, given):
            return self._guard_reading(step, called, given)
        held_bools.guard(steps, self._block, step, called, given)
        self._guard_operands(step, called, given)
        signs = [flag for each in given for flag in self._signs.get(each.name, ())]
        sources = [] if operation_of(step.value) == "inplace_binop" else self._sources(step)
        flag = sources and self._written(checks.all_of if is_real(kind) else checks.any_of, *map(self._flag, sources))
        if not holds_arrays(kind):
            takes_from = any(isinstance(steps.kind(each), CONTAINERS) for each in given)
            is_reached = is_real(kind) or called is not operator.getitem  # an empty array has no item
            if flag and takes_from and is_reached and steps.is_telling(step.target, is_real(kind), set()):
                self._guard_number(step.target, is_real(kind), flag)
        elif steps.is_blind_to_signs(step.target) and (not flag or ufunc_of(called) in _FUSED):
            pass
        elif self._is_fused(step, neighbors) and (flag or signs):
            is_product = ufunc_of(called) in _FUSED[2:] and is_real(kind) and not any(map(steps.is_positive, given))
            self._signs[step.target.name] = signs + [flag] * bool(flag and is_product)
            self._flags |= {step.target.name: flag} if flag else {}
        elif flag or (signs and is_real(kind)):
            step.value = result = self._block.held(step.value, kind)
            if flag:
                step.value = self._written(checks.passed_on, flag, result, kind=kind)
            else:
                self._written(checks.check_no_zero, self._written(checks.any_of, *signs), result)

    def _guard_number(self, variable: Any, is_about_reals: bool, flag: Any) -> None:
        if (products := self._steps.products_of(variable, is_about_reals)) is None:
            self._written(checks.stopper(is_about_reals), flag)
        for step in products or ():
            self._products.setdefault(step.target.name, []).append((is_about_reals, flag))

    def _is_fused(self, step: Any, neighbors: list[Any]) -> bool:
        uses = self._steps.uses[step.target.name]
        if not (step.target.is_temp and len(uses) == 1 and any(uses[0] is each for each in neighbors)):
            return False
        if not (isinstance(uses[0], ir.Assign) and operation_of(uses[0].value) in ("binop", "unary")):
            return False
        then, operands = self._steps.operation(uses[0].value)
        is_divisor = then in (operator.truediv, operator.floordiv) and operands[1].name == step.target.name
        is_exact = ufunc_of(self._steps.operation(step.value)[0]) not in (None, *_DIVIDING)
        return is_exact and not is_divisor and then is not operator.pow  # these make an infinity of a zero's sign

    def _guard_reading(self, step: Any, called: Any, given: list[Any]) -> None:
        """By Python's own means, such as a loop or `sum`."""
        if called == "getattr" and step.value.attr in ("dtype", "view"):
            self._stop_at(step.value.value)
        elif (
            called in ("getiter", "exhaust_iter")
            or any(called is each for each in PASS_ON)
            or (called == "getattr" and step.value.attr == "flat")
        ):
            reals = [each for each in given if self._is_suspect(each) and is_real(self._steps.kind(each))]
            for each in reals if reals and self._steps.is_telling(step.target, True, set()) else ():
                self._stop_at(each)

    def _guard_operands(self, step: Any, called: Any, given: list[Any]) -> None:
        """Where numpy takes only integers, or only floats."""
        steps, ufunc, name = self._steps, ufunc_of(called), name_of(called)
        if name in _TAKE_PLACES or (ufunc and _BITWISE.fullmatch(ufunc.__name__)):
            for each in given[name in _TAKE_PLACES and name != "bincount" :]:
                if not is_real(steps.kind(each)):
                    self._stop_at(each)
        if name == "fill":
            self._guard_store(given[0], None, given[-1])
        elif ufunc and len(given) > ufunc.nin:
            self._stop_at(given[-1])
        elif operation_of(step.value) == "inplace_binop" and is_real(steps.kind(given[0])):
            is_exact = ufunc in _FUSED[:2] or (ufunc is np.multiply and steps.is_positive(given[1]))
            if not is_exact or is_real(steps.kind(given[1])):
                self._stop_at(given[0])
        elif ufunc is np.power and not is_real(steps.kind(given[1])) and not steps.is_positive(given[1]):
            self._stop_at(given[0])
