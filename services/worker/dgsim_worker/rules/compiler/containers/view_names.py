"""Names each view and each constant array where it is made, so that `is` can tell them apart.

LLVM drops the names that nothing reads.
"""

import zlib
from typing import Any

from numba.core import ir, types

from dgsim_worker.rules.compiler.containers.array_marks import CONSTANT, NAME_SHIFT, OF_A_HELPER, holds_arrays, named
from dgsim_worker.rules.compiler.containers.lookup import key_of
from dgsim_worker.rules.compiler.containers.meanings import name_of
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter
from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.passes import operation_of

_VIEWING = {
    "T", "reshape", "ravel", "transpose", "view", "flip", "flipud", "fliplr", "rot90", "swapaxes", "moveaxis", "diag",
    "expand_dims", "broadcast_to", "trim_zeros", "sliding_window_view", "atleast_2d", "atleast_3d",
}  # fmt: skip
_CUTTING = {"split", "array_split", "hsplit", "vsplit", "dsplit"}
_ROW_BY_ROW = (iter, reversed, list, sorted)


class ViewNames(TypedBlock):
    def give(self) -> None:
        steps, self.block.body = self.block.body, []
        for step in steps:
            if isinstance(step, ir.Assign):
                self._name(step)
            self.block.append(step)

    def _name(self, step: Any) -> None:
        value, kind, operation = step.value, self.kinds[step.target.name], operation_of(step.value)
        if holds_arrays(kind) and (name := self._constant_name(value)):
            step.value = self._named(self.held(value, kind), name, CONSTANT)
        elif isinstance(kind, types.Array) and not isinstance(kind, Parameter) and self._is_view(value, kind):
            step.value = self._new_view(self.held(value, kind), step)
        # The views that numba makes of an array take its name, so it is passed under a new one.
        elif operation in ("getiter", "exhaust_iter") and self._has_rows(value.value):
            value.value = self.held(self._new_view(value.value, step), self.kinds[value.value.name])
        elif operation == "call" and value.args and self._is_array(first := value.args[0]):
            called = key_of(self.kinds[value.func.name])[0]
            if name_of(called) in _CUTTING or (called in _ROW_BY_ROW and self._has_rows(first)):
                value.args = [self.held(self._new_view(first, step), self.kinds[first.name]), *value.args[1:]]

    def _constant_name(self, value: Any) -> str:
        if operation_of(value) == "getattr" and isinstance(module := self.kinds[value.value.name], types.Module):
            return f"{module.pymod.__name__}.{value.attr}"
        return value.name if isinstance(value, ir.Global | ir.FreeVar) else ""

    def _is_array(self, variable: Any) -> bool:
        return isinstance(present(self.kinds[variable.name]), types.Array)

    def _has_rows(self, variable: Any) -> bool:
        return self._is_array(variable) and present(self.kinds[variable.name]).ndim > 1

    def _is_view(self, value: Any, kind: Any) -> bool:
        match operation_of(value):
            case "getitem" | "static_getitem":
                index = value.index if value.op == "getitem" else value.index_var
                is_copy = index and (holds_arrays(place := self.kinds[index.name]) or isinstance(place, types.List))
                return self._is_array(value.value) and not is_copy
            case "getattr":
                return self._is_array(value.value) and value.attr in _VIEWING
            case "call" if (name := name_of(key_of(self.kinds[value.func.name])[0])) in _VIEWING:
                return "atleast" not in name or getattr(self.kinds[value.args[0].name], "ndim", 0) < kind.ndim
        return False

    def _new_view(self, array: Any, step: Any) -> Any:
        """Only the behaviour itself is inlined by force, and it is entered once in a call."""
        is_helper = not self.state.flags.forceinline or self.state.func_ir.is_generator
        return self._named(array, f"{self.state.func_id.func_qualname} {step.target.name}", OF_A_HELPER * is_helper)

    def _named(self, array: Any, name: str, notes: int) -> Any:
        word = ir.Const((zlib.crc32(name.encode()) | 1 << 31) << NAME_SHIFT | notes, array.loc)
        return self.call(named, [array, self.held(word, types.intp)], array.loc)
