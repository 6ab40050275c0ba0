"""Describes the numbers in a value: at each path into it, the kinds that the number there may have in Python."""

import enum
from collections.abc import Iterable
from typing import Any

import numba
import numpy as np
from numba.core import types

from dgsim_worker.rules.compiler.handles import present
from dgsim_worker.rules.compiler.python_meanings import MemberNumber
from dgsim_worker.rules.compiler.scalars import origins
from dgsim_worker.rules.compiler.scalars.inference import kinds_of, number_type
from dgsim_worker.rules.compiler.scalars.plans import BOOL, FLOAT, INT, Kind

Path = tuple[Any, ...]
"""Places in tuples, `ITEMS` for what a loop over something gives, and `VALUES` for a dict's."""
ITEMS, VALUES = "items", "values"

Contents = frozenset[tuple[Path, Any]]
"""Each path with a `Kind` or a `Doubt`."""
EMPTY: Contents = frozenset()
Given = tuple[Contents, ...]
"""For each parameter."""


class Doubt(enum.Enum):
    KIND = "It came out of a collection of several kinds, which keeps no tags."
    SIGN = "It may be a zero that is negative as a float, and has no sign as an integer."


def union(parts: Iterable[Contents]) -> Contents:
    return EMPTY.union(*parts)


def under(path: Path, contents: Contents) -> Contents:
    return frozenset(((*path, *rest), leaf) for rest, leaf in contents)


def at(contents: Contents, path: Path) -> Contents:
    return frozenset((rest[len(path) :], leaf) for rest, leaf in contents if rest[: len(path)] == path)


def of_tuple(items: Iterable[Contents]) -> Contents:
    return union(under((place,), item) for place, item in enumerate(items))


def of_number(leaves: Iterable[Any]) -> Contents:
    return frozenset(((), leaf) for leaf in leaves)


def kinds_in(contents: Contents, path: Path = ()) -> list[Kind]:
    return sorted((leaf for where, leaf in contents if where == path and isinstance(leaf, Kind)), key=repr)


def tagged_paths(contents: Contents) -> list[Path]:
    """Those of its numbers that need a tag, and can have one, as only tuples lead to them."""
    met, several = set[Path](), set[Path]()
    for path, leaf in contents:
        if isinstance(leaf, Kind | Doubt) and ITEMS not in path and VALUES not in path:
            (several if path in met else met).add(path)
    return sorted(several)


def untagged(contents: Contents) -> Contents:
    """As it is once its tags are lost."""
    kinds = frozenset((path, leaf) for path, leaf in contents if not isinstance(leaf, Doubt))
    return kinds | {(path, Doubt.KIND) for path in tagged_paths(kinds)}


def of_type(kind: Any, origin: origins.Origin) -> Contents:
    """Where nothing is held in a wider type than its own. An array has no contents, as its type says it all."""
    kind = present(kind)
    if stored := number_type(kind):
        return of_number(kinds_of(stored, origins.owners(origin)))
    if isinstance(kind, types.BaseTuple):
        return of_tuple(of_type(item, origins.inside(origin, place)) for place, item in enumerate(kind))
    if isinstance(kind, types.DictType):
        keys, values = of_type(kind.key_type, origins.PYTHON), of_type(kind.value_type, origins.inside(origin))
        return under((ITEMS,), keys) | under((VALUES,), values)
    if is_array(kind) or not isinstance(kind, types.IterableType) or kind.iterator_type.yield_type == kind:
        return EMPTY
    return under((ITEMS,), of_type(kind.iterator_type.yield_type, origins.inside(origin)))


def of_constant(value: Any) -> Contents:
    if isinstance(value, tuple):
        return of_tuple(map(of_constant, value))
    if isinstance(value, MemberNumber):
        return of_classes([value.enum])
    if isinstance(value, int | float | np.generic):
        return of_type(numba.typeof(value), origins.of_constant(value))
    return EMPTY


def of_classes(names: Iterable[str]) -> Contents:
    """Any name but those of Python's numbers is an enum's."""
    plain = {"bool": BOOL, "int": INT, "float": FLOAT}
    return of_number(plain.get(name) or Kind(types.int64, enum=name) for name in names)


def is_array(kind: Any) -> bool:
    """Not one that stands for a parameter that is a tuple or a list."""
    return isinstance(present(kind), types.Array) and not hasattr(present(kind), "stands_for")
