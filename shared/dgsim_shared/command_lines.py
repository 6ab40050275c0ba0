"""Commands that a message offers, written so that they can be pasted into this system's shell."""

import os
import re
import shlex
import sys


def command_line(*words: str | os.PathLike[str]) -> str:
    texts = [os.fspath(word) for word in words]
    if sys.platform != "win32":
        return shlex.join(texts)
    # cmd.exe knows only double quotes, which no name of a file holds.
    return " ".join(text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"' for text in texts)
