"""What a user has told numba about a helper, with `njit`, `vectorize`, `cfunc`, `register_jitable` or `overload`.

numba keeps the machine code that it first made of such a helper, with the globals of that moment, and perhaps from
its own cache. So we take only the Python function and the declarations, and compile a copy as for any other helper.
"""

import functools
from types import FunctionType
from typing import Any

from numba.core import ccallback, registry
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

from dgsim_shared.modeling.bytecode_references import code_in, helper, steps_of, undecorated
from dgsim_shared.modeling.error_lines import is_library

OPTIONS = "declared_options"
"""The attribute in which a copy carries `options_of` its original."""
_OURS = ("numba", "dgsim_worker")


def package_of(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def copied_function(value: Any, caller: FunctionType) -> FunctionType | None:
    """The function that is to be compiled in place of `value`, if it is a helper. An installed one may be."""
    function = undecorated(value)
    if not isinstance(function, FunctionType) or package_of(function) in _OURS:
        return None
    if function is not value:
        is_known = isinstance(value, registry.CPUDispatcher | DUFunc | ccallback.CFunc)
        typed_variables = getattr(getattr(value, "_dispatcher", value), "locals", None)
        needs_numba = typed_variables or "objmode" in function.__code__.co_names
        return function if is_known and not needs_numba else None
    is_jitable = any(each.key is value and package_of(each._overload_func) == "numba" for each in extensions())
    return function if is_jitable else helper(value, caller)


def choosers_of(value: Any) -> list[FunctionType]:
    """Its overloads, if they are all there is to compile. The user's function that has a body means what that says."""
    if not isinstance(value, FunctionType) or package_of(value) == "numpy":
        return []
    found = [each._overload_func for each in extensions() if each.key is value]
    found = [choose for choose in found if package_of(choose) != "numba"]
    return found if found and (is_library(value.__globals__) or _is_stub(value)) else []


def _is_stub(function: FunctionType) -> bool:
    """It has arguments, and looks at none."""
    steps = (step for code in code_in(function) for step in steps_of(code))
    return bool(function.__code__.co_varnames) and not any("FAST" in s.opname or "DEREF" in s.opname for s in steps)


def signatures_of(value: Any) -> list[Any]:
    """Those that it was declared with, and not those that it has come to be called with."""
    match value:
        case registry.CPUDispatcher() if not value._can_compile:
            return list(value.nopython_signatures)
        case DUFunc() if value._frozen:
            return list(value._dispatcher.overloads)
        case ccallback.CFunc():
            return [value._sig]
    return []


def options_of(value: Any) -> dict[str, Any]:
    """The options that are part of its meaning. Never fastmath: one answer."""
    if isinstance(value, registry.CPUDispatcher):
        return {"error_model": value.targetoptions.get("error_model", "python")}
    return {"error_model": "numpy"} if isinstance(value, DUFunc) else {}


def extensions() -> list[Any]:
    """numba's templates for the functions, methods and attributes that others have taught it."""
    return _extensions(len(builtin_registry.functions), len(builtin_registry.attributes))


@functools.lru_cache(1)
def _extensions(functions: int, attributes: int) -> list[Any]:
    def is_theirs(template: Any) -> bool:
        choose = getattr(template, "_overload_func", None)
        if getattr(choose, "__qualname__", "").startswith("register_jitable."):
            choose = template.key
        home = str(getattr(choose, "__globals__", {}).get("__name__")).partition(".")[0]  # `wraps` may hide it
        return choose is not None and home not in _OURS and package_of(choose) not in _OURS

    return list(filter(is_theirs, builtin_registry.functions[:functions] + builtin_registry.attributes[:attributes]))
