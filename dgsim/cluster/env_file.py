"""The `.env` in the folder of `dgsim up`. The cluster's settings come and go there, and a person's own lines stay."""

import io
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from dotenv import dotenv_values

from dgsim_shared.cluster.settings import Settings, ViewerSettings
from dgsim_shared.errors import InputError, RunError

_MARK = "# Written by `dgsim up`"
_HEADER = f"{_MARK}, which removes its own settings when it stops. Lines that you add are kept."
_WRITTEN = re.compile(
    r"DGSIM_(BROKER=amqp://dgsim|STORE=redis://):[0-9a-f]{32}@127\.0\.0\.1:\d+"
    r"|DGSIM_SECRET=[0-9a-f]{64}"
    r"|DGSIM_VIZ=http://127\.0\.0\.1:\d+/"
)
"""Our lines are known by their form, since an `up` that was killed leaves them to the next."""


def withdraw(path: Path) -> None:
    """Take out what any `up` wrote. A file that is someone else's, or names another cluster, is an `InputError`."""
    if own := _own_lines(path):
        _replace(path, own)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def published(path: Path, variables: Mapping[str, str]) -> Iterator[None]:
    """A person's lines come last, so that their DGSIM_VIZ is the one that counts."""
    try:
        _replace(path, [*(f"{name}={value}" for name, value in variables.items()), *_own_lines(path)])
    except OSError as error:
        raise RunError(f"Can't write {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        with suppress(InputError):  # someone has made the file their own meanwhile
            withdraw(path)


def write_private(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def _own_lines(path: Path) -> list[str]:
    if not os.path.lexists(path):
        return []
    foreign = InputError(f"{path} holds settings that `dgsim up` did not write. Move it away, or choose another --dir.")
    if path.is_symlink() or not path.is_file():
        raise foreign
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    except UnicodeError:
        raise InputError(f"Can't read {path}: it is not UTF-8 text.") from None
    is_marked = any(line.startswith(_MARK) for line in lines)
    own = [line for line in lines if not (is_marked and (line.startswith(_MARK) or _WRITTEN.fullmatch(line)))]
    names = {name.upper() for name in dotenv_values(stream=io.StringIO("\n".join(own)))}
    cluster, viewer = (kind.model_construct().variables().keys() for kind in (Settings, ViewerSettings))
    if names & cluster or not (is_marked or names <= viewer):
        raise foreign
    return own


def _replace(path: Path, lines: list[str]) -> None:
    """In one step, since scripts wait for the settings to appear."""
    draft = path.with_name(f".env.{secrets.token_hex(8)}")
    try:
        write_private(draft, "".join(f"{line}\n" for line in [_HEADER, *lines]))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
