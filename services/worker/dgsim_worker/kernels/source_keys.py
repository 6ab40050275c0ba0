"""Names machine code by all that it was made from, so that stale code is never found."""

import functools
import importlib.util
import re
import sys
import sysconfig
from pathlib import Path

import llvmlite
import numba
import xxhash

from dgsim_shared.release import VERSION

_IMPORT = re.compile(r"^[ \t]*(?:from (dgsim_[\w.]+) import (\([^)]*\)|.*)|import (dgsim_[\w.]+))", re.MULTILINE)


@functools.cache
def key_of(folder: Path) -> str:
    """For the kernels that are defined in this folder. Their wrappers are written for one minor release of Python."""
    tools = VERSION, numba.__version__, llvmlite.__version__, sys.version_info[:2], sysconfig.get_config_var("SOABI")
    texts = sorted(_read(path)[0] for path in sources_of(folder))
    return xxhash.xxh3_64_hexdigest(repr((tools, texts)).encode())


def sources_of(folder: Path) -> set[Path]:
    """The folder's modules and all of ours that they import, however indirectly. numba bakes in their constants."""
    found = set(waiting := list(folder.rglob("*.py")))
    if not found:
        raise FileNotFoundError(f"{folder} has no sources.")
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return found


@functools.cache
def _read(path: Path) -> tuple[str, set[Path]]:
    """A module's hash, and the files that it imports. Parsing them all would slow every start."""
    text, imported = path.read_text(encoding="utf-8"), set[Path]()
    for owner, names, plain in _IMPORT.findall(text):
        module = _file_of(owner or plain)
        imported.add(module)
        if module.name == "__init__.py":
            members = (_file_of(f"{owner}.{name}") for name in re.findall(r"\w+", names))
            imported.update(filter(Path.exists, members))
    return xxhash.xxh3_128_hexdigest(text.encode()), imported


@functools.cache
def _file_of(module: str) -> Path:
    package, *parts = module.split(".")
    spec = importlib.util.find_spec(package)
    if not (spec and spec.origin):
        raise FileNotFoundError(f"{package} has no sources.")
    path = Path(spec.origin).parent.joinpath(*parts)
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
