"""Works out the digest of agents while they are in memory. `dgsim_stdb.state.digest` does so from stored chunks."""

import numpy as np

from dgsim_worker.kernels.hashing import mixed
from dgsim_worker.kernels.memory import Buffer, Buffered, as_float, at, resized, words
from dgsim_worker.kernels.ops import op
from dgsim_worker.kernels.packed_arrays import Longs
from dgsim_worker.kernels.structs import struct

_BLOCK = 512
_NAN = 0x7FF8000000000000


@struct
class Hashing(Buffered):
    rows: int
    count: int
    columns: Longs
    """For each word of an agent: the address of the first agent's, the words between two, and whether it is a float."""
    high: int
    low: int
    """The type's hash, which each agent's starts from."""
    sums: Longs
    """Of the high words, of the low words' upper halves, and of their lower halves."""
    scratch: Buffer


@op
def hash_rows(hashing: Hashing, part: int, parts: int) -> None:
    high, highs, uppers, lowers = resized(hashing.scratch, 3 * _BLOCK), np.uint64(0), 0, 0
    low, block = at(high, _BLOCK), at(high, 2 * _BLOCK)
    for first in range(0, hashing.rows, _BLOCK):
        size = min(hashing.rows - first, _BLOCK)
        for row in range(size):
            high[row], low[row] = hashing.high, hashing.low
        for place in range(hashing.count + 2):
            if place < hashing.count:
                stride, is_float = hashing.columns[3 * place + 1], hashing.columns[3 * place + 2]
                values = at(words(hashing.columns[3 * place]), first * stride)
                if stride > 1:
                    for row in range(size):
                        block[row] = values[row * stride]
                    values = block
                for row in range(size):
                    word = values[row]
                    high[row] ^= _NAN if (is_float != 0) & (as_float(word) != as_float(word)) else word
            for row in range(size):
                high[row] = mixed(np.uint64(high[row]))
                low[row] = np.uint64(low[row]) + np.uint64(high[row])
            high, low = low, high
        for row in range(size):
            highs += np.uint64(high[row])
            uppers, lowers = uppers + ((low[row] >> 32) & 0xFFFFFFFF), lowers + (low[row] & 0xFFFFFFFF)
    hashing.sums[0], hashing.sums[1], hashing.sums[2] = highs, uppers, lowers
