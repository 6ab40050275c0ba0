"""The viewer's one cache. Its keys name immutable blobs, so nothing in it goes stale, whichever run it came from."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from dgsim_shared.caching import recent

T = TypeVar("T")

BUDGET_BYTES = 384 * 2**20
_LEAST_BYTES = 2**19
"""What an entry is charged however small it is, so that a long run of few agents can't pile up many."""
_entries = recent(BUDGET_BYTES, lambda entry: entry[1])


def remembered(key: Hashable, make: Callable[[], T], size_bytes: int = 0) -> T:
    return _entries(key, lambda: (make(), max(size_bytes, _LEAST_BYTES)))[0]
