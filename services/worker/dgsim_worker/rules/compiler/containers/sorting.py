"""`sorted`, `min` and `max`, with Python's ties and its comparison of items."""

import heapq
import operator
from typing import Any

import numpy as np
from numba.core import types
from numba.core.registry import cpu_target

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler import generators
from dgsim_worker.rules.compiler.containers.comparisons import comparer, holds_sets, needs_care
from dgsim_worker.rules.compiler.containers.meanings import Method, compiled, is_absent, meaning
from dgsim_worker.rules.compiler.containers.stand_ins import unliteral
from dgsim_worker.rules.compiler.containers.widening import cast, joined
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.python_meanings import min_or_max
from dgsim_worker.rules.compiler.stops import stop

_INSERTED = 8
"""The length of the runs that are sorted by insertion."""
_ONE_RUN = 64
"""Python sorts fewer items than this with no merging."""


def _is_compound(kind: Any) -> bool:
    return needs_care(kind) and isinstance(kind, types.BaseTuple | types.List | types.Set)


def _key_type(items: Any, key: Any) -> Any:
    item = unliteral(items).iterator_type.yield_type
    found = None if is_absent(key) else cpu_target.typing_context.resolve_function_type(key, (item,), {})
    return found.return_type if found else item


@meaning(min, max)
def _extreme(choose: Any, *given: Any, **keywords: Any) -> Any:
    """Python keeps the first of two unless the second beats it, and nothing beats a NaN."""

    def extreme(items: Any) -> Any:
        iterator = iter(items)
        for best in iterator:
            for item in iterator:
                if beats(item, best):
                    best = item
            return best
        raise ValueError("min() or max() was given an empty sequence.")

    items = unliteral(given[0] if len(given) == 1 else types.Tuple(given))
    if keywords or not isinstance(items, types.IterableType) or (len(given) > 1 and not _is_compound(items.dtype)):
        return None
    kind = _key_type(items, None)
    beats = comparer(operator.lt if choose is min else operator.gt, kind, kind)
    of_one = compiled(extreme)
    return of_one if len(given) == 1 else lambda *items: of_one(items)


@meaning(min_or_max)
def _extreme_by_key(_: Any, choices: Any, key: Any, greatest: Any) -> Any:
    """That function indexes what it is given, and compares as numba does."""

    def extreme(choices: Any, key: Any, greatest: bool) -> Any:
        items = list(choices)
        best, record = items[0], key(items[0])
        for item in items[1:]:
            score = key(item)
            if precedes(record, score) if greatest else precedes(score, record):
                best, record = item, score
        return best

    if isinstance(unliteral(choices), types.IterableType) and _is_compound(kind := _key_type(choices, key)):
        precedes = comparer(operator.lt, kind, kind)
        return extreme
    if isinstance(choices, types.DictType | types.Set | types.SimpleIterableType | types.IteratorType):
        return lambda choices, key, greatest: min_or_max(list(choices), key, greatest)
    return None


@meaning(generators.lower, generators.higher)
def _extreme_so_far(step: Any, best: Any, value: Any) -> Any:
    if not _is_compound(kind := value if best == types.none else joined(present(best), value)):
        return None
    beats = comparer(operator.lt if step is generators.lower else operator.gt, kind, kind)

    def keep(best: Any, value: Any) -> Any:
        if best is None:
            return cast(value, kind)
        return cast(value, kind) if beats(cast(value, kind), cast(best, kind)) else cast(best, kind)

    return keep


@meaning(heapq.nsmallest, heapq.nlargest)
def _first_few(choose: Any, n: Any, iterable: Any) -> Any:
    if isinstance(unliteral(iterable), types.IterableType) and holds_sets(_key_type(iterable, None)):
        raise InputError(f"Compiled code has no `{choose.__name__}` of sets. Write sorted(...)[:n].")
    in_order, reverse = _sort(sorted, iterable), choose is heapq.nlargest
    return in_order and (lambda n, iterable: in_order(iterable, None, reverse)[: max(n, 0)])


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


def _partial_sorter(precedes: Any) -> Any:
    def partial_order(keys: Any) -> Any:
        """Of two sets neither may come first, so these are Python's very steps: a run, and then binary insertion."""
        count, run, order = len(keys), 2, np.arange(len(keys))
        if count >= _ONE_RUN:
            stop("Compiled code sorts at most 63 sets by inclusion. Write a key, such as key=len.")
        falls = count > 1 and precedes(keys[1], keys[0])
        while run < count and precedes(keys[run], keys[run - 1]) == falls:
            run += 1
        if falls:
            order[:run] = np.arange(run)[::-1]
        for place in range(run, count):
            low, high = 0, place
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if precedes(keys[place], keys[order[middle]]) else (middle + 1, high)
            for to in range(place, low, -1):
                order[to] = order[to - 1]
            order[low] = place
        return order

    return compiled(partial_order)


def _sorter(kind: Any) -> Any:
    def total_order(keys: Any) -> Any:
        for each in keys:
            if each != each and len(keys) > 1:
                stop("NaN has no place in an order. Leave it out, or pass compiled=False.")
        return order_of(keys)

    if holds_sets(kind):
        return _partial_sorter(comparer(operator.lt, kind, kind))
    order_of = stable_sorter(operator.lt)
    return compiled(total_order)


@meaning(sorted, Method(types.List, "sort"))
def _sort(operation: Any, items: Any, /, *, key: Any = None, reverse: Any = None) -> Any:
    if not isinstance(unliteral(items), types.IterableType) or not items.is_precise():
        return None
    keys_of = compiled((lambda items, key: items) if is_absent(key) else lambda items, key: [key(i) for i in items])
    order_of = _sorter(_key_type(items, key))

    def in_order(items: Any, key: Any = None, reverse: Any = False) -> Any:
        listed = list(items)
        if reverse:
            listed.reverse()
        order = order_of(keys_of(listed, key))
        return [listed[order[-1 - place if reverse else place]] for place in range(len(listed))]

    def in_place(items: Any, key: Any = None, reverse: Any = False) -> None:
        for place, item in enumerate(sort(items, key, reverse)):
            items[place] = item

    sort = compiled(in_order)
    return sort if operation is sorted else in_place
