"""Calls the copy of a decorated helper as numba would call the original: in its declared types, or on each element."""

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from numba.core import cgutils, errors, imputils, types, typing
from numba.core.typing.npydecl import Numpy_rules_ufunc
from numba.extending import intrinsic, overload
from numba.np import numpy_support

_DECLARED = """
def declared({names}):
    given_ = ({names})
    taken_ = arguments_(given_)
    return result_(given_, body_({taken}))
"""
_FORWARDING = """
def forwarding({names}):
    return body_({names})
"""


def with_signatures(body: Any, signatures: Sequence[Any]) -> FunctionType:
    """A function that converts the numbers that pass in and out. An array is taken as it is, even if read-only."""

    @intrinsic
    def arguments(context: Any, given: Any) -> Any:
        return _conversion([given], types.Tuple(_best(context, signatures, given).args))

    @intrinsic
    def result(context: Any, given: Any, value: Any) -> Any:
        declared = _best(context, signatures, given).return_type
        kinds = (declared, _as_in_python(declared)) if _is_numeric(declared) and _is_numeric(value) else (value,)
        return _conversion([given, value], *kinds)

    return _caller(_DECLARED, body, arguments_=arguments, result_=result)


def on_each_element(body: Any, ufunc: Any, is_declared: bool) -> Any:
    """numba's own loop over the elements, around a call whose failure stops it. numba's call would go on."""
    from numba.np import npyimpl  # too slow an import for every start

    @intrinsic
    def apply(typer: Any, *given: Any) -> Any:
        elements, outputs, dimensions, layout = Numpy_rules_ufunc._handle_inputs(ufunc, given, {})
        taken, declared = tuple(elements[: ufunc.nin]), None
        if is_declared:
            if (loop := numpy_support.ufunc_find_matching_loop(ufunc, taken)) is None:
                raise errors.TypingError(f"{ufunc.__name__} has no signature for {taken}.")
            taken, declared = tuple(loop.inputs), loop.outputs[0]
        call = body._numba_type_.get_call_type(typer, taken, {})
        made = declared or types.unliteral(call.return_type)
        whole = outputs[0] if outputs else types.Array(made, dimensions, layout) if dimensions else made

        class Kernel(npyimpl._Kernel):
            def generate(self, *values: Any) -> Any:
                values = tuple(map(self.cast, values, self.outer_sig.args, taken))
                value = self.context.get_function(body._numba_type_, call)(self.builder, values)
                return self.cast(self.cast(value, call.return_type, made), made, self.outer_sig.return_type)

        def write(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = list(cgutils.unpack_tuple(builder, packed[0]))
            return npyimpl.numpy_ufunc_kernel(context, builder, typing.signature(whole, *given), values, ufunc, Kernel)

        return typing.signature(whole, types.StarArgTuple.from_types(given)), write

    apply.ufunc = ufunc  # so that its results are known as numpy's
    return apply


def overloaded(choosers: Sequence[FunctionType], jitted: Callable[[FunctionType], Any]) -> Callable[..., None]:
    """A function for which the same implementations are chosen, each of which is then given to `jitted`."""

    def stub(*given: Any, **named: Any) -> None:
        pass

    def register(choose: FunctionType) -> None:
        @overload(stub, strict=False)
        def choose_copy(*given: Any, **named: Any) -> Any:
            chosen = choose(*given, **named)
            if isinstance(chosen, tuple):
                return chosen[0], _caller(_FORWARDING, jitted(chosen[1]))
            return chosen and _caller(_FORWARDING, jitted(chosen))

    for choose in choosers:
        register(choose)
    return stub


def _caller(source: str, body: Any, **scope: Any) -> FunctionType:
    """A function with the arguments and defaults of `body`."""
    function, code = body.py_func, body.py_func.__code__
    names = list(code.co_varnames[: code.co_argcount])
    taken = [f"taken_[{place}]" for place in range(len(names))]
    if code.co_flags & inspect.CO_VARARGS:
        names, taken = [*names, f"*{code.co_varnames[len(names)]}"], [*taken, f"*taken_[{len(names)}:]"]
    made: dict[str, FunctionType] = {}
    text = source.format(names="".join(f"{name}, " for name in names), taken=", ".join(taken))
    exec(text, {"__name__": function.__module__, "body_": body, **scope}, made)
    (caller,) = made.values()
    caller.__defaults__, caller.__qualname__ = function.__defaults__, f"{function.__qualname__}_{caller.__name__}"
    return caller


def _best(context: Any, signatures: Sequence[Any], given: Sequence[Any]) -> Any:
    """The signature that Python's call would take, with the given type for each argument that is no number."""
    given, cases = tuple(map(types.unliteral, given)), []
    for signature in (each for each in signatures if len(each.args) == len(given)):
        pairs = list(zip(signature.args, given, strict=True))
        if all(_elements(wanted) == _elements(kind) for wanted, kind in pairs):
            taken = (wanted if _is_numeric(wanted) and _is_numeric(kind) else kind for wanted, kind in pairs)
            cases.append(typing.signature(signature.return_type, *taken))
    return context.resolve_overload("helper", cases, given, {}) or typing.signature(types.none, *given)


def _elements(kind: Any) -> object:
    return (kind.dtype, kind.ndim) if isinstance(kind, types.Array) else None


def _is_numeric(kind: Any) -> bool:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return all(map(_is_numeric, kind))
    return isinstance(kind, types.Number | types.Boolean)


def _as_in_python(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.Tuple([_as_in_python(part) for part in kind])
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return {types.float32: types.float64, types.complex64: types.complex128}.get(kind, kind)


def _conversion(given: Sequence[Any], *kinds: Any) -> Any:
    """An intrinsic that takes its last argument through each of the types."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[-1]
        for old, new in zip((given[-1], *kinds), kinds, strict=False):
            value = context.cast(builder, value, old, new)
        return imputils.impl_ret_borrowed(context, builder, kinds[-1], value)

    return typing.signature(kinds[-1], *given), write
