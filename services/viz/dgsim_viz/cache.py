"""The viewer's one cache. Its keys name immutable blobs, so nothing in it goes stale, whichever run it came from."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")

BUDGET_BYTES = 384 * 2**20
_LEAST_BYTES = 2**19
"""What an entry is charged however small it is, so that a long run of few agents can't pile up many."""


def remembered(key: Hashable, make: Callable[[], T], size_bytes: int = 0) -> T:
    """Of threads that want the same thing at once, one makes it and the others wait."""
    return _entry(key, make, size_bytes)[0]


@cached(
    LRUCache(BUDGET_BYTES, getsizeof=lambda entry: entry[1]), key=lambda key, *_: key, condition=threading.Condition()
)
def _entry(key: Hashable, make: Callable[[], Any], size_bytes: int) -> tuple[Any, int]:
    return make(), max(size_bytes, _LEAST_BYTES)
