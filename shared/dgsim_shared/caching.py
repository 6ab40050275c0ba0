"""Remembers the things that were used most recently."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache, cached


def recent(size: int, size_of: Callable[[Any], int] | None = None) -> Callable[..., Any]:
    """A function of `(key, make)`. Of threads that want the same thing at once, one makes it and the others wait."""
    remember = cached(LRUCache(size, size_of), key=lambda key, _: key, condition=threading.Condition())
    return remember(lambda _, make: make())
