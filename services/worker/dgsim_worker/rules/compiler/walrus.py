"""numba's translation of bytecode, mended for `:=`.

numba shortens `$1 = f(); a = $1` to `a = f()`, taking `$1` for spent. After `:=` it is not.
"""

from typing import Any

from numba.core import compiler_machinery, interpreter, ir


class _Interpreter(interpreter.Interpreter):
    def _remove_unused_temporaries(self) -> None:
        block = self.current_block
        targets = {id(step): step.target for step in block.find_insts(ir.Assign)}
        super()._remove_unused_temporaries()
        used = {variable.name for step in block.body for variable in step.list_vars()}
        used.update(self.dfainfo.outgoing_phis.values())
        for step in list(block.find_insts(ir.Assign)):
            if (dropped := targets[id(step)]) is not step.target and dropped.name in used:
                block.insert_after(ir.Assign(step.target, dropped, step.loc), step)
                self.definitions[dropped.name].append(step.target)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Translate(compiler_machinery.FunctionPass):
    _name = "dgsim_translate"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.func_ir = _Interpreter(state.func_id).interpret(state.bc)
        return True
