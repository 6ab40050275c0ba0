"""`dgsim models` and `dgsim new`: the bundled models, any model's parameters, and a model to start from."""

import ast
import enum
import inspect
import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dgsim.terminal.printing import aligned, show
from dgsim_shared.command_lines import command_line
from dgsim_shared.errors import InputError, suggest

_LIMITS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def models(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A bundled name or a Python file, to see its parameters.")
    ] = None,
) -> None:
    """List the bundled models, or one model's parameters."""
    from dgsim.setup.model_lookup import bundled_models, load_model

    if model is None:
        docstrings = {name: ast.get_docstring(ast.parse(path.read_bytes())) for name, path in bundled_models().items()}
        show(aligned((name, (text or "").partition("\n")[0]) for name, text in docstrings.items()))
        return
    loaded = load_model(model)
    rows = [(name, _default(field), _meaning(field)) for name, field in loaded._params.model_fields.items()]
    show(inspect.cleandoc(loaded._module.get("__doc__") or loaded.name) + "\n")
    show(f"Parameters, for --set NAME=VALUE:\n{aligned(rows, indent=2)}" if rows else "It has no parameters.")


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The model's name. It is written to NAME.py.")],
    origin: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Copy this bundled model, from `dgsim models`.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite NAME.py.")] = False,
) -> None:
    """Write a short model that runs at once, to make your own of."""
    from dgsim.setup.model_lookup import STARTER, bundled_models
    from dgsim_stdb.runfile.safe_writing import new_file

    bundled = bundled_models()
    if origin is not None and origin not in bundled:
        raise InputError(f"There is no bundled model {origin!r}. {suggest(origin, bundled)}")
    path = Path(f"{name.removesuffix('.py')}.py").expanduser()
    if path.name.startswith(".") or not path.name.isprintable():
        raise InputError(f"{name!r} can't name a model. Try: dgsim new crowd")
    if path.stem == "dgsim" or path.stem in sys.stdlib_module_names:
        raise InputError(
            f"{path.name} would hide the module {path.stem} from Python in its folder. Choose another name."
        )
    text = (bundled[origin] if origin else STARTER).read_text(encoding="utf-8")
    quoted = json.dumps(path.stem, ensure_ascii=False)
    with new_file(path, force) as stream:
        stream.write(re.sub(r'(dg\.Model\(\s*)"[^"]*"', lambda call: call[1] + quoted, text, count=1).encode())
    argument = f"./{path}" if str(path).startswith("-") else str(path)
    show(f"Wrote {path}. To see it run:\n  dgsim run {command_line(argument)} --watch --pace 10")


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
