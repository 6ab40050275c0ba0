"""Follows the kinds of numbers through a typed function, its collections and its helpers, until they grow no more.

A compiled variable or list has one type, where Python's may hold an int here and a float there. A collection is known
by the step that makes it, so that what is put in under one name is found under every other.
"""

import copy
import heapq
import operator
from typing import Any, NamedTuple

from numba.core import ir, ir_utils, types, typing

from dgsim_worker.rules.compiler import generators, number_readings, origins, python_meanings
from dgsim_worker.rules.compiler import number_contents as contents
from dgsim_worker.rules.compiler.containers.stand_ins import unliteral
from dgsim_worker.rules.compiler.handles import Handle, present
from dgsim_worker.rules.compiler.number_contents import EMPTY, ITEMS, VALUES, Contents, Doubt, Path, at, under, union
from dgsim_worker.rules.compiler.number_plans import FLOAT, Kind
from dgsim_worker.rules.compiler.number_readings import Operand
from dgsim_worker.rules.compiler.number_typing import Planned, number_type, operands_of
from dgsim_worker.rules.compiler.passes import UNKNOWN, constant, operation_of, refusal

Given = tuple[Contents, ...]
"""For each parameter."""

_KEEP_ITEMS = (list, set, sorted, reversed, iter, filter, heapq.nsmallest, heapq.nlargest)
_ONLY_READ = (len, min, max, sorted, list, any, all)
_PUSHES = (heapq.heappush, heapq.heappushpop, heapq.heapreplace)
_GIVE_AN_ITEM = (min, max, next, heapq.heappop, *_PUSHES[1:], python_meanings.min_or_max, python_meanings.looked_up)
_JOINS = (operator.add, operator.mul, operator.or_, operator.and_, operator.sub, operator.xor)
_JOINS_IN_PLACE = (operator.iadd, operator.imul, operator.ior, operator.iand, operator.isub, operator.ixor)
_SET_JOINS = ("union", "intersection", "difference", "symmetric_difference")


class Route(NamedTuple):
    """A part of a result that is a part of a variable, tags and all."""

    to: Path
    variable: Any
    part: Path = ()


class _Site(NamedTuple):
    """A collection or an iterator, by where it is made."""

    flow: int
    variable: str
    path: Path = ()


class Typed:
    """One function of the user's, for one set of its arguments' types. Its steps are as the user wrote them."""

    def __init__(self, function: Any, others: "Functions") -> None:
        self.function, self.others = function.copy(), others
        for block in self.function.blocks.values():
            block.body = list(map(copy.copy, block.body))
        self.function._definitions = ir_utils.build_definitions(self.function.blocks)
        order = ir_utils.find_topo_order(self.function.blocks)
        self.steps = [step for label in order for step in self.function.blocks[label].body]
        self._flows: dict[Given, Flow] = {}

    def complete(self, lower: Any) -> None:
        """When its types are known, and its lowering begins."""
        self.description, self.lowered, self.context = lower.fndesc, lower.func_ir, lower.context
        marks = {s.value.index: origins.origin_of(s) for s in self.steps if isinstance(getattr(s, "value", 0), ir.Arg)}
        by_types = tuple(
            contents.of_constant(kind.value)
            if isinstance(kind, types.Omitted)
            else contents.untagged(contents.of_type(kind, marks.get(place, origins.PYTHON)))
            for place, kind in enumerate(self.description.argtypes)
        )
        self.key = self.function.func_id.code, by_types
        self.assumed: Given = self.others.unseen.get(self.key, by_types)
        """What its own machine code takes its arguments for."""
        self.is_mapped = self.key in self.others.mapped
        self.others.typed[self.function.func_id.func, self.description.argtypes] = self
        self.own = Flow(self).settled(self.assumed)

    def flow(self, given: Given) -> "Flow":
        if given not in self._flows or not self._flows[given].is_whole:
            self._flows[given] = Flow(self).settled(given)
        return self._flows[given]


class MisledError(Exception):
    """A function was compiled for other kinds than it is given. The behaviour must be compiled again."""


