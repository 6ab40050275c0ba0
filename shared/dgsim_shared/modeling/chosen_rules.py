"""`only=`: which of a model's behaviours and handlers a run has."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.model import Handler, Model
from dgsim_shared.records.spec import Behavior, Event, Spec


def names_of(model: Model, only: Any) -> tuple[str, ...]:
    """Of rules that are given as functions or names. A function that was declared twice stands for both rules."""
    declared = [(name, rule.function) for rules in (model._behaviors, model._events) for name, rule in rules.items()]
    chosen = set[str]()
    for given in only if isinstance(only, Iterable) and not isinstance(only, str) else [only]:
        function = given.function if isinstance(given, Handler) else getattr(given, "py_func", given)
        if not isinstance(function, str | FunctionType):
            raise InputError(f"`only` takes a list of behaviours and handlers, as functions or names, not {given!r}.")
        wanted = function if isinstance(function, str) else function.__name__
        # A model that is given as a file is loaded anew, so its functions are not those that the caller has imported.
        found = [name for name, each in declared if each is function]
        if not (found := found or [name for name, each in declared if wanted in (name, each.__name__)]):
            raise InputError(
                f"`only` has {wanted!r}, which is no behaviour or handler of model {model.name!r}. "
                + suggest(wanted, (name for name, _ in declared))
            )
        chosen.update(found)
    return tuple(sorted(chosen))


def function_of(model: Model, spec: Spec, rule: Behavior) -> FunctionType:
    """A handler that is left out keeps its place, since others may still schedule it, and does nothing."""
    if not isinstance(rule, Event):
        return model._behaviors[rule.name].function
    return model._events[rule.name].function if spec.has(rule.name) else _drop  # type: ignore[return-value]


def _drop(me: Any, ctx: Any) -> None:
    pass
