"""The layout of a binary answer: a JSON header, then arrays that a browser can use where they lie."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np


class Arrays:
    def __init__(self) -> None:
        self._parts: list[Any] = []
        self._size_bytes = 0

    def add(self, values: np.ndarray) -> int:
        """Its offset."""
        offset, padding = self._size_bytes, bytes(-values.nbytes % 4)
        self._parts += [np.ascontiguousarray(values), padding]
        self._size_bytes += values.nbytes + len(padding)
        return offset

    def joined(self) -> bytes:
        return b"".join(self._parts)


def pack(header: Mapping[str, Any], data: bytes) -> bytes:
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 4)
    return b"".join([len(text).to_bytes(4, "little"), text, data])
