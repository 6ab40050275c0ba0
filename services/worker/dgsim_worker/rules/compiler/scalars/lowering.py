"""Writes each operation on single numbers, for the kinds that its operands would have in Python."""

import dataclasses
import functools
import itertools
import operator
from typing import Any

from numba.core import cgutils, types, typing

from dgsim_worker.rules.compiler import generators
from dgsim_worker.rules.compiler.passes import UNKNOWN, called_by, operation_of
from dgsim_worker.rules.compiler.scalars import readings, widened
from dgsim_worker.rules.compiler.scalars.contents import Doubt
from dgsim_worker.rules.compiler.scalars.inference import number_type, operands_of
from dgsim_worker.rules.compiler.scalars.item_tags import ItemTagLower
from dgsim_worker.rules.compiler.scalars.plans import BOOL, EITHER, FLOAT, INT, WIDENED, Kind, Plan, Writer
from dgsim_worker.rules.compiler.scalars.readings import Operand, Reading
from dgsim_worker.rules.compiler.scalars.tags import TAG, UNSURE_SIGN, may_be, tag_of

_EQUALITIES = {operator.eq: "==", operator.is_: "==", operator.ne: "!=", operator.is_not: "!="}
_NO_TEXT = "Compiled code can make text only of a single number. Write print(a, b) with commas, or pass compiled=False."


