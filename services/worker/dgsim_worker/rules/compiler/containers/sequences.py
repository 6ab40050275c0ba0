"""Lists and tuples: storing, searching, comparing and sorting, and the builtins that go through them."""

import heapq
import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.keyed import exactly
from dgsim_worker.rules.compiler.containers.meanings import Check, Method, compiled, is_absent, meaning
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter, unliteral
from dgsim_worker.rules.compiler.containers.widening import holds
from dgsim_worker.rules.compiler.python_meanings import min_or_max
from dgsim_worker.rules.compiler.stops import stop

_INSERTED = 8
"""The length of the runs that are sorted by insertion."""


@meaning(operator.setitem)
def _store(_: Any, items: Any, index: Any, value: Any) -> Any:
    if not (isinstance(items, types.List) and items.is_precise()):
        return None
    kind = items.dtype

    def store(items: Any, index: Any, value: Any) -> None:
        items[index] = exactly(value, kind)

    def splice(items: Any, index: Any, value: Any) -> None:
        """numba's own misreads a list that is put into itself, and frees items that it has only moved."""
        new, (start, stop, step) = [exactly(item, kind) for item in value], index.indices(len(items))
        if step == 1:
            new.extend(items[max(start, stop) :])
            while len(items) > start:
                items.pop()
            items.extend(new)
        elif len(new) != len(range(start, stop, step)):
            raise ValueError("attempt to assign a sequence to an extended slice of another size")
        else:
            for place, item in enumerate(new):
                items[start + place * step] = item

    if isinstance(index, types.SliceType):
        return splice
    return None if holds(kind, value) else store


@meaning(operator.delitem)
def _delete(_: Any, items: Any, index: Any) -> Any:
    def delete(items: Any, index: Any) -> None:
        start, stop, step = index.indices(len(items))
        count = len(range(start, stop, step))
        for place in range(count):
            items.pop(start + step * (place if step < 0 else count - 1 - place))

    return delete if isinstance(items, types.List) and getattr(index, "has_step", False) else None


@meaning(operator.iadd)
def _extend(_: Any, items: Any, more: Any) -> Any:
    if not (isinstance(items, types.List) and items.is_precise() and isinstance(unliteral(more), types.IterableType)):
        return None
    kind = items.dtype

    def extend(items: Any, more: Any) -> Any:
        items.extend([exactly(item, kind) for item in more])
        return items

    return None if isinstance(more, types.List) and holds(kind, more.dtype) else extend


@compiled
def _check_sought(items: Any, value: Any) -> None:
    """Python finds a NaN only if it is the very same object, which compiled code can't know."""
    if value != value:
        for item in items:
            if item != item:
                stop("Compiled code can't look for a NaN. Write math.isnan(...), or pass compiled=False.")


