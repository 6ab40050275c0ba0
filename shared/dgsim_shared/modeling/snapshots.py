"""Tells whether the user's code has changed anything in a model: a global, a class, a closure, or what those hold.

It errs on one side only. A value whose state can't be read, such as a generator or an open file, counts as changed.
"""

import collections
import datetime
import decimal
import operator
import pathlib
import random
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xxhash

from dgsim_shared.modeling.bytecode_references import code_in
from dgsim_shared.modeling.error_lines import is_library
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.params import Params

_CONSTANTS = {
    *(type(None), bool, int, float, complex, str, bytes, range, re.Pattern, decimal.Decimal, type(pathlib.Path())),
    *(datetime.date, datetime.time, datetime.datetime, datetime.timedelta, np.ufunc, type(np.sum)),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, types.GenericAlias, types.UnionType),
    *(types.WrapperDescriptorType, types.MethodDescriptorType, types.EllipsisType, operator.itemgetter),
    type(vars(collections.namedtuple("Pair", "first"))["first"]),
}
_COLLECTIONS = (tuple, frozenset, list, set, collections.deque)
_KNOWN_PACKAGES = {
    *sys.stdlib_module_names,
    *("dgsim", "dgsim_shared", "numba", "numpy", "pandas", "pydantic", "pyproj", "scipy", "shapely"),
}
"""Another library may have a state that a model's file resets, as `torch.manual_seed` does."""
_BOOKKEEPING = {"_abc_impl", "_scope", "__annotations__", "__slotnames__", "__signature__"}
"""What Python, pydantic and `Agent` keep in a class, some of it only once that is used."""
_OF_THE_IMPORTER = {"__builtins__", "__dgsim_source__", "__loader__", "__spec__"}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class _UnreadableError(Exception):
    pass


