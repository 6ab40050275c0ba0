"""What a review finds, and how it is told."""

import warnings
from collections.abc import Iterable
from typing import Literal, NamedTuple

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.error_lines import Place


class Finding(NamedTuple):
    text: str
    """It follows the name of a behaviour, a handler or setup."""
    line: int
    refused: Literal["always", "compiled", "never"] = "always"
    """Otherwise it is a warning, since a sound model might do the same."""


def report(title: str, file: str, findings: Iterable[Finding], compiled: bool = False) -> None:
    for text, line, refused in sorted(set(findings), key=lambda finding: (finding.line, finding.text)):
        message = f"{title} {text}\n{Place(file, line)}"
        if refused == "always" or (refused == "compiled" and compiled):
            raise InputError(message)
        warnings.warn(message, stacklevel=2)
