"""Writes each operation on single numbers, for the kinds that its operands would have in Python.

A compiled variable has one type, where Python's may hold an int now and a float later. Such a variable gets a tag that
says which it may hold: a bit for each kind, and nearly always just one. LLVM drops the tags that nothing asks for.
"""

import functools
import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, ir, lowering, types

from dgsim_worker.rules.compiler import number_functions, number_typing, operators
from dgsim_worker.rules.compiler.number_functions import SameClass
from dgsim_worker.rules.compiler.number_plans import BOOL, EITHER, FLOAT, INT, Kind, Plan, Writer
from dgsim_worker.rules.compiler.number_typing import kinds_of, number_type, operands_of, owners_at
from dgsim_worker.rules.compiler.passes import called_by, operation_of
from dgsim_worker.rules.compiler.tagged_calls import tagged, untagged

_TAG = llvm.IntType(32)
_NUMPYS = sorted(map(str, (types.boolean, *types.integer_domain, *types.real_domain)))
_KINDS = [BOOL, INT, FLOAT, Kind(types.uint64), *(Kind(getattr(types, name), True) for name in _NUMPYS)]
_KEEP_OWNER = {*operators.OPERATORS, *number_typing.PLAIN, round} - {operator.is_, operator.is_not}
_EQUALITIES = {operator.eq: "==", operator.is_: "==", operator.ne: "!=", operator.is_not: "!="}
_NO_TEXT = "Compiled code can make text only of a single number. Write print(a, b) with commas, or pass compiled=False."
_SIGNED_ZEROS = (operator.neg, operator.mul, operator.floordiv, operator.mod)

Reading = tuple[Kind, ...]


def _tag_of(kinds: Iterable[Kind]) -> Any:
    return _TAG(sum(1 << _KINDS.index(kind) for kind in kinds))


def _may_be(b: Any, tag: Any, kind: Kind) -> Any:
    return cgutils.is_not_null(b, b.and_(tag, _tag_of([kind])))


@dataclass
class _Operand:
    declared: Any
    kinds: list[Kind]
    is_unfollowed: bool
    value: Any = None
    tag: Any = None

    @property
    def stored(self) -> Any:
        return number_type(self.declared)


