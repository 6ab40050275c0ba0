"""Says how to get the heavy libraries that only studies need, which dgsim's `study` extra installs."""

import importlib.util

from dgsim_shared.errors import InputError


def lack(library: str, purpose: str) -> str | None:
    if importlib.util.find_spec(library):
        return None
    return f"{purpose} needs {library}, from dgsim's extra \"study\". In a copy of dgsim, run: pip install '.[study]'"


def require(library: str, purpose: str) -> None:
    if message := lack(library, purpose):
        raise InputError(message)
