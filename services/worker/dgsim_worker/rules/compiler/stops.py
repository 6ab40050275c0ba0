"""How compiled code fails: it raises where Python does, and stops the run where it can't give Python's answer.

No `except` catches a stop, since Python would not have gone that way.
"""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from numba.core import callconv, cgutils, lowering, types
from numba.extending import intrinsic

from dgsim_shared.errors import Error
from dgsim_shared.modeling.bytecode_references import code_in, reached, steps_of
from dgsim_shared.modeling.error_lines import Place, place_of

RAISED = callconv.RETCODE_USEREXC
_STOPPED = callconv.errcode_t(RAISED.constant + 1)
"""numba passes on any status from `RAISED` up, and reports each alike."""

Spot = tuple[str, bytes, int]
"""A function's name, its bytecode, and a step in that. Unlike a line, it stays true for as long as the cache's key."""


class StopError(Error):
    def __init__(self, message: str, spot: Spot | None = None) -> None:
        super().__init__(message)
        self.spot = spot


def place_of_failure(error: BaseException, behavior: FunctionType) -> Place:
    """The line of a stop, which the interpreter can't find as it goes on there. For other errors, the behaviour's."""
    if isinstance(error, StopError) and error.spot:
        for code in (code for function in reached(behavior) for code in code_in(function)):
            if (code.co_name, code.co_code) == error.spot[:2] and (at := steps_of(code)[error.spot[2]].positions):
                return Place(code.co_filename, at.lineno or code.co_firstlineno)
    return place_of(behavior)


def _spot_of(function: FunctionType, line: int) -> Spot | None:
    for code in code_in(function):
        for place, step in enumerate(steps_of(code)):
            if step.positions and step.positions.lineno == line:
                return code.co_name, code.co_code, place
    return None


def _write_stop(context: Any, builder: Any, message: str, spot: Spot | None) -> None:
    context.call_conv.set_static_user_exc(builder, StopError, (message, spot))
    builder.ret(_STOPPED)


def stop_if(lower: Any, condition: Any, message: str) -> None:
    """Write a stop into the user's function that `lower` is lowering."""
    with cgutils.if_unlikely(lower.builder, condition):
        _write_stop(lower.context, lower.builder, message, _spot_of(lower.func_ir.func_id.func, lower.loc.line))


@intrinsic(prefer_literal=True)
def stop(_: Any, message: Any) -> Any:
    """For compiled functions of our own. The message is written out, and names a way out."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.if_then(cgutils.true_bit):
            write_stop(context, builder, message.literal_value)
        return context.get_dummy_value()

    return (types.none(message), write) if isinstance(message, types.StringLiteral) else None


def write_stop(context: Any, builder: Any, message: str) -> None:
    """Where the user's line is not known. `StopLower` adds it."""
    vars(context.active_code_library).setdefault("stops", set()).add(message)
    context.call_conv.set_static_user_exc(builder, StopError, (message,))
    builder.ret(_status_of(message))


def _status_of(message: str) -> Any:
    return callconv.errcode_t(_STOPPED.constant + 1 + zlib.crc32(message.encode()) // 4)


class StopLower(lowering.Lower):
    """Gives a `stop` the line of the user's step that led to it. Each has a status of its own, to be known by."""

    def lower_call(self, kind: Any, call: Any) -> Any:
        called = self.typeof(call.func.name)
        if type(called) is not types.Dispatcher:  # the user's own functions are of another class
            return super().lower_call(kind, call)
        result = called.dispatcher.overloads.get(tuple(self.fndesc.calltypes[call].args))
        messages = sorted(_stops_in(result.library)) if result else []
        with self._placing(lambda: messages):
            return super().lower_call(kind, call)

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        if expr.op not in ("iternext", "exhaust_iter"):
            return super().lower_expr(kind, expr)
        with self._placing(lambda: sorted(getattr(self.library, "stops", ()))):
            return super().lower_expr(kind, expr)

    def _placing(self, messages: Callable[[], list[str]]) -> Any:
        def place(status: Any) -> None:
            for message in () if status is _STOPPED else messages():
                stop_if(self, self.builder.icmp_signed("==", status, _status_of(message)), message)

        return on_failure(self.builder, place)


def _stops_in(library: Any) -> set[str]:
    return set(getattr(library, "stops", ())).union(*map(_stops_in, set(library._linking_libraries)))


@contextlib.contextmanager
def on_failure(builder: Any, handle: Callable[[Any], None]) -> Iterator[None]:
    """Within one step, numba returns only to fail. `handle` writes what comes first, and is given the status."""
    leave = builder.ret

    def handled(status: Any) -> None:
        handle(status)
        leave(status)

    builder.ret = handled
    try:
        yield
    finally:
        builder.ret = leave
