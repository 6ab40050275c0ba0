"""Values that compiled code holds in another form: a parameter as an array, and a constant list as a tuple.

Their types say what they stand for, so that they still add, repeat, compare and index as tuples and lists do.
"""

import operator
from typing import Any

import numpy as np
from numba import typeof
from numba.core import imputils, types
from numba.extending import intrinsic, models, register_model, typeof_impl

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler.containers.meanings import Method, chosen, compiled, meaning

_ORDERS = operator.lt, operator.le, operator.gt, operator.ge
_ARITHMETIC = "sub truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = [getattr(operator, f"__{prefix}{name}__") for name in _ARITHMETIC.split() for prefix in ("", "i")]
_JOINS = operator.add, operator.iadd, operator.mul, operator.imul
_OPERATORS = {operator.eq, operator.ne, *_ORDERS, *_JOINS, *_OTHERS}


class Parameter(types.Array):
    def __init__(self, dtype: Any, stands_for: type) -> None:
        self.stands_for = stands_for
        super().__init__(dtype, 1, "C", readonly=True, name=f"{stands_for.__name__} of {dtype}")

    @property
    def key(self) -> Any:
        return self.dtype, self.stands_for

    @property
    def mangling_args(self) -> Any:
        return self.stands_for.__name__, [self.dtype]


class ConstantList(tuple[Any, ...]):
    """A list among a behaviour's globals."""


class Listed:
    """The type of a `ConstantList`."""

    stands_for = list

    def __str__(self) -> str:
        return "a constant list"


class _EvenList(Listed, types.UniTuple):
    pass


class _MixedList(Listed, types.Tuple):
    def __new__(cls, _: Any) -> Any:
        return object.__new__(cls)


register_model(Parameter)(models.ArrayModel)
register_model(_EvenList)(models.UniTupleModel)
register_model(_MixedList)(models.TupleModel)
typeof_impl.register(ConstantList)(lambda items, _: listed(typeof(tuple(items))))
imputils.lower_cast(Parameter, types.Array)(lambda context, builder, given, wanted, value: value)


def listed(kind: Any) -> Any:
    return _EvenList(kind.dtype, kind.count) if isinstance(kind, types.UniTuple) else _MixedList(kind.types)


def marked(kind: Any, value: Any) -> Any:
    """A global's type, with the marks that numba drops when it makes literals of a tuple's items."""
    if not isinstance(kind, types.BaseAnonymousTuple):
        return kind
    kind = types.Tuple(list(map(marked, kind, value)))
    return listed(kind) if isinstance(value, ConstantList) else kind


def unliteral(kind: Any) -> Any:
    if not isinstance(kind, types.BaseAnonymousTuple):
        return types.unliteral(kind) if isinstance(kind, types.Number | types.Boolean | types.SliceType) else kind
    bare = types.Tuple(list(map(unliteral, kind)))
    return listed(bare) if isinstance(kind, Listed) else bare


def plain(kind: Any) -> Any:
    return kind.copy() if isinstance(kind, Parameter) else kind


def is_numpy(operation: Any, kinds: Any) -> bool:
    """Whether numpy would carry the operation out, and so take a tuple or a list for an array."""
    if operation in _OPERATORS:
        return any(isinstance(kind, types.Array) and not isinstance(kind, Parameter) for kind in kinds)
    if isinstance(operation, Method):
        return operation.owner is types.Array
    return isinstance(operation, np.ufunc) or str(getattr(operation, "__module__", "")).startswith("numpy")


@intrinsic
def receiver_of(_: Any, method: Any) -> Any:
    return method.this(method), _unchanged


@intrinsic
def _as_tuple(_: Any, array: Any) -> Any:
    return Parameter(array.dtype, tuple)(array), _unchanged


def _unchanged(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, values[0])


def _stands_in(*kinds: Any) -> bool:
    return any(isinstance(kind, Parameter | Listed) for kind in kinds)


def class_of(kind: Any) -> type | None:
    own = list if isinstance(kind, types.List) else tuple if isinstance(kind, types.BaseTuple) else None
    return getattr(kind, "stands_for", own)


