"""Has 64-bit integers in arrays wrap, as numpy's do. numba tells LLVM that they never overflow.

That is left as it is for Python's own integers, and so for the counters of loops.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from numba.core import ir, lowering, types
from numba.cpython import numbers as single_numbers
from numba.np.math import numbers as elements

from dgsim_worker.rules.compiler.passes import swapped


@contextlib.contextmanager
def wrapping(kinds: Iterable[Any]) -> Iterator[None]:
    """For all that numba compiles meanwhile, if one of the types is that of an array of integers."""
    with contextlib.ExitStack() as stack:
        if any(isinstance(kind, types.Array) and not isinstance(kind.dtype, types.Float) for kind in kinds):
            for module in (single_numbers, elements):
                stack.enter_context(swapped(module, _int_arith_flags=lambda _: []))
        yield


class WrappingLower(lowering.Lower):
    def lower_expr(self, stored: Any, expr: ir.Expr) -> Any:
        is_helper = expr.op == "call" and isinstance(self.typeof(expr.func.name), types.Dispatcher)
        with wrapping(() if is_helper else [self.typeof(each.name) for each in expr.list_vars()]):
            return super().lower_expr(stored, expr)
