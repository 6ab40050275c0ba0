"""A model's code: collected from its file and the files beside it, and run from that text wherever it is needed."""

import ast
import builtins
import contextvars
import importlib.util
import linecache
import sys
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.error_lines import MODEL_PACKAGE, blaming
from dgsim_shared.modeling.model import Model
from dgsim_shared.records.spec import Source, Spec

MAX_FILE_BYTES = 10_000_000

loading = contextvars.ContextVar("loading", default=False)
"""True while a model's file runs, so that one that starts a run as it is imported can be stopped."""


def collect_source(path: Path) -> Source:
    """The file, and each file beside it that an import statement in any of them names."""
    folder = path.absolute().parent
    files: dict[str, str] = {}
    waiting = [path.name]
    for name in waiting:
        if name not in files:
            with blaming(f"Can't read the model {path}. "):
                files[name] = _read(folder / name)
                tree = ast.parse(files[name], str(folder / name))
            waiting += [file for file in _imported_files(tree, name) if (folder / file).is_file()]
    return Source(path.name, files, str(folder))


def source_of(model: Model) -> Source | None:
    """The code that makes this model again, if it was defined at the top of a file."""
    module = model._module
    if stored := module.get("__dgsim_source__"):
        return stored
    file = Path(module.get("__file__") or "")
    alone = [value for value in module.values() if isinstance(value, Model) and value is not model] == []
    return collect_source(file) if alone and file.is_file() and any(v is model for v in module.values()) else None


def require_source(spec: Spec, purpose: str) -> Source:
    if spec.source is None:
        raise InputError(
            f"Model {spec.name!r} can't {purpose}, since its code is not stored with the run. That takes a .py file "
            "that defines this one model at its top level."
        )
    return spec.source


def load_source(source: Source) -> Model:
    """Run a model's code, and give its one `Model`."""
    importer, token = _Importer(source), loading.set(True)
    try:
        with blaming(f"The model {source.main} does not import. "):
            module = importer.run(source.main.removesuffix(".py"), source.main)
    finally:
        loading.reset(token)
    models = list({id(value): value for value in vars(module).values() if isinstance(value, Model)}.values())
    if len(models) != 1:
        raise InputError(f"{source.main} must define one `model = dg.Model(...)`, and it defines {len(models)}.")
    models[0]._module = vars(module)
    return models[0]


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_FILE_BYTES:,} bytes, the limit for a model's file.")
    with tokenize.open(path) as file:
        return file.read()


def _imported_files(tree: ast.AST, importer: str) -> Iterator[str]:
    for node in ast.walk(tree):
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importer.split("/")[: -node.level] if node.level else []
            modules = [[*base, *(node.module.split(".") if node.module else []), alias.name] for alias in node.names]
        for parts in modules:
            if parts[0] != "dgsim" and parts[0] not in sys.stdlib_module_names:
                for depth in range(1, len(parts) + 1):
                    yield from ("/".join(parts[:depth]) + ending for ending in (".py", "/__init__.py"))


class _Importer:
    """Imports a model's files from their text. Each load has its own modules, so models never see each other's."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._modules = {"": ModuleType(MODEL_PACKAGE)}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def run(self, name: str, file: str | None) -> ModuleType:
        module = self._modules[name] = ModuleType(f"{MODEL_PACKAGE}.{name}")
        if file is not None:
            path, text = str(Path(self._source.folder, file)), self._source.files[file]
            package = ".".join([MODEL_PACKAGE, *file.split("/")[:-1]])
            vars(module).update(
                __file__=path, __package__=package, __builtins__=self._builtins, __dgsim_source__=self._source
            )
            vars(module)["__dgsim_modules__"] = self._modules  # a `Snapshot` finds even those that a function imports
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
            sys.modules[module.__name__] = module  # pydantic and dataclasses look a class's module up here
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        return module

    def _find(self, name: str) -> ModuleType | None:
        if name not in self._modules:
            parent_name, _, last = name.rpartition(".")
            stem, files = name.replace(".", "/"), self._source.files
            file = next((file for file in (f"{stem}/__init__.py", f"{stem}.py") if file in files), None)
            if file is None and not any(other.startswith(f"{stem}/") for other in files):
                return None
            parent = self._find(parent_name)
            setattr(parent, last, self._modules.get(name) or self.run(name, file))
        return self._modules[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        full = name
        if level:
            full = importlib.util.resolve_name("." * level + name, globals["__package__"]).partition(".")[2]
        top = full.partition(".")[0]
        if top in sys.stdlib_module_names or (module := self._find(full)) is None:
            return builtins.__import__(name, globals, locals, fromlist, level)
        for member in fromlist or ():
            self._find(f"{full}.{member}".lstrip("."))
        return module if fromlist else self._modules[top]
