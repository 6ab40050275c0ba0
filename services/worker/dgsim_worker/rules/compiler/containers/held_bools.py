"""Stops the run where numpy would make an array of bools from numbers that compiled code holds in a wider type.

`[0] * 3` is such a list once each item has been set to a bool. It stops only if some use of the array can tell.
"""

import functools
import math
import operator
import re
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.core import cgutils, ir, types

from dgsim_worker.rules.compiler.containers import array_marks
from dgsim_worker.rules.compiler.containers.array_marks import holds_arrays
from dgsim_worker.rules.compiler.containers.doubt_checks import every, numbers_in
from dgsim_worker.rules.compiler.containers.elementwise import ufunc_of
from dgsim_worker.rules.compiler.containers.making import dtype_of
from dgsim_worker.rules.compiler.containers.meanings import name_of
from dgsim_worker.rules.compiler.containers.stand_ins import is_numpy
from dgsim_worker.rules.compiler.containers.typed_blocks import WRITTEN, TypedBlock
from dgsim_worker.rules.compiler.containers.uses import MOVES, PASS_ON, Uses, keeps_type
from dgsim_worker.rules.compiler.passes import operation_of
from dgsim_worker.rules.compiler.scalars import contents
from dgsim_worker.rules.compiler.scalars.lowering import NumberLower
from dgsim_worker.rules.compiler.scalars.plans import Writer
from dgsim_worker.rules.compiler.scalars.tags import may_be

_OF_BOOLS = (
    "numpy makes an array of bools from numbers that are all True or False. Compiled code holds these as 1 and 0, and "
    "here that matters. Write False for 0 where they are made, or name the type: np.array(items, np.bool_)."
)
_BOOL = {types.boolean}
_TAKE_MASKS = ("getitem", "delete")
_TAKE_TWO = ("append", "dot", "vdot", "outer", "kron", "convolve", "correlate", "union1d", "intersect1d", "setxor1d")
_COUNT = re.compile(r"(nan)?(cum)?(sum|prod)|trace")
_KEEP_BOOLS = re.compile(
    r"getitem|(as.*)?array|copy|reshape|ravel|flatten|transpose|sort|unique|a?(max|min)(imum)?|flip.*|roll|take|delete|"
    r"repeat|tile|concatenate|.*stack|append|where|full|.*_like|outer|multiply|absolute|bitwise_(and|or|xor)"
)
"""These give 1 and 0 where they would give True and False."""


def _deciding(called: Any, given: list[Any]) -> list[Any]:
    """The arguments of one of numpy's functions whose types make that of its result."""
    if ufunc := ufunc_of(called):
        return given[: ufunc.nin]
    return given[1:3] if name_of(called) in ("where", "full") else given[: 1 + (name_of(called) in _TAKE_TWO)]


def _has_bools(flow: Any, variable: Any, kind: Any) -> bool:
    """Whether each of its numbers may be one. The type of an array is taken at its word."""
    if holds_arrays(kind) and not isinstance(kind, types.BaseTuple):
        return numbers_in(kind) == _BOOL
    if any(holds_arrays(part) and numbers_in(part) != _BOOL for part in (kind if holds_arrays(kind) else ())):
        return False
    found = flow.within(variable)
    kinds = [contents.kinds_in(found, path) for path in {path for path, _ in found}]
    return numbers_in(kind) == _BOOL or (any(kinds) and all(_bools_among(each) for each in kinds if each))


def _bools_among(kinds: list[Any]) -> list[Any]:
    return [kind for kind in kinds if kind.type == types.boolean]


def _is_bit(w: Writer, kind: Any, value: Any) -> Any:
    return w.b.not_(w.differ(w.cast(w.cast(value, kind, types.boolean), types.boolean, kind), value))


def _may_be_bools(lower: Any, variable: Any, numbers: Any = None) -> Any:
    """`numbers` has those of a list that was never made."""
    b, flow, holder = lower.builder, lower.flow, numbers or variable
    if not _has_bools(flow, variable, lower.typeof(variable.name)):
        return cgutils.false_bit
    kind, value = lower.typeof(holder.name), lower.loadvar(holder.name)
    is_empty = every(Writer(lower), kind, value, lambda *_: cgutils.false_bit)
    answer = b.and_(b.not_(is_empty), every(Writer(lower), kind, value, _is_bit))
    for path in contents.tagged_paths(flow.of(variable)):
        answer = b.and_(answer, may_be(b, lower.tag(variable, path), *_bools_among(lower.kinds(variable, path))))
    return answer if numbers else b.and_(answer, lower.items_may_be(variable, _bools_among))


