"""numba fuses `(a + 1) * f(a)` into one loop, which reads `a` after `f` has changed it. A copy parts them."""

from typing import Any

from numba.core import ir, types

from dgsim_worker.rules.compiler.containers.typed_blocks import TypedBlock


class EvaluationOrder(TypedBlock):
    def keep(self) -> None:
        steps, self.block.body, later = self.block.body, [], set[int]()
        used: dict[str, int] = {}
        effect = len(steps)
        for at, step in reversed(list(enumerate(steps))):
            value = getattr(step, "value", None) if isinstance(step, ir.Assign) else None
            is_array = value is not None and isinstance(self.kinds.get(step.target.name), types.Array)
            if is_array and isinstance(value, ir.Expr) and effect < used.get(step.target.name, 0):
                later.add(at)
            used |= {each.name: at for each in step.list_vars() if each.name not in used}
            if isinstance(step, ir.SetItem | ir.StaticSetItem) or getattr(value, "op", "") in ("call", "inplace_binop"):
                effect = at if self._may_write(step) else effect
        for at, step in enumerate(steps):
            if at in later and step.target.is_temp:
                step.value = self.held(step.value, self.kinds[step.target.name])
            self.block.append(step)

    def _may_write(self, step: Any) -> bool:
        if not (isinstance(step, ir.Assign) and step.value.op == "call"):
            return True
        return not isinstance(self.kinds[step.value.func.name], types.Function) or len(step.value.args) > 1
