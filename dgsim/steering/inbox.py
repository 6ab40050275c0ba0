"""Lets another process ask an embedded run what it would ask a cluster, through a folder beside the run file.

So whoever may write there may steer, on any system, and no port is opened. The folder lasts only as long as a question.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from dgsim_shared.cluster.messages import Asking, Standing
from dgsim_shared.errors import InputError
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.interventions import Verdict
from dgsim_stdb.runfile.sqlite import has_log

LOOK_S = 0.1
PATIENCE_S = 5.0


class UnansweredError(InputError):
    """No process on this machine is carrying the run out."""


@contextlib.contextmanager
def answering(path: Path, answer: Callable[[Asking], Standing | Verdict]) -> Iterator[None]:
    folder, over = _folder(path), threading.Event()

    def serve() -> None:
        is_last = False
        while not is_last:
            is_last = over.wait(LOOK_S)
            for letter in list(folder.glob("*.question")):
                with contextlib.suppress(OSError, ValueError, RecursionError):  # its asker has left, or it is not ours
                    _reply_to(letter, answer)

    (thread := threading.Thread(target=serve, name="dgsim-inbox", daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _reply_to(letter: Path, answer: Callable[[Asking], Standing | Verdict]) -> None:
    """The letter goes last. Whoever finds the folder empty removes it, and the answer would have nowhere to go."""
    taken = letter.rename(letter.with_suffix(".taken"))  # so it is obeyed once at most
    try:
        if time.time() - taken.stat().st_mtime < PATIENCE_S:  # else it was meant for a run that was killed
            _write(letter.with_suffix(".answer"), answer(msgspec.msgpack.decode(taken.read_bytes(), type=Asking)))
    finally:
        taken.unlink()


def ask(path: Path, question: Asking) -> Standing | Verdict:
    folder = _folder(path)
    letter = folder / f"{new_id()}.question"
    reply, give_up_s = letter.with_suffix(".answer"), time.monotonic() + PATIENCE_S
    try:
        while has_log(path):
            with contextlib.suppress(FileNotFoundError):  # another asker has just tidied up
                folder.mkdir(exist_ok=True)
                _write(letter, question)
                break
        while not reply.exists():
            if time.monotonic() > give_up_s or not (has_log(path) or reply.exists()):
                raise UnansweredError(f"No process is carrying out {path}. To go on with it: dgsim resume {path}")
            time.sleep(LOOK_S / 10)
        return msgspec.msgpack.decode(reply.read_bytes(), type=Standing | Verdict)
    finally:
        letter.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.rmdir()


def _folder(path: Path) -> Path:
    return Path(f"{path.resolve()}-inbox")


def _write(path: Path, message: object) -> None:
    (draft := path.with_suffix(".part")).write_bytes(msgspec.msgpack.encode(message))
    draft.replace(path)
