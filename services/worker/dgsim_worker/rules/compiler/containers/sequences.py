"""Lists and tuples: storing into them, and adding them up."""

import operator
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler.containers.keyed import exactly
from dgsim_worker.rules.compiler.containers.meanings import meaning
from dgsim_worker.rules.compiler.containers.stand_ins import unliteral
from dgsim_worker.rules.compiler.containers.widening import holds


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
