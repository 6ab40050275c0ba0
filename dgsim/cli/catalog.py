"""`dgsim models`: the bundled models, and any model's parameters."""

import ast
import enum
import inspect
from typing import Annotated, Any

import typer

from dgsim.cli.printing import aligned, show

_LIMITS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def models(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A bundled name or a Python file, to see its parameters.")
    ] = None,
) -> None:
    """List the bundled models, or one model's parameters."""
    from dgsim.library import bundled_models, load_model

    if model is None:
        docstrings = {name: ast.get_docstring(ast.parse(path.read_bytes())) for name, path in bundled_models().items()}
        show(aligned((name, (text or "").partition("\n")[0]) for name, text in docstrings.items()))
        return
    loaded = load_model(model)
    rows = [(name, _default(field), _meaning(field)) for name, field in loaded._params.model_fields.items()]
    show(inspect.cleandoc(loaded._module.get("__doc__") or loaded.name) + "\n")
    show(f"Parameters, for --set NAME=VALUE:\n{aligned(rows, indent=2)}" if rows else "It has no parameters.")


def _default(field: Any) -> str:
    if field.is_required():
        return "(required)"
    if field.default_factory:
        return "(computed)"
    return field.default.name if isinstance(field.default, enum.Enum) else str(field.default)


def _meaning(field: Any) -> str:
    allowed = [
        f"{sign} {getattr(rule, name)}"
        for rule in field.metadata
        for name, sign in _LIMITS.items()
        if getattr(rule, name, None) is not None
    ]
    if isinstance(field.annotation, enum.EnumMeta):
        allowed += field.annotation.__members__
    limits = f"({', '.join(allowed)})" if allowed else ""
    return f"{field.description or ''} {limits}".strip()
