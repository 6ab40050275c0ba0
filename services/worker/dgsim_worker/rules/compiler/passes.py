"""What our passes over numba's IR have in common."""

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from numba.core import compiler_machinery, errors, ir, ir_utils

from dgsim_worker.rules.compiler.handles import MARK

UNKNOWN = object()


def as_pass(run: Callable[[Any], None]) -> Any:
    """`run` takes the compiler's state."""

    class Pass(compiler_machinery.FunctionPass):
        _name = f"{run.__module__}.{run.__name__}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            run(state)
            return True

    return compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(Pass)


@contextlib.contextmanager
def swapped(module: ModuleType, **members: Any) -> Iterator[None]:
    """For where numba has no hook. Its compiler's lock is held, and nothing else may be compiled meanwhile."""
    before = {name: getattr(module, name) for name in members}
    vars(module).update(members)
    try:
        yield
    finally:
        vars(module).update(before)


def refusal(message: str, place: Any) -> Exception:
    return errors.UnsupportedError(f"{MARK}{message}{MARK}", place)


def operation_of(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def definition(function: Any, variable: Any) -> Any:
    """What the variable is set to, through any copies. None if that is not just one thing."""
    return ir_utils.guard(ir_utils.get_definition, function, variable)


def constant(function: Any, variable: Any) -> Any:
    """The variable's value, if it is a constant, a global or a module's member, and else `UNKNOWN`."""
    made = definition(function, variable)
    if isinstance(made, ir.Const | ir.Global | ir.FreeVar):
        return made.value
    if operation_of(made) == "getattr" and isinstance(owner := constant(function, made.value), ModuleType):
        return getattr(owner, made.attr, UNKNOWN)
    return UNKNOWN


def called_by(function: Any, step: Any) -> Any:
    is_call = isinstance(step, ir.Assign) and operation_of(step.value) == "call"
    return constant(function, step.value.func) if is_call else UNKNOWN


def read_by(step: Any) -> list[Any]:
    if not isinstance(step, ir.Assign):
        return list(step.list_vars())
    used = step.value.list_vars() if isinstance(step.value, ir.Inst) else [step.value]
    return [variable for variable in used if isinstance(variable, ir.Var)]


def held(block: Any, value: Any, place: Any) -> Any:
    """Append a step that gives the value to a new variable."""
    variable = block.scope.make_temp(place)
    block.append(ir.Assign(value, variable, place))
    return variable
