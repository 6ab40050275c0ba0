"""A set's table, with each item in the slot where CPython would put it, so that it is gone through in the same order.

The memory is that of numba's set, so numba may count it, go through it and free it. numba must never search it or add
to it, as it would try other slots.
"""

from typing import Any

from numba.core import cgutils, imputils, types
from numba.cpython.setobj import DELETED, EMPTY, FALLBACK, SetInstance
from numba.extending import intrinsic

from dgsim_worker.rules.compiler.containers.meanings import compiled

SMALLEST = 8
_RUN = 10
"""How many slots in a row are tried before a jump."""
_FILL, _USED, _MASK, _FINGER = range(4)
"""The words that a table begins with: slots ever taken, items, slots less one, and where `pop` looks first."""


def _on_table(signature: Any, act: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = act(context, builder, SetInstance(context, builder, signature.args[0], values[0]), *values[1:])
        if signature.return_type == types.none:
            return context.get_dummy_value()
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, result)

    return signature, write


def _address(builder: Any, table: Any, place: Any) -> Any:
    return builder.gep(builder.bitcast(table.payload.ptr, cgutils.intp_t.as_pointer()), [place])


@intrinsic
def _word(_: Any, items: Any, place: Any) -> Any:
    return _on_table(types.intp(items, types.intp), lambda _, code, table, at: code.load(_address(code, table, at)))


@intrinsic
def _set_word(_: Any, items: Any, place: Any, value: Any) -> Any:
    signature = types.none(items, types.intp, types.intp)
    return _on_table(signature, lambda _, code, table, at, value: code.store(value, _address(code, table, at)))


@intrinsic
def _mark(_: Any, items: Any, slot: Any) -> Any:
    """`EMPTY`, `DELETED`, or the item's hash, with `FALLBACK` for a hash that is one of those."""
    return _on_table(types.intp(items, types.intp), lambda _, __, table, slot: table.payload.get_entry(slot).hash)


@intrinsic
def _item(_: Any, items: Any, slot: Any) -> Any:
    return _on_table(items.dtype(items, types.intp), lambda _, __, table, slot: table.payload.get_entry(slot).key)


@intrinsic
def _put(_: Any, items: Any, slot: Any, item: Any, code: Any) -> Any:
    def put(context: Any, builder: Any, table: Any, slot: Any, item: Any, code: Any) -> None:
        mark = builder.select(builder.icmp_signed("==", code, code.type(DELETED)), code.type(FALLBACK), code)
        table._add_entry(table.payload, table.payload.get_entry(slot), item, mark, do_resize=False)

    return _on_table(types.none(items, types.intp, items.dtype, types.intp), put)


@intrinsic
def _drop(_: Any, items: Any, slot: Any) -> Any:
    def drop(context: Any, builder: Any, table: Any, slot: Any) -> None:
        table._remove_entry(table.payload, table.payload.get_entry(slot), do_resize=False)

    return _on_table(types.none(items, types.intp), drop)


@intrinsic
def blank(_: Any, items: Any, size: Any) -> Any:
    """Gives the set an empty table of that many slots."""

    def replace(context: Any, builder: Any, table: Any, size: Any) -> None:
        finger = table.payload.finger
        table._replace_payload(size)
        table.payload.finger = finger

    return _on_table(types.none(items, types.intp), replace)


@intrinsic
def new_like(_: Any, items: Any) -> Any:
    """An empty set of the same type. Only its type is taken from the argument."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = SetInstance.allocate(context, builder, items)
        table.payload.mask = cgutils.intp_t(SMALLEST - 1)  # numba's smallest is larger
        return imputils.impl_ret_new_ref(context, builder, items, table.value)

    return items(items), write


@intrinsic
def _as_item(_: Any, items: Any, item: Any) -> Any:
    return _on_table(items.dtype(items, items.dtype), lambda _, __, ___, item: item)


@compiled
def _find(items: Any, item: Any, code: int) -> int:
    """The item's slot. If it has none, `~slot` for where it would go: the last vacated slot on the way, if any."""
    mask, wanted = _word(items, _MASK), FALLBACK if code == DELETED else code
    first, rest, vacated = code & mask, code, -1
    while True:
        for slot in range(first, first + (_RUN if first + _RUN <= mask + 1 else 1)):
            mark = _mark(items, slot)
            if mark == EMPTY:
                return ~(slot if vacated < 0 else vacated)
            if mark == DELETED:
                vacated = slot
            elif mark == wanted and _item(items, slot) == item:
                return slot
        rest = (rest >> 5) & (2**59 - 1)
        first = (5 * first + 1 + rest) & mask


@compiled
def has(items: Any, item: Any) -> bool:
    return _find(items, item, hash(item)) >= 0


@compiled
def place(items: Any, slot: int, item: Any) -> None:
    _put(items, slot, item, hash(item))


@compiled
def _resize(items: Any, beyond: int) -> None:
    size = SMALLEST
    while size <= beyond:
        size *= 2
    kept = list(items)
    blank(items, size)
    for item in kept:
        code = hash(item)
        _put(items, ~_find(items, item, code), item, code)


@compiled
def _refit(items: Any) -> None:
    _resize(items, len(items) * (2 if len(items) > 50_000 else 4))


@compiled
def add(items: Any, item: Any) -> None:
    code, fill = hash(item), _word(items, _FILL)
    slot = _find(items, item, code)
    if slot < 0:
        _put(items, ~slot, item, code)
        if _word(items, _FILL) > fill and 5 * (fill + 1) >= 3 * _word(items, _MASK):
            _refit(items)


@compiled
def discard(items: Any, item: Any) -> bool:
    slot = _find(items, item, hash(item))
    if slot >= 0:
        _drop(items, slot)
    return slot >= 0


@compiled
def pop(items: Any) -> Any:
    if not len(items):
        raise KeyError("pop from an empty set")
    slot = _word(items, _FINGER) & _word(items, _MASK)
    while DELETED <= _mark(items, slot) <= EMPTY:
        slot = (slot + 1) & _word(items, _MASK)
    item = _item(items, slot)
    _drop(items, slot)
    _set_word(items, _FINGER, slot + 1)
    return item


@compiled
def make_room(items: Any, count: int) -> None:
    if 5 * (_word(items, _FILL) + count) >= 3 * _word(items, _MASK):
        _resize(items, 2 * (len(items) + count))


@compiled
def tidy(items: Any) -> None:
    """After many removals at once."""
    if _word(items, _FILL) - len(items) > _word(items, _MASK) // 4:
        _refit(items)


@compiled
def take_table(items: Any, others: Any) -> None:
    """Of a set from which nothing was removed."""
    blank(items, _word(others, _MASK) + 1)
    for slot in range(_word(others, _MASK) + 1):
        if _mark(others, slot) != EMPTY:
            place(items, slot, _as_item(items, _item(others, slot)))


@compiled
def merge(items: Any, others: Any) -> None:
    """Of another set than `items`."""
    if not len(others):
        return
    make_room(items, len(others))
    is_alike = _word(items, _MASK) == _word(others, _MASK) and _word(others, _FILL) == len(others)
    if is_alike and not _word(items, _FILL):
        take_table(items, others)
    else:
        for item in others:
            add(items, _as_item(items, item))
