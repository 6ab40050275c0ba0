"""What a parameter's type says of the values that it can be varied over."""

import typing
from typing import Any

from dgsim_shared.modeling.params import Params


def kinds_of(declared: type[Params], name: str) -> list[Any]:
    """Its type, and each that the type is made of."""

    def kinds(annotation: Any) -> list[Any]:
        return [annotation, *(kind for part in typing.get_args(annotation) for kind in kinds(part))]

    return kinds(declared.model_fields[name].annotation)


def number_kind(declared: type[Params], name: str) -> type | None:
    found = kinds_of(declared, name)
    return None if str in found else next((kind for kind in (float, int) if kind in found), None)