class Functions:
    """Those of one behaviour. What they are given by numba's code, which passes no tags, outlasts an attempt."""

    def __init__(self) -> None:
        self.typed: dict[tuple[Any, tuple[Any, ...]], Typed] = {}
        self.unseen: dict[Any, Given] = {}
        self.mapped = set[Any]()
        """Those whose result may be a zero with a sign in doubt, and goes on into a `map`. A key's is only compared."""
        self.results: dict[Any, Any] = {}
        """The types that a recursion's functions turned out to give."""
        self.is_misled = False

    def begin_again(self) -> bool:
        """After a failure: whether another attempt would know more."""
        was_misled, self.is_misled, self.typed = self.is_misled, False, {}
        return was_misled

    def check_result(self, helper: Typed, expected: Any) -> None:
        """numba takes a recursive call to give what the first `return` gives, such as an integer, and never revises."""
        if (kind := helper.description.restype) != expected:
            key = _result_key(helper.function, helper.description.argtypes)
            if key in self.results or {leaf for _, leaf in contents.of_type(kind, origins.PYTHON)} != {FLOAT}:
                raise refusal(f"This recursion gives both {expected} and {kind}. Return one type.", helper.function.loc)
            self.results[key], self.is_misled = kind, True
            raise MisledError

    def result_of(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        return self.results.get(_result_key(function, arguments))

    def check_unseen_calls(self, caller: "Flow") -> None:
        for flow, is_mapped in caller.unseen_calls.items():
            helper, given = flow.typed, flow.arguments
            both = zip(given, self.unseen.get(helper.key, given), strict=True)
            self.unseen[helper.key] = tuple(contents.untagged(new | old) for new, old in both)
            self.is_misled |= not all(map(operator.le, map(contents.untagged, given), helper.assumed))
            if is_mapped and not helper.is_mapped and any(leaf is Doubt.SIGN for _, leaf in helper.own.result):
                self.mapped.add(helper.key)
                self.is_misled = True
        if self.is_misled:
            raise MisledError


def _result_key(function: Any, arguments: tuple[Any, ...]) -> Any:
    """It outlasts an attempt, unlike the types of agents and functions."""
    return function.func_id.code, tuple(contents.of_type(kind, origins.PYTHON) for kind in arguments)


class _Shared:
    """By a flow and those of its helpers."""

    def __init__(self) -> None:
        self.held: dict[tuple[_Site, str], Contents] = {}
        self.has_grown = False
        self.is_whole = True

    def grow(self, table: dict[Any, Contents], key: Any, more: Contents) -> None:
        if not more <= (before := table.get(key, EMPTY)):
            table[key], self.has_grown = before | more, True


class Flow:
    def __init__(self, typed: Typed, caller: "Flow | None" = None) -> None:
        self.typed, self._caller = typed, caller
        self._shared: _Shared = caller._shared if caller else _Shared()
        self._types, self._signatures = typed.description.typemap, typed.description.calltypes
        self._variables: dict[Any, Contents] = {}
        """By name. Each argument is there by its number, and the result under None."""
        self._helpers: dict[tuple[str, Typed], Flow] = {}
        self.routes: dict[str, list[Route]] = {}
        self.calls: dict[Any, tuple[Typed, list[list[Route]]]] = {}
        """By the expression: the helper, and the routes into each of its parameters. A default has none."""
        self.unseen_calls: dict[Flow, bool] = {}
        """Of a generator's body, or of a function that is passed to numba's code; and whether that is `map`."""

    def settled(self, given: Given) -> "Flow":
        for place, each in enumerate(given):
            self._variables[place] = self._planted(each, f"argument {place}")
        while True:
            self._shared.has_grown = False
            self._go_through()
            if not self._shared.has_grown:
                return self

    @property
    def is_whole(self) -> bool:
        """False if it calls a function whose types were still unknown, as in a circle of helpers."""
        return self._shared.is_whole

    @property
    def result(self) -> Contents:
        return self._variables.get(None, EMPTY)

    @property
    def arguments(self) -> Given:
        return tuple(self._unfolded(self._variables.get(place, EMPTY)) for place in range(len(self.typed.assumed)))

    def of(self, variable: Any, part: Path = ()) -> Contents:
        found = self._variables.get(variable.name, EMPTY)
        return at(found, part) if part else found

    def knows(self, variable: Any) -> bool:
        return variable.name in self._variables

    def operand(self, variable: Any) -> Operand:
        return Operand(self._types[variable.name], contents.kinds_in(self.of(variable)))

    def item_kinds(self, variable: Any) -> list[Kind]:
        return contents.kinds_in(self._items(variable))

    def mixed_lists(self, variable: Any) -> list[Any]:
        """The sites of the collections of numbers of several kinds that it may be."""
        sites = sorted(
            (leaf for path, leaf in self.of(variable) if not path and isinstance(leaf, _Site)),
            key=lambda site: repr(site[1:]),
        )
        return [site for site in sites if len(contents.kinds_in(self._shared.held.get((site, ITEMS), EMPTY))) > 1]

    def only_reads(self, target: Any) -> bool:
        """Whether the step that sets this variable is a call that leaves its arguments as they are."""
        made = ir_utils.guard(ir_utils.get_definition, self.typed.function, target)
        return operation_of(made) == "call" and constant(self.typed.function, made.func) in _ONLY_READ

    def given_to(self, call: Any) -> Given:
        helper, parameters = self.calls[call]
        pairs = zip(parameters, helper.assumed, strict=True)
        return tuple(self._unfolded(self._along(routes)) if routes else assumed for routes, assumed in pairs)

    def planned(self, step: Any) -> Any:
        is_operation = isinstance(step, ir.Assign) and operation_of(step.value)
        signature = self._signatures.get(step.value) if is_operation else None
        return signature.function if isinstance(signature, Planned) else None

    def _go_through(self) -> None:
        for step in self.typed.steps:
            if isinstance(step, ir.Assign) and step.target.name in self._types:
                self._shared.grow(self._variables, step.target.name, self._value(step))
            elif isinstance(step, ir.SetItem | ir.StaticSetItem):
                self._store(step.target, getattr(step, "index_var", step.index), step.value)
            elif isinstance(step, ir.Return):
                self._shared.grow(self._variables, None, self.of(step.value))

    def _type(self, variable: Any) -> Any:
        return present(self._types.get(variable.name)) if variable else None

    def _is_row(self, variable: Any) -> bool:
        return isinstance(unliteral(self._type(variable)), types.IterableType)

    def _along(self, routes: list[Route]) -> Contents:
        return union(under(route.to, self.of(route.variable, route.part)) for route in routes)

    # Collections

    def _made(self, name: str, path: Path = (), **parts: Contents) -> Contents:
        made = frozenset({((), _Site(id(self), name, path))})
        self._put(made, **parts)
        return made

    def _put(self, collection: Contents, **parts: Contents) -> None:
        for site in (leaf for path, leaf in collection if not path and isinstance(leaf, _Site)):
            for part, more in parts.items():
                self._shared.grow(self._shared.held, (site, part), more)

    def _taken(self, collection: Contents, part: str) -> Contents:
        sites = (leaf for path, leaf in collection if not path and isinstance(leaf, _Site))
        return contents.untagged(union(self._shared.held.get((site, part), EMPTY) for site in sites))

    def _items(self, variable: Any) -> Contents:
        kind = self._type(variable)
        if contents.is_array(kind):
            return contents.of_type(kind.iterator_type.yield_type, origins.NUMPY) if kind.ndim else EMPTY
        if isinstance(kind, types.BaseTuple):
            return contents.untagged(frozenset((path[1:], leaf) for path, leaf in self.of(variable)))
        return self._taken(self.of(variable), ITEMS)

    def _values(self, variable: Any) -> Contents:
        return self._taken(self.of(variable), VALUES)

    def _planted(self, flat: Contents, name: str, above: Path = ()) -> Contents:
        """With a site in place of each path that leads into a collection."""
        found = set[tuple[Path, Any]]()
        for path, leaf in flat:
            cut = next((place for place, part in enumerate(path) if part in (ITEMS, VALUES)), None)
            if cut is None:
                found.add((path, leaf))
            else:
                inner = self._planted(frozenset({(path[cut + 1 :], leaf)}), name, (*above, *path[: cut + 1]))
                found |= under(path[:cut], self._made(name, (*above, *path[:cut]), **{path[cut]: inner}))
        return frozenset(found)

    def _unfolded(self, value: Contents) -> Contents:
        """With paths in place of sites. Types nest only so deep, and so do sites."""
        found = {(path, leaf) for path, leaf in value if not isinstance(leaf, _Site)}
        for path in {path for path, leaf in value if isinstance(leaf, _Site)}:
            for part in (ITEMS, VALUES):
                inner = self._unfolded(self._taken(at(value, path), part))
                found |= under((*path, part), frozenset(each for each in inner if not isinstance(each[1], Doubt)))
        return frozenset(found)

    def _store(self, target: Any, index: Any, value: Any) -> None:
        if isinstance(self._type(target), types.DictType):
            self._put(self.of(target), items=self.of(index), values=self.of(value))
        else:
            is_slice = isinstance(self._type(index), types.SliceType)
            self._put(self.of(target), items=self._items(value) if is_slice else self.of(value))

    # Steps

    def _value(self, step: Any) -> Contents:
        value, name = step.value, step.target.name
        match value:
            case ir.Arg():
                return self._variables.get(value.index, EMPTY)
            case ir.Const() | ir.Global() | ir.FreeVar():
                return contents.of_constant(value.value)
            case ir.Yield():
                self._shared.grow(self._variables, None, self._made("yield", items=self.of(value.value)))
                return EMPTY
        if (routes := self._routes(value)) is not None:
            self.routes[name] = routes
            return self._along(routes)
        if function := self.planned(step):
            found = self._computed(step, function)
        else:
            found = self._call(step) if value.op == "call" else self._moved(step)
        return self._fresh(step) if found is None else found

    def _fresh(self, step: Any) -> Contents:
        value, origin = step.value, origins.origin_of(step)
        kind = getattr(self._signatures.get(value), "return_type", None) or self._type(step.target)
        member = (
            ir_utils.guard(ir_utils.get_definition, self.typed.function, value.func) if value.op == "call" else value
        )
        if operation_of(member) == "getattr" and contents.is_array(self._type(member.value)):
            origin = origins.PYTHON if member.attr in origins.PYTHON_MEMBERS else origins.NUMPY
        return self._planted(contents.untagged(contents.of_type(kind, origin)), step.target.name)

    def _routes(self, value: Any) -> list[Route] | None:
        """For a step that only passes numbers on, or packs or unpacks a tuple."""
        if isinstance(value, ir.Var) or value.op == "cast":
            return [Route((), value if isinstance(value, ir.Var) else value.value)]
        if value.op == "getattr" and value.attr == "real" and number_type(self._type(value.value)):
            return [Route((), value.value)]
        if value.op == "phi":
            return [Route((), each) for each in value.incoming_values if isinstance(each, ir.Var)]
        if value.op == "build_tuple":
            return [Route((place,), item) for place, item in enumerate(value.items)]
        if value.op == "call" and isinstance(self._type(value.func), types.NamedTupleClass):
            fields, parts = self._type(value.func).instance_class._fields, self._positional(value)
            named = [Route((fields.index(name),), each) for name, each in value.kws]
            return [part._replace(to=(place,)) for place, part in enumerate(parts)] + named
        if value.op in ("binop", "inplace_binop") and value.fn in (operator.add, operator.iadd):
            if not all(isinstance(self._type(side), types.BaseTuple) for side in (value.lhs, value.rhs)):
                return None
            parts = self._parts(value.lhs) + self._parts(value.rhs)
        elif not isinstance(whole := self._type(value._kws.get("value")), types.BaseTuple):
            return None
        elif value.op == "exhaust_iter":
            return [Route((), value.value)]
        elif value.op == "getattr" and value.attr in getattr(whole, "fields", ()):
            return [Route((), value.value, (whole.fields.index(value.attr),))]
        elif value.op not in ("getitem", "static_getitem"):
            return None
        else:
            index = (
                value.index if value.op == "static_getitem" else getattr(self._type(value.index), "literal_value", ())
            )
            if isinstance(index, int) and -len(whole) <= index < len(whole):
                return [self._parts(value.value)[index]]
            if not isinstance(index, slice):
                return None
            parts = self._parts(value.value)[index]
        return [part._replace(to=(place,)) for place, part in enumerate(parts)]

    def _parts(self, variable: Any) -> list[Route]:
        return [Route((), variable, place) for place in contents.tuple_places(self._type(variable))]

    def _positional(self, call: Any) -> list[Route]:
        return [Route((), each) for each in call.args] + self._parts(call.vararg)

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
        kinds = set(number_readings.results(function, given).values())
        found: set[Any] = kinds | {FLOAT} if number_readings.may_invert(function, kinds, given) else set(kinds)
        if len(found) > 1 and (((), Doubt.KIND) in sources or self.typed.function.is_generator):
            found |= {Doubt.KIND, *[Doubt.SIGN] * number_readings.may_sign_a_zero(function, kinds, stored)}
        if ((), Doubt.SIGN) in sources and any(kind.is_float for kind in kinds):
            found.add(Doubt.SIGN)
        number = contents.of_number(found)
        return contents.of_tuple([number, number]) if function is divmod else number

    def _moved(self, step: Any) -> Contents | None:
        """Into or out of a collection, or a member of something."""
        value, name, kind = step.value, step.target.name, self._type(step.target)
        match value.op:
            case "null" | "undef":
                return EMPTY
            case "build_list" | "build_set":
                return self._made(name, items=union(map(self.of, value.items)))
            case "build_map":
                keys, values = (union(self.of(pair[side]) for pair in value.items) for side in (0, 1))
                return self._made(name, items=keys, values=values)
            case "getiter":
                return self._made(name, items=self._items(value.value))
            case "iternext":
                return self._items(value.value)
            case "pair_first":
                return self.of(value.value)
            case "exhaust_iter":
                return contents.of_tuple([self._items(value.value)] * value.count)
            case "getitem" | "static_getitem":
                whole, index = self._type(value.value), value._kws.get("index_var", value.index)
                if isinstance(whole, types.DictType):
                    return self._values(value.value)
                if contents.is_array(whole):
                    return contents.of_type(kind, origins.NUMPY)
                if isinstance(value.index, slice) or isinstance(self._type(index), types.SliceType):
                    return self._holding(step, self._items(value.value))
                return (
                    self._items(value.value) if isinstance(whole, types.List | types.BaseTuple | types.Array) else None
                )
            case "binop" | "inplace_binop" if value.fn in (*_JOINS, *_JOINS_IN_PLACE) and not number_type(kind):
                items = self._items(value.lhs) | self._items(value.rhs)
                if value.fn in _JOINS_IN_PLACE and isinstance(kind, types.List | types.Set):
                    self._put(self.of(value.lhs), items=items)
                    return self.of(value.lhs)
                return self._holding(step, items)
            case "getattr" if (known := constant(self.typed.function, step.target)) is not UNKNOWN:
                return contents.of_constant(known)
            case "getattr" if isinstance(owner := self._type(value.value), Handle):
                if classes := contents.of_classes(owner.member(value.attr).classes):
                    return classes if number_type(kind) else self._made(name, items=classes)
        return None

    def _holding(self, step: Any, items: Contents) -> Contents:
        """A new collection or tuple with these items."""
        kind = self._type(step.target)
        if isinstance(kind, types.BaseTuple):
            return contents.of_tuple([contents.untagged(items)] * len(kind))
        return EMPTY if contents.is_array(kind) else self._made(step.target.name, items=items)

    # Calls

    def _call(self, step: Any) -> Contents | None:
        call, name, signature = step.value, step.target.name, self._signatures.get(step.value)
        kind = self._type(call.func)
        if helper := self.typed.others.typed.get((_function_of(kind), tuple(getattr(signature, "args", ())))):
            parameters = self._parameters(call, signature)
            pairs = enumerate(zip(parameters, helper.assumed, strict=True))
            given = [self._along(routes) if routes else self._planted(own, name, (n,)) for n, (routes, own) in pairs]
            flow = self._enter(name, helper, given)
            if helper.function.is_generator:
                self.unseen_calls[flow] = False
            else:
                self.calls[call] = helper, parameters
            return flow.result
        self._shared.is_whole &= not isinstance(kind, types.RecursiveCall)
        variables, receiver = [*call.args, *dict(call.kws).values()], None
        if isinstance(kind, types.BoundFunction):
            receiver = ir_utils.guard(ir_utils.get_definition, self.typed.function, call.func)
        sources = [receiver.value] if operation_of(receiver) == "getattr" else []
        called, passed = constant(self.typed.function, call.func), self._pass_on(name, sources + variables)
        self.unseen_calls |= dict.fromkeys(passed, called is map)
        if sources:
            return self._method(step, receiver.attr, receiver.value, variables)
        if called is map:
            return self._made(name, items=union(flow.result for flow in passed))
        return self._builtin(step, called, variables)

    def _parameters(self, call: Any, signature: Any) -> list[list[Route]]:
        def starred(_: int, __: Any, parts: tuple[Route, ...]) -> list[Route]:
            return [part._replace(to=(place,)) for place, part in enumerate(parts)]

        named = {name: Route((), each) for name, each in call.kws}
        given = self._positional(call)
        return list(typing.fold_arguments(signature.pysig, given, named, lambda *a: [a[2]], lambda *_: [], starred))

    def _enter(self, name: str, helper: Typed, given: list[Contents]) -> "Flow":
        """A recursion joins the flow that it began in, unless that is the outermost, whose arguments are fixed."""
        if (name, helper) not in self._helpers:
            above = self
            while above._caller and above.typed is not helper:
                above = above._caller
            self._helpers[name, helper] = above if above._caller else Flow(helper, self)
        flow = self._helpers[name, helper]
        for place, each in enumerate(given):
            self._shared.grow(flow._variables, place, each)
        if flow._caller is self:
            flow._go_through()
        return flow

    def _pass_on(self, name: str, variables: list[Any]) -> list["Flow"]:
        """numba's code calls a key, or the function of a `map` or a `filter`, with the items of the other arguments."""
        functions = [_function_of(self._type(each)) for each in variables]
        rows = list(filter(self._is_row, variables))
        kinds, flows = [unliteral(unliteral(self._type(row)).iterator_type.yield_type) for row in rows], []
        for (function, taken), helper in self.typed.others.typed.items() if any(functions) else ():
            if function in functions and kinds == list(map(unliteral, taken[: len(kinds)])):
                defaults = [self._planted(own, name, (n,)) for n, own in enumerate(helper.assumed) if n >= len(rows)]
                flows.append(self._enter(name, helper, [*map(self._items, rows), *defaults]))
        return flows

    def _method(self, step: Any, method: str, receiver: Any, given: list[Any]) -> Contents | None:
        mine, name, kind = self.of(receiver), step.target.name, self._type(receiver)
        if not isinstance(kind, types.List | types.Set | types.DictType):
            return None
        keys, values = self._items(receiver), self._values(receiver)
        if method in ("append", "add", "insert"):
            self._put(mine, items=self.of(given[-1]))
        elif method in ("extend", "update", "symmetric_difference_update", "intersection_update"):
            self._put(mine, items=union(map(self._items, given)), values=union(map(self._values, given)))
        elif method in ("copy", "keys", *_SET_JOINS):
            return self._made(name, items=union([keys, *map(self._items, given)]), values=values)
        elif not isinstance(kind, types.DictType):
            return keys if method == "pop" else None
        elif method in ("get", "pop", "setdefault"):
            default = union(map(self.of, given[1:]))
            self._put(mine if method == "setdefault" else EMPTY, items=self.of(given[0]), values=default)
            return contents.untagged(values | default)
        elif method in ("values", "items"):
            return self._made(name, items=values if method == "values" else contents.of_tuple([keys, values]))
        elif method == "popitem":
            return contents.of_tuple([keys, values])
        return None

    def _builtin(self, step: Any, called: Any, given: list[Any]) -> Contents | None:
        name, count = step.target.name, len(step.value.args)
        rows = list(filter(self._is_row, given[:count]))
        if isinstance(called, python_meanings.Members) or called is python_meanings.member:
            return self._items(given[0])
        if called in generators.CHOOSERS or (called in (min, max) and count > 1):
            return contents.untagged(union(map(self.of, given)))
        if called in _PUSHES:
            self._put(self.of(given[0]), items=self.of(given[1]))
        if called in _GIVE_AN_ITEM and rows:
            others = given[1:] if called in (min, max, next) else []
            return contents.untagged(union([self._items(rows[0]), *map(self.of, others)]))
        if called in _KEEP_ITEMS or called is tuple:
            return self._holding(step, union(map(self._items, rows[:1])))
        if called is dict:
            items, values = union(map(self._items, rows)), union(map(self._values, rows))
            is_copy = any(isinstance(self._type(each), types.DictType) for each in rows)
            return self._made(name, items=items if is_copy else at(items, (0,)), values=values | at(items, (1,)))
        if called is zip and not step.value.vararg:
            return self._made(name, items=contents.of_tuple(map(self._items, given)))
        if called is enumerate:
            return self._made(name, items=contents.of_tuple([contents.of_classes(["int"]), self._items(given[0])]))
        if count == len(given) and all(map(number_type, map(self._type, [step.target, *given]))):
            operands = list(map(self.operand, given))
            if number_readings.meets_widened(called, operands):
                return contents.untagged(contents.of_number(number_readings.numpys_results(called, operands).values()))
        return None


def _function_of(kind: Any) -> Any:
    kind = getattr(kind, "dispatcher_type", kind)
    return kind.dispatcher.py_func if isinstance(kind, types.Dispatcher) else None