def guard(steps: Uses, block: TypedBlock, step: Any, called: Any, given: list[Any]) -> None:
    """Put a check before one of numpy's operations, which is empty unless bools do turn out to get there."""
    is_index = name_of(called) in _TAKE_MASKS and any(isinstance(steps.kind(each), types.List) for each in given[1:2])
    sources = given[1:2] if is_index else _deciding(called, given)
    held = [each for each in sources if numbers_in(steps.kind(each)) - _BOOL]
    is_sure = (isinstance(steps.kind(each), types.Array | types.Literal) for each in held)
    if not held or any(is_sure) or (ufunc_of(called) and not holds_arrays(steps.kind(step.target))):
        return

    def check(lower: Any, *flags: Any) -> Any:
        if all(_has_bools(lower.flow, each, steps.kind(each)) for each in held):
            flag = functools.reduce(lower.builder.and_, (lower.loadvar(each.name) for each in flags))
            telling = _Telling(lower.flow, set())
            lower.act_on_bools(flag, is_index or telling.by_result(step.target.name, held), telling.is_returned)
        return cgutils.false_bit

    flags = [block.held(block.written(_may_be_bools, [each], step.loc), types.boolean) for each in held]
    block.held(block.written(check, flags, step.loc), types.boolean)


class HeldBoolsLower(NumberLower):
    """A helper notes on the array that it returns whether it may be of bools, since only its caller knows the uses."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self._returns_bools = cgutils.alloca_once_value(self.builder, cgutils.false_bit)

    def act_on_bools(self, flag: Any, is_telling: bool, is_returned: bool) -> None:
        is_recursive = any(isinstance(kind, types.RecursiveCall) for kind in self.fndesc.typemap.values())
        if is_telling or (is_returned and (is_recursive or self.flow.typed.is_mapped)):
            Writer(self).stop_if(flag, _OF_BOOLS)
        elif is_returned:
            self.flow.typed.gives_bools = True
            self.builder.store(self.builder.or_(self.builder.load(self._returns_bools), flag), self._returns_bools)

    def lower_assign(self, stored: Any, step: Any) -> Any:
        result, call = super().lower_assign(stored, step), step.value
        if operation_of(call) == "cast" and holds_arrays(stored):  # it comes before each `return`
            flag = self.builder.load(self._returns_bools)
            return self.builder.select(
                flag, array_marks.of_bools(self.context, self.builder, stored, result, flag), result
            )
        if not (operation_of(call) == "call" and call in self.flow.calls and self.flow.calls[call][0].gives_bools):
            return result
        target = next(each.target for each in self.flow.typed.steps if getattr(each, "value", None) is call)
        telling, flag = _Telling(self.flow, set()), array_marks.is_of_bools(self.context, self.builder, stored, result)
        self.act_on_bools(flag, telling.by_uses(target), telling.is_returned)
        return array_marks.of_bools(self.context, self.builder, stored, result, cgutils.false_bit)

    def _leaves_items_in_place(self, step: Any) -> bool:
        """So that a list's tags outlast our checks, and the making of an array."""
        is_read = isinstance(step, ir.Assign) and (operation_of(step.value) == WRITTEN or self._makes_array(step))
        return is_read or super()._leaves_items_in_place(step)

    def _makes_array(self, step: Any) -> bool:
        """Whether it calls numpy, or what we put in numpy's place, for an array."""
        if operation_of(step.value) != "call" or not isinstance(self.typeof(step.target.name), types.Array):
            return False
        called = self.typeof(step.value.func.name)
        function = called.dispatcher if isinstance(called, types.Dispatcher) else getattr(called, "typing_key", None)
        return f"{getattr(function, '__module__', '')}.".startswith(("numpy.", f"{__package__}."))


