"""Stops a recursion at Python's limit, before it can overrun the thread's stack.

Each thread keeps one word: how deep it is, and where its stack stood at the outermost recursive call.
"""

import ctypes
import sys
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, lowering

from dgsim_worker.rules.compiler import stops

_STACK_BYTES = 1 << 20
"""Threads have at least twice this on the systems that we run on."""
_DEPTH_BITS = 24
_SYMBOL = "dgsim_recursion"
_TOO_DEEP = "This recursion goes too deep for compiled code. Write a loop, or check that the recursion ends."
_WORD = ir.IntType(64)

_new_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))
_shared = (ctypes.c_uint64 * 2)(_new_key())
"""The key of the threads' words, and the limit. Machine code finds them by name, so it can be cached."""
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_shared[0]))
binding.add_symbol(_SYMBOL, ctypes.addressof(_shared))


def adopt_limit() -> None:
    """A model's file may have called `sys.setrecursionlimit`."""
    _shared[1] = min(sys.getrecursionlimit(), (1 << _DEPTH_BITS) - 1)


class RecursionLower(lowering.Lower):
    def _lower_call_RecursiveCall(self, called: Any, call: Any, signature: Any) -> Any:
        """numba types at least one call of every circle so."""
        b = self.builder
        shared = b.module.globals.get(_SYMBOL) or ir.GlobalVariable(b.module, ir.ArrayType(_WORD, 2), _SYMBOL)
        key, limit = cgutils.unpack_tuple(b, b.load(shared))
        get = cgutils.get_or_insert_function(b.module, ir.FunctionType(_WORD, [_WORD]), "PyThread_tss_get")
        put = cgutils.get_or_insert_function(b.module, ir.FunctionType(ir.IntType(32), [_WORD] * 2), "PyThread_tss_set")
        before, mask = b.call(get, [key]), _WORD((1 << _DEPTH_BITS) - 1)
        here = b.shl(b.ptrtoint(cgutils.alloca_once(b, _WORD), _WORD), _WORD(_DEPTH_BITS))
        word = b.select(cgutils.is_null(b, before), here, before)
        used = b.sub(b.and_(word, b.not_(mask)), here)
        is_deep = b.icmp_unsigned(">=", b.and_(word, mask), limit)
        stops.stop_if(self, b.or_(is_deep, b.icmp_signed(">", used, _WORD(_STACK_BYTES << _DEPTH_BITS))), _TOO_DEEP)
        b.call(put, [key, b.add(word, _WORD(1))])
        with stops.on_failure(b, lambda _: b.call(put, [key, before])):
            if signature.args in called.dispatcher_type.dispatcher.overloads:  # it has no machine code to look up
                result = self._lower_call_normal(called.dispatcher_type, call, signature)
            else:
                result = super()._lower_call_RecursiveCall(called, call, signature)
        b.call(put, [key, before])
        return result
