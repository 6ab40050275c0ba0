"""`a is b` for containers and strings. numba answers no if their types differ, and else compares the unchangeable."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from dgsim_worker.rules.compiler.containers.array_marks import same_array
from dgsim_worker.rules.compiler.containers.comparisons import NO, likeness
from dgsim_worker.rules.compiler.containers.meanings import COLLECTIONS, compiled, meaning
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter, class_of, unliteral
from dgsim_worker.rules.compiler.containers.widening import cast, joined
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.python_meanings import distinct, identical
from dgsim_worker.rules.compiler.stops import stop


@intrinsic
def _address(_: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = context.make_helper(builder, value, values[0])
        return builder.ptrtoint(
            parts.meminfo if isinstance(value, COLLECTIONS) else parts.data, context.get_value_type(types.intp)
        )

    return types.intp(value), write


@compiled
def _is_one_if(are_equal: bool) -> bool:
    if are_equal:
        stop("Compiled code can't tell whether two equal tuples or strings are one object. Write == for `is`.")
    return False


@compiled
def _same_row(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    if _address(a) == _address(b):
        return True
    for place in range(len(a)):
        if a[place] != b[place] and a[place] == a[place]:
            return False
    return _is_one_if(True)


@intrinsic
def _is_constant(_: Any, text: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.is_null(builder, context.make_helper(builder, text, values[0]).meminfo)

    return types.boolean(text), write


@compiled
def _same_text(a: str, b: str) -> bool:
    """Python keeps one of each constant."""
    return a == b and ((_is_constant(a) and _is_constant(b)) or _address(a) == _address(b) or _is_one_if(True))


def _tester(a: Any, b: Any) -> Any:
    if isinstance(a, COLLECTIONS) and isinstance(b, COLLECTIONS):
        return compiled(lambda a, b: _address(a) == _address(b))
    if type(a) is type(b) is types.Array:
        return same_array(a, b)
    if a == b and (a == types.unicode_type or isinstance(a, Parameter)):
        return _same_row if isinstance(a, Parameter) else _same_text
    if not all(isinstance(kind, types.BaseTuple) for kind in (a, b)) or class_of(a) is not class_of(b):
        return None
    if joined(a, b) is None:
        return None
    like = likeness(a, b)
    return compiled(lambda a, b: _is_one_if(like(a, b) != NO)) if len(a) else compiled(lambda a, b: True)


@meaning(identical, distinct)
def _is(test: Any, a: Any, b: Any) -> Any:
    left, right = (types.unliteral(k) if isinstance(k, types.StringLiteral) else unliteral(present(k)) for k in (a, b))
    if not (same := _tester(left, right)):
        return None
    wanted = test is identical

    def is_same(a: Any, b: Any) -> bool:
        if a is None or b is None:
            return (a is None and b is None) == wanted
        return same(cast(a, left), cast(b, right)) == wanted

    return is_same
