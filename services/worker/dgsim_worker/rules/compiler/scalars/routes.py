"""Which parts of which variables a step only passes on: it copies them, or packs or unpacks a tuple."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import ir, types, typing

from dgsim_worker.rules.compiler.scalars.contents import Path
from dgsim_worker.rules.compiler.scalars.inference import number_type

TypeOf = Callable[[Any], Any]
"""Of a variable."""


class Route(NamedTuple):
    """A part of a result that is a part of a variable, tags and all."""

    to: Path
    variable: Any
    part: Path = ()


def of_value(value: Any, type_of: TypeOf) -> list[Route] | None:
    """None for a step that does more."""
    if isinstance(value, ir.Var):
        return [Route((), value)]
    whole = type_of(value._kws.get("value"))
    match value.op:
        case "cast":
            return [Route((), value.value)]
        case "phi":
            return [Route((), each) for each in value.incoming_values if isinstance(each, ir.Var)]
        case "build_tuple":
            return _packed([Route((), item) for item in value.items])
        case "call" if isinstance(made := type_of(value.func), types.NamedTupleClass):
            named = [Route((made.instance_class._fields.index(name),), each) for name, each in value.kws]
            return _packed(_positional(value, type_of)) + named
        case "binop" | "inplace_binop" if value.fn in (operator.add, operator.iadd):
            are_tuples = all(isinstance(type_of(side), types.BaseTuple) for side in (value.lhs, value.rhs))
            return _packed(_parts(value.lhs, type_of) + _parts(value.rhs, type_of)) if are_tuples else None
        case "getattr" if value.attr == "real" and number_type(whole):
            return [Route((), value.value)]
        case "getattr" if value.attr in getattr(whole, "fields", ()) and isinstance(whole, types.BaseTuple):
            return [Route((), value.value, (whole.fields.index(value.attr),))]
        case "exhaust_iter" if isinstance(whole, types.BaseTuple):
            return [Route((), value.value)]
        case "getitem" | "static_getitem" if isinstance(whole, types.BaseTuple):
            index = value.index if value.op != "getitem" else getattr(type_of(value.index), "literal_value", None)
            if isinstance(index, slice):
                return _packed(_parts(value.value, type_of)[index])
            if isinstance(index, int) and -len(whole) <= index < len(whole):
                return [_parts(value.value, type_of)[index]]
    return None


def of_arguments(call: Any, signature: Any, type_of: TypeOf) -> list[list[Route]]:
    """Into each parameter. One that takes its default has none."""
    named = {name: Route((), each) for name, each in call.kws}
    handlers: Any = (lambda _, __, route: [route]), (lambda *_: []), (lambda _, __, starred: _packed(starred))
    return list(typing.fold_arguments(signature.pysig, _positional(call, type_of), named, *handlers))


def _packed(parts: list[Route]) -> list[Route]:
    return [part._replace(to=(place,)) for place, part in enumerate(parts)]


def _parts(variable: Any, type_of: TypeOf) -> list[Route]:
    kind = type_of(variable)
    return [Route((), variable, (place,)) for place in range(len(kind) if isinstance(kind, types.BaseTuple) else 0)]


def _positional(call: Any, type_of: TypeOf) -> list[Route]:
    return [Route((), each) for each in call.args] + _parts(call.vararg, type_of)
