"""The table of operations that mean something else to numba, and how a replacement is compiled.

A chooser takes the types of an operation's arguments, with a method's receiver first. It gives None if numba is right
for them, a function to call instead, or a `Check` to call first. It refuses by raising `InputError`. What it gives is
compiled with numba's own meanings, so it may use the operation that it replaces.
"""

import collections
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numba
import xxhash
from numba.core import compiler, types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.linking import HelperLibrary

F = TypeVar("F", bound=Callable[..., Any])

COLLECTIONS = types.List, types.Set, types.DictType
CONTAINERS = (*COLLECTIONS, types.Array, types.BaseTuple, types.NumpyFlatType)
WAY_OUT = "Write a loop, or pass compiled=False."

_choosers = collections.defaultdict[Any, list[Callable[..., Any]]](list)
_compiled: dict[Any, Any] = {}


class Check(NamedTuple):
    function: Callable[..., None]
    """Takes the operation's arguments, and raises where Python would."""


class Instead(Check):
    """Called in place of the operation, whose types numba still infers: an `add` tells it what an empty set holds."""


class Method(NamedTuple):
    owner: type
    name: str


def array_method(name: str) -> Method:
    return Method(types.Array, name)


def meaning(*operations: Any) -> Callable[[F], F]:
    """Marks a chooser, whose first argument is the operation. Of several, the first with an answer counts."""

    def register(chooser: F) -> F:
        for operation in operations:
            _choosers[operation].append(chooser)
        return chooser

    return register


def has_meaning(operation: Any) -> bool:
    return operation in _choosers


def chosen(operation: Any, given: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    for chooser in _choosers.get(operation, ()):
        try:
            inspect.signature(chooser).bind(operation, *given, **keywords)
        except TypeError:
            known = ", ".join(list(inspect.signature(chooser).parameters)[1 + isinstance(operation, Method) :])
            raise InputError(f"In compiled code `{name_of(operation)}` takes ({known}). {WAY_OUT}") from None
        if (answer := chooser(operation, *given, **keywords)) is not None:
            return answer
    return None


def name_of(operation: Any) -> str:
    return operation.name if isinstance(operation, Method) else getattr(operation, "__name__", str(operation))


def is_absent(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


class _Pipeline(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def compiled(function: Any) -> Any:
    """One for each function and the values that it encloses. Only compiled code can call it."""
    if isinstance(function, numba.core.dispatcher.Dispatcher):
        return function
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    if (key := (function.__code__, repr(enclosed))) not in _compiled:
        function.__qualname__ += f"_{xxhash.xxh3_64_hexdigest(key[1].encode())}"  # the linker joins functions by name
        options = {"boundscheck": True, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        _compiled[key] = numba.njit(function, pipeline_class=_Pipeline, forceinline=False, **options)
    return _compiled[key]
