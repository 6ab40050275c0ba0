"""`heapq`, for items that numba would compare wrongly. The steps are Python's, and so the list's order is too."""

import heapq
import operator
from typing import Any

import numpy as np
from numba.core import types

from dgsim_worker.rules.compiler.containers.comparisons import comparer, needs_care
from dgsim_worker.rules.compiler.containers.keyed import exactly
from dgsim_worker.rules.compiler.containers.meanings import compiled, meaning


def _sifters(precedes: Any) -> tuple[Any, Any]:
    def lift(heap: Any, place: int, top: int) -> None:
        item = heap[place]
        while place > top and precedes(item, heap[(place - 1) // 2]):
            heap[place] = heap[(place - 1) // 2]
            place = (place - 1) // 2
        heap[place] = item

    def sink(heap: Any, top: int) -> None:
        """All the way down along the lesser children, and then back up."""
        item, place = heap[top], top
        while 2 * place + 1 < len(heap):
            child = 2 * place + 1
            child += child + 1 < len(heap) and not precedes(heap[child], heap[child + 1])
            heap[place] = heap[child]
            place = child
        heap[place] = item
        lifted(heap, place, top)

    lifted = compiled(lift)
    return lifted, compiled(sink)


@meaning(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop)
def _on_heap(operation: Any, heap: Any, item: Any = None, /) -> Any:
    if not (isinstance(heap, types.List) and needs_care(heap.dtype)):
        is_pushpop = operation is heapq.heappushpop  # numba reads the top of an empty heap
        return (lambda heap, item: heapq.heappushpop(heap, item) if len(heap) else item) if is_pushpop else None
    kind, precedes = heap.dtype, comparer(operator.lt, heap.dtype, heap.dtype)
    lift, sink = _sifters(precedes)

    def heappush(heap: Any, item: Any) -> None:
        heap.append(exactly(item, kind))
        lift(heap, len(heap) - 1, np.intp(0))

    def heapreplace(heap: Any, item: Any) -> Any:
        top, heap[0] = heap[0], exactly(item, kind)
        sink(heap, np.intp(0))
        return top

    def heappop(heap: Any) -> Any:
        last = heap.pop()
        return replace(heap, last) if len(heap) else last

    def heappushpop(heap: Any, item: Any) -> Any:
        new = exactly(item, kind)
        return replace(heap, new) if len(heap) and precedes(heap[0], new) else new

    def heapify(heap: Any) -> None:
        for top in range(len(heap) // 2 - 1, -1, -1):
            sink(heap, top)

    replace = compiled(heapreplace)
    functions = {"heappush": heappush, "heappop": heappop, "heappushpop": heappushpop, "heapify": heapify}
    return functions.get(operation.__name__, replace)