class _Telling:
    """Whether a function, as the user wrote it, or a helper of its can tell bools from 1 and 0."""

    def __init__(self, flow: Any, entered: set[Any]) -> None:
        self._flow, self._entered, self._met = flow, entered, set[str]()
        self.is_returned = False
        self._steps = Uses(SimpleNamespace(func_ir=flow.typed.function, typemap=flow.typed.description.typemap))

    def by_result(self, name: str, sources: list[Any]) -> bool:
        self._met.update(each.name for each in sources)
        return any(self._tells(step) for step in self._steps.uses[sources[0].name] if _sets(step, name))

    def by_uses(self, variable: Any) -> bool:
        if variable.name in self._met:
            return False
        self._met.add(variable.name)
        return any(map(self._tells, self._steps.uses[variable.name]))

    def _is_met(self, *variables: Any) -> bool:
        return any(getattr(each, "name", None) in self._met for each in variables)

    def _tells(self, step: Any) -> bool:
        steps = self._steps
        if isinstance(step, ir.SetItem | ir.StaticSetItem):
            if self._is_met(getattr(step, "index_var", step.index)) or not holds_arrays(steps.kind(step.target)):
                return True
            return self._is_met(step.target) and numbers_in(steps.kind(step.value)) != _BOOL
        if isinstance(step, ir.Return) and holds_arrays(steps.kind(step.value)):
            self.is_returned = True
            return False
        if not isinstance(step, ir.Assign):
            return not isinstance(step, ir.Branch)
        (called, given), value = steps.operation(step.value), step.value
        if called == "getattr":
            is_size = value.attr in ("shape", "size", "ndim")
            return value.attr in ("dtype", "itemsize", "nbytes") or (not is_size and self.by_uses(step.target))
        if operation_of(value) == "call" and value in self._flow.calls:
            return self._helper_tells(value, step.target)
        if name_of(called) in _TAKE_MASKS and self._is_met(*given[1:]):
            return True
        if numbers_in(steps.kind(step.target)) == _BOOL:
            return False
        if _is_move(value, called):
            return self.by_uses(step.target)
        is_method = operation_of(value) == "call" and isinstance(steps.kind(value.func), types.BoundFunction)
        if (is_method and called is None) or getattr(called, "__module__", "") == math.__name__:
            return False
        if ufunc_of(called) or called is operator.getitem or is_numpy(called, list(map(steps.kind, given))):
            return self._numpy_tells(step, called, given)
        return keeps_type(called)

    def _numpy_tells(self, step: Any, called: Any, given: list[Any]) -> bool:
        ufunc, sources, kinds = ufunc_of(called), _deciding(called, given), list(map(self._steps.kind, given))
        names_type = any(isinstance(kind, types.DTypeSpec | types.Function) and dtype_of(kind) for kind in kinds[1:])
        if not all(self._may_be_bools(each, set()) for each in sources):
            return operation_of(step.value) == "inplace_binop" and holds_arrays(kinds[0]) and self._is_met(given[0])
        name = name_of(ufunc or called)
        if names_type or not self._is_met(*sources) or _COUNT.fullmatch(name) or ufunc is np.divide:
            return False
        return self.by_uses(step.target) if _KEEP_BOOLS.fullmatch(name) else bool(ufunc or keeps_type(called))

    def _may_be_bools(self, variable: Any, seen: set[str]) -> bool:
        """Another operand, which may come of another such list."""
        if self._is_met(variable) or _has_bools(self._flow, variable, self._steps.kind(variable)):
            return True
        seen.add(variable.name)
        for value in self._flow.typed.function._definitions.get(variable.name, []):
            called, given = (None, [value]) if isinstance(value, ir.Var) else self._steps.operation(value)
            is_move, sources = _is_move(value, called), _deciding(called, given)
            found = (
                each.name not in seen and self._may_be_bools(each, seen) for each in (given if is_move else sources)
            )
            if any(found) if is_move else _KEEP_BOOLS.fullmatch(name_of(ufunc_of(called) or called)) and all(found):
                return True
        return False

    def _helper_tells(self, call: Any, result: Any) -> bool:
        helper, parameters = self._flow.calls[call]
        places = tuple(at for at, routes in enumerate(parameters) if self._is_met(*(each.variable for each in routes)))
        if (helper, places) in self._entered:
            return self.by_uses(result)
        theirs = _Telling(helper.flow(self._flow.given_to(call)), self._entered | {(helper, places)})
        arguments = (step for step in helper.steps if isinstance(getattr(step, "value", None), ir.Arg))
        tells = any(theirs.by_uses(step.target) for step in arguments if step.value.index in places)
        return tells or (theirs.is_returned and self.by_uses(result))


def _sets(step: Any, name: str) -> bool:
    return isinstance(step, ir.Assign) and step.target.name == name


def _is_move(value: Any, called: Any) -> bool:
    return isinstance(value, ir.Var) or called in (*MOVES, "build_list") or any(called is each for each in PASS_ON)