class NumberLower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self._kinds: dict[str, set[Kind]] = {}
        self._unfollowed = set[str]()
        """Floats that came out of a helper or a container, and may have gone in as integers."""
        self._tags: dict[str, Any] = {}
        steps = [step for block in self.blocks.values() for step in block.find_insts(ir.Assign)]
        steps, before = [step for step in steps if self._stored(step.target)], None
        while before != (size := len(self._unfollowed) + sum(map(len, self._kinds.values()))):
            before = size
            for step in steps:
                kinds = self._kinds_from(step)
                if self.func_ir.is_generator:  # a tag would not outlast a `yield`
                    kinds = {*kinds_of(self._stored(step.target), frozenset(kind.is_numpy for kind in kinds))}
                self._kinds.setdefault(step.target.name, set()).update(kinds)
                if self.func_ir.is_generator or self._is_unfollowed(step):
                    self._unfollowed.add(step.target.name)

    def lower_assign(self, stored: Any, step: Any) -> Any:
        function, target = self._planned(step), step.target.name
        if function is None:
            called = called_by(self.func_ir, step)
            if called in (str, repr) and not all(map(self._is_text, step.value.args)):
                Writer(self).stop_if(cgutils.true_bit, _NO_TEXT)  # numba would give the name of its type
            result = super().lower_assign(stored, step)
            if called is tagged:
                return self.builder.insert_value(result, self._tag(step.value.args[0]), 1)
            if len(self._kinds.get(target, ())) > 1:
                kinds = self._kinds_from(step)
                is_copy = isinstance(step.value, ir.Var) and len(kinds) > 1
                tag = self._tag(step.value) if is_copy else _tag_of(kinds)
                self._set_tag(target, self._narrowed(tag, step.value.args[0]) if called is untagged else tag)
            return result
        given = operands_of(step.value)
        if not all(map(self._stored, given)):
            return self.context.get_dummy_value()  # it is `SameClass`, of what is no number
        if function is bool:
            result, tag = self._truth(given[0], stored), _tag_of([BOOL])
        elif function in (min, max):
            result, tag = self._extreme(function, given, stored)
        elif function in _EQUALITIES and any(map(self._is_optional, given)):
            result, tag = self._equality(function, given, stored), _tag_of(self._kinds_from(step))
        else:
            result, tag = self._operate(function, [self._operand(each) for each in given], stored)
        if len(self._kinds.get(target, ())) > 1:
            self._set_tag(target, tag)
        return result

    def lower_expr(self, stored: Any, expr: Any) -> Any:
        """numba raises at `not None`."""
        if not (expr.op == "unary" and expr.fn is operator.not_ and self._is_optional(expr.value)):
            return super().lower_expr(stored, expr)
        result = cgutils.alloca_once_value(self.builder, Writer(self).cast(cgutils.true_bit, types.boolean, stored))
        with self.builder.if_then(self._is_there(expr.value)):
            self.builder.store(super().lower_expr(stored, expr), result)
        return self.builder.load(result)

    def _narrowed(self, tag: Any, pair: Any) -> Any:
        """To Python's kinds or to numpy's, if the tag that came from another function has only those."""
        b = self.builder
        theirs = b.extract_value(self.loadvar(pair.name), 1)
        for is_numpy in (False, True):
            others = _tag_of(kind for kind in _KINDS if kind.is_numpy != is_numpy)
            is_only = b.and_(cgutils.is_null(b, b.and_(theirs, others)), cgutils.is_not_null(b, theirs))
            tag = b.select(is_only, b.and_(tag, b.not_(others)), tag)
        return tag

    def _truth(self, variable: Any, stored: Any) -> Any:
        result = cgutils.alloca_once_value(self.builder, cgutils.false_bit)
        with self.builder.if_then(self._is_there(variable)):
            self.builder.store(self._cast_var(variable, types.boolean), result)
        return Writer(self).cast(self.builder.load(result), types.boolean, stored)

    def _is_there(self, variable: Any) -> Any:
        if not self._is_optional(variable):
            return cgutils.true_bit
        parts = self.context.make_helper(self.builder, self.typeof(variable.name), self.loadvar(variable.name))
        return cgutils.as_bool_bit(self.builder, parts.valid)

    def _planned(self, step: Any) -> Any:
        signature = self.fndesc.calltypes.get(step.value) if operation_of(step.value) else None
        return signature.function if isinstance(signature, number_typing.Planned) else None

    def _stored(self, variable: Any) -> Any:
        return number_type(self.typeof(variable.name))

    def _is_text(self, variable: Any) -> bool:
        return bool(types.unliteral(self.typeof(variable.name)) == types.unicode_type)

    def _is_optional(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), types.Optional)

    def _kinds_from(self, step: Any) -> set[Kind]:
        value, function = step.value, self._planned(step)
        if isinstance(value, ir.Var):
            return self._kinds.get(value.name, set())
        if function is bool:
            return {BOOL}
        if function in (min, max):
            return set().union(*(self._kinds.get(each.name, ()) for each in value.args))
        if function is not None:
            given = [self._described(each) for each in operands_of(value)]
            kinds = {kind for each in _readings(given) if (kind := _result_kind(function, each, given))}
            return kinds | {FLOAT} if _may_invert(function, kinds, given) else kinds
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar) and type(value.value) in (bool, int, float):
            return {Kind(types.unliteral(self.context.typing_context.resolve_value_type(value.value)))}
        if operation_of(value) in ("null", "undef") or (isinstance(value, ir.Const) and value.value is None):
            return set()
        return set(kinds_of(self._stored(step.target), owners_at(step.loc)))

    def _is_unfollowed(self, step: Any) -> bool:
        value = step.value
        if isinstance(value, ir.Var) or self._planned(step):
            sources = [value] if isinstance(value, ir.Var) else operands_of(value)
            is_fresh = self._planned(step) in (operator.truediv, operator.itruediv)
            return not is_fresh and any(each.name in self._unfollowed for each in sources)
        is_known = isinstance(value, ir.Const | ir.Global | ir.FreeVar) or operation_of(value) == "getattr"
        return (
            not is_known and self._stored(step.target) == types.float64 and called_by(self.func_ir, step) is not float
        )

    def _described(self, variable: Any) -> _Operand:
        kinds = sorted(self._kinds.get(variable.name, ()), key=_KINDS.index)
        return _Operand(self.typeof(variable.name), kinds, variable.name in self._unfollowed)

    def _operand(self, variable: Any) -> _Operand:
        operand = self._described(variable)
        operand.kinds = operand.kinds or kinds_of(operand.stored, frozenset({False}))  # it is always None
        operand.value, operand.tag = self._cast_var(variable, operand.stored), self._tag(variable)
        return operand

    def _tag(self, variable: Any) -> Any:
        kinds = self._kinds.get(variable.name, set())
        is_kept = len(kinds) > 1 and not self.func_ir.is_generator
        return self.builder.load(self._slot(variable.name)) if is_kept else _tag_of(kinds)

    def _set_tag(self, name: str, tag: Any) -> None:
        self.builder.store(tag, self._slot(name))

    def _slot(self, name: str) -> Any:
        if name not in self._tags:
            with self.builder.goto_entry_block():
                self._tags[name] = self.builder.alloca(_TAG)
        return self._tags[name]

    def _operate(self, function: Any, given: list[_Operand], stored: Any) -> tuple[Any, Any]:
        """The result and its tag. Where tags leave a doubt, each plan that may apply is used: all must agree."""
        b, w, plans = self.builder, Writer(self), dict[Plan, list[Reading]]()
        fits = {reading: self._fits(given, reading) for reading in _readings(given)}
        for reading in fits:
            plans.setdefault(_plan(function, reading, given), []).append(reading)
        if len(plans) == 1:
            result = _carry_out(w, *next(iter(plans.items())), given, stored)
        else:
            applies = [w.any_of(fits[each] for each in readings) for readings in plans.values()]
            is_unsure = w.any_of(b.and_(*pair) for pair in itertools.combinations(applies, 2))
            slot = cgutils.alloca_once(b, self.context.get_value_type(stored))
            for place, (plan, readings) in enumerate(plans.items()):
                with b.if_then(applies[place]):
                    found = _carry_out(Writer(self, is_unsure), plan, readings, given, stored)
                    w.stop_if(b.and_(w.any_of(applies[:place]), _differ(w, found, b.load(slot))), EITHER)
                    b.store(found, slot)
            result = b.load(slot)
        kinds = {reading: kind for reading in fits if (kind := _result_kind(function, reading, given))}
        tag = _tag_of(set(kinds.values()))
        if len(set(kinds.values())) > 1:
            tag = functools.reduce(b.or_, (b.select(fits[each], _tag_of([kinds[each]]), _TAG(0)) for each in kinds))
        if _may_invert(function, kinds.values(), given):
            is_negative = b.fcmp_ordered("<", w.cast(given[1].value, given[1].stored, FLOAT.type), llvm.DoubleType()(0))
            as_float = b.or_(b.and_(tag, b.not_(_tag_of([INT]))), _tag_of([FLOAT]))
            tag = b.select(b.and_(is_negative, _may_be(b, tag, INT)), as_float, tag)
        if (
            number_typing.PLAIN.get(function, function) in _SIGNED_ZEROS
            and stored == FLOAT.type
            and INT in kinds.values()
        ):
            is_whole = b.icmp_signed("==", tag, _tag_of([INT]))
            result = b.select(is_whole, b.fadd(result, result.type(0)), result)  # an integer has no -0
        return result, tag

    def _fits(self, given: list[_Operand], reading: Reading) -> Any:
        tests = [_may_be(self.builder, o.tag, kind) for o, kind in zip(given, reading, strict=True) if len(o.kinds) > 1]
        return functools.reduce(self.builder.and_, tests, cgutils.true_bit)

    def _extreme(self, function: Any, variables: list[Any], stored: Any) -> tuple[Any, Any]:
        """The first that no later one beats, as in Python. So NaN wins only from the first place."""
        b, best, kind = self.builder, self._operand(variables[0]), number_type(stored)
        for rival in map(self._operand, variables[1:]):
            beats, _ = self._operate(operator.lt if function is min else operator.gt, [rival, best], types.boolean)
            values = [self.context.cast(b, each.value, each.stored, kind) for each in (rival, best)]
            tag = b.select(beats, rival.tag, best.tag)
            best = _Operand(kind, sorted({*best.kinds, *rival.kinds}, key=_KINDS.index), False)
            best.value, best.tag = b.select(beats, *values), tag
        return self.context.cast(b, best.value, kind, stored), best.tag

    def _equality(self, function: Any, variables: list[Any], stored: Any) -> Any:
        """numba raises if either side is None."""
        b = self.builder
        there = [self._is_there(each) for each in variables]
        result = cgutils.alloca_once_value(b, b.icmp_unsigned(_EQUALITIES[function], *there))
        with b.if_then(b.and_(*there)):
            b.store(self._operate(function, [self._operand(each) for each in variables], types.boolean)[0], result)
        return self.context.cast(b, b.load(result), types.boolean, stored)


