"""Warns of what `model.show` asks for in vain. Which text is a CSS colour, only the page can tell."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from dgsim_shared.errors import suggest
from dgsim_shared.modeling.icons import SHAPES
from dgsim_shared.modeling.model import Model
from dgsim_shared.records.spec import Field, Spec


def review_display(model: Model, spec: Spec) -> None:
    for cls, show in model._shows.items():
        kinds = (spec.types[name] for name in spec.types[cls.__name__].covers)
        fields = {name: field for kind in kinds for name, field in kind.fields.items()}
        for doubt in _doubts(spec.shows[cls.__name__], fields):
            warnings.warn(f"The display of {cls.__name__} {doubt}\n{show.place or ''}", stacklevel=2)


def _doubts(style: Mapping[str, Any], fields: Mapping[str, Field]) -> Iterator[str]:
    numbers = [name for name, field in fields.items() if field.kind != "label" and not field.width]
    icon, label, size, color = (style.get(key) for key in ("icon", "label", "size", "color"))
    if icon is not None and icon not in SHAPES and not str(icon).startswith("data:"):
        yield f"has the icon {icon!r}, which is neither a shape nor a .glb file. {suggest(str(icon), SHAPES)}"
    if label is not None and str(label) not in fields:
        yield f"takes its label from {label!r}, which is not a field. {suggest(str(label), fields)}"
    if not isinstance(size, int | float | None) and size not in numbers:
        yield f"takes its size from {size!r}, which is not a field with one number. {suggest(str(size), numbers)}"
    if str(color) in fields and color not in numbers:
        yield f"takes its colour from {color!r}, a label or a vector. Give a field with a number, an enum or a bool."
