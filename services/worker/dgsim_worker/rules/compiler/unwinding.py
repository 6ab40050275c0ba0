"""Frees the arrays and lists of a helper that fails. numba leaves them, and so a run that catches the failure grows."""

from types import FunctionType
from typing import Any

from numba.core import callconv, ir, lowering

from dgsim_shared.modeling.bytecode_references import code_in, reached
from dgsim_worker.rules.compiler import stops

MAY_BE_CAUGHT = "may_be_caught"
"""An attribute of a function that is compiled. Without a `try` a failure ends the run, and the code stays leaner."""


def catches(behavior: FunctionType) -> bool:
    return any(code.co_exceptiontable for function in reached(behavior) for code in code_in(function))


class UnwindLower(lowering.Lower):
    @property
    def _unwinds(self) -> bool:
        return getattr(self.func_ir.func_id.func, MAY_BE_CAUGHT, False) and not self.func_ir.is_generator

    @property
    def _disable_sroa_like_opt(self) -> bool:
        """Each variable needs a slot, which is null while it has no value."""
        return self._unwinds or super()._disable_sroa_like_opt

    def init(self) -> None:
        self._exit: Any = None
        super().init()

    def lower_inst(self, step: Any) -> None:
        if not self._unwinds or isinstance(step, ir.Return):
            return super().lower_inst(step)
        with stops.on_failure(self.builder, self._leave):
            return super().lower_inst(step)

    def _leave(self, status: Any) -> None:
        builder = self.builder
        if self._exit is None:
            with builder.goto_block(builder.append_basic_block("unwind")):
                self._exit = builder.phi(callconv.errcode_t)
        self._exit.add_incoming(status, builder.block)
        builder.branch(self._exit.parent)
        builder.position_at_end(builder.append_basic_block("unreached"))

    def post_lower(self) -> None:
        if self._exit is not None:
            with self.builder.goto_block(self._exit.parent):
                for name, slot in self.varmap.items():
                    self.decref(self.typeof(name), self.builder.load(slot))
                self.builder.ret(self._exit)
        super().post_lower()
