"""The instructions that note, pass on and act on a doubt about an array's type. `doubts` says where they go."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.cpython.listobj import ListInstance

from dgsim_worker.rules.compiler.containers import array_marks
from dgsim_worker.rules.compiler.containers.stand_ins import Parameter
from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.scalars import contents
from dgsim_worker.rules.compiler.scalars.plans import Writer
from dgsim_worker.rules.compiler.scalars.tags import may_be

_OF_NOTHING = (
    "numpy makes an array of floats from an empty list, where compiled code makes one of integers, and here that "
    "matters. Write np.array(items, np.int64)."
)
_OF_INTEGERS = (
    "numpy makes an array of integers from numbers that are all integers. Compiled code holds these as floats, and "
    "here that matters. Write 0.0 for 0 where they are made, or np.array(items, np.float64)."
)


def numbers_in(kind: Any) -> set[Any]:
    """The types of all the numbers that a value is, holds or gives."""
    kind = types.unliteral(present(kind))
    if isinstance(kind, types.BaseTuple):
        return set().union(*map(numbers_in, kind))
    inner = next((getattr(kind, name) for name in ("first_type", "yield_type", "dtype") if hasattr(kind, name)), None)
    return numbers_in(inner) if inner else {kind} if isinstance(kind, types.Number | types.Boolean) else set()


def is_real(kind: Any) -> bool:
    return any(isinstance(each, types.Float) for each in numbers_in(kind))


def every(w: Writer, kind: Any, value: Any, test: Callable[[Writer, Any, Any], Any]) -> Any:
    """Whether each number in the value passes. The test is given its type too."""
    b, result = w.b, cgutils.alloca_once_value(w.b, cgutils.true_bit)

    def take(kind: Any, value: Any) -> None:
        if isinstance(kind, types.Optional):
            parts = w.context.make_helper(b, kind, value)
            with b.if_then(parts.valid):
                take(kind.type, parts.data)
        elif isinstance(kind, types.BaseTuple):
            for part in zip(kind, cgutils.unpack_tuple(b, value), strict=True):
                take(*part)
        elif isinstance(kind, types.List):
            items = ListInstance(w.context, b, kind, value)
            with cgutils.for_range(b, items.size) as loop:
                take(kind.dtype, items.getitem(loop.index))
        elif isinstance(kind, types.Array):
            array = w.context.make_array(kind)(w.context, b, value)
            with cgutils.loop_nest(b, cgutils.unpack_tuple(b, array.shape), cgutils.intp_t) as place:
                take(kind.dtype, b.load(cgutils.get_item_pointer(w.context, b, kind, array, place)))
        else:
            b.store(b.and_(b.load(result), test(w, kind, value)), result)

    take(kind, value)
    return b.load(result)


def _is_whole(w: Writer, real: Any) -> Any:
    """Whether an integer would be held as this float."""
    if real is None:
        return cgutils.true_bit
    is_minus_zero = w.b.icmp_signed("==", w.b.bitcast(real, cgutils.intp_t), cgutils.intp_t(-(2**63)))
    is_whole = w.b.fcmp_ordered("==", w.intrinsic("floor", real), real)
    return w.b.and_(is_whole, w.b.not_(w.b.or_(is_minus_zero, w.is_beyond(real))))


def _all_pass(lower: Any, variable: Any, test: Callable[[Writer, Any], Any]) -> Any:
    def of_real(w: Writer, kind: Any, value: Any) -> Any:
        return test(w, w.cast(value, kind, types.float64) if isinstance(kind, types.Float) else None)

    return every(Writer(lower), lower.typeof(variable.name), lower.loadvar(variable.name), of_real)


def _is_empty(lower: Any, variable: Any) -> Any:
    return _all_pass(lower, variable, lambda w, real: cgutils.false_bit)


def _may_be_integers(lower: Any, variable: Any) -> Any:
    """Whether all the floats that it is or holds may be integers in Python."""
    found, answer = lower.flow.within(variable), cgutils.true_bit
    kinds = {path: contents.kinds_in(found, path) for path, _ in found}
    wholes = {path: [kind for kind in each if not kind.is_float] for path, each in kinds.items() if each}
    if not wholes or not all(wholes.values()):
        return cgutils.false_bit
    for path in contents.tagged_paths(lower.flow.of(variable)):
        answer = lower.builder.and_(answer, may_be(lower.builder, lower.tag(variable, path), *wholes.get(path, ())))
    return answer


def doubt_about(lower: Any, variable: Any, numbers: Any = None) -> Any:
    """Whether it is an array in doubt, or would make one. `numbers` has those of a list that was never made."""
    numbers = numbers or variable
    b, kind = lower.builder, lower.typeof(variable.name)
    if array_marks.holds_arrays(kind) and not isinstance(kind, Parameter):
        return array_marks.is_doubted(lower.context, b, kind, lower.loadvar(variable.name))
    if not is_real(kind):
        return _is_empty(lower, numbers)
    if (may_be_integers := _may_be_integers(lower, variable)) is cgutils.false_bit:
        return may_be_integers
    return b.and_(may_be_integers, b.and_(b.not_(_is_empty(lower, numbers)), _all_pass(lower, numbers, _is_whole)))


def all_of(lower: Any, *flags: Any) -> Any:
    return lower.builder.not_(Writer(lower).any_of(lower.builder.not_(lower.loadvar(each.name)) for each in flags))


def any_of(lower: Any, *flags: Any) -> Any:
    return Writer(lower).any_of(lower.loadvar(each.name) for each in flags)


def _stop_unless(lower: Any, flag: Any, is_about_reals: bool, is_well: Callable[[], Any]) -> Any:
    with cgutils.if_unlikely(lower.builder, lower.loadvar(flag.name)):
        Writer(lower).stop_if(lower.builder.not_(is_well()), _OF_INTEGERS if is_about_reals else _OF_NOTHING)
    return cgutils.false_bit


def stopper(is_about_reals: bool) -> Callable[..., Any]:
    return lambda lower, flag: _stop_unless(lower, flag, is_about_reals, lambda: cgutils.false_bit)


def check_whole(lower: Any, flag: Any, value: Any) -> Any:
    return _stop_unless(lower, flag, True, lambda: _all_pass(lower, value, _is_whole))


def check_no_zero(lower: Any, flag: Any, value: Any) -> Any:
    def is_no_zero(w: Writer, real: Any) -> Any:
        return cgutils.true_bit if real is None else w.b.not_(cgutils.is_scalar_zero(w.b, real))

    return _stop_unless(lower, flag, True, lambda: _all_pass(lower, value, is_no_zero))


def product_of(lower: Any, factors: tuple[Any, ...]) -> Any:
    """As a float. A single factor is negated."""
    w = Writer(lower)
    reals = [w.cast(lower.loadvar(each.name), lower.typeof(each.name), types.float64) for each in factors]
    return w.b.fmul(*reals) if len(reals) > 1 else w.b.fneg(*reals)


def product_checker(is_about_reals: bool) -> Callable[..., Any]:
    """It stops where floats would give -0.0."""

    def check(lower: Any, flag: Any, *factors: Any) -> Any:
        w, product = Writer(lower), product_of(lower, factors)
        return _stop_unless(lower, flag, is_about_reals, lambda: w.b.not_(w.differ_in_sign(product, product.type(0))))

    return check


def passed_on(lower: Any, flag: Any, result: Any) -> Any:
    """The result with the doubt, so long as numpy's would have the same numbers."""
    kind, value = lower.typeof(result.name), lower.loadvar(result.name)
    if is_real(kind):
        check_whole(lower, flag, result)
    else:
        _stop_unless(lower, flag, False, lambda: _is_empty(lower, result))
    lower.incref(kind, value)
    return array_marks.doubted(lower.context, lower.builder, kind, value, lower.loadvar(flag.name))
