"""A `timedelta` in compiled code. It can only be the delay of an event, so nothing else accepts its type."""

import datetime
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import errors, types
from numba.core.imputils import lower_constant
from numba.extending import intrinsic, models, overload, register_model, typeof_impl

from dgsim_worker.rules.compiler.handles import MARK

ONLY_A_DELAY = (
    "In compiled code a timedelta can only be a delay in ctx.schedule, and is made of whole numbers. "
    "For anything else, work in seconds: ctx.schedule(handler, 60 * minutes)."
)


class _SpanType(types.Type):
    pass


SPAN = _SpanType("timedelta")
register_model(_SpanType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.DoubleType()))


@dataclass(frozen=True)
class Span:
    """Stands for a `timedelta` among a behaviour's globals."""

    seconds: float


typeof_impl.register(Span)(lambda span, _: SPAN)
lower_constant(_SpanType)(lambda context, builder, kind, span: ir.DoubleType()(span.seconds))


@intrinsic
def _span_of(_: Any, seconds: Any) -> Any:
    return SPAN(types.float64), lambda context, builder, signature, values: values[0]


def timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):  # type: ignore[no-untyped-def]
    """Stands for the class."""
    return datetime.timedelta(days, seconds, microseconds, milliseconds, minutes, hours, weeks)


@overload(timedelta)
def _timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):  # type: ignore[no-untyped-def]
    """Python rounds fractions to microseconds in its own way, so they are refused."""
    parts = days, seconds, microseconds, milliseconds, minutes, hours, weeks
    if not all(isinstance(part, types.Integer | types.Omitted | int) for part in parts):
        raise errors.TypingError(f"{MARK}{ONLY_A_DELAY}{MARK}")

    def made(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):  # type: ignore[no-untyped-def]
        whole = (((weeks * 7.0 + days) * 24 + hours) * 60 + minutes) * 60 + seconds
        return _span_of(((whole * 1000 + milliseconds) * 1000 + microseconds) / 1e6)

    return made
