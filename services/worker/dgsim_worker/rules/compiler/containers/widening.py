"""Gives a list, dict or set the type of all that is put into it, where numba gives it that of its first values.

So `a = [0] * 3` is a list of floats if `a[1] += 0.5` follows. Every name for a collection must agree on its type. That
is therefore set where the collection is made, and types are inferred again.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import imputils, ir, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from dgsim_worker.rules.compiler.containers.meanings import COLLECTIONS
from dgsim_worker.rules.compiler.handles import present

_MOST_REVISIONS = 20
"""`a[0] = a` would otherwise widen without end."""


def joined(a: Any, b: Any) -> Any:
    """The type that holds both, or None."""
    a, b = types.unliteral(a), types.unliteral(b)
    if isinstance(a, COLLECTIONS) and type(a) is type(b):
        parts = list(map(joined, _parts(a), _parts(b)))
        return None if None in parts else _with(a, parts)
    return cpu_target.typing_context.unify_pairs(a, b)


def holds(kind: Any, value: Any) -> bool:
    """Whether every value of the second type is one of the first."""
    both = joined(kind, value)
    return both is not None and both == joined(kind, kind)


def _parts(kind: Any) -> list[Any]:
    return [kind.key_type, kind.value_type] if isinstance(kind, types.DictType) else [kind.dtype]


def _with(kind: Any, parts: list[Any]) -> Any:
    is_storable = not any(isinstance(part, types.Optional | types.NoneType) for part in parts)
    return type(kind)(*parts) if is_storable or isinstance(kind, types.List) else None


class Widening:
    def __init__(self, function: Any, is_allowed: bool = True) -> None:
        self._function, self._left = function, _MOST_REVISIONS * is_allowed
        self.origins: dict[str, Any] = {}
        """The type for each variable that is given a new collection."""

    def revise(self, inferer: Any) -> bool:
        """Whether what has been inferred calls for a wider collection."""
        self._kinds = {name: present(variable.type) for name, variable in inferer.typevars.items()}
        if not self._left or not any(isinstance(kind, COLLECTIONS) for kind in self._kinds.values()):
            return False
        self._made, before = (
            {call: getattr(each, "signature", None) for call, each in inferer.calls},
            dict(self.origins),
        )
        for block in self._function.blocks.values():
            for variable, wanted in (wish for step in block.body for wish in self._wishes(step)):
                if wanted is not None and wanted.is_precise():
                    found = list(self._origins_of(variable, wanted, set()))
                    if all(found):
                        self.origins |= {
                            name: joined(self.origins.get(name, kind), kind) or kind for name, kind in found
                        }
        self._left -= 1
        return self.origins != before

    def _kind(self, variable: Any) -> Any:
        return self._kinds.get(variable.name)

    def _definition(self, variable: Any) -> Any:
        definitions = self._function._definitions.get(variable.name, [])
        return definitions[0] if len(definitions) == 1 else None

    def _wishes(self, step: Any) -> Iterator[tuple[Any, Any]]:
        """Each variable that the step needs to be of a wider type, and that type."""
        if isinstance(step, ir.SetItem | ir.StaticSetItem):
            index = getattr(step, "index_var", step.index)
            if isinstance(self._kind(index), types.SliceType):
                yield from self._poured(step.target, step.value)
            else:
                yield from self._stored(step.target, index, step.value)
        if not (isinstance(step, ir.Assign) and step.target.name in self._kinds):
            return
        value, kind, operation = step.value, self._kind(step.target), getattr(step.value, "op", None)
        if operation == "call" and getattr(method := self._definition(value.func), "op", None) == "getattr":
            if method.attr in ("append", "add", "insert", "setdefault") and value.args:
                yield from self._stored(method.value, value.args[0], value.args[-1])
            elif method.attr in ("extend", "update") and value.args:
                yield from self._poured(method.value, value.args[0])
        elif operation == "inplace_binop" and value.fn in (operator.iadd, operator.ior):
            yield from self._poured(value.lhs, value.rhs)
        if not isinstance(kind, COLLECTIONS):
            return
        if operation in ("build_list", "build_map"):
            for item in value.items:
                yield from self._stored(step.target, *(item if operation == "build_map" else (item, item)))
        for source in narrower_sources(step, self._kinds, self._made):
            yield step.target, joined(source, kind)

    def _stored(self, target: Any, key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
        kind, given = self._kind(target), [self._kind(key), self._kind(value)]
        if isinstance(kind, COLLECTIONS) and None not in given:
            yield from self._put(target, given[-len(_parts(kind)) :])
            element = _parts(kind)[-1]
            if isinstance(element, COLLECTIONS) and not holds(given[1], element):
                yield value, joined(given[1], element)

    def _poured(self, target: Any, source: Any) -> Iterator[tuple[Any, Any]]:
        kind, given = self._kind(target), self._kind(source)
        if isinstance(kind, types.DictType) and isinstance(given, types.DictType):
            yield from self._put(target, _parts(given))
        elif isinstance(kind, types.List | types.Set) and isinstance(given, types.IterableType):
            yield from self._put(target, [given.iterator_type.yield_type])

    def _put(self, target: Any, given: list[Any]) -> Iterator[tuple[Any, Any]]:
        kind = self._kind(target)
        parts = list(map(joined, _parts(kind), given))
        if None not in parts and kind.is_precise() and not all(map(holds, _parts(kind), given)):
            yield target, _with(kind, parts)

    def _origins_of(self, variable: Any, wanted: Any, met: set[str]) -> Iterator[Any]:
        """Each place that may have made the collection, with its type; or None for one that is out of sight."""
        if variable.name in met:
            return
        met.add(variable.name)
        for value in self._function._definitions.get(variable.name, [None]):
            operation = getattr(value, "op", None)
            if operation in ("build_list", "build_set", "build_map") or self._is_new(value, wanted):
                yield variable.name, wanted
            elif sources := self._made_of(value, wanted):
                for source, kind in sources:
                    yield from self._origins_of(source, kind, met) if kind else [None]
            elif operation not in ("undef", "null") and not (isinstance(value, ir.Const) and value.value is None):
                yield None

    def _is_new(self, value: Any, wanted: Any) -> bool:
        """A copy of which nothing else can hold a part, so that it may be converted."""
        if getattr(value, "op", None) != "call" or isinstance(_parts(wanted)[-1], COLLECTIONS):
            return False
        called = getattr(self._kind(value.func), "typing_key", None)
        return called in (list, sorted, set) or (called is dict and not value.args)

    def _made_of(self, value: Any, wanted: Any) -> list[tuple[Any, Any]]:
        """The variables that an expression takes its collection from, and the types that they then need."""
        operation, outer = getattr(value, "op", None), None
        if operation in ("binop", "inplace_binop"):
            return [(each, wanted) for each in (value.lhs, value.rhs) if isinstance(self._kind(each), COLLECTIONS)]
        if operation in ("getitem", "static_getitem"):
            index = value.index if operation == "getitem" else value.index_var
            if index and isinstance(self._kind(index), types.SliceType):
                return [(value.value, wanted)]
            outer, packed = value.value, self._definition(value.value)
            packed = self._definition(packed.value) if getattr(packed, "op", None) == "exhaust_iter" else packed
            if getattr(packed, "op", None) == "build_tuple" and isinstance(value.index, int):
                return [(item, wanted) for item in packed.items[value.index :][:1]]
        elif operation == "pair_first":
            outer = self._iterated(value.value)
        elif operation == "call" and getattr(method := self._definition(value.func), "attr", None) == "copy":
            return [(method.value, wanted)]
        if outer and isinstance(kind := self._kind(outer), types.List | types.DictType):
            return [(outer, _with(kind, [*_parts(kind)[:-1], wanted]))]
        return [(each, wanted) for each in _sources(value)]

    def _iterated(self, variable: Any) -> Any:
        value = self._definition(variable)
        while isinstance(value, ir.Var) or getattr(value, "op", None) == "iternext":
            value = self._definition(getattr(value, "value", value))
        return value.value if getattr(value, "op", None) == "getiter" else None


def narrower_sources(step: Any, kinds: Any, signatures: Any) -> list[Any]:
    """The types of the collections that an assignment would take for another type's, and so misread.

    numba widens a variable for an `append`, but not what the variable was set from.
    """
    if not isinstance(kind := present(kinds.get(step.target.name)), COLLECTIONS):
        return []
    value, operation = step.value, getattr(step.value, "op", None)
    sources = [kinds.get(each.name) for each in _sources(value)]
    if isinstance(value, ir.Arg):
        sources.append(kinds.get(f"arg.{value.name}"))
    elif operation in ("pair_first", "static_getitem", "getattr"):
        whole = present(kinds.get(value.value.name))
        if isinstance(whole, types.BaseTuple) and operation != "pair_first":
            place = whole.fields.index(value.attr) if operation == "getattr" else value.index
            sources.append(whole[place] if isinstance(place, int) and -len(whole) <= place < len(whole) else None)
        sources.append(getattr(whole, "first_type", None))
    if operation and (made := signatures.get(value)):
        sources.append(made.return_type)
    alike = [source for source in map(present, sources) if type(source) is type(kind) and source.is_precise()]
    return [source for source in alike if _parts(source) != _parts(kind)]


def _sources(value: Any) -> list[Any]:
    """The variables that a step passes on as they are."""
    operation = getattr(value, "op", None)
    found = value.incoming_values if operation == "phi" else [value.value] if operation == "cast" else [value]
    return [each for each in found if isinstance(each, ir.Var)]


def converter(made: Any, wanted: Any) -> Callable[[Any], Any] | None:
    if not isinstance(made, types.List) or type(wanted) is not type(made) or made.dtype == wanted.dtype:
        return None
    element = wanted.dtype

    def as_list(items: Any) -> Any:
        return [cast(item, element) for item in items]

    return as_list


@intrinsic
def cast(_: Any, value: Any, kind: Any) -> Any:
    """numba casts an argument to the signature's type."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, values[0])

    return kind.instance_type(kind.instance_type, kind), write
