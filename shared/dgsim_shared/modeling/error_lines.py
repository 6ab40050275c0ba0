"""Finds the user's own line behind a declaration or an exception, and quotes it in messages."""

import contextlib
import linecache
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from dgsim_shared.errors import Error, InputError

MODEL_PACKAGE = "_dgsim_model"
"""The package that a model's files are loaded into."""


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        return f"  {self.file}, line {self.line}" + (f"\n    {text}" if text else "")


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether a module's globals are those of the engine, Python or an installed package, and not the user's."""
    if not namespace:  # numba makes up such a frame for the line of a kernel that raised
        return True
    package = str(namespace.get("__name__")).partition(".")[0]
    if package == MODEL_PACKAGE:
        return False
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(namespace.get("__file__") or "").parts)
    return installed or package in sys.stdlib_module_names or package.partition("_")[0] == "dgsim"


def place_of(function: FunctionType) -> Place:
    return Place(function.__code__.co_filename, function.__code__.co_firstlineno)


def caller_place() -> Place | None:
    """The innermost line of the user's that is running now."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not is_library(frame.f_globals):
            return Place(frame.f_code.co_filename, line)
    return None


def explain(error: BaseException, heading: str = "", fallback: Place | None = None) -> str:
    """The error in a few lines, with the innermost line of the user's that it passed through."""
    place, reason = fallback, str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        if not is_library(frame.f_globals):
            place = Place(frame.f_code.co_filename, line)
    if isinstance(error, AttributeError) and _is_parameter(error.obj, error.name):
        reason = f"A parameter has no value until a run starts. In a declaration, write lambda p: p.{error.name}"
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        place, reason = Place(error.filename, error.lineno), f"{type(error).__name__}: {error.msg}"
    return f"{heading}{reason.removesuffix(': ')}" + (f"\n{place}" if place else "")


def _is_parameter(owner: object, name: str | None) -> bool:
    return isinstance(owner, type) and name in getattr(owner, "model_fields", ())


@contextlib.contextmanager
def blaming(heading: str = "", fallback: Place | None = None) -> Iterator[None]:
    """Turn whatever the user's code raises into an `InputError` that quotes their line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, heading, fallback)) from error
