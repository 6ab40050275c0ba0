"""A model's parameters: their base class, and how given values are checked."""

import abc
import ast
import contextlib
import enum
from collections.abc import Mapping
from typing import Any

import pydantic

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.missing_values import as_python, is_missing


class Params(pydantic.BaseModel):
    """Extend this to declare a model's parameters, each with a type and a `Param`."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, validate_default=True, ser_json_inf_nan="constants", defer_build=True
    )


def Param(default: Any = ..., **rules: Any) -> Any:
    """A parameter's default, with `description`, limits such as `ge` and `le`, or any rule of `pydantic.Field`."""
    return pydantic.Field(default, **rules)


def check_params(declared: type[Params], given: Mapping[str, Any]) -> Params:
    """The parameters with `given` in place of their defaults. A value may be text, as typed on a command line."""
    _check_names(declared, given)
    try:
        return declared(**_all_typed(declared, given))
    except pydantic.ValidationError as error:
        raise InputError("\n".join(_problem(declared, details) for details in error.errors())) from None


def problem_with(declared: type[Params], given: Mapping[str, Any], name: str) -> str | None:
    """What is wrong with one of the values by itself, whether or not it fits with the others."""
    _check_names(declared, given)
    try:
        declared(**_all_typed(declared, given))
    except pydantic.ValidationError as error:
        return next((_problem(declared, each) for each in error.errors() if each["loc"][:1] == (name,)), None)
    return None


def change_params(declared: type[Params], current: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A stored run's values with `given` in their place. The others are checked only for fitting with those."""
    _check_names(declared, given)
    try:
        changed = declared(**_all_typed(declared, {**current, **given}))
    except pydantic.ValidationError as error:
        if problems := [each for each in error.errors() if not each["loc"] or each["loc"][0] in given]:
            raise InputError("\n".join(_problem(declared, details) for details in problems)) from None
        changed = restore_params(declared, {**current, **given})
    return {**current, **changed.model_dump(mode="json", include=set(given))}


def watched(params: Params) -> tuple[Params, set[str]]:
    """A stand-in, and the names that have been read from it so far."""
    names, read = type(params).model_fields.keys(), set[str]()

    def note(self: Params, name: str) -> Any:
        if name in names or name in ("__dict__", "__pydantic_serializer__"):  # by those two, all are read at once
            read.update([name] if name in names else names)
        return object.__getattribute__(self, name)

    stand_in = params.model_copy()
    cls, members = type(params), {"__getattribute__": note, "__module__": __name__}
    spy = abc.ABCMeta.__new__(
        type(cls), cls.__name__, (cls,), members
    )  # pydantic would gather the fields again, slowly
    object.__setattr__(stand_in, "__class__", spy)
    return stand_in, read


def restore_params(declared: type[Params], values: Mapping[str, Any]) -> Params:
    """The parameters of a stored run. They are not checked again: a file that one names need not be on this machine."""
    return declared.model_construct(**_all_typed(declared, values))


def _check_names(declared: type[Params], given: Mapping[str, Any]) -> None:
    for name in given:
        if name not in declared.model_fields:
            raise InputError(f"{declared.__name__} has no field {name!r}. {suggest(name, declared.model_fields)}")


def _all_typed(declared: type[Params], values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _typed(declared.model_fields[name].annotation, value) for name, value in values.items()}


def _typed(kind: Any, value: Any) -> Any:
    """`value` as a `kind`, reading text as an enum member's name or a literal such as 1e6. Else it is left as it is."""
    readings = [_spelled_out(value)]
    if isinstance(value, str):
        if isinstance(kind, enum.EnumMeta):
            members: Mapping[str, Any] = kind.__members__
            readings += [member for name, member in members.items() if name.casefold() == value.casefold()]
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            readings.append(ast.literal_eval(value))
    adapter = pydantic.TypeAdapter(kind)
    for reading in readings:
        with contextlib.suppress(pydantic.ValidationError):
            return adapter.validate_python(reading)
    return readings[0]


def _spelled_out(value: Any) -> Any:
    """pydantic would take numpy's time for its bare count, and a masked value for the number that it hides."""
    if type(value) in (list, tuple):
        return type(value)(map(_spelled_out, value))
    is_time = getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M")
    return as_python(value) if is_time or (value is not None and is_missing(value)) else value


def _problem(declared: type[Params], details: Mapping[str, Any]) -> str:
    if not details["loc"]:
        return f"The parameters don't fit together. {details['msg']}."
    name = details["loc"][0]
    field = declared.model_fields.get(name)
    meaning = f" ({field.description})" if field and field.description else ""
    if details["type"] == "missing" and len(details["loc"]) == 1:
        return f"Parameter {name}{meaning} has no default. Give it with --set {name}=VALUE."
    return f"Parameter {name}{meaning} can't be {details['input']!s}. {details['msg']}."
