"""`encoding=`: checks the option, and marks the bytes that don't fit it, so that only a column in use is refused."""

import codecs

from dgsim_shared.errors import InputError

UNDECODED = "\ufffe"  # never a character, unlike U+FFFD, which sound files do hold
MARKING = "dgsim-marking"
"""For `errors=`."""
ADVICE = 'Name the encoding that the file is in, such as encoding="cp1252", "gbk" or "utf-16".'

codecs.register_error(MARKING, lambda error: (UNDECODED, error.end))


def check_encoding(what: str, encoding: str | None) -> None:
    try:
        if encoding is not None:
            "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{what}: {encoding!r} is not an encoding of text. {ADVICE}") from None


def not_text(encoding: str | None) -> str:
    """Ends a sentence about a file or a column."""
    return f"is not {encoding or 'UTF-8'} text. {ADVICE}"
