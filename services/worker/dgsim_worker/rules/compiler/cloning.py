"""Copies a behaviour and its helpers into the form that numba compiles, and names the copy by all that it depends on.

The user's own functions are never changed or registered, so a later run sees later values of their globals.
"""

import enum
import inspect
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.bytecode_references import helper, outside_values, reached, references
from dgsim_shared.modeling.model import Handler
from dgsim_worker.rules.compiler.containers.stand_ins import ConstantList
from dgsim_worker.rules.compiler.handles import Token
from dgsim_worker.rules.compiler.python_meanings import members_of
from dgsim_worker.rules.compiler.set_literals import slots_of


def code_key(function: FunctionType) -> str:
    """The same for two functions exactly when their code, their helpers and the values that they name are the same."""
    functions = reached(function)
    described = [
        (_described(called.__code__, functions), [_described(value, functions) for value in outside_values(called)])
        for called in functions
    ]
    return xxhash.xxh3_128_hexdigest(repr(described).encode())


def _described(value: Any, functions: list[FunctionType]) -> Any:
    match value:
        case CodeType():
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount, value.co_flags)
            return value.co_code, value.co_exceptiontable, names, _described(value.co_consts, functions)
        case enum.EnumMeta():
            return value.__name__, repr(value.__members__)
        case enum.Enum():
            return repr(value), _described(type(value), functions)
        case tuple() | list():
            return _described(type(value), functions), [_described(item, functions) for item in value]
        case frozenset():
            return slots_of(value) or sorted(map(repr, value))
        case np.ndarray():
            return str(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
        case bool() | int() | float() | complex() | str() | bytes() | np.generic() | np.dtype() | range() | slice():
            return repr(value)
    if isinstance(function := getattr(value, "py_func", value), FunctionType) and function in functions:
        return functions.index(function)
    # A class, a module or a library's function. Any other object is refused by numba, so its type is enough.
    marks = [getattr(value, name, None) for name in ("__module__", "__name__", "_fields", "_field_defaults")]
    return type(value).__name__, repr(marks)


def clone(function: FunctionType, key: str, jit: Callable[[FunctionType], Any], handlers: list[str]) -> Any:
    """`jit` of a copy whose helpers are such copies too. Agent classes become tokens, and enums and handlers ints."""
    originals = reached(function)
    copies: dict[FunctionType, FunctionType] = {}
    compiled: dict[FunctionType, Any] = {}

    def converted(value: Any, caller: FunctionType) -> Any:
        if called := helper(value, caller):
            return jitted(called)
        if isinstance(value, type) and issubclass(value, Agent):
            return Token(value.__name__)
        if isinstance(value, Handler) and value.__name__ in handlers:
            return handlers.index(value.__name__)
        if isinstance(value, enum.IntEnum):
            return int(value)
        if isinstance(value, type) and issubclass(value, enum.IntEnum):
            return members_of(value)
        if isinstance(value, np.ndarray):  # compiled code points into a large one, which must stay what `key` says
            return value.copy("K")
        if isinstance(value, tuple | list):
            make = getattr(value, "_make", ConstantList if isinstance(value, list) else tuple)
            return make(converted(item, caller) for item in value)
        return value

    def jitted(original: FunctionType) -> Any:
        if original not in compiled:
            copy = copies[original] = _bare_copy(original, f"{key}_{originals.index(original)}")
            copy.__defaults__ = converted(copy.__defaults__, original)
            compiled[original] = jit(copy)
        return compiled[original]

    for original in originals:
        jitted(original)
        copy = copies[original]
        names: dict[str, Any] = {}
        for path, value, _ in references(original):
            scope = names
            for name in path[:-1]:
                scope = vars(scope.setdefault(name, ModuleType(name)))  # a stand-in, to hold converted members
            scope.setdefault(path[-1], converted(value, original))
        for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
            cell.cell_contents = names.get(name)
        copy.__globals__.update(names)
    return compiled[function]


def _bare_copy(function: FunctionType, name: str) -> FunctionType:
    closure = tuple(CellType() for _ in function.__code__.co_freevars)
    copy = FunctionType(function.__code__, {"__name__": __name__}, function.__name__, function.__defaults__, closure)
    code, keywords = function.__code__, function.__kwdefaults__ or {}
    if code.co_kwonlyargcount and not code.co_flags & inspect.CO_VARARGS:  # numba binds keyword-only arguments wrongly
        count = code.co_argcount + code.co_kwonlyargcount
        copy.__code__ = code.replace(co_argcount=count, co_kwonlyargcount=0)
        copy.__defaults__ = (*(copy.__defaults__ or ()), *map(keywords.get, code.co_varnames[code.co_argcount : count]))
    vars(copy)["original"] = function
    copy.__qualname__ = f"user_{name}"  # the linker joins functions by name, across models and processes
    return copy
