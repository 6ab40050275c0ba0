"""The hot store of an embedded run: the recent versions, in this process's memory."""

import ctypes
import platform
import threading
from collections.abc import Iterable, Mapping, Sequence, Set

from dgsim_shared.records.versions import Version
from dgsim_stdb.state.blobs import BlobError, interval_of
from dgsim_stdb.state.store_contract import Blobs, advances, check_batch

_LARGE_STATE_BYTES = 2**26
"""The engine's buffers for such a state are too large for glibc to cut from what its blobs leave."""


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread alone, so workers could not reuse what setup is done with."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class MemoryStore:
    """A `HotStore`. Its blobs never leave the process and can't change, so `get` skips their checksums."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blobs: dict[str, bytes] = {}
        self._versions: list[Version] = []
        self._claim = threading.Lock()
        self._file: Blobs | None = None
        self._filed: Set[str] = frozenset()

    def lean_on(self, file: Blobs | None, keys: Set[str] = frozenset()) -> None:
        """The file has these blobs too. If they are large, `release` may drop them, and `get` then reads them back."""
        is_large = sum(len(self._blobs.get(key, b"")) for key in keys) > _LARGE_STATE_BYTES
        self._file, self._filed = (file, keys) if is_large else (None, frozenset())

    def release(self, keys: Iterable[str]) -> None:
        """Their reader has its own copy, and may never ask again."""
        if filed := self._filed and [key for key in keys if key in self._filed]:
            with self._lock:
                for key in filed:
                    self._blobs.pop(key, None)
            return_freed_memory()

    def put(self, blobs: Mapping[str, bytes]) -> None:
        with self._lock:
            self._blobs.update(blobs)

    def get(self, keys: Sequence[str]) -> list[bytes]:
        try:
            return [self._blobs[key] for key in keys]
        except KeyError:
            return [self._blobs.get(key) or self._read_back(key) for key in keys]

    def _read_back(self, key: str) -> bytes:
        if (file := self._file) is None or key not in self._filed:
            raise BlobError(f"Blob {key} is missing from the store.") from None
        (blob,) = file.get([key])
        self.put({key: blob})
        return blob

    def commit(self, *versions: Version) -> None:
        check_batch(versions, is_hot=True)
        with self._lock:
            if advances(self._versions[-1] if self._versions else None, versions):
                self._versions += versions

    def head(self) -> Version | None:
        with self._lock:
            return self._versions[-1] if self._versions else None

    def versions(self, first: int, last: int) -> list[Version]:
        with self._lock:
            return self._versions[self._place(first) : self._place(last + 1)]

    def trim(self, interval: int, keep: Set[str]) -> None:
        with self._lock:
            del self._versions[: self._place(interval)]
            old = [key for key in self._blobs.keys() - keep if interval_of(key) <= interval]
            freed_bytes = sum(len(self._blobs.pop(key)) for key in old)
        if freed_bytes > _LARGE_STATE_BYTES:
            return_freed_memory()

    def claim(self) -> bool:
        return self._claim.acquire(blocking=False)

    def clear(self) -> None:
        with self._lock:
            self._blobs.clear()
            self._versions.clear()

    def _place(self, interval: int) -> int:
        return max(interval - self._versions[0].interval, 0) if self._versions else 0