class NumberLower(ItemTagLower):
    def lower_assign(self, stored: Any, step: Any) -> Any:
        if (function := self.flow.planned(step)) is None:
            return self._unplanned(stored, step)
        given = operands_of(step.value)
        if not all(map(self._stored, given)):
            return self.context.get_dummy_value()  # it is `SameClass`, of what is no number
        if function is bool:
            result, tag = self._truth(given[0], stored), tag_of([BOOL])
        elif function in (min, max):
            result, tag = self._extreme(function, given, stored)
        elif function in _EQUALITIES and any(map(self._is_optional, given)):
            result, tag = self._equality(function, given, stored), tag_of(self.kinds(step.target))
        else:
            result, tag = self._operate_on_zeros(function, given, stored)
        for path in [(0,), (1,)] if function is divmod else [()]:
            self.set_tag(step.target, path, tag)
        return result

    def lower_expr(self, stored: Any, expr: Any) -> Any:
        """numba raises at `not None`."""
        if not (expr.op == "unary" and expr.fn is operator.not_ and self._is_optional(expr.value)):
            return super().lower_expr(stored, expr)
        result = cgutils.alloca_once_value(self.builder, Writer(self).cast(cgutils.true_bit, types.boolean, stored))
        with self.builder.if_then(self._is_there(expr.value)):
            self.builder.store(super().lower_expr(stored, expr), result)
        return self.builder.load(result)

    def lower_print(self, step: Any) -> None:
        """An integer that a float holds is shown as an integer."""
        wholes = [each for each in step.args if self._is_widened(each)]
        if step.vararg or not wholes:
            return super().lower_print(step)
        kinds = [types.unicode_type if each in wholes else self.typeof(each.name) for each in step.args]
        values = [
            self._operate_on_zeros(str, [each], types.unicode_type)[0] if each in wholes else self.loadvar(each.name)
            for each in step.args
        ]
        self.context.get_function(print, typing.signature(types.none, *kinds))(self.builder, values)
        for each, value in zip(step.args, values, strict=True):
            if each in wholes:
                self.decref(types.unicode_type, value)

    def _is_widened(self, variable: Any) -> bool:
        stored = None if self._is_optional(variable) else self._stored(variable)
        return stored is not None and any(kind.type not in (stored, types.float32) for kind in self.kinds(variable))

    def _unplanned(self, stored: Any, step: Any) -> Any:
        value, called, w = step.value, called_by(self.func_ir, step), Writer(self)
        if called in (str, repr) and not all(map(self._is_text, value.args)):
            w.stop_if(cgutils.true_bit, _NO_TEXT)  # numba would give the name of its type
        if operation_of(value) == "getattr" and value.attr == "value" and self._stored(value.value):
            self._check_member(self._operand(value.value))
        result = super().lower_assign(stored, step)
        if operation_of(value) != "call" or value.kws or not self._stored(step.target):
            return result
        if called in generators.CHOOSERS:
            self.set_tag(step.target, (), self._tag_of_choice(value.args, result, stored))
        elif all(map(self._stored, value.args)):
            if (original := self.flow.called_for(step.target)) is not UNKNOWN:
                called = original
            if widened.is_met(called, list(map(self.flow.operand, value.args))):
                return self._as_numpy(called, step, result, stored)
        return result

    def _as_numpy(self, function: Any, step: Any, result: Any, stored: Any) -> Any:
        w, given = Writer(self), list(map(self._operand, step.value.args))
        known = widened.results(function, given)
        w.stop_if(w.any_of(self._fits(given, each) for each in readings.every(given) if each not in known), WIDENED)
        self.set_tag(step.target, (), self._tag_by_readings(given, known))
        plans = {reading: widened.plan(function, reading, given, result, stored) for reading in known}
        return self._by_plans(plans, given, stored) if plans else result

    def _check_member(self, number: Operand) -> None:
        if plain := [kind for kind in number.kinds if not kind.enum]:
            is_member = may_be(self.builder, number.tag, *(kind for kind in number.kinds if kind.enum))
            is_plain = may_be(self.builder, number.tag, *plain)
            Writer(self, is_member).raise_if(is_plain, AttributeError, "Only an enum's member has a .value.")

    def _tag_of_choice(self, variables: list[Any], result: Any, stored: Any) -> Any:
        """That of the first that has the chosen value."""
        w, tag, kind = Writer(self), TAG(0), number_type(stored)
        chosen = self._part(stored, result, ())[1]
        for each in reversed([each for each in variables if self._stored(each)]):
            value = w.cast(self._part(self.typeof(each.name), self.loadvar(each.name), ())[1], self._stored(each), kind)
            tag = w.b.select(w.b.and_(self._is_there(each), w.b.not_(w.differ(value, chosen))), self.tag(each), tag)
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

    def _stored(self, variable: Any) -> Any:
        return number_type(self.typeof(variable.name))

    def _is_text(self, variable: Any) -> bool:
        return bool(types.unliteral(self.typeof(variable.name)) == types.unicode_type)

    def _is_optional(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), types.Optional)

    def _operand(self, variable: Any) -> Operand:
        value = self._cast_var(variable, self._stored(variable))
        return Operand(self.typeof(variable.name), self.kinds(variable), value, self.tag(variable))

    def _operate_on_zeros(self, function: Any, variables: list[Any], stored: Any) -> tuple[Any, Any]:
        """A zero whose sign is in doubt is tried both ways. It is held as -0.0, and so is a result that it changes."""
        b, w, given = self.builder, Writer(self), list(map(self._operand, variables))
        result, tag = self._operate(function, given, stored)
        for place, (variable, operand) in enumerate(zip(variables, given, strict=True)):
            if ((), Doubt.SIGN) in self.flow.of(variable):
                is_unsure = cgutils.alloca_once_value(b, cgutils.false_bit)
                with cgutils.if_unlikely(b, may_be(b, operand.tag, Doubt.SIGN)):
                    flipped = dataclasses.replace(operand, value=b.fneg(operand.value))
                    other, _ = self._operate(function, [*given[:place], flipped, *given[place + 1 :]], stored)
                    w.stop_if(w.differ(other, result), UNSURE_SIGN)
                    b.store(w.differ_in_sign(other, result), is_unsure)
                    self.decref(stored, other)
                result, tag = self._unsure_if(b.load(is_unsure), result, tag)
        return result, tag

    def _unsure_if(self, condition: Any, result: Any, tag: Any) -> tuple[Any, Any]:
        b = self.builder
        tag = b.or_(tag, b.select(condition, tag_of([Doubt.SIGN]), TAG(0)))
        return Writer(self).with_zeros(result, condition, -0.0), tag

    def _operate(self, function: Any, given: list[Operand], stored: Any) -> tuple[Any, Any]:
        """The result and its tag."""
        b, w, kinds = self.builder, Writer(self), readings.results(function, given)
        result, tag = self._by_every_plan(function, given, stored), self._tag_by_readings(given, kinds)
        if readings.may_invert(function, kinds.values(), given):
            power = w.cast(given[1].value, given[1].stored, FLOAT.type)
            as_float = b.or_(b.and_(tag, b.not_(tag_of([INT]))), tag_of([FLOAT]))
            tag = b.select(b.and_(b.fcmp_ordered("<", power, power.type(0)), may_be(b, tag, INT)), as_float, tag)
        if readings.may_sign_a_zero(function, kinds.values(), stored):
            may_be_float = may_be(b, tag, *(kind for kind in kinds.values() if kind.is_float))
            may_be_whole = may_be(b, tag, *(kind for kind in kinds.values() if not kind.is_float))
            unsigned = w.with_zeros(result, may_be_whole, 0.0)
            is_unsure = b.and_(may_be_float, w.differ_in_sign(result, unsigned))
            return self._unsure_if(is_unsure, unsigned, tag)
        if function in readings.SIGNING_ZEROS and isinstance(stored, types.Integer) and FLOAT in kinds.values():
            w.stop_if(b.and_(may_be(b, tag, FLOAT), cgutils.is_null(b, result)), UNSURE_SIGN)  # from a list of integers
        return result, tag

    def _by_every_plan(self, function: Any, given: list[Operand], stored: Any) -> Any:
        plans = {reading: readings.plan(function, reading, given) for reading in readings.every(given)}
        return self._by_plans(plans, given, stored)

    def _by_plans(self, by_reading: dict[Reading, Plan], given: list[Operand], stored: Any) -> Any:
        """Where tags leave a doubt, each plan that may apply is used, and all must agree. A float's comes last."""
        b, w, plans = self.builder, Writer(self), dict[Plan, list[Reading]]()
        for reading in sorted(by_reading, key=lambda kinds: sum(k.is_float for k in kinds)):
            plans.setdefault(by_reading[reading], []).append(reading)
        if len(plans) == 1:
            return _carry_out(w, *next(iter(plans.items())), given, stored)
        applies = [w.any_of(self._fits(given, each) for each in group) for group in plans.values()]
        is_unsure = w.any_of(b.and_(*pair) for pair in itertools.combinations(applies, 2))
        slot = cgutils.alloca_once(b, self.context.get_value_type(stored))
        for place, (plan, group) in enumerate(plans.items()):
            with b.if_then(applies[place]):
                found = _carry_out(Writer(self, is_unsure), plan, group, given, stored)
                w.stop_if(b.and_(w.any_of(applies[:place]), w.differ(found, b.load(slot))), EITHER)
                b.store(found, slot)
        return b.load(slot)

    def _tag_by_readings(self, given: list[Operand], kinds: dict[Reading, Kind]) -> Any:
        if len(set(kinds.values())) <= 1:
            return tag_of(kinds.values())
        tags = (self.builder.select(self._fits(given, each), tag_of([kind]), TAG(0)) for each, kind in kinds.items())
        return functools.reduce(self.builder.or_, tags)

    def _fits(self, given: list[Operand], reading: Reading) -> Any:
        tests = [may_be(self.builder, o.tag, kind) for o, kind in zip(given, reading, strict=True) if len(o.kinds) > 1]
        return functools.reduce(self.builder.and_, tests, cgutils.true_bit)

    def _extreme(self, function: Any, variables: list[Any], stored: Any) -> tuple[Any, Any]:
        """The first that no later one beats, as in Python. So NaN wins only from the first place."""
        b, best, kind = self.builder, self._operand(variables[0]), number_type(stored)
        for rival in map(self._operand, variables[1:]):
            beats = self._by_every_plan(operator.lt if function is min else operator.gt, [rival, best], types.boolean)
            value = b.select(beats, *(self.context.cast(b, each.value, each.stored, kind) for each in (rival, best)))
            kinds = list(dict.fromkeys([*best.kinds, *rival.kinds]))
            best = Operand(kind, kinds, value, b.select(beats, rival.tag, best.tag))
        return self.context.cast(b, best.value, kind, stored), best.tag

    def _equality(self, function: Any, variables: list[Any], stored: Any) -> Any:
        """numba raises if either side is None."""
        b = self.builder
        there = [self._is_there(each) for each in variables]
        result = cgutils.alloca_once_value(b, b.icmp_unsigned(_EQUALITIES[function], *there))
        with b.if_then(b.and_(*there)):
            b.store(self._by_every_plan(function, list(map(self._operand, variables)), types.boolean), result)
        return self.context.cast(b, b.load(result), types.boolean, stored)


def _carry_out(w: Writer, plan: Plan, group: list[Reading], given: list[Operand], stored: Any) -> Any:
    values = []
    for place, (operand, wanted) in enumerate(zip(given, plan.takes, strict=True)):
        value, kind = operand.value, operand.stored
        if isinstance(wanted, types.Integer) and wanted != types.int64 and INT in (each[place] for each in group):
            with w.b.if_then(may_be(w.b, operand.tag, INT)):
                w.check_fit(w.cast(value, kind, types.int64), wanted)
        values.append(w.cast(value, kind, wanted))
    result = plan.write(w, plan.takes[0], *plan.details, *values)
    held = w.cast(result, plan.gives, stored)
    kinds = number_type(plan.gives), number_type(stored)
    if all(kinds) and w.context.typing_context.unify_pairs(*kinds) != kinds[1]:  # types were inferred for other kinds
        w.stop_if(w.differ(w.cast(held, stored, plan.gives), result), WIDENED)
    return held
