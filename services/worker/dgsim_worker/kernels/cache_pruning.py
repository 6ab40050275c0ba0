"""Deletes machine code that has long gone unused. Only a process that has just stored some spends time on that.

Age alone decides, so installations that share a cache don't evict each other. Any entry may go at any moment: a
process reads one whole or not at all, and compiles what it does not find.
"""

import contextlib
import re
import time
from pathlib import Path

UNUSED_S = 30 * 86_400
MOST_BYTES = 500_000_000
_EVERY_S = 3600
_ENTRY = re.compile(r"([0-9a-f]{16}-)?[0-9a-f]{32}\.(nbc|[0-9a-f]{32})")
"""Or the draft of one, which a killed process may have left. The user may keep other files in the same place."""
_OF_A_RELEASE = "[0-9a-f]" * 16
"""Earlier releases each have such a folder beside ours."""


def prune(folder: Path) -> None:
    now, stamp = time.time(), folder / "pruned"
    with contextlib.suppress(FileNotFoundError):
        if abs(now - stamp.stat().st_mtime) < _EVERY_S:
            return
    stamp.write_bytes(b"")
    others, held_bytes = list(folder.parent.glob(_OF_A_RELEASE)), 0
    for used, size, path in sorted((entry for each in (folder, *others) for entry in _entries(each)), reverse=True):
        held_bytes += size
        if now - used > (UNUSED_S if held_bytes <= MOST_BYTES and path.suffix == ".nbc" else _EVERY_S):
            with contextlib.suppress(OSError):
                path.unlink()
                if path.parent != folder:
                    path.parent.rmdir()


def _entries(folder: Path) -> list[tuple[float, int, Path]]:
    """With the time of each one's last use, which the system notes for nothing. Where it does not, of its making."""
    found = []
    for path in folder.glob("*"):
        if _ENTRY.fullmatch(path.name):
            with contextlib.suppress(OSError):
                status = path.stat()
                found.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    return found
