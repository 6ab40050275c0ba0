"""The origin of a value: which of the numbers in it may be numpy's, and which Python's."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numba.core import ir

Origin = frozenset[tuple[tuple[Any, ...], bool]]
"""What a value may be or hold: a path of places and names that leads into it, and whether what is there is numpy's.

All that lies within an array, or within a value with no longer path, is as that is.
"""

PYTHON: Origin = frozenset({((), False)})
NUMPY: Origin = frozenset({((), True)})
NOTHING: Origin = frozenset()
ANY = "*"
_LONGEST_PATH = 4
PYTHON_MEMBERS = ("shape", "size", "ndim", "itemsize", "nbytes", "item", "tolist", "index", "count")


class Marked(ir.Loc):
    """An assignment's place, and its value's origin. Later passes rebuild steps, but keep their places."""

    def __init__(self, place: Any, origin: Origin) -> None:
        self.__dict__.update(vars(place), origin=origin)


def origin_of(step: Any) -> Origin:
    return getattr(step.loc, "origin", PYTHON)


def owners(origin: Origin) -> frozenset[bool]:
    """Of a number: whether it is numpy's, or both answers."""
    return frozenset(is_numpy for path, is_numpy in origin if not path) or frozenset({False})


def of_constant(value: Any) -> Origin:
    if not isinstance(value, tuple):
        return NUMPY if isinstance(value, np.ndarray | np.generic) else PYTHON
    items = [of_constant(item) for item in value]
    return tuple_of(items, getattr(value, "_fields", ())) if len(set(items)) > 1 else within(ANY, union(items[:1]))


def combined(sides: list[Origin], operation: Any) -> Origin:
    """A result is numpy's if either side is. Lists and tuples are joined or repeated."""
    if any(path for side in sides for path, _ in side) and NUMPY not in sides:
        is_join = operation in (operator.add, operator.iadd, operator.mul, operator.imul, operator.or_, operator.and_)
        return items_of(frozenset(each for side in sides for each in side if each[0])) if is_join else PYTHON
    if not all(sides):
        return union(sides) & NUMPY
    return frozenset(
        ((), each) for each in reduce(lambda a, b: frozenset(x | y for x in a for y in b), map(owners, sides))
    )


def within(place: Any, origin: Origin) -> Origin:
    return frozenset(((place, *path)[:_LONGEST_PATH], is_numpy) for path, is_numpy in origin)


def inside(origin: Origin, place: Any = ANY) -> Origin:
    return frozenset(
        (path[1:], is_numpy) for path, is_numpy in origin if not path or ANY in (place, path[0]) or place == path[0]
    )


def items_of(origin: Origin) -> Origin:
    """With their places forgotten."""
    return frozenset(((ANY, *path[1:]) if path else (), is_numpy) for path, is_numpy in origin)


def tuple_of(items: list[Origin], names: Iterable[str] = ()) -> Origin:
    return union(within(place, item) for place, item in (*enumerate(items), *zip(names, items, strict=False)))


def union(origins: Iterable[Origin]) -> Origin:
    return NOTHING.union(*origins)
