"""Fills the table of `meanings`, and asks it about a step of a function."""

import operator
from typing import Any

from numba.core import errors, ir, types

from dgsim_shared.errors import InputError
from dgsim_worker.rules.compiler import generators, python_meanings
from dgsim_worker.rules.compiler.containers import stand_ins

# isort: split
# Importing these fills the table. Stand-ins came first, so that no other chooser takes one for what holds it.
from dgsim_worker.rules.compiler.containers import (  # noqa: F401
    backwards,
    comparisons,
    elementwise,
    heaps,
    identity,
    indexing,
    keyed,
    loops,
    making,
    masks,
    ordering,
    rearranging,
    reductions,
    searching,
    sequences,
    sets,
    sorting,
    truth,
    views,
)
from dgsim_worker.rules.compiler.containers.meanings import CONTAINERS, Method, chosen, compiled
from dgsim_worker.rules.compiler.containers.wrapping import wrapping
from dgsim_worker.rules.compiler.handles import MARK, present

PYTHONS = frozenset({False})
_TAKE_NONE: tuple[Any, ...] = (operator.eq, operator.ne, operator.is_, operator.is_not, operator.not_, bool, isinstance)
_TAKE_NONE += (python_meanings.identical, python_meanings.distinct, generators.lower, generators.higher)


def store_of(step: Any) -> tuple[Any, list[Any]]:
    if isinstance(step, ir.DelItem):
        return operator.delitem, [step.target, step.index]
    return operator.setitem, [step.target, getattr(step, "index_var", step.index), step.value]


def key_of(called: Any) -> tuple[Any, tuple[Any, ...]]:
    """Its key in the table, and the receiver's type if it is a method."""
    if isinstance(called, types.BoundFunction):
        key = called.typing_key
        owner = next((kind for kind in CONTAINERS if isinstance(called.this, kind)), None)
        name = key[1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return (Method(owner, name), (called.this,)) if owner else (None, ())
    if isinstance(called, types.Function):
        return called.typing_key, ()
    return None if isinstance(called, types.Type) else called, ()


def answer_to(
    operation: Any, kinds: tuple[Any, ...], keywords: dict[str, Any], owners: Any = ()
) -> tuple[Any, tuple[Any, ...]]:
    """What the table says, and the types that it was asked about. A container that may be None must then be there."""
    if operation not in _TAKE_NONE:
        kinds = tuple(present(kind) if isinstance(present(kind), CONTAINERS) else kind for kind in kinds)
    if stand_ins.is_numpy(operation, kinds):
        kinds = tuple(map(stand_ins.plain, kinds))
    try:
        return chosen(operation, elementwise.with_owners(operation, kinds, owners), keywords), kinds
    except InputError as error:
        raise errors.TypingError(f"{MARK}{error}{MARK}") from None


def signature_of(context: Any, function: Any, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Without literal numbers, for each of which numba would compile the function again."""
    named = {name: stand_ins.unliteral(kind) for name, kind in keywords.items()}
    with wrapping(kinds):
        return types.Dispatcher(compiled(function)).get_call_type(
            context, tuple(map(stand_ins.unliteral, kinds)), named
        )
