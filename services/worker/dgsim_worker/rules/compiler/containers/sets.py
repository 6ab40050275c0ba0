"""All that makes, changes or searches a set. Each takes CPython's steps, since the order of the items follows them."""

import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers import set_tables as tables
from dgsim_worker.rules.compiler.containers.keyed import fits, keeper
from dgsim_worker.rules.compiler.containers.meanings import Instead, Method, chosen, compiled, meaning
from dgsim_worker.rules.compiler.containers.widening import cast
from dgsim_worker.rules.compiler.handles import present


def _method(name: str) -> Method:
    return Method(types.Set, name)


def _is_set(kind: Any) -> bool:
    return isinstance(kind, types.Set) and kind.is_precise()


def _are_alike(a: Any, b: Any) -> bool:
    return _is_set(a) and _is_set(b) and a.dtype == b.dtype


@meaning(operator.contains)
def _contains(_: Any, items: Any, item: Any) -> Any:
    if not _is_set(items):
        return None
    chosen("key", (item,), {})
    kind = items.dtype
    return lambda items, item: fits(item, kind) and tables.has(items, cast(item, kind))


@meaning(_method("discard"), _method("remove"))
def _discard(method: Method, items: Any, item: Any, /) -> Any:
    chosen("key", (item,), {})
    kind, must = items.dtype, method.name == "remove"

    def discard(items: Any, item: Any) -> None:
        if not (fits(item, kind) and tables.discard(items, cast(item, kind))) and must:
            raise KeyError

    return discard if _is_set(items) else None


@meaning(_method("add"))
def _add(_: Any, items: Any, item: Any, /) -> Any:
    keep = keeper(item, items.dtype)
    return Instead(lambda items, item: tables.add(items, keep(item)))


@meaning(_method("update"))
def _update(_: Any, items: Any, others: Any, /) -> Any:
    if not isinstance(others, types.IterableType):
        return None
    if isinstance(others, types.Set):
        return Instead(_merge if others.dtype == items.dtype else tables.merge)
    keep = keeper(others.iterator_type.yield_type, items.dtype)

    def add_each(items: Any, others: Any) -> None:
        for item in others:
            tables.add(items, keep(item))

    def add_keys(items: Any, others: Any) -> None:
        tables.make_room(items, len(others))
        add_all(items, others)

    add_all = compiled(add_each)
    return Instead(add_keys if isinstance(others, types.DictType) else add_all)


@compiled
def _merge(a: Any, b: Any) -> None:
    if a is not b:
        tables.merge(a, b)


@compiled
def _clear(items: Any) -> None:
    tables.blank(items, tables.SMALLEST)


@compiled
def _copy(items: Any) -> Any:
    result = tables.new_like(items)
    tables.merge(result, items)
    return result


@meaning(_method("pop"), _method("clear"), _method("copy"))
def _of_one(method: Method, items: Any, /) -> Any:
    return Instead({"pop": tables.pop, "clear": _clear, "copy": _copy}[method.name])


@compiled
def _union(a: Any, b: Any) -> Any:
    result = _copy(a)
    if a is not b:
        tables.merge(result, b)
    return result


@compiled
def _intersection(a: Any, b: Any) -> Any:
    if a is b:
        return _copy(a)
    result, (fewer, more) = tables.new_like(a), (a, b) if len(a) < len(b) else (b, a)
    for item in fewer:
        if tables.has(more, item):
            tables.add(result, item)
    return result


@compiled
def _intersect(a: Any, b: Any) -> None:
    tables.take_table(a, _intersection(a, b))


@compiled
def _subtract(a: Any, b: Any) -> None:
    if a is b:
        _clear(a)
    for item in b:
        tables.discard(a, item)
    tables.tidy(a)


@compiled
def _difference(a: Any, b: Any) -> Any:
    if len(a) // 4 > len(b):
        result = _copy(a)
        _subtract(result, b)
        return result
    result = tables.new_like(a)
    for item in a:
        if not tables.has(b, item):
            tables.add(result, item)
    return result


@compiled
def _toggle(a: Any, b: Any) -> None:
    if a is b:
        _clear(a)
    for item in b:
        if not tables.discard(a, item):
            tables.add(a, item)


@compiled
def _symmetric_difference(a: Any, b: Any) -> Any:
    result = _copy(b)
    _toggle(result, a)
    return result


@compiled
def _shared(a: Any, b: Any) -> int:
    count, (fewer, more) = 0, (a, b) if len(a) < len(b) else (b, a)
    for item in fewer:
        count += tables.has(more, item)
    return count


def _in_place(change: Any) -> Any:
    def in_place(a: Any, b: Any) -> Any:
        change(a, b)
        return a

    return in_place


_OF_TWO = {
    (operator.or_, _method("union")): _union,
    (operator.and_, _method("intersection")): _intersection,
    (operator.sub, _method("difference")): _difference,
    (operator.xor, _method("symmetric_difference")): _symmetric_difference,
    (_method("intersection_update"),): _intersect,
    (_method("difference_update"),): _subtract,
    (_method("symmetric_difference_update"),): _toggle,
    (operator.ior,): _in_place(_merge),
    (operator.iand,): _in_place(_intersect),
    (operator.isub,): _in_place(_subtract),
    (operator.ixor,): _in_place(_toggle),
    (_method("isdisjoint"),): lambda a, b: _shared(a, b) == 0,
    (operator.le, _method("issubset")): lambda a, b: _shared(a, b) == len(a),
    (operator.ge, _method("issuperset")): lambda a, b: _shared(a, b) == len(b),
    (operator.lt,): lambda a, b: len(b) > len(a) == _shared(a, b),
    (operator.gt,): lambda a, b: len(a) > len(b) == _shared(a, b),
}
_FUNCTIONS = {operation: compiled(function) for operations, function in _OF_TWO.items() for operation in operations}


@meaning(*_FUNCTIONS)
def _of_two(operation: Any, a: Any, b: Any, /) -> Any:
    return _FUNCTIONS[operation] if _are_alike(a, b) else None


@meaning(operator.eq, operator.ne)
def _equal(compare: Any, a: Any, b: Any) -> Any:
    if not _are_alike(kind := present(a), present(b)):
        return None
    same = compare is operator.eq

    def equal(a: Any, b: Any) -> bool:
        if a is None or b is None:
            return (a is None and b is None) == same
        left, right = cast(a, kind), cast(b, kind)
        return (len(left) == len(right) == _shared(left, right)) == same

    return equal


@meaning(reversed, np.array)
def _no_sequence(_: Any, *given: Any, **__: Any) -> None:
    if given and isinstance(given[0], types.Set):
        raise InputError("A set is no sequence. Write sorted(...) around it.")


@meaning(operator.add, operator.iadd, operator.invert)
def _no_such_operator(operation: Any, *given: Any) -> None:
    if any(isinstance(kind, types.Set) for kind in given[: 1 if operation is operator.iadd else 2]):
        raise InputError("Sets have no such operator. Write a | b for their union.")
