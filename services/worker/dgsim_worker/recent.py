"""A worker's only memory: the few things that it has made most recently."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Unlike with `functools.lru_cache`, threads that want one thing at the same moment make it once."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._held: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            self._held[key] = value = self._held.pop(key) if key in self._held else make()
            if len(self._held) > self._size:
                del self._held[next(iter(self._held))]
            return value
