"""Compares lists, tuples and dicts item by item, as Python does.

Python takes an item to equal itself without asking, even a NaN. Compiled code can't tell whether two NaNs are one
object, so it stops where that would decide the answer.
"""

import operator
from typing import Any

from numba.core import types

from dgsim_worker.rules.compiler.containers import stand_ins
from dgsim_worker.rules.compiler.containers.array_marks import same_array
from dgsim_worker.rules.compiler.containers.keyed import fits
from dgsim_worker.rules.compiler.containers.meanings import chosen, compiled, meaning
from dgsim_worker.rules.compiler.containers.widening import cast
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.stops import stop

NO, YES, UNSURE = range(3)
"""`UNSURE` is `YES` if each pair of NaNs that was met is one object."""
_INEXACT = types.Float | types.Complex


def needs_care(kind: Any) -> bool:
    """Whether it is or holds something that numba compares wrongly as an item."""
    kind = present(kind)
    if isinstance(kind, types.BaseTuple):
        return any(map(needs_care, kind))
    if isinstance(kind, types.List):
        return needs_care(kind.dtype)
    return isinstance(kind, _INEXACT | types.Set | types.DictType | types.Array)


def holds_sets(kind: Any) -> bool:
    kind = present(kind)
    parts = kind if isinstance(kind, types.BaseTuple) else [kind.dtype] if isinstance(kind, types.List) else []
    return isinstance(kind, types.Set) or any(map(holds_sets, parts))


@compiled
def decided(answer: int) -> bool:
    if answer == UNSURE:
        stop(
            "Compiled code can't tell whether two NaNs are the same one. Write math.isnan(...) to test for them first."
        )
    return answer == YES


@compiled
def _both(first: int, second: int) -> int:
    return NO if first == NO or second == NO else max(first, second)


def _are(wanted: Any, a: Any, b: Any) -> bool:
    """A constant list is held as a tuple."""
    is_alike = isinstance(a, stand_ins.Listed) == isinstance(b, stand_ins.Listed)
    return isinstance(a, wanted) and isinstance(b, wanted) and is_alike and a.is_precise() and b.is_precise()


def _as_chosen(compare: Any, a: Any, b: Any) -> Any:
    inner = compiled(chosen(compare, (a, b), {}) or (lambda a, b: compare(a, b)))
    return compiled(lambda a, b: YES if inner(a, b) else NO)


def likeness(a: Any, b: Any) -> Any:
    """What says whether two items of these types count as the same."""
    a, b = stand_ins.unliteral(a), stand_ins.unliteral(b)
    if isinstance(a, types.Optional) or isinstance(b, types.Optional):
        return _of_optionals(present(a), present(b))
    if _are(_INEXACT, a, b):
        return compiled(lambda a, b: YES if a == b else UNSURE if a != a and b != b else NO)
    if _are(types.BaseTuple, a, b):
        return _of_tuples(a, b, 0) if len(a) == len(b) else compiled(lambda a, b: NO)
    if _are(types.List, a, b):
        return _of_lists(likeness(a.dtype, b.dtype))
    if _are(types.DictType, a, b):
        return _of_dicts(b.key_type, likeness(a.value_type, b.value_type))
    if type(a) is type(b) is types.Array:
        equal, same = _as_chosen(operator.eq, a, b), same_array(a, b)
        return compiled(lambda a, b: YES if same(a, b) else equal(a, b))
    return _as_chosen(operator.eq, a, b)


def _of_optionals(left: Any, right: Any) -> Any:
    if types.none in (left, right):
        return compiled(lambda a, b: YES if a is None and b is None else NO)
    inner = likeness(left, right)

    def like(a: Any, b: Any) -> int:
        if a is None or b is None:
            return YES if a is None and b is None else NO
        return inner(cast(a, left), cast(b, right))

    return compiled(like)


def _of_tuples(left: Any, right: Any, place: int) -> Any:
    if place == len(left):
        return compiled(lambda a, b: YES)
    item, rest = likeness(left[place], right[place]), _of_tuples(left, right, place + 1)

    def like(a: Any, b: Any) -> int:
        first = item(a[place], b[place])
        return NO if first == NO else _both(first, rest(a, b))

    is_even = isinstance(left, types.UniTuple | types.NamedUniTuple) and isinstance(right, type(left))
    return _of_rows(item) if is_even else compiled(like)


def _of_rows(item: Any) -> Any:
    def like(a: Any, b: Any) -> int:
        answer = YES if len(a) == len(b) else NO
        for place in range(len(a)):
            if answer == NO:
                break
            answer = _both(answer, item(a[place], b[place]))
        return answer

    return compiled(like)


def _of_lists(item: Any) -> Any:
    rows = _of_rows(item)
    return compiled(lambda a, b: YES if a is b else rows(a, b))


def _of_dicts(kind: Any, item: Any) -> Any:
    def like(a: Any, b: Any) -> int:
        answer = YES if len(a) == len(b) else NO
        for key, value in a.items():
            if answer == NO or not (fits(key, kind) and cast(key, kind) in b):
                return NO
            answer = _both(answer, item(value, b[cast(key, kind)]))
        return answer

    return compiled(like)


def _ordering(compare: Any, a: Any, b: Any) -> Any:
    a, b = stand_ins.unliteral(a), stand_ins.unliteral(b)
    if _are(types.BaseTuple, a, b):
        return _order_of_tuples(compare, a, b, 0)
    if not _are(types.List, a, b):
        return _as_chosen(compare, a, b)
    like, item = likeness(a.dtype, b.dtype), _ordering(compare, a.dtype, b.dtype)

    def order(a: Any, b: Any) -> int:
        so_far = YES
        for place in range(0 if a is b else min(len(a), len(b))):
            found = like(a[place], b[place])
            if found == NO:
                return _both(so_far, item(a[place], b[place]))
            so_far = max(so_far, found)
        return so_far if compare(len(a), len(b)) else NO

    return compiled(order)


def _order_of_tuples(compare: Any, left: Any, right: Any, place: int) -> Any:
    if place == min(len(left), len(right)):
        answer = YES if compare(len(left), len(right)) else NO
        return compiled(lambda a, b: answer)
    like, item = likeness(left[place], right[place]), _ordering(compare, left[place], right[place])
    rest = _order_of_tuples(compare, left, right, place + 1)

    def order(a: Any, b: Any) -> int:
        found = like(a[place], b[place])
        return item(a[place], b[place]) if found == NO else _both(found, rest(a, b))

    return compiled(order)


def comparer(compare: Any, a: Any, b: Any) -> Any:
    """The operator as our own compiled functions must apply it."""
    return compiled(chosen(compare, (a, b), {}) or (lambda a, b: compare(a, b)))


def _is_ours(a: Any, b: Any) -> bool:
    """numba takes items of a list of which neither is less for equal."""
    is_tuple = _are(types.BaseTuple, a, b) and needs_care(a) and needs_care(b)
    return is_tuple or _are(types.List, a, b) or _are(types.DictType, a, b)


@meaning(operator.eq, operator.ne)
def _equal(compare: Any, a: Any, b: Any) -> Any:
    if not _is_ours(present(a), present(b)):
        return None
    like, wanted = likeness(a, b), compare is operator.eq
    return lambda a, b: decided(like(a, b)) == wanted


@meaning(operator.lt, operator.le, operator.gt, operator.ge)
def _order(compare: Any, a: Any, b: Any) -> Any:
    if not _is_ours(a, b) or isinstance(a, types.DictType):
        return None
    order = _ordering(compare, a, b)
    return lambda a, b: decided(order(a, b))