def _refusal(kind: Any) -> InputError:
    name = kind.stands_for.__name__
    return InputError(f"This is a {name}, and compiled code can't do that with it. For an array, write np.array(...).")


def _lister(kind: Any) -> Any:
    """What makes a list of a sequence. One with both whole numbers and floats becomes a list of floats."""
    if isinstance(unliteral(kind), types.Tuple):
        return compiled(lambda items: list(np.array(items)))
    return compiled(lambda items: list(items))


@meaning(operator.eq, operator.ne, *_ORDERS)
def _compare(compare: Any, a: Any, b: Any) -> Any:
    if not _stands_in(a, b) or any(type(kind) is types.Array or isinstance(kind, types.Optional) for kind in (a, b)):
        return None
    if class_of(a) is not class_of(b):
        if compare in _ORDERS:
            raise _refusal(a if _stands_in(a) else b)
        differ = compare is operator.ne
        return lambda a, b: differ
    if isinstance(a, types.BaseTuple) and isinstance(b, types.BaseTuple):
        return None
    if any(isinstance(kind, types.BaseTuple) and not len(kind) for kind in (a, b)):
        return lambda a, b: compare(len(a), len(b))
    left, right = _lister(a), _lister(b)
    lists = types.List(types.float64), types.List(types.float64)
    of_lists = compiled(chosen(compare, lists, {}) or (lambda a, b: compare(a, b)))
    return lambda a, b: of_lists(left(a), right(b))


@meaning(*_JOINS)
def _join(join: Any, a: Any, b: Any) -> Any:
    if not _stands_in(a, b) or types.Array in (type(a), type(b)):
        return None
    if _stands_in(a) and a.stands_for is list and join in (operator.iadd, operator.imul):
        raise InputError("This changes a list that all calls share. Change a copy: list(...).")
    if join in (operator.mul, operator.imul):
        row, count = (a, b) if _stands_in(a) else (b, a)
        if not isinstance(count, types.Integer):
            raise _refusal(row)
        items = _lister(row)
        repeat = compiled(lambda row, count: items(row) * count)
        if row.stands_for is tuple:
            repeat = compiled(lambda row, count: _as_tuple(np.array(list(row) * count)))
        return repeat if row is a else lambda count, row: repeat(row, count)
    if isinstance(a, types.List) and join is operator.iadd:
        return None
    if class_of(a) is not class_of(b):
        raise _refusal(a if _stands_in(a) else b)
    if isinstance(a, types.BaseTuple) and not len(a):
        return (lambda a, b: b) if class_of(a) is tuple else lambda a, b: list(b)
    if isinstance(b, types.BaseTuple) and not len(b):
        return (lambda a, b: a) if class_of(a) is tuple else lambda a, b: list(a)
    left, right = _lister(a), _lister(b)
    if class_of(a) is tuple:
        return lambda a, b: _as_tuple(np.array(left(a) + right(b)))
    return lambda a, b: left(a) + right(b)


@meaning(*_OTHERS, operator.neg, operator.pos, operator.invert, abs, divmod, float, int, round, "getattr")
def _no_arithmetic(_: Any, *kinds: Any, **__: Any) -> None:
    for kind in kinds:
        if isinstance(kind, Parameter):
            raise _refusal(kind)


@meaning(isinstance, "key")
def _not_as_it_is_held(_: Any, kind: Any, *__: Any) -> None:
    if _stands_in(kind):
        raise _refusal(kind)


@meaning(bool, operator.truth, operator.not_)
def _truth(test: Any, kind: Any = None) -> Any:
    return (lambda items: test(len(items))) if isinstance(kind, Parameter) else None


@meaning(operator.getitem)
def _item(_: Any, items: Any, index: Any) -> Any:
    if not isinstance(items, Parameter) or isinstance(index, types.Integer):
        return None
    if not isinstance(index, types.SliceType):
        raise _refusal(items)
    if items.stands_for is list:
        return lambda items, index: list(items[index])
    return lambda items, index: _as_tuple(items[index].copy())
