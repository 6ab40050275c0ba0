"""Copies a behaviour and its helpers into the form that numba compiles.

The user's own functions are never changed or registered, so a later run sees later values of their globals.
"""

import datetime
import enum
import inspect
import itertools
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.np.ufunc.dufunc import DUFunc

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.bytecode_references import references
from dgsim_shared.modeling.dates import span_s
from dgsim_shared.modeling.model import Handler
from dgsim_worker.rules.compiler import declared_calls, decorated, spans, unwinding
from dgsim_worker.rules.compiler.code_keys import Reach, is_known_module
from dgsim_worker.rules.compiler.containers.stand_ins import ConstantList
from dgsim_worker.rules.compiler.handles import Token
from dgsim_worker.rules.compiler.python_meanings import members_of, number_of


def clone(function: FunctionType, key: str, jit: Callable[[FunctionType], Any], handlers: list[str]) -> Any:
    """`jit` of a copy whose helpers are such copies too. Agent classes become tokens, and enums and handlers ints."""
    reach, is_caught = Reach(function), unwinding.catches(function)
    made: dict[Any, Any] = {}
    """By the helper or module that each stands for."""
    unfilled: list[tuple[Any, FunctionType, Any]] = []
    numbers = itertools.count()

    def converted(value: Any, caller: FunctionType) -> Any:
        if choosers := decorated.choosers_of(value):
            return made.get(value) or made.setdefault(value, declared_calls.overloaded(choosers, whole))
        if called := reach.helper(value, caller):
            return made.get(value) or jitted(value, called)
        if isinstance(value, ModuleType) and not is_known_module(value):
            if value not in made:
                members = vars(made.setdefault(value, ModuleType(value.__name__)))
                for name in sorted(reach.names & vars(value).keys()):
                    members[name] = converted(vars(value)[name], caller)
            return made[value]
        if isinstance(value, type) and issubclass(value, Agent):
            return Token(value.__name__)
        if isinstance(value, Handler) and value.__name__ in handlers:
            return handlers.index(value.__name__)
        if isinstance(value, datetime.timedelta):
            return spans.Span(span_s(value))
        if value is datetime.timedelta:
            return spans.timedelta
        if isinstance(value, enum.IntEnum):
            return number_of(value)
        if isinstance(value, type) and issubclass(value, enum.IntEnum):
            return members_of(value)
        if isinstance(value, np.ndarray):  # compiled code points into a large one, which must stay what `key` says
            return value.copy("K")
        if isinstance(value, tuple | list):
            make = getattr(value, "_make", ConstantList if isinstance(value, list) else tuple)
            return make(converted(item, caller) for item in value)
        return value

    def jitted(value: Any, original: FunctionType) -> Any:
        """`value` is `original`, or what a decorator made of it."""
        copy = _bare_copy(original, f"{key}_{next(numbers)}")
        copy.__defaults__ = converted(copy.__defaults__, original)
        vars(copy)[decorated.OPTIONS] = decorated.options_of(value)
        vars(copy)[unwinding.MAY_BE_CAUGHT] = is_caught and original is not function
        made[value] = body = jit(copy)
        signatures = decorated.signatures_of(value)
        if isinstance(value, DUFunc):
            made[value] = declared_calls.on_each_element(body, value.ufunc, bool(signatures))
        elif signatures:
            made[value] = jit(declared_calls.with_signatures(body, signatures))
        unfilled.append((value, original, body))
        return made[value]

    def fill(value: Any, original: FunctionType, body: Any) -> None:
        copy, names = body.py_func, dict[str, Any]()
        for path, named, _ in sorted(references(original), key=lambda found: len(found[0])):
            scope = names
            for name in path[:-1]:
                scope = vars(scope.setdefault(name, ModuleType(name)))  # a stand-in, to hold converted members
            if path[-1] not in scope:  # numba can type a recursion only if the call is direct
                scope[path[-1]] = body if named is value else converted(named, original)
        for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
            cell.cell_contents = names.get(name)
        copy.__globals__.update(names)

    def whole(original: FunctionType) -> Any:
        found = made.get(original) or jitted(original, original)
        while unfilled:
            fill(*unfilled.pop())
        return found

    return whole(function)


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
