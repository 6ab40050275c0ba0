"""What a function refers to outside itself, read from its bytecode: helpers, agent types, constants and field names."""

import dis
import functools
import gc
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from dgsim_shared.modeling.error_lines import is_library

Path = tuple[str, ...]
"""A global or enclosed name, and the attributes that lead from it through modules."""


def code_in(function: FunctionType) -> list[CodeType]:
    """The function's code, and that of the lambdas, comprehensions and functions inside it."""
    found = [function.__code__]
    for code in found:
        found.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return found


@functools.lru_cache(1024)
def _steps(code: CodeType, file: str, lines: bytes) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def steps_of(code: CodeType) -> list[dis.Instruction]:
    return _steps(code, code.co_filename, code.co_linetable)  # equal code may stand on other lines


def references(function: FunctionType) -> Iterator[tuple[Path, Any, int]]:
    """Each outside value that the function names, with the line that names it."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for code in code_in(function):
        steps = steps_of(code)
        for index, step in enumerate(steps):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                value = function.__globals__[step.argval]
            elif step.opname == "LOAD_DEREF" and step.argval in cells and _is_filled(cells[step.argval]):
                value = cells[step.argval].cell_contents
            else:
                continue
            path: Path = (step.argval,)
            for after in steps[index + 1 :]:
                through_module = isinstance(value, ModuleType) and after.opname in ("LOAD_ATTR", "LOAD_METHOD")
                if not (through_module and hasattr(value, after.argval)):
                    break
                path, value = (*path, after.argval), getattr(value, after.argval)
            yield path, value, (step.positions and step.positions.lineno) or code.co_firstlineno


def _is_filled(cell: CellType) -> bool:
    return bool(gc.get_referents(cell))


def names_in(function: FunctionType) -> set[str]:
    """All by which it may take an attribute. `getattr` takes one by any text."""
    codes = code_in(function)
    names = {name for code in codes for name in code.co_names}
    texts = (text for code in codes for text in code.co_consts if isinstance(text, str))
    return names.union(texts) if "getattr" in names else names


def undecorated(value: Any) -> Any:
    """The function that one of numba's decorators was given, or else `value`."""
    match type(value).__name__:
        case "CPUDispatcher":
            return value.py_func
        case "DUFunc" | "GUFunc":
            return value._dispatcher.py_func
        case "CFunc":
            return value.__wrapped__
    return value


def helper(value: Any, caller: FunctionType) -> FunctionType | None:
    """`value` as a plain function, if it is part of the model or of `dgsim.behaviors`, and not a library's."""
    function = undecorated(value)
    if not isinstance(function, FunctionType):
        return None
    same_package = str(function.__module__).partition(".")[0] == str(caller.__module__).partition(".")[0]
    ready_made = str(function.__module__).startswith("dgsim.behaviors.")
    return function if same_package or ready_made or not is_library(function.__globals__) else None


def reached(function: FunctionType) -> list[FunctionType]:
    """The function and every helper that it can call, each once."""
    found = [function]
    for caller in found:
        for value in outside_values(caller):
            if (called := helper(value, caller)) and called not in found:
                found.append(called)
    return found


def outside_values(function: FunctionType) -> Iterator[Any]:
    """What the function names or has as defaults, and what those hold if they are plain containers or modules."""
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    waiting, opened = [value for _, value, _ in references(function)] + defaults, set()
    for value in waiting:
        yield value
        if isinstance(value, tuple | list | dict) and id(value) not in opened:
            opened.add(id(value))
            waiting += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, ModuleType) and id(value) not in opened:
            opened.add(id(value))
            waiting += [vars(value)[name] for name in sorted(names_in(function) & vars(value).keys())]
