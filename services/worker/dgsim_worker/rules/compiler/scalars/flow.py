"""Follows the kinds of numbers through a typed function, its collections and its helpers, until they grow no more.

A compiled variable or list has one type, where Python's may hold an int here and a float there.
"""

from typing import Any

from numba.core import ir, types

from dgsim_worker.rules.compiler.passes import constant, definition, operation_of
from dgsim_worker.rules.compiler.scalars import contents, origins, readings, routes, widened
from dgsim_worker.rules.compiler.scalars.contents import EMPTY, Contents, Doubt, Given, under, union
from dgsim_worker.rules.compiler.scalars.heap import Heap
from dgsim_worker.rules.compiler.scalars.inference import Planned, number_type, operands_of
from dgsim_worker.rules.compiler.scalars.moves import Moves
from dgsim_worker.rules.compiler.scalars.plans import FLOAT
from dgsim_worker.rules.compiler.scalars.readings import Operand
from dgsim_worker.rules.compiler.scalars.routes import Route

Typed = Any
"""A function of `programs`, which makes the flows."""


class Flow(Moves):
    def __init__(self, typed: Typed, caller: "Flow | None" = None) -> None:
        super().__init__(typed.function, typed.description.typemap, caller._heap if caller else Heap())
        self.typed, self._caller, self._signatures = typed, caller, typed.description.calltypes
        self.is_whole = True
        """False if it leads to a function whose types were still unknown, as in a circle of helpers."""
        self._helpers: dict[tuple[str, Typed], Flow] = {}
        self.routes: dict[str, list[Route]] = {}
        self.calls: dict[Any, tuple[Typed, list[list[Route]]]] = {}
        """By the expression: the helper, and the routes into each of its parameters. A default has none."""
        self.unseen_calls: dict[Flow, bool] = {}
        """Of a generator's body, or of a function that is passed to numba's code; and whether that is `map`."""

    def settled(self, given: Given) -> "Flow":
        for place, each in enumerate(given):
            self._variables[place] = self._heap.planted(each, (id(self), place))
        while True:
            self._heap.has_grown = False
            self._go_through()
            if not self._heap.has_grown:
                return self

    @property
    def result(self) -> Contents:
        return self._variables.get(None, EMPTY)

    @property
    def arguments(self) -> Given:
        return tuple(self._heap.unfolded(self._variables.get(place, EMPTY)) for place in range(len(self.typed.assumed)))

    def knows(self, variable: Any) -> bool:
        return variable.name in self._variables

    def within(self, variable: Any) -> Contents:
        """With what its collections hold."""
        return self._heap.unfolded(self.of(variable))

    def operand(self, variable: Any) -> Operand:
        return Operand(self._types[variable.name], contents.kinds_in(self.of(variable)))

    def given_to(self, call: Any) -> Given:
        helper, parameters = self.calls[call]
        pairs = zip(parameters, helper.assumed, strict=True)
        return tuple(self._heap.unfolded(self._along(each)) if each else assumed for each, assumed in pairs)

    def planned(self, step: Any) -> Any:
        is_operation = isinstance(step, ir.Assign) and operation_of(step.value)
        signature = self._signatures.get(step.value) if is_operation else None
        return signature.function if isinstance(signature, Planned) else None

    def _go_through(self) -> None:
        for step in self.typed.steps:
            if isinstance(step, ir.Assign) and step.target.name in self._types:
                self._heap.grow(self._variables, step.target.name, self._value(step))
            elif isinstance(step, ir.SetItem | ir.StaticSetItem):
                self._store(step.target, getattr(step, "index_var", step.index), step.value)
            elif isinstance(step, ir.Return):
                self._heap.grow(self._variables, None, self.of(step.value))

    def _along(self, passed: list[Route]) -> Contents:
        return union(under(route.to, self.of(route.variable, route.part)) for route in passed)

    def _value(self, step: Any) -> Contents:
        value, name = step.value, step.target.name
        match value:
            case ir.Arg():
                return self._variables.get(value.index, EMPTY)
            case ir.Const() | ir.Global() | ir.FreeVar():
                return contents.of_constant(value.value)
            case ir.Yield():
                self._heap.grow(self._variables, None, self._made("yield", items=self.of(value.value)))
                return EMPTY
        if (passed := routes.of_value(value, self._type)) is not None:
            self.routes[name] = passed
            return self._along(passed)
        if function := self.planned(step):
            found = self._computed(step, function)
        else:
            found = self._call(step) if value.op == "call" else self._moved(step)
        return self._fresh(step) if found is None else found

    def _fresh(self, step: Any) -> Contents:
        value, origin = step.value, origins.origin_of(step)
        kind = getattr(self._signatures.get(value), "return_type", None) or self._type(step.target)
        member = definition(self._function, value.func) if value.op == "call" else value
        if operation_of(member) == "getattr" and contents.is_array(self._type(member.value)):
            origin = origins.PYTHON if member.attr in origins.PYTHON_MEMBERS else origins.NUMPY
        return self._heap.planted(contents.untagged(contents.of_type(kind, origin)), (id(self), step.target.name))

    def _computed(self, step: Any, function: Any) -> Contents | None:
        variables = operands_of(step.value)
        sources = union(map(self.of, variables))
        if function in (min, max):
            return sources
        if not all(map(number_type, map(self._type, variables))):
            return EMPTY
        given, stored = list(map(self.operand, variables)), self._signatures[step.value].return_type
        if not (number_type(stored) or function is divmod):
            return None
        kinds = set(readings.results(function, given).values())
        found: set[Any] = kinds | {FLOAT} if readings.may_invert(function, kinds, given) else set(kinds)
        if len(found) > 1 and (((), Doubt.KIND) in sources or self._function.is_generator):
            found |= {Doubt.KIND, *[Doubt.SIGN] * readings.may_sign_a_zero(function, kinds, stored)}
        if ((), Doubt.SIGN) in sources and any(kind.is_float for kind in kinds):
            found.add(Doubt.SIGN)
        number = contents.of_number(found)
        return contents.of_tuple([number, number]) if function is divmod else number

    def _call(self, step: Any) -> Contents | None:
        call, name, signature = step.value, step.target.name, self._signatures.get(step.value)
        kind = self._type(call.func)
        if helper := self.typed.program.typed.get((_function_of(kind), tuple(getattr(signature, "args", ())))):
            parameters = routes.of_arguments(call, signature, self._type)
            flow = self._enter(name, helper, [self._along(each) if each else None for each in parameters])
            if helper.function.is_generator:
                self.unseen_calls[flow] = False
            else:
                self.calls[call] = helper, parameters
            return flow.result
        self.is_whole &= not isinstance(kind, types.RecursiveCall)
        variables = [*call.args, *dict(call.kws).values()]
        receiver = definition(self._function, call.func) if isinstance(kind, types.BoundFunction) else ir.UNDEFINED
        sources = [receiver.value] if operation_of(receiver) == "getattr" else []
        called, passed = constant(self._function, call.func), self._pass_on(name, sources + variables)
        self.unseen_calls |= dict.fromkeys(passed, called is map)
        if sources:
            return self._method(step, receiver.attr, receiver.value, variables)
        if called is map:
            return self._made(name, items=union(flow.result for flow in passed))
        if not call.kws and all(map(number_type, map(self._type, [step.target, *variables]))):
            given = list(map(self.operand, variables))
            if widened.is_met(called, given):
                return contents.untagged(contents.of_number(widened.results(called, given).values()))
        return self._builtin(step, called, variables)

    def _enter(self, name: str, helper: Typed, given: list[Contents | None]) -> "Flow":
        """A recursion joins the flow that it began in, unless that is the outermost, whose arguments are fixed.

        None stands for a parameter's default.
        """
        if (name, helper) not in self._helpers:
            above = self
            while above._caller and above.typed is not helper:
                above = above._caller
            self._helpers[name, helper] = above if above._caller else Flow(helper, self)
        flow = self._helpers[name, helper]
        for place, each in enumerate(given):
            value = self._heap.planted(helper.assumed[place], (id(flow), place)) if each is None else each
            self._heap.grow(flow._variables, place, value)
        if flow._caller is self:
            flow._go_through()
            self.is_whole &= flow.is_whole
        return flow

    def _pass_on(self, name: str, variables: list[Any]) -> list["Flow"]:
        """numba's code calls a key, or the function of a `map` or a `filter`, with the items of the other arguments."""
        functions = [_function_of(self._type(each)) for each in variables]
        rows = list(filter(self._is_row, variables))
        kinds, flows = [types.unliteral(types.unliteral(self._type(row)).iterator_type.yield_type) for row in rows], []
        for (function, taken), helper in self.typed.program.typed.items() if any(functions) else ():
            if function in functions and kinds == list(map(types.unliteral, taken[: len(kinds)])):
                given = [*map(self._items, rows), *[None] * (len(taken) - len(rows))]
                flows.append(self._enter(name, helper, given))
        return flows


def _function_of(kind: Any) -> Any:
    kind = getattr(kind, "dispatcher_type", kind)
    return kind.dispatcher.py_func if isinstance(kind, types.Dispatcher) else None
