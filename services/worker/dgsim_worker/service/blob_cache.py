"""The blobs that a worker read or wrote last. A key holds its blob's checksum, so nothing here can be stale."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence

from dgsim_stdb.state.store_contract import Blobs

CACHE_BYTES = 128 * 2**20


class BlobCache:
    """For one thread."""

    def __init__(self) -> None:
        self._blobs = OrderedDict[str, bytes]()
        self._bytes = 0

    def over(self, store: Blobs) -> Blobs:
        return _Cached(self, store)

    def recall(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = {key: self._blobs[key] for key in keys if key in self._blobs}
        for key in found:
            self._blobs.move_to_end(key)
        return found

    def remember(self, blobs: Mapping[str, bytes]) -> None:
        for key, data in blobs.items():
            self._bytes += _cost(data) - (_cost(self._blobs[key]) if key in self._blobs else 0)
            self._blobs[key] = data
        while self._bytes > CACHE_BYTES:
            self._bytes -= _cost(self._blobs.popitem(last=False)[1])


class _Cached:
    def __init__(self, cache: BlobCache, store: Blobs) -> None:
        self._cache, self._store = cache, store

    def put(self, blobs: Mapping[str, bytes]) -> None:
        self._store.put(blobs)
        self._cache.remember(blobs)

    def get(self, keys: Sequence[str]) -> list[bytes]:
        found = self._cache.recall(keys)
        if missing := list(dict.fromkeys(key for key in keys if key not in found)):
            fetched = dict(zip(missing, self._store.get(missing), strict=True))
            self._cache.remember(fetched)
            found |= fetched
        return [found[key] for key in keys]


def _cost(data: bytes) -> int:
    return len(data) + 256  # its key, and its place in the table
