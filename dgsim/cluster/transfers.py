"""A run file's way to the stdb service and back, in pieces that suit the link."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dgsim.cluster.session import Session
from dgsim_shared.cluster import messages
from dgsim_stdb.service.file_transfer import PIECE_BYTES, Draft, snapshot

_LEAST_BYTES = 2**16
_PIECE_S = 0.25
"""All else on the connection waits behind a piece, so one takes about this long, on top of the link's delay."""


class _Pieces:
    """Asks for one piece after another, and learns how large the next may be."""

    def __init__(self, session: Session) -> None:
        self._session, self._delay_s = session, math.inf
        self.size = min(_LEAST_BYTES, PIECE_BYTES)

    def ask(self, question: messages.Upload | messages.Download) -> Any:
        began_s = time.perf_counter()
        answer = self._session.ask(question)
        took_s = time.perf_counter() - began_s
        self._delay_s = min(self._delay_s, took_s)
        growth = min((self._delay_s + max(self._delay_s, _PIECE_S)) / took_s, 4)
        self.size = min(max(int(self.size * growth), _LEAST_BYTES), PIECE_BYTES)
        return answer


def upload(session: Session, path: Path) -> None:
    """It ends early if the service has lost the start, and `Submit` is then answered by `Missing` again."""
    pieces = _Pieces(session)
    with snapshot(path) as stream:
        file_bytes = os.fstat(stream.fileno()).st_size
        session.transfer("uploading", 0, file_bytes)
        while data := stream.read(pieces.size):
            if isinstance(pieces.ask(messages.Upload(stream.tell() - len(data), data)), messages.Missing):
                return
            session.transfer("uploading", stream.tell(), file_bytes)


@contextmanager
def downloaded(session: Session, path: Path) -> Iterator[Draft]:
    """The cluster's copy of the run, beside `path`."""
    pieces = _Pieces(session)
    session.phase("downloading")
    while True:
        with closing(Draft(path)) as draft:
            while isinstance(piece := pieces.ask(messages.Download(draft.size, pieces.size)), messages.Piece):
                if not piece.data:
                    yield draft
                    return
                draft.append(piece.data)
                session.transfer("downloading", draft.size, piece.file_bytes)
