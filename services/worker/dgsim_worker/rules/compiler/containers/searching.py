"""Looks for an item among those of a list or a tuple. numba casts what is sought to their type."""

import operator
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler.containers.comparisons import NO, YES, decided, likeness, needs_care
from dgsim_worker.rules.compiler.containers.meanings import Method, compiled, meaning
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter, unliteral

_EVEN = types.List | types.UniTuple | types.NamedUniTuple | Parameter


def _matcher(items: Any, value: Any) -> Any:
    """None if numba's own search will do."""
    items = unliteral(items)
    if not (isinstance(items, _EVEN) and items.is_precise()):
        return None
    return likeness(items.dtype, value) if needs_care(items.dtype) or items.dtype != unliteral(value) else None


@meaning(operator.contains)
def _contains(_: Any, items: Any, value: Any) -> Any:
    def in_range(items: Any, value: Any) -> Any:
        return abs(value) < 2.0**63 and value == int(value) and int(value) in items

    def contains(items: Any, value: Any) -> bool:
        answer = NO
        for item in items:
            found = like(item, value)
            if found == YES:
                return True
            answer = max(answer, found)
        return decided(answer)

    if isinstance(items, types.RangeType) and isinstance(value, types.Float):
        return in_range
    like = _matcher(items, value)
    return like and contains


@meaning(Method(types.List, "count"))
def _count(_: Any, items: Any, value: Any, /) -> Any:
    def count(items: Any, value: Any) -> int:
        total = 0
        for item in items:
            total += decided(like(item, value))
        return total

    like = _matcher(items, value)
    return like and count


@meaning(Method(types.List, "index"), Method(types.BaseTuple, "index"), Method(types.List, "remove"))
def _index(method: Method, items: Any, value: Any, start: Any = None, stop: Any = None, /) -> Any:
    def index(items: Any, value: Any, start: int = 0, stop: int = 2**62) -> int:
        first, last, _ = slice(start, stop).indices(len(items))
        for place in range(first, last):
            if decided(like(items[place], value)):
                return place
        raise ValueError("The value is not among the items.")

    def remove(items: Any, value: Any) -> None:
        items.pop(find(items, value))

    if not (like := _matcher(items, value)):
        return None
    find = compiled(index)
    return remove if method.name == "remove" else find
