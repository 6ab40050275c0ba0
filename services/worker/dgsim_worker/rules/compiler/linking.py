"""Has LLVM optimise a behaviour and make its machine code once, as part of its loop.

numba does both for each function, and again in each of its callers, however far up and whether or not it is inlined.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen

from dgsim_worker.kernels.jit import has_mutual_calls


class HelperLibrary(codegen.JITCodeLibrary):
    """For a function that only compiled code calls. It stays bitcode, for its callers to link in."""

    def _optimize_functions(self, module: Any) -> None:
        """As numba does, but for declarations, each of which would cost a pass manager."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if has_mutual_calls(self):
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if has_mutual_calls(self):
            return super()._finalize_final_module()
        self._finalize_dynamic_globals()
        # numba next stores the function's environment, which `print` needs, in a variable that must exist by then.
        names = [each.name for each in self._final_module.global_variables if each.name.startswith("_ZN08NumbaEnv")]
        new = [name for name in names if not self._codegen._engine.is_symbol_defined(name)]
        variables = "".join(f'@"{name}" = common global ptr null\n' for name in new)
        self._codegen._add_module(binding.parse_assembly(f"{self.create_ir_module(self.name)}\n{variables}"))
        self._finalized = True
