"""Where a vector of `me` is during a compiled call that may assign it.

`me.v = other` must leave `old = me.v` as it was, and so each assignment moves the vector to fresh memory: the first to
a spare row in the frame, and later ones to the heap. When the call ends, the vector goes back to its column.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

_WORD, _NUMBERS = ir.IntType(64), ir.DoubleType().as_pointer()
_OWNER = types.MemInfoPointer(types.voidptr)


class MovingVector:
    def __init__(self, context: Any, builder: Any, words: Any, home: Any, width: int) -> None:
        """`words` points to the vector's own in the frame, and `home` to its row in the column."""
        self._context, self._builder, self._home, self._width = context, builder, home, _WORD(width)
        self._data = builder.bitcast(words, _NUMBERS.as_pointer())
        self._owner = builder.bitcast(builder.gep(words, [_WORD(1)]), context.get_value_type(_OWNER).as_pointer())
        self._spare = builder.bitcast(builder.gep(words, [_WORD(2)]), _NUMBERS)

    @property
    def data(self) -> Any:
        return self._builder.load(self._data)

    @property
    def owner(self) -> Any:
        """What counts the references to the heap's memory. It is null for any other."""
        return self._builder.load(self._owner)

    def begin(self) -> None:
        self._builder.store(self._home, self._data)
        self._builder.store(self._context.get_constant_null(_OWNER), self._owner)

    def is_not(self, kind: Any, value: Any) -> Any:
        """False for the vector itself, which `me.v += 1` assigns."""
        if not (isinstance(kind, types.Array) and kind.dtype == types.float64):
            return cgutils.true_bit
        builder, array = self._builder, self._context.make_array(kind)(self._context, self._builder, value)
        is_strided = builder.icmp_signed("!=", builder.extract_value(array.strides, 0), _WORD(8))
        return builder.or_(builder.icmp_unsigned("!=", array.data, self.data), is_strided)

    def move(self, fill: Callable[[Any], None]) -> None:
        """`fill` writes the new numbers at an address, and may read the old ones."""
        builder, nrt = self._builder, self._context.nrt
        before, has_left = self.owner, builder.icmp_unsigned("!=", self.data, self._home)
        builder.store(self._spare, self._data)
        with builder.if_then(has_left, likely=False):
            owner = nrt.meminfo_alloc(builder, builder.mul(self._width, _WORD(8)))
            builder.store(owner, self._owner)
            builder.store(builder.bitcast(nrt.meminfo_data(builder, owner), _NUMBERS), self._data)
        fill(self.data)
        nrt.decref(builder, _OWNER, before)

    def end(self) -> None:
        with self._builder.if_then(self._builder.icmp_unsigned("!=", self.data, self._home)):
            cgutils.raw_memcpy(self._builder, self._home, self.data, self._width, 8)
            self._context.nrt.decref(self._builder, _OWNER, self.owner)
