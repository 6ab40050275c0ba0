"""The blobs that a worker read or wrote last. A key holds its blob's checksum, so nothing here can be stale."""

from collections.abc import Mapping, Sequence

from cachetools import LRUCache

from dgsim_stdb.state.store_contract import Blobs

CACHE_BYTES = 128 * 2**20


def blob_cache() -> LRUCache[str, bytes]:
    """For one thread."""
    return LRUCache(CACHE_BYTES, getsizeof=lambda data: len(data) + 256)  # its key, and its place in the table


class CachedStore:
    def __init__(self, cache: LRUCache[str, bytes], store: Blobs) -> None:
        self._cache, self._store = cache, store

    def put(self, blobs: Mapping[str, bytes]) -> None:
        self._store.put(blobs)
        self._remember(blobs)

    def get(self, keys: Sequence[str]) -> list[bytes]:
        found = {key: self._cache[key] for key in keys if key in self._cache}
        if missing := list(dict.fromkeys(key for key in keys if key not in found)):
            self._remember(fetched := dict(zip(missing, self._store.get(missing), strict=True)))
            found |= fetched
        return [found[key] for key in keys]

    def _remember(self, blobs: Mapping[str, bytes]) -> None:
        self._cache.update((key, data) for key, data in blobs.items() if self._cache.getsizeof(data) <= CACHE_BYTES)
