"""New files: none overwrites another without being told to, and none is ever seen half written."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dgsim_shared.errors import Error, InputError, RunError


def check_output(path: Path, force: bool) -> None:
    """Refuse a path that can't be written, before any work is spent on it."""
    try:
        folder = Path(os.path.realpath(path)).parent
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a device'}. Name a file to write.")
        if path.exists() and not force:
            raise _exists(path)
        if not folder.is_dir():
            raise InputError(f"Can't write {path}: there is no folder {folder}.")
    except OSError as error:
        raise _unwritable(path, error) from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"Can't write {path}: its folder is read-only.")


@contextlib.contextmanager
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` if the block ends well."""
    with new_path(path, force) as draft, draft.open("xb") as stream:
        yield stream


@contextlib.contextmanager
def new_path(path: Path, force: bool) -> Iterator[Path]:
    """A free name, for a library that writes files itself. That file becomes `path` if the block ends well."""
    check_output(path, force)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".dgsim-{secrets.token_hex(8)}.part")
    try:
        yield draft
        sync_file(draft)
        if not force:
            target.touch(exist_ok=False)  # of two processes that passed the check, only one gets the name
        draft.replace(target)
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        raise _unwritable(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def sync_file(path: Path) -> None:
    with path.open("rb+") as stream:  # Windows syncs only a file that is open for writing
        os.fsync(stream.fileno())


def sync_folder(path: Path) -> None:
    """Makes a new name in it last. Windows can't open a folder, and leaves that to its file system's journal."""
    if hasattr(os, "O_DIRECTORY"):
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _exists(path: Path) -> InputError:
    return InputError(f"{path} already exists. Choose another name, or overwrite it with --force (force=True).")


def _unwritable(path: Path, error: OSError) -> Error:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return RunError(f"Can't write {path}: the disk is full ({error.strerror}).")
    return InputError(f"Can't write {path}: {error.strerror or error}.")
