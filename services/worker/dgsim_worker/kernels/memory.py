"""Raw memory for compiled code: views of words, and buffers that grow without the GIL. Nothing checks an index."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable

from dgsim_worker.kernels.jit import inlined, kernel, rare
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import Struct, caster, struct

SLACK = 16
"""Words beyond a buffer's end that may be read or scribbled on, as vector instructions do."""

_WORD = ir.IntType(64)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(("PyMem_RawFree", ctypes.pythonapi))
_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_int64, ctypes.c_int64, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_WRITABLE = 0x200
_SHED_WORDS = 2**18
_HUGE_WORDS, _MADV_HUGEPAGE = 2**19, 14

reallocate = types.ExternalFunction("PyMem_RawRealloc", types.int64(types.int64, types.int64))
free = types.ExternalFunction("PyMem_RawFree", types.none(types.int64))

subroutine: Callable[[Any], Any] = register_jitable(error_model="numpy", _nrt=False)
"""For compiled callers alone. It is left to LLVM whether to inline it."""


def _view(kind: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,), wanted = values, context.get_value_type(kind)
        if isinstance(value.type, ir.PointerType) == isinstance(wanted, ir.PointerType):
            return builder.bitcast(value, wanted)
        return builder.ptrtoint(value, wanted) if wanted == _WORD else builder.inttoptr(value, wanted)

    return intrinsic(lambda _, value: (kind(types.int64 if isinstance(value, types.Integer) else value), write))


words, floats, ints, flags = (_view(types.CPointer(k)) for k in (types.int64, types.float64, types.int32, types.uint8))
as_word, as_float = _view(types.int64), _view(types.float64)
"""The same bits: of a float or an address, and of a word."""


@intrinsic
def at(_: Any, items: Any, place: Any) -> Any:
    """The items from `place` on."""
    return items(items, types.int64), lambda context, builder, _, values: builder.gep(values[0], [values[1]])


@intrinsic
def copy(_: Any, to: Any, source: Any, count: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.raw_memmove(builder, *values, to.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(to, source, types.int64), write


@intrinsic
def clear(_: Any, items: Any, count: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.memset(builder, values[0], builder.mul(values[1], _WORD(items.dtype.bitwidth // 8)), 0)
        return context.get_dummy_value()

    return types.none(items, types.int64), write


@intrinsic
def prefetch(_: Any, items: Any) -> Any:
    """Have the processor fetch the first of them, with no wait. Any address will do."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        option = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, option, option, option])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [builder.bitcast(values[0], cgutils.voidptr_t), option(0), option(3), option(1)])
        return context.get_dummy_value()

    return types.none(items), write


@intrinsic
def _prefer_huge_pages(_: Any, address: Any, size: Any) -> Any:
    """As numpy does for a large array, on Linux. Far fewer pages are then faulted in and looked up."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if sys.platform == "linux":
            advice, first = ir.IntType(32)(_MADV_HUGEPAGE), builder.and_(values[0], _WORD(-4096))
            kind, length = (
                ir.FunctionType(advice.type, [_WORD, _WORD, advice.type]),
                builder.sub(builder.add(*values), first),
            )
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "madvise"), [first, length, advice])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), write


def view(address: int, count: int, dtype: Any = np.int64) -> np.ndarray:
    """`count` words, for Python. It must not outlive them."""
    return np.frombuffer(_memory(address, 8 * count, _WRITABLE) if count else bytearray(), dtype)


@struct
class Buffer(Struct):
    """Its owner is a `Buffered`, which frees it."""

    is_inline = True
    data: Longs
    used: int
    capacity: int
    """After `shed` it is negative, and says how much to take next time."""

    @property
    def address(self) -> int:
        return self._data

    def view(self, dtype: Any = np.int64) -> np.ndarray:
        return view(self._data, self.used, dtype)

    def resize(self, used: int) -> None:
        """What it held is lost."""
        if used >= self.capacity:
            self.release()
            _enlarge(ctypes.addressof(self), used)
        self.used = used

    def extend(self, used: int) -> None:
        """What it held is kept."""
        _enlarge(ctypes.addressof(self), used)
        self.used = used

    def zero(self, used: int) -> None:
        """No word counts as used before it is 0, wherever this is interrupted."""
        self.used = 0
        _enlarge(ctypes.addressof(self), used)
        view(self._data, used)[:] = 0
        self.used = used

    def assign(self, values: np.ndarray) -> None:
        self.resize(values.size)
        self.view().reshape(values.shape)[...] = values

    def release(self) -> None:
        """In this order, a KeyboardInterrupt can't have it freed twice."""
        data = self.address
        self._data = self.used = self.capacity = 0
        _free(data)


class Buffered(Struct):
    def __del__(self) -> None:
        for name, kind, *_ in self._fields_:
            if kind.__name__ == "Buffer" and (buffer := getattr(self, name)).capacity:
                buffer.release()


@subroutine
def _grow(buffer: Buffer, used: int) -> None:
    capacity = max(used + 1, buffer.capacity * 3 // 2, -buffer.capacity)
    data = reallocate(as_word(buffer.data), 8 * (capacity + SLACK))
    if not data:
        raise MemoryError
    if capacity > _HUGE_WORDS:
        _prefer_huge_pages(data, 8 * (capacity + SLACK))
    buffer.data, buffer.capacity = words(data), capacity


buffer_at = caster(Buffer)


@kernel
def _enlarge(address: int, used: int) -> None:
    if used >= buffer_at(address).capacity:
        _grow(buffer_at(address), used)


@inlined
def resized(buffer: Buffer, used: int) -> Longs:
    """Its words, which keep their values and may have moved."""
    if rare(used >= buffer.capacity):
        _grow(buffer, used)
    buffer.used = used
    return buffer.data


@inlined
def appended(buffer: Buffer, count: int) -> Longs:
    """So many new words at its end."""
    used = buffer.used
    return at(resized(buffer, used + count), used)


@inlined
def shed(buffer: Buffer) -> None:
    """Its words are no longer needed. If they are many, others can have the memory until it is next resized."""
    if rare(buffer.capacity > _SHED_WORDS):
        free(as_word(buffer.data))
        buffer.data, buffer.used, buffer.capacity = words(0), 0, -buffer.capacity


@inlined
def swap(a: Buffer, b: Buffer) -> None:
    a.data, a.used, a.capacity, b.data, b.used, b.capacity = b.data, b.used, b.capacity, a.data, a.used, a.capacity


@intrinsic
def wrapped_sum(_: Any, a: Any, b: Any) -> Any:
    """numba tells LLVM that a sum of signed words never overflows."""
    return types.int64(types.int64, types.int64), lambda context, builder, _, values: builder.add(*values)
