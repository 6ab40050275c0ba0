"""Makes a layer's method of a kernel. A layer's class lists its methods, for Python and for the compiler alike."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import literal_unroll

from dgsim_shared.errors import InputError
from dgsim_worker.kernels import call_checks
from dgsim_worker.kernels.jit import kernel


def method(one: Any, stored: int = 1) -> Callable[..., Any]:
    """The kernel `one` takes the layer's `_stored()` values, and then numbers, whose annotations it is held to.

    The method takes those numbers, or arrays that broadcast together. A `goal` may be given by its name.
    """
    signature = inspect.signature(one.py_func)
    takes, gives = list(signature.parameters.values())[stored:], typing.get_args(signature.return_annotation)
    many = _for_arrays(one, bool(gives))

    def ask(self: Any, *given: Any) -> Any:
        if len(given) != len(takes):
            raise TypeError(f"{one.__name__}() takes ({', '.join(each.name for each in takes)}).")
        values = [
            _argument(self._goal(value) if each.name == "goal" else value, each.annotation)
            for each, value in zip(takes, given, strict=True)
        ]
        layer, _held = self._stored()
        if all(isinstance(value, int | float) for value in values):
            return one(*layer, *values)
        arrays, kinds = np.broadcast_arrays(*values), gives or (signature.return_annotation,)
        answers = np.empty((len(kinds), arrays[0].size))
        many(layer, tuple(np.array(values).ravel() for values in arrays), answers)
        shaped = tuple(row.astype(kind).reshape(arrays[0].shape) for row, kind in zip(answers, kinds, strict=True))
        return shaped if gives else shaped[0]

    listed = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in ("self", *(t.name for t in takes))]
    vars(ask).update(kernel=one, for_arrays=many, takes=takes, __signature__=inspect.Signature(listed))
    return functools.update_wrapper(ask, one.py_func, ("__name__", "__doc__"), ())


def _argument(value: Any, kind: type) -> Any:
    if isinstance(value, int | float | np.number):
        return (
            call_checks.whole(float(value)) if kind is int and isinstance(value, float | np.floating) else kind(value)
        )
    values = np.asarray(value)
    if kind is float and value is not None:
        return values.astype(np.float64)
    if values.dtype.kind not in "iuf" or (values % 1 != 0).any():
        raise InputError(f"This takes {'whole ' * (kind is int)}numbers or arrays of them, not {value!r:.80}.")
    return values.astype(np.int64)


def _for_arrays(one: Any, gives_several: bool) -> Callable[..., None]:
    def each(layer: tuple[Any, ...], given: tuple[np.ndarray, ...], answers: np.ndarray) -> None:
        for place, row in enumerate(zip(*given)):  # noqa: B905 - numba's zip takes no `strict`
            answer, part = one(*(layer + row)), 0
            if not gives_several:
                answers[0, place] = answer
                continue
            for value in literal_unroll(answer):
                answers[part, place] = value
                part += 1  # noqa: SIM113 - nor does it unroll an enumerate

    each.__qualname__ = f"each_{one.__module__}_{one.__name__}"
    return kernel(each)
