"""What compiled code notes on an array: which view it is, and whether numpy might have given it another type.

The notes go wherever the array does, in numba's word for its Python object. They are odd, and no address is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import boxing, cgutils, pythonapi, types
from numba.extending import intrinsic

from dgsim_worker.rules.compiler.containers.meanings import compiled
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.stops import stop

_NOTED, _DOUBTED, CONSTANT, OF_A_HELPER, _OF_BOOLS = 1, 2, 4, 8, 16
"""A helper gives its views the same names in each call."""
NAME_SHIFT = 5
_TURN_SHIFT = 37
"""A name is 32 bits for the step that made the view, and above them a count of the views that were made before."""
_WORD = cgutils.intp_t


def holds_arrays(kind: Any) -> bool:
    kind = present(kind)
    return any(map(holds_arrays, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Array)


def _notes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Those of all the arrays in a tuple, together."""
    if isinstance(kind, types.Optional):
        parts = context.make_helper(builder, kind, value)
        return builder.select(parts.valid, _notes(context, builder, kind.type, parts.data), _WORD(0))
    if isinstance(kind, types.Array):
        word = builder.ptrtoint(context.make_array(kind)(context, builder, value).parent, _WORD)
        return builder.select(builder.trunc(word, cgutils.bool_t), word, _WORD(0))
    word = _WORD(0)
    for part in zip(kind, cgutils.unpack_tuple(builder, value), strict=True) if holds_arrays(kind) else ():
        word = builder.or_(word, _notes(context, builder, *part))
    return word


def _changed(
    context: Any, builder: Any, kind: Any, value: Any, change: Callable[[Any, int], Any], place: int = 0
) -> Any:
    """`change` takes an array's notes, and a number for its place among tuples."""
    if isinstance(kind, types.Optional):
        parts = context.make_helper(builder, kind, value)
        parts.data = _changed(context, builder, kind.type, parts.data, change, place)
        return parts._getvalue()
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.parent = builder.inttoptr(change(_notes(context, builder, kind, value), place), array.parent.type)
        return array._getvalue()
    for at, inner in enumerate(kind if holds_arrays(kind) else ()):
        part = _changed(context, builder, inner, builder.extract_value(value, at), change, 1021 * place + at + 1)
        value = builder.insert_value(value, part, at)
    return value


@intrinsic
def notes(_: Any, value: Any) -> Any:
    return types.intp(value), lambda context, builder, signature, values: _notes(context, builder, value, values[0])


@intrinsic
def named(_: Any, value: Any, name: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not (counter := getattr(builder.function, "views_made", None)):
            counter = builder.function.views_made = _counter(builder)
        builder.store(turn := builder.add(builder.load(counter), _WORD(1 << _TURN_SHIFT)), counter)
        is_constant = cgutils.is_not_null(builder, builder.and_(values[1], _WORD(CONSTANT)))
        name = builder.or_(values[1], builder.select(is_constant, _WORD(0), turn))

        def change(old: Any, place: int) -> Any:
            return builder.or_(
                builder.and_(old, _WORD(_DOUBTED)), builder.xor(name, _WORD(_NOTED | place << NAME_SHIFT))
            )

        context.nrt.incref(builder, value, values[0])
        return _changed(context, builder, value, values[0], change)

    return value(value, types.intp), write


def _counter(builder: Any) -> Any:
    with builder.goto_entry_block():
        builder.store(_WORD(0), counter := builder.alloca(_WORD))
    return counter


def is_doubted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return cgutils.is_not_null(builder, builder.and_(_notes(context, builder, kind, value), _WORD(_DOUBTED)))


def doubted(context: Any, builder: Any, kind: Any, value: Any, flag: Any) -> Any:
    def change(old: Any, _: int) -> Any:
        return builder.select(flag, builder.or_(old, _WORD(_NOTED | _DOUBTED)), old)

    return _changed(context, builder, kind, value, change)


def is_of_bools(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Only from a helper's `return` to its caller."""
    return cgutils.is_not_null(builder, builder.and_(_notes(context, builder, kind, value), _WORD(_OF_BOOLS)))


def of_bools(context: Any, builder: Any, kind: Any, value: Any, flag: Any) -> Any:
    def change(old: Any, _: int) -> Any:
        return builder.select(flag, builder.or_(old, _WORD(_NOTED | _OF_BOOLS)), builder.and_(old, _WORD(~_OF_BOOLS)))

    return _changed(context, builder, kind, value, change)


def _box(kind: Any, value: Any, c: Any) -> Any:
    """`print` would take the notes for an address."""
    array = c.context.make_array(kind)(c.context, c.builder, value)
    is_noted = cgutils.is_not_null(c.builder, _notes(c.context, c.builder, kind, value))
    array.parent = c.builder.select(is_noted, array.parent.type(None), array.parent)
    return boxing.box_array(kind, array._getvalue(), c)


pythonapi._boxers.functions[types.Array] = _box


def same_array(left: Any, right: Any) -> Any:
    """`a is b`. numba asks only whether both lie in the same memory, and gives each use of a constant a copy."""

    def same(a: Any, b: Any) -> bool:
        mine, theirs = notes(a) & ~(_NOTED | _DOUBTED), notes(b) & ~(_NOTED | _DOUBTED)
        if a.shape != b.shape:
            return False
        if mine & theirs & CONSTANT:
            if mine != theirs and not np.any((a != b) & (a == a)):
                stop("Compiled code can't tell whether two equal constants are one array. Write a flag for that.")
            return mine == theirs
        is_same = mine == theirs and a.strides == b.strides and a.ctypes.data == b.ctypes.data
        if is_same and mine & OF_A_HELPER:
            stop("Compiled code can't tell two views from a helper apart. Write a comparison of their places.")
        return is_same

    return compiled(same if (left.dtype, left.ndim) == (right.dtype, right.ndim) else lambda a, b: False)
