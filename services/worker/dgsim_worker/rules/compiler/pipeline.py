"""numba's pipeline for the user's functions, with our passes in their places."""

from types import FunctionType
from typing import Any

import numba
from numba.core import compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass

from dgsim_worker.rules.compiler import rewriting, translation
from dgsim_worker.rules.compiler.containers.held_bools import HeldBoolsLower
from dgsim_worker.rules.compiler.containers.inference import Infer
from dgsim_worker.rules.compiler.containers.typed_blocks import WrittenLower
from dgsim_worker.rules.compiler.containers.wrapping import WrappingLower
from dgsim_worker.rules.compiler.decorated import OPTIONS
from dgsim_worker.rules.compiler.linking import HelperLibrary
from dgsim_worker.rules.compiler.passes import as_pass, operation_of, swapped
from dgsim_worker.rules.compiler.recursion import RecursionLower
from dgsim_worker.rules.compiler.scalars.origin_flow import Origins
from dgsim_worker.rules.compiler.scalars.programs import Program, Typed
from dgsim_worker.rules.compiler.scalars.tags import TYPED
from dgsim_worker.rules.compiler.stops import StopLower
from dgsim_worker.rules.compiler.try_blocks import TryLower
from dgsim_worker.rules.compiler.unset_variables import UnsetLower
from dgsim_worker.rules.compiler.unwinding import UnwindLower
from dgsim_worker.rules.frame_layout import Layout

_OPTIONS = {"boundscheck": True, "error_model": "python", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""Unless told, numba would take the loop's error model, and so divide by zero without a word."""


class Compiler:
    """Of one behaviour and its helpers."""

    def __init__(self, layout: Layout, program: Program) -> None:
        self.program = program
        fields = [field for block in layout.blocks for field in block.type.fields.values()]
        self.origins = Origins((field.name for field in fields if field.kind == "vector"), self.jit)
        self._pipeline = type("Pipeline", (_Pipeline,), {"owner": self})

    def jit(self, function: FunctionType) -> Any:
        return numba.njit(function, pipeline_class=self._pipeline, **_OPTIONS | getattr(function, OPTIONS, {}))


class _Pipeline(compiler.CompilerBase):
    owner: Compiler

    def compile_extra(self, function: Any) -> Any:
        self.state.library = HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        try:
            return super().compile_extra(function)
        except Exception as error:
            error.add_note(f'File "{function.__code__.co_filename}", line {function.__code__.co_firstlineno}')
            raise

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [(each, name) for theirs, name in passes.passes for each in _IN_PLACE_OF.get(theirs, [theirs])]
        passes.finalize()
        return [passes]


def _translate(state: Any) -> None:
    state.func_ir = translation.translated(state.func_id)


def _inline(state: Any) -> None:
    translation.inline(state.func_ir)


def _compile_inner_functions(state: Any) -> None:
    """Those that are passed on. numba would compile them with none of our passes."""
    steps = [step for block in state.func_ir.blocks.values() for step in block.find_insts(ir.Assign)]
    making = [step for step in steps if operation_of(step.value) == "make_function"]
    untyped_passes.MakeFunctionToJitFunction().run_pass(state)
    for number, step in enumerate(making):
        if isinstance(step.value, ir.Global):
            function = step.value.value.py_func
            function.__qualname__ = (
                f"{state.func_id.func_qualname}_inner_{number}"  # the linker joins functions by name
            )
            step.value.value = state.pipeline.owner.jit(function)


def _mark_origins(state: Any) -> None:
    state.pipeline.owner.origins.mark(state.func_ir)


def _keep_steps(state: Any) -> None:
    program = state.pipeline.owner.program
    state.metadata[TYPED] = Typed(state.func_ir, program)
    state.return_type = program.result_of(state.func_ir, state.args)


def _inline_overloads(state: Any) -> None:
    """Without numba's removal of dead steps, among which it counts stores and steps that raise."""
    with swapped(typed_passes, dead_code_elimination=lambda *_, **__: None):
        typed_passes.InlineOverloads().run_pass(state)


class _Lower(UnwindLower, TryLower, StopLower, UnsetLower, RecursionLower, WrittenLower, WrappingLower, HeldBoolsLower):
    pass


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "dgsim_lowering"
    lowering_class = _Lower


_IN_PLACE_OF = {
    untyped_passes.TranslateByteCode: [as_pass(_translate)],
    untyped_passes.InlineClosureLikes: [as_pass(_inline)],
    untyped_passes.MakeFunctionToJitFunction: [as_pass(_compile_inner_functions)],
    untyped_passes.InlineInlinables: [
        untyped_passes.InlineInlinables,
        as_pass(_mark_origins),
        as_pass(rewriting.rewrite),
    ],
    typed_passes.NopythonTypeInference: [as_pass(_keep_steps), Infer],
    typed_passes.InlineOverloads: [as_pass(_inline_overloads)],
    typed_passes.NativeLowering: [_Lowering],
}
