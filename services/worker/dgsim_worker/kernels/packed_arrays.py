"""Hands a kernel many arrays as one address, and lets threads share words safely.

A record is a NamedTuple whose members are all one word: a number, or the address of an array's first element. Nothing
checks an index into such an array, so a kernel checks what it is given before it uses it.
"""

import functools
from typing import Annotated, Any, get_type_hints

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

Floats = Annotated[Any, np.float64]
Singles = Annotated[Any, np.float32]
Longs = Annotated[Any, np.int64]
Ints = Annotated[Any, np.int32]
Shorts = Annotated[Any, np.uint16]
Bytes = Annotated[Any, np.uint8]

widened: Any = np.int64
"""For an element of a narrow array, since numba would compile a kernel again for each width of its arguments."""

_STACK_WORDS = 128


class Packed:
    """A record in memory. It keeps its arrays alive, and must itself outlive every use of `address`."""

    def __init__(self, record: Any) -> None:
        self._held, self._words = list[object](), np.zeros(len(record), np.int64)
        for word, (kind, value) in enumerate(zip(_members(record.__class__), record, strict=True)):
            if isinstance(kind, types.CPointer):
                self._held.append(array := np.ascontiguousarray(value, kind.dtype.name))
                self._words[word] = array.ctypes.data
            elif isinstance(value, Packed):
                self._held.append(value)
                self._words[word] = value.address
            else:
                self._words.view(kind.name)[word] = value
        self.address: int = self._words.ctypes.data


@functools.cache
def _members(record: type) -> list[Any]:
    return [
        types.CPointer(getattr(types, hint.__metadata__[0].__name__))
        if hasattr(hint, "__metadata__")
        else (types.float64 if hint is float else types.int64)
        for hint in get_type_hints(record, include_extras=True).values()
    ]


def reader(record: type) -> Any:
    """A compiled function that gives the record at an address. LLVM drops the loads of members that go unused."""
    kind = types.BaseTuple.from_types(_members(record), record)

    def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], context.get_value_type(kind).as_pointer()))

    return intrinsic(lambda _, address: (kind(types.int64), write))


@intrinsic
def new_stack(_: Any) -> Any:
    """Words on the machine's stack, enough to walk any binary tree that fits in memory."""
    return types.CPointer(types.int64)(), lambda context, builder, *_: cgutils.alloca_once(
        builder, context.get_value_type(types.int64), size=_STACK_WORDS
    )


@intrinsic
def load(_: Any, words: Any, place: Any) -> Any:
    """A word, and with it all that its writer wrote before `store`."""
    return types.int64(words, types.int64), lambda context, builder, _, args: builder.load_atomic(
        builder.gep(args[0], [args[1]]), "acquire", 8
    )


@intrinsic
def store(_: Any, words: Any, place: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store_atomic(args[2], builder.gep(args[0], [args[1]]), "release", 8)
        return context.get_dummy_value()

    return types.none(words, types.int64, types.int64), write


@intrinsic
def add(_: Any, words: Any, place: Any, amount: Any) -> Any:
    """Add to a word, and give what it held before."""
    return types.int64(words, types.int64, types.int64), lambda context, builder, _, args: builder.atomic_rmw(
        "add", builder.gep(args[0], [args[1]]), args[2], "monotonic"
    )
