"""Finds a model's agent types: those that its declarations and functions name, and their relatives."""

from collections.abc import Iterator
from typing import Any

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import Agent, is_agent_class
from dgsim_shared.modeling.bytecode_references import outside_values, reached
from dgsim_shared.modeling.model import Model


def agent_classes(model: Model) -> dict[str, type[Agent]]:
    """By name, in alphabetical order."""
    classes: dict[str, type[Agent]] = {}
    for cls in filter(is_agent_class, _named(model)):
        for relative in filter(is_agent_class, cls.__mro__):
            if classes.setdefault(relative.__name__, relative) is not relative:
                raise InputError(
                    f"The model uses two agent types named {relative.__name__}. Rename one or, in a notebook, "
                    "make the model again after changing a class."
                )
    return dict(sorted(classes.items()))


def _named(model: Model) -> Iterator[Any]:
    yield from model._shows
    for metric in model._metrics.values():
        yield getattr(metric.value, "type", None)
    for behavior in model._behaviors.values():
        yield behavior.type
        yield from (getattr(query, "type", None) for query in behavior.sees)
    yield from (handler.type for handler in model._events.values())
    functions = list(model._functions().values())
    for function in [*functions, model._setup] if model._setup else functions:
        for called in reached(function):
            yield from outside_values(called)
    if model._module.get("__dgsim_source__"):  # a model's file holds one model, so all its types are this one's
        yield from model._module.values()