def _may_be_nan(kind: Any) -> bool:
    return any(map(_may_be_nan, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Float)


@meaning(operator.contains)
def _contains(_: Any, items: Any, value: Any) -> Any:
    """numba casts the value to the type of the items."""

    def in_range(items: Any, value: Any) -> Any:
        return abs(value) < 2.0**63 and value == int(value) and int(value) in items

    def contains(items: Any, value: Any) -> bool:
        for item in items:
            if item == value:
                return True
        check(items, value)
        return False

    if isinstance(items, types.RangeType) and isinstance(value, types.Float):
        return in_range
    if not isinstance(items := unliteral(items), types.List | types.UniTuple | types.NamedUniTuple):
        return None
    is_unsure = _may_be_nan(items.dtype) and _may_be_nan(value)
    check = _check_sought if is_unsure else compiled(lambda items, value: None)
    return contains if is_unsure or items.dtype != unliteral(value) else None


@meaning(*(Method(types.List, name) for name in ("count", "index", "remove")), Method(types.BaseTuple, "index"))
def _search(_: Any, items: Any, value: Any, /, *__: Any) -> Any:
    is_unsure = _may_be_nan(getattr(items, "dtype", None)) and _may_be_nan(value)
    return Check(lambda items, value, *_: _check_sought(items, value)) if is_unsure else None


@meaning(operator.lt, operator.le, operator.gt, operator.ge)
def _order(compare: Any, a: Any, b: Any) -> Any:
    """numba takes items of which neither is less for equal, and one may be NaN."""

    def order(a: Any, b: Any) -> Any:
        for place in range(min(len(a), len(b))):
            if a[place] != b[place]:
                return compare(a[place], b[place])
        return compare(len(a), len(b))

    return order if isinstance(a, types.List) and isinstance(b, types.List) else None


@meaning(min, max)
def _extreme(choose: Any, *given: Any, **keywords: Any) -> Any:
    """Python keeps the first of two unless the second beats it, and nothing beats a NaN."""
    beats = operator.lt if choose is min else operator.gt

    def extreme(items: Any) -> Any:
        iterator = iter(items)
        for best in iterator:
            for item in iterator:
                if beats(item, best):
                    best = item
            return best
        raise ValueError("min() or max() was given an empty sequence.")

    return extreme if len(given) == 1 and not keywords and isinstance(unliteral(given[0]), types.IterableType) else None


@meaning(min_or_max)
def _extreme_by_key(_: Any, choices: Any, key: Any, greatest: Any) -> Any:
    """That function indexes what it is given."""
    if isinstance(choices, types.DictType | types.Set | types.SimpleIterableType | types.IteratorType):
        return lambda choices, key, greatest: min_or_max(list(choices), key, greatest)
    return None


@meaning(heapq.heappushpop)
def _push_and_pop(_: Any, heap: Any, item: Any) -> Any:
    return lambda heap, item: heapq.heappushpop(heap, item) if len(heap) else item


@meaning(heapq.nsmallest, heapq.nlargest)
def _first_few(choose: Any, n: Any, iterable: Any) -> Any:
    in_order, reverse = _sort(sorted, iterable), choose is heapq.nlargest
    return in_order and (lambda n, iterable: in_order(iterable, None, reverse)[: max(n, 0)])


@meaning(sum)
def _sum(_: Any, items: Any, start: Any = None) -> Any:
    """A Python number gives way to a narrow one of numpy's, and the total then wraps or rounds as that does."""
    if isinstance(items, types.DictValuesIterableType | types.Set):
        return lambda items, start=0: sum(list(items), start)
    if not isinstance(items, types.Array) or isinstance(items, Parameter):
        return None
    if (kind := items.dtype) in (types.boolean, types.int64, types.float64):
        return None
    if start is not None or items.ndim != 1:
        raise InputError(f"Compiled code can't sum() an array of {kind} in this way. Write array.sum().")

    def add_up(items: Any) -> Any:
        total = kind(0)
        for item in items:
            total = kind(total + item)
        return total

    return add_up


def stable_sorter(precedes: Any) -> Any:
    def stable_order(keys: Any) -> Any:
        """The places of the keys in order, by merging. Equal keys stay as they were."""
        count = len(keys)
        order = np.arange(count)
        for place in range(count):
            to = place
            while to % _INSERTED and precedes(keys[place], keys[order[to - 1]]):
                order[to] = order[to - 1]
                to -= 1
            order[to] = place
        merged, width = order.copy() if count > _INSERTED else order, _INSERTED
        while width < count:
            for first in range(0, count, 2 * width):
                middle, last = min(first + width, count), min(first + 2 * width, count)
                left, right = first, middle
                for to in range(first, last):
                    if left == middle or (right < last and precedes(keys[order[right]], keys[order[left]])):
                        merged[to], right = order[right], right + 1
                    else:
                        merged[to], left = order[left], left + 1
            order, merged, width = merged, order, 2 * width
        return order

    return compiled(stable_order)


_order_of = stable_sorter(operator.lt)


@meaning(sorted, Method(types.List, "sort"))
def _sort(operation: Any, items: Any, /, *, key: Any = None, reverse: Any = None) -> Any:
    if not isinstance(unliteral(items), types.IterableType) or not items.is_precise():
        return None
    keys_of = compiled((lambda items, key: items) if is_absent(key) else lambda items, key: [key(i) for i in items])

    def in_order(items: Any, key: Any = None, reverse: Any = False) -> Any:
        listed = list(items)
        if reverse:
            listed.reverse()
        keys = keys_of(listed, key)
        for each in keys:
            if each != each and len(keys) > 1:
                stop("NaN has no place in an order. Leave it out, or pass compiled=False.")
        order = _order_of(keys)
        return [listed[order[-1 - place if reverse else place]] for place in range(len(listed))]

    def in_place(items: Any, key: Any = None, reverse: Any = False) -> None:
        for place, item in enumerate(sort(items, key, reverse)):
            items[place] = item

    sort = compiled(in_order)
    return sort if operation is sorted else in_place
