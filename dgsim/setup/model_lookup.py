"""Finds and loads a model by its file's path or its bundled name."""

import os
from pathlib import Path

from dgsim_shared.errors import InputError, suggest
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.model_source import collect_source, load_source

STARTER = Path(__file__).parents[1] / "cli" / "new_model_template.py"
"""What `dgsim new` writes."""


def bundled_models() -> dict[str, Path]:
    files = sorted(Path(__file__).parents[1].glob("models/[!_]*.py"))
    return {path.stem.replace("_", "-"): path for path in files}


def load_model(model: Model | str | os.PathLike[str]) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"A model is a dg.Model, the path of its file or a bundled name, not {model!r}.")
    path, bundled = Path(model).expanduser(), bundled_models()
    if model in bundled:
        path = bundled[str(model)]
    elif not os.path.isfile(path):
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no model file {model}.")
        raise InputError(f"{str(model)!r} is neither a file nor a bundled model. {suggest(str(model), bundled)}")
    elif path.suffix == ".dgsim":
        raise InputError(f"{model} is a run, not a model. To go on with it: dgsim resume {model}")
    return load_source(collect_source(path))
