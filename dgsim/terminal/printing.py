"""What commands write: results on stdout, all else on stderr, and users' text never as markup or terminal codes."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str, stdout: TextIO | None = None) -> None:
    _write(text, stdout or sys.stdout)


def note(text: str) -> None:
    _write(text, sys.stderr)


def aligned(rows: Iterable[Sequence[str]], indent: int = 0) -> str:
    """A table with no borders. The last column is not padded, so it may be long."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join((" " * indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def reserve_stdout() -> TextIO:
    """The only way to stdout from now on. Whatever else prints, be it a model or a C library, lands on stderr."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    return reserved


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    text = _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
