"""How numbers move into collections and out of them: by steps, methods and builtins."""

import heapq
import operator
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler import generators, kept_iterators, python_meanings
from dgsim_worker.rules.compiler.handles import Handle, present
from dgsim_worker.rules.compiler.passes import UNKNOWN, constant, definition, operation_of
from dgsim_worker.rules.compiler.scalars import contents, origins
from dgsim_worker.rules.compiler.scalars.contents import EMPTY, ITEMS, VALUES, Contents, Path, at, union
from dgsim_worker.rules.compiler.scalars.heap import Heap
from dgsim_worker.rules.compiler.scalars.inference import number_type
from dgsim_worker.rules.compiler.scalars.plans import Kind

_KEEP_ITEMS = (list, set, sorted, reversed, iter, filter, heapq.nsmallest, heapq.nlargest, *kept_iterators.KEEPERS)
_ONLY_READ = (len, min, max, sorted, list, any, all)
_PUSHES = (heapq.heappush, heapq.heappushpop, heapq.heapreplace)
_GIVE_AN_ITEM = (min, max, next, heapq.heappop, *_PUSHES[1:], python_meanings.min_or_max, python_meanings.looked_up)
_JOINS = (operator.add, operator.mul, operator.or_, operator.and_, operator.sub, operator.xor)
_JOINS_IN_PLACE = (operator.iadd, operator.imul, operator.ior, operator.iand, operator.isub, operator.ixor)
_SET_JOINS = ("union", "intersection", "difference", "symmetric_difference")


class Moves:
    """For one function. Each method that takes a step gives its result, or None if that is a new number."""

    def __init__(self, function: Any, typemap: Any, heap: Heap) -> None:
        self._function, self._types, self._heap = function, typemap, heap
        self._variables: dict[Any, Contents] = {}
        """By name. Each argument is there by its number, and the result under None."""

    def of(self, variable: Any, part: Path = ()) -> Contents:
        found = self._variables.get(variable.name, EMPTY)
        return at(found, part) if part else found

    def item_kinds(self, variable: Any) -> list[Kind]:
        return contents.kinds_in(self._items(variable))

    def mixed_lists(self, variable: Any) -> list[Any]:
        return self._heap.mixed(self.of(variable))

    def called_for(self, target: Any) -> Any:
        """What the user's code calls to set this variable. The step that is lowered may call a replacement."""
        made = definition(self._function, target)
        return constant(self._function, made.func) if operation_of(made) == "call" else UNKNOWN

    def only_reads(self, target: Any) -> bool:
        """Whether the step that sets this variable is a call that leaves its arguments as they are."""
        return self.called_for(target) in _ONLY_READ

    def _type(self, variable: Any) -> Any:
        return present(self._types.get(variable.name)) if variable else None

    def _is_row(self, variable: Any) -> bool:
        return isinstance(types.unliteral(self._type(variable)), types.IterableType)

    def _made(self, name: str, **parts: Contents) -> Contents:
        return self._heap.made((id(self), name), **parts)

    def _items(self, variable: Any) -> Contents:
        kind = self._type(variable)
        if contents.is_array(kind):
            return contents.of_type(kind.iterator_type.yield_type, origins.NUMPY) if kind.ndim else EMPTY
        if isinstance(kind, types.BaseTuple):
            return contents.untagged(frozenset((path[1:], leaf) for path, leaf in self.of(variable)))
        return self._heap.taken(self.of(variable), ITEMS)

    def _values(self, variable: Any) -> Contents:
        return self._heap.taken(self.of(variable), VALUES)

    def _store(self, target: Any, index: Any, value: Any) -> None:
        if isinstance(self._type(target), types.DictType):
            self._heap.put(self.of(target), items=self.of(index), values=self.of(value))
        else:
            is_slice = isinstance(self._type(index), types.SliceType)
            self._heap.put(self.of(target), items=self._items(value) if is_slice else self.of(value))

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
                    self._heap.put(self.of(value.lhs), items=items)
                    return self.of(value.lhs)
                return self._holding(step, items)
            case "getattr" if (known := constant(self._function, step.target)) is not UNKNOWN:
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

    def _method(self, step: Any, method: str, receiver: Any, given: list[Any]) -> Contents | None:
        mine, name, kind = self.of(receiver), step.target.name, self._type(receiver)
        if not isinstance(kind, types.List | types.Set | types.DictType):
            return None
        keys, values = self._items(receiver), self._values(receiver)
        if method in ("append", "add", "insert"):
            self._heap.put(mine, items=self.of(given[-1]))
        elif method in ("extend", "update", "symmetric_difference_update", "intersection_update"):
            self._heap.put(mine, items=union(map(self._items, given)), values=union(map(self._values, given)))
        elif method in ("copy", "keys", *_SET_JOINS):
            return self._made(name, items=union([keys, *map(self._items, given)]), values=values)
        elif not isinstance(kind, types.DictType):
            return keys if method == "pop" else None
        elif method in ("get", "pop", "setdefault"):
            default = union(map(self.of, given[1:]))
            self._heap.put(mine if method == "setdefault" else EMPTY, items=self.of(given[0]), values=default)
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
        if called in (min, max) and step.value.vararg:
            return contents.untagged(union([self._items(step.value.vararg), *map(self.of, given)]))
        if called in _PUSHES:
            self._heap.put(self.of(given[0]), items=self.of(given[1]))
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
        return None