def _may_invert(function: Any, results: Iterable[Kind | None], given: list[_Operand]) -> bool:
    """A power of integers that floats hold is a float if its exponent is negative, as in Python."""
    is_power = number_typing.PLAIN.get(function, function) is operator.pow
    return is_power and INT in results and any(each.stored == types.float64 for each in given)


def _readings(given: list[_Operand]) -> list[Reading]:
    return list(itertools.product(*(each.kinds for each in given)))


def _exact_plan(function: Any, reading: Reading, given: list[_Operand]) -> Plan | None:
    if isinstance(function, SameClass):
        return function.plan(reading[0], given[0].stored)
    last, may_be_whole = number_typing.last_constant([given[-1].declared]), any(each.is_unfollowed for each in given)
    return number_typing.plan_of(function, reading, last, may_be_whole)


def _plan(function: Any, reading: Reading, given: list[_Operand]) -> Plan:
    """Python's integers stay in the floats that hold them, where they neither wrap nor lack negative powers."""
    as_held = tuple(kinds_of(o.stored, frozenset({k.is_numpy}))[0] for k, o in zip(reading, given, strict=True))
    is_blind = function in _KEEP_OWNER and not any(kind.is_numpy for kind in (*reading, *as_held))
    is_blind &= function is not round or len(reading) == 1
    plan = (None if is_blind else _exact_plan(function, reading, given)) or _exact_plan(function, as_held, given)
    assert plan is not None
    return plan