class Snapshot:
    """Of all that `root` leads to. For a model, also of `random` and `np.random`, which its file may have seeded."""

    def __init__(self, root: object) -> None:
        self._readers: list[Callable[[], Iterable[object]]] = []
        self._arrays: list[np.ndarray] = []
        self._has_generators = isinstance(root, Model)
        self._scopes: set[int] = set()
        self._parts: list[object] | None = None
        waiting, met = [root], set[int]()
        try:
            for value in waiting:
                if type(value) not in _CONSTANTS and id(value) not in met:
                    met.add(id(value))
                    waiting += self._open(value)
        except _UnreadableError:
            return
        self._parts, self._numbers = self._read_parts(), self._read_numbers()

    def holds(self) -> bool:
        """Whether everything is certainly as it was."""
        if self._parts is None:
            return False
        parts = self._read_parts()
        is_same = len(parts) == len(self._parts) and all(map(operator.is_, parts, self._parts))
        return is_same and self._read_numbers() == self._numbers

    def _read_parts(self) -> list[object]:
        parts: list[object] = []
        for read in self._readers:
            parts += read()
            parts.append(read)  # so that moving an item from one list to the next shows
        return parts

    def _read_numbers(self) -> object:
        arrays = [(array.dtype, array.shape, xxhash.xxh3_128_digest(array.tobytes())) for array in self._arrays]
        return (arrays, random.getstate(), _numpy_state()) if self._has_generators else arrays

    def _watch(self, read: Callable[[], Iterable[object]]) -> list[object]:
        self._readers.append(read)
        return list(read())

    def _watch_items(self, items: Mapping[Any, object]) -> list[object]:
        return self._watch(lambda: (*items, *items.values()))

    def _watch_names(self, scope: Mapping[str, object], names: Iterable[str]) -> list[object]:
        return self._watch(lambda: map(scope.get, names))

    def _open(self, value: Any) -> Iterable[object]:
        """Watch what may change in `value`, and give what it leads to."""
        match value:
            case types.ModuleType():
                if not _is_shared(value.__name__):
                    return self._open_scope(vars(value))
                self._watch_names(vars(value), list(vars(value)))  # it may gain others, by a lazy import
                return ()
            case type():
                return () if _is_shared_class(value) else self._open_class(value)
            case types.FunctionType():
                return self._open_function(value)
            case types.CellType():
                return self._watch(lambda: _contents(value))
            case types.BuiltinFunctionType():
                return [value.__self__]
            case types.MethodType():
                return value.__self__, value.__func__
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return value.fget, value.fset, value.fdel
            case np.number() | np.bool_() | np.dtype():
                return ()
            case np.ndarray() if type(value) is np.ndarray and not value.dtype.hasobject:
                self._arrays.append(value)
                return ()
            case Model():  # its functions lead to as much of its module as they can reach
                self._watch_items(vars(value))
                return [part for name, part in vars(value).items() if name != "_module"]
            case Params():
                return [type(value), *self._watch(lambda: (vars(value), value.__pydantic_private__))]
        kind = type(value)
        if kind.__name__ == "CPUDispatcher":
            return [value.py_func]
        if kind.__module__ in ("typing", "typing_extensions", "__future__"):
            return ()
        return self._open_instance(value)

    def _open_class(self, cls: type) -> list[object]:
        members = vars(cls)
        ignored = {name for name in members if name.endswith("__")} | _BOOKKEEPING

        def read() -> list[object]:
            return [part for item in members.items() if item[0] not in ignored for part in item]

        methods = [member for member in members.values() if isinstance(member, types.FunctionType)]
        return [type(cls), *cls.__bases__, *methods, *self._watch(read)]

    def _open_function(self, function: types.FunctionType) -> list[object]:
        scope, cells = function.__globals__, function.__closure__ or ()
        if is_library(scope) and _is_shared(function.__module__) and "<locals>" not in function.__code__.co_qualname:
            return []
        attributes = vars(function)
        own = self._watch(lambda: (function.__code__, function.__defaults__, function.__kwdefaults__, *attributes))
        found = [*own[1:], *cells, *self._watch(attributes.values)]
        if "__dgsim_source__" in scope:
            return [*found, *self._open_scope(scope)]
        if is_library(scope):
            return found
        # A script's or a notebook's other globals are none of the model's.
        names = {name for code in code_in(function) for name in code.co_names}
        if not names.isdisjoint(("globals", "eval", "exec")):
            raise _UnreadableError
        return [*found, *self._watch_names(scope, names)]

    def _open_scope(self, scope: dict[str, Any]) -> list[object]:
        if id(scope) in self._scopes:
            return []
        self._scopes.add(id(scope))
        self._watch_items(scope)
        return [value for name, value in scope.items() if name not in _OF_THE_IMPORTER]

    def _open_instance(self, value: Any) -> list[object]:
        """Of a built-in container, or of a class that is written in Python and so has only attributes."""
        kind, found = type(value), list[object]()
        for base in kind.__mro__:
            if base is dict:
                found += self._watch_items(value)
            elif base in _COLLECTIONS:
                found += self._watch(base.__iter__.__get__(value))
            elif base is object or base in _CONSTANTS:
                continue
            elif not _is_python(base) or vars(base).get("__slots__") or not _is_plain(base):
                raise _UnreadableError
        if hasattr(value, "__dict__"):
            found += self._watch_items(vars(value))
        return [kind, *found]


def _is_shared(module: str) -> bool:
    """Whether it is a library, which running a model's file again would not renew."""
    if module not in sys.modules or not is_library(vars(sys.modules[module])):
        return False
    if module.partition(".")[0] not in _KNOWN_PACKAGES:
        raise _UnreadableError
    return True


def _is_shared_class(cls: type) -> bool:
    """One that a library makes on request bears its name too, and is not to be found there."""
    return _is_shared(cls.__module__) and (
        not _is_python(cls) or vars(sys.modules[cls.__module__]).get(cls.__name__) is cls
    )


def _is_python(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def _is_plain(cls: type) -> bool:
    """A library's object may stand for a state that is kept elsewhere."""
    ours = cls.__module__.partition(".")[0] in ("dgsim_shared", "enum", "typing")
    return ours or not _is_shared(cls.__module__)


def _contents(cell: types.CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _numpy_state() -> object:
    state: Any = np.random.get_state(legacy=False)
    parts = (*state.pop("state").values(), *state.values())
    return [part.tobytes() if isinstance(part, np.ndarray) else part for part in parts]
