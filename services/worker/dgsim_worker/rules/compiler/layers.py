"""What each kind of layer offers to compiled code."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import from_dtype
from numba.core import types

from dgsim_shared.errors import InputError
from dgsim_worker.kernels import call_checks
from dgsim_worker.kernels.jit import kernel
from dgsim_worker.layers.clock_kernels import place_now
from dgsim_worker.layers.data import too_many
from dgsim_worker.layers.network import kernels as networks
from dgsim_worker.layers.opening import KINDS
from dgsim_worker.rules.compiler.handles import Code
from dgsim_worker.rules.compiler.lowering import Lowering
from dgsim_worker.rules.frame_layout import Layout

Say = Callable[..., Any]
"""Takes the backend and the call's arguments."""


def methods_of(layout: Layout, layer: str) -> dict[str, Say]:
    kind = KINDS[layout.spec.layers[layer].kind]
    return {
        name: partial(_ask, layer, kind._STORED, each) for name, each in vars(kind).items() if hasattr(each, "kernel")
    }


def groups_of(layout: Layout, layer: str) -> tuple[str, ...]:
    return KINDS[layout.spec.layers[layer].kind]._GROUPS


def columns_of(layout: Layout, layer: str, group: str) -> dict[str, tuple[Any, Say | None]]:
    """Each column's type, and what reads one element. Text has nothing. An edge's attributes are its row's."""
    columns: dict[str, tuple[Any, Say | None]] = {}
    for stored in (group, "rows") if group == "edges" else (group,):
        prefix = f"layers.{layer}.{stored}."
        for path, value in layout.values.items():
            if path.startswith(prefix):
                rows = f"layers.{layer}.edges.row" if stored != group else None
                kind = types.float64 if value.kind[0] == "float64" else types.int64
                columns[path.removeprefix(prefix)] = (
                    kind,
                    None if value.kind[0] == "object" else partial(_read, path, rows),
                )
    return columns


def read_now(layer: str, read: Say, b: Lowering) -> Code:
    """`read` is that of a table's column."""
    return read(b, _place_now(b, layer))


def array_of(b: Lowering, layer: str) -> Code:
    return _held(b, layer, "values")


def item_type(layout: Layout, layer: str) -> Any:
    """Of an array's rows or, if it has one dimension, of its numbers."""
    dtype, dimensions = layout.values[f"layers.{layer}.values"].kind
    number = from_dtype(np.dtype(dtype))
    return types.Array(number, dimensions - 1, "C", readonly=True) if dimensions > 1 else number


def read_array(layer: str, b: Lowering, index: Code) -> Code:
    part, places = array_of(b, layer), b.unpacked(index) if isinstance(index.type, types.BaseTuple) else (index,)
    if len(places) > part.type.ndim:
        raise InputError(too_many(layer, part.type.ndim, len(places)))
    for place in places:
        if isinstance(place.type, types.SliceType | types.Array):
            raise InputError(
                f"In compiled code the indexes of array {layer!r} are single numbers. "
                f"Take a row first, as in {layer}[i][2:5], or declare the transposed array too."
            )
        part = b.call(_element, part, b.whole(place))
    return part


def _held(b: Lowering, layer: str, name: str) -> Code:
    if name == "cells" and b.layout.spec.layers[layer].last_time is not None:
        return b.call(_element, _held(b, layer, "bands"), _place_now(b, layer))
    return b.value(b.layout.values[f"layers.{layer}.{name}"])


def _place_now(b: Lowering, layer: str) -> Code:
    return b.call(place_now, b.frame, _held(b, layer, "times"))


def _ask(layer: str, arrays: tuple[str, ...], method: Any, b: Lowering, *given: Code) -> Any:
    function, wanted = method.kernel, method.takes
    if len(given) != len(wanted):
        raise InputError(f"{function.__name__}() takes ({', '.join(parameter.name for parameter in wanted)}).")
    stored = [_held(b, layer, array) for array in arrays]

    def number(parameter: inspect.Parameter, value: Code) -> Code:
        if parameter.name == "goal" and isinstance(value.type, types.StringLiteral):
            return b.call(networks.goal_named, *stored, networks.hash_of(value.type.literal_value))
        if parameter.name == "goal" and value.type == types.unicode_type:
            return b.call(networks.goal_named, *stored, b.call(_hash_of, value))
        return b.whole(value) if parameter.annotation is int else b.real(value)

    return b.call(function, *stored, *map(number, wanted, given))


def _read(path: str, rows: str | None, b: Lowering, place: Code) -> Code:
    place = b.whole(place) if rows is None else _read(rows, None, b, place)
    element = b.call(_element, b.value(b.layout.values[path]), place)
    return element if element.type == types.float64 else b.whole(element)


@kernel
def _element(column: Any, place: int) -> Any:
    return column[call_checks.layer_index(place, len(column))]


@kernel
def _hash_of(name: str) -> int:
    return networks.hash_of(name)