def _result_kind(function: Any, reading: Reading, given: list[_Operand]) -> Kind | None:
    plan = _exact_plan(function, reading, given) or _plan(function, reading, given)
    if number_type(plan.gives) is None:
        return None
    is_numpy = any(kind.is_numpy for kind in reading) and function in _KEEP_OWNER
    is_numpy &= function is not round or len(reading) > 1
    return kinds_of(plan.gives, frozenset({is_numpy or function in number_functions.NUMPYS}))[0]


def _carry_out(w: Writer, plan: Plan, readings: list[Reading], given: list[_Operand], stored: Any) -> Any:
    values = []
    for place, (operand, wanted) in enumerate(zip(given, plan.takes, strict=True)):
        value, kind = operand.value, operand.stored
        if isinstance(wanted, types.Integer) and wanted != types.int64 and INT in (each[place] for each in readings):
            with w.b.if_then(_may_be(w.b, operand.tag, INT)):
                w.check_fit(w.cast(value, kind, types.int64), wanted)
        values.append(w.cast(value, kind, wanted))
    return w.cast(plan.write(w, plan.takes[0], *plan.details, *values), plan.gives, stored)


def _differ(w: Writer, a: Any, b: Any) -> Any:
    if isinstance(a.type, llvm.IntType):
        return w.b.icmp_signed("!=", a, b)
    if isinstance(a.type, llvm.ArrayType | llvm.LiteralStructType):
        return w.any_of(_differ(w, *pair) for pair in zip(*(cgutils.unpack_tuple(w.b, x) for x in (a, b)), strict=True))
    if isinstance(a.type, llvm.PointerType):
        return cgutils.false_bit
    return w.b.and_(w.b.fcmp_unordered("!=", a, b), w.b.not_(w.b.and_(w.is_nan(a), w.is_nan(b))))
