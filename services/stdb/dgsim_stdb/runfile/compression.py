"""How a run file compresses a blob: Zstandard, after grouping the bytes of fixed-width numbers by significance."""

import numpy as np
import zstandard

MAX_BLOB_BYTES = 999_000_000
"""Just under SQLite's limit for a row."""
SMALL_BYTES, MOST_GROWTH = 2**16, 256
"""A blob is small, or grows by no more than this when it is unpacked. So a tiny file can't fill a reader's memory."""

PLAIN = 0
"""The stride of a blob that is stored as it is."""

_BYTE = np.dtype(np.uint8)
_SAMPLED_BYTES = 1024
_SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18"


class Packer:
    """Reuses Zstandard's working memory, so only one thread may use it at a time."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        # The low bytes of floats are noise. Coding them or searching them closely takes thrice as long, for nothing.
        self._wide_compressor = zstandard.ZstdCompressor(level=-3)
        self._decompressor = zstandard.ZstdDecompressor()

    def pack(self, data: bytes, stride: int) -> tuple[int, bytes]:
        """The stride and the bytes to store for `data`, which holds values of `stride` bytes each."""
        assert len(data) % stride == 0
        if stride == 8 and len(data) > SMALL_BYTES and self._is_noise(data):
            return PLAIN, data
        shuffled = data if stride == 1 else _grouped(data, stride)
        packed = (self._wide_compressor if stride == 8 else self._compressor).compress(shuffled)
        if len(data) > SMALL_BYTES and (lacking := -(-len(data) // MOST_GROWTH) - len(packed)) > 0:
            packed += _SKIPPABLE_FRAME + lacking.to_bytes(4, "little") + bytes(lacking)
        return (stride, packed) if len(packed) < len(data) else (PLAIN, data)

    def _is_noise(self, data: bytes) -> bool:
        """Whether a sample from all along it shrinks by less than a tenth, which is not worth the time."""
        pieces = np.frombuffer(data, _BYTE, len(data) // _SAMPLED_BYTES * _SAMPLED_BYTES).reshape(-1, _SAMPLED_BYTES)
        sample = pieces[::16].tobytes()
        return 10 * len(self._wide_compressor.compress(_grouped(sample, 8))) > 9 * len(sample)

    def unpack(self, stride: int, packed: bytes) -> bytes:
        """The inverse of `pack`. What `pack` can't have made raises ValueError."""
        if not isinstance(packed, bytes) or stride not in (PLAIN, 1, 2, 4, 8):
            raise ValueError("it has an unknown encoding")
        if stride == PLAIN:
            return packed
        try:
            size = zstandard.frame_content_size(packed)
            if not 0 < size <= min(max(SMALL_BYTES, MOST_GROWTH * len(packed)), MAX_BLOB_BYTES) or size % stride:
                raise ValueError(f"it claims to hold {size} bytes")
            data = self._decompressor.decompress(packed)
        except zstandard.ZstdError:
            raise ValueError("it does not decompress") from None
        return data if stride == 1 else np.stack(list(np.frombuffer(data, np.uint8).reshape(stride, -1)), 1).tobytes()


def _grouped(data: bytes, stride: int) -> memoryview:
    """Moving bytes one by one is slow, and most of a small whole number's are 0, so those are skipped."""
    numbers = np.frombuffer(data, f"<u{stride}")
    groups, given = np.zeros((stride, len(numbers)), _BYTE), numbers.view(_BYTE)
    for place, is_used in enumerate(int(np.bitwise_or.reduce(numbers)).to_bytes(stride, "little")):
        if is_used:
            groups[place] = given[place::stride]
    return groups.reshape(-1).data
