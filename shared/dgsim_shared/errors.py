"""The errors that users see. Each carries a finished message and the exit status that goes with it."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """Base of dgsim's errors. The message names the cause and the fix, and needs no traceback."""

    exit_status = 1


class InputError(Error, ValueError):
    """A model, parameter, file or argument is wrong."""

    exit_status = 2


class RunError(Error, RuntimeError):
    """A run could not go on."""


def error_for(message: str, exit_status: int) -> Error:
    """An error that crossed a queue as its text and status."""
    return (InputError if exit_status == InputError.exit_status else RunError)(message)


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no `name`": the closest known name, else the choices."""
    by_folded = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There are none."
