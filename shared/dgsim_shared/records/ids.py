"""The ids of runs and of clients: 16 hex digits, and so safe in a path, a key or a queue's name."""

import re
import secrets
from typing import Annotated

from msgspec import Meta

from dgsim_shared.errors import InputError

_PATTERN = r"\A[0-9a-f]{16}\Z"

Id = Annotated[str, Meta(pattern=_PATTERN)]
"""A message with anything else in such a field is malformed."""


def new_id() -> str:
    return secrets.token_hex(8)


def is_run_id(text: str) -> bool:
    return re.match(_PATTERN, text) is not None


def checked_run_id(text: str) -> str:
    if not is_run_id(text):
        raise InputError(f"{text[:40]!r} is not a run id, which is 16 lowercase hex digits.")
    return text
