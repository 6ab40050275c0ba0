"""Finds all that compiling a behaviour can bake into machine code, and names the code by it."""

import datetime
import enum
import itertools
import marshal
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np
import xxhash
from numba.core import types
from numba.core.extending import _Intrinsic

from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.bytecode_references import code_in, names_in, references, steps_of, undecorated
from dgsim_shared.modeling.error_lines import is_library
from dgsim_shared.modeling.model import Handler
from dgsim_worker.rules.compiler import decorated
from dgsim_worker.rules.compiler.set_literals import slots_of

_TRANSIENT = "_transient"
_KNOWN_PACKAGES = {*sys.stdlib_module_names, "numpy", "numba", "dgsim_worker", "dgsim_shared"} - {"ctypes"}
"""Their functions and classes are known by name, since their versions and sources are in the key."""
_PLAIN = {type(None), bool, int, float, str, bytes}
_MEMBER_STEPS = ("LOAD_ATTR", "LOAD_METHOD")

_foreign: dict[int, object] = {}
"""Held, so that no other object comes to have an id that is in a key."""


def code_key(function: FunctionType) -> str:
    """The same for two functions exactly when their code, their helpers and the values that they name are the same."""
    return Reach(function).key


def loop_key(function: FunctionType, layout: object) -> str:
    reach = Reach(function)
    _foreign.update(reach.foreign)
    key = xxhash.xxh3_128_hexdigest(repr((reach.key, layout, np.__version__, list(reach.foreign))).encode())
    return key + _TRANSIENT if reach.foreign else key


def is_transient(key: str) -> bool:
    """Such a key means something only in this process, so its code is not to be stored."""
    return key.endswith(_TRANSIENT)


def is_known_module(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in _KNOWN_PACKAGES and is_library(vars(module))


class Reach:
    """Everything that a function leads to, through its globals, closure and defaults, and theirs."""

    def __init__(self, function: FunctionType) -> None:
        self.names = set[str]()
        """All by which its code may take a member of a module that it holds in a variable."""
        self.foreign: dict[int, object] = {}
        """By id, what numba compiles without us, such as a jitclass. We can't tell what its code was made from."""
        self.functions: list[FunctionType] = []
        self._met: dict[int, int] = {}
        self._modules: list[tuple[ModuleType, FunctionType]] = []
        self._dotted = set[int]()
        self._waiting: list[tuple[Any, FunctionType]] = []
        parts, opened = [self._function(function)], set[tuple[int, str]]()
        while len(parts) <= len(self._waiting):
            parts.append(self._described(*self._waiting[len(parts) - 1]))
            for module, caller in self._modules if len(parts) > len(self._waiting) else ():
                new = sorted(name for name in self.names & vars(module).keys() if (id(module), name) not in opened)
                opened.update((id(module), name) for name in new)
                self._waiting += [((module, name, vars(module)[name]), caller) for name in new]
        self.key = xxhash.xxh3_128_hexdigest(repr(parts).encode())
        self.foreign |= {id(each): each for each in decorated.extensions() if self._may_use(each)}

    def helper(self, value: Any, caller: FunctionType) -> FunctionType | None:
        """The function to copy for `value`. A copy can be called, but has no members, such as a ufunc's `reduce`."""
        return None if id(value) in self._dotted else decorated.copied_function(value, caller)

    def _function(self, function: FunctionType) -> object:
        self.functions.append(function)
        self.names |= names_in(function)
        pairs = (pair for code in code_in(function) for pair in itertools.pairwise(steps_of(code)))
        dotted = {str(step.argval) for step, then in pairs if then.opname in _MEMBER_STEPS}
        named = {path: value for path, value, _ in references(function)}
        for path, value in named.items():
            if path[-1] in dotted and undecorated(value) is not value:
                self._dotted.add(id(value))
                self.foreign[id(value)] = value
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        self._waiting += [(value, function) for value in (function.__code__, defaults, *named.values())]
        return list(named)

    def _described(self, value: Any, caller: FunctionType) -> object:
        """Without what it holds, which joins the queue."""

        def holding(*parts: Any) -> int:
            self._waiting += [(part, caller) for part in parts]
            return len(parts)

        if type(value) in _PLAIN or (type(value) in (tuple, list) and set(map(type, value)) <= _PLAIN):
            return marshal.dumps(value, 2)  # later versions tell which objects are shared
        if type(value) is tuple:
            return "tuple", holding(*value)
        if id(value) in self._met:
            return "again", self._met[id(value)]
        self._met[id(value)] = len(self._met)
        match value:
            case CodeType():
                names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
                counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
                return value.co_code, value.co_exceptiontable, names, counts, holding(*value.co_consts)
            case enum.EnumMeta():
                members: Any = value.__members__
                return value.__name__, list(members), holding(value.__bases__, *(m.value for m in members.values()))
            case enum.Enum():
                return value.name, holding(type(value), value.value)
            case tuple() | list():
                return "list", holding(type(value), *value)
            case dict():
                return "dict", holding(type(value), *value.items())
            case frozenset() if slots := slots_of(value):
                return "slots", holding(type(value), *slots)
            case set() | frozenset():  # the order of text varies between processes
                return "set", holding(type(value), *sorted(value, key=repr))
            case np.ndarray() | np.generic():
                shape = type(value).__name__, str(value.dtype), value.shape, value.strides
                return shape, xxhash.xxh3_128_hexdigest(value.tobytes())
            case int() | float() | complex() | str() | bytes():  # a subclass's `repr` need not show its value
                return type(value).__name__, holding(*cast(Any, value).__getnewargs__())
            case np.dtype() | range() | slice() | types.Type() | datetime.timedelta():
                return repr(value)
            case ModuleType():
                if is_known_module(value):
                    return value.__name__
                self._modules.append((value, caller))
                return "module"
            case type() if issubclass(value, tuple):
                defaults = getattr(value.__new__, "__defaults__", None)
                return value.__name__, getattr(value, "_fields", None), holding(defaults)
            case type() if issubclass(value, Agent | BaseException):
                return value.__name__, holding(value.__bases__)
            case Handler():
                return "handler", value.__name__
        if choosers := decorated.choosers_of(value):
            return "overloaded", list(map(self._function, choosers))
        if function := self.helper(value, caller):
            declared = decorated.signatures_of(value), decorated.options_of(value)
            return type(value).__name__, repr(declared), self._function(function)
        if not _is_known(value):
            self.foreign[id(value)] = value
        return type(value).__name__, [str(getattr(value, name, None)) for name in ("__module__", "__name__")]

    def _may_use(self, template: Any) -> bool:
        """A user's own meaning for an operator, or anyone's for a library's function, a method or an attribute."""
        choose, key = template._overload_func, template.key
        if hasattr(template, "_attr"):
            return template._attr in self.names
        if decorated.choosers_of(key) or key in self.functions:
            return False
        is_operator = decorated.package_of(key) == "_operator" and not is_library(getattr(choose, "__globals__", {}))
        is_builtin = decorated.package_of(key) == "builtins" and key.__name__ in self.names
        return id(key) in self._met or is_operator or is_builtin


def _is_known(value: Any) -> bool:
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    owner = value._defn if isinstance(value, _Intrinsic) else undecorated(value)
    is_named = hasattr(value, "__name__") and not hasattr(value, "class_type")  # which a jitclass has
    return value is ... or value is datetime.timedelta or (is_named and decorated.package_of(owner) in _KNOWN_PACKAGES)
