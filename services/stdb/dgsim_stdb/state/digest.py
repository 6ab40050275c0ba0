"""The digest of a state: the sum of a 128-bit hash for each agent, so that neither chunks nor row order matter.

It tells runs apart and is no defence against forgery. It is part of the run-file format; docs/run-file.md defines it.
"""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import xxhash

from dgsim_shared.records.spec import AgentType
from dgsim_stdb.state.blobs import Table, checksum_of
from dgsim_stdb.state.pending_events import NO_EVENTS, OWNER

_BLOCK_ROWS = 32768  # the hash's three working arrays then stay in the processor's cache
_LINE_WORDS = 8
# Arrays of no dimension, since numpy would make one of a scalar at every call.
_NAN, _FIRST_FACTOR, _SECOND_FACTOR, _27, _30, _31, _32 = (
    np.array(number, np.uint64)
    for number in (0x7FF8000000000000, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 27, 30, 31, 32)
)


def digest_of(sums: Iterable[int]) -> str:
    """From the `hash_sum` of each part of a state."""
    return f"{sum(sums) % 2**128:032x}"


def costs_sum(costs: Mapping[str, str]) -> int:
    """Of the costs in force, as a manifest lists them."""
    return sum(xxhash.xxh3_128_intdigest(f"@costs {name} {checksum_of(key)}".encode()) for name, key in costs.items())


def hash_sum(agent_type: AgentType, table: Table) -> int:
    """The sum of the hashes of the agents in `table`, which has every field."""
    return hash_sums(agent_type, table, NO_EVENTS, [0])[0]


def hash_sums(agent_type: AgentType, table: Table, events: np.ndarray, starts: Sequence[int]) -> list[int]:
    """The same for each run of rows, from each of the rising `starts` to the next, with the events that it owns.

    The owners of `events` are rows of `table`, and the events of one run come before those of the next.
    """
    sums = _sums(agent_type.name, [table[name] for name in agent_type.fields], starts)
    if len(events):
        runs = np.searchsorted(starts, events[:, OWNER], "right") - 1
        firsts = np.flatnonzero(np.diff(runs, prepend=-1))
        columns = [table["id"][events[:, OWNER]], events[:, OWNER + 1 :]]
        for run, part in zip(runs[firsts].tolist(), _sums("@event", columns, firsts.tolist()), strict=True):
            sums[run] += part
    return sums


def _sums(name: str, columns: list[np.ndarray], starts: Sequence[int]) -> list[int]:
    sums = [0] * len(starts)
    for first in range(0, len(columns[0]), _BLOCK_ROWS):
        begun, end = bisect.bisect_right(starts, first), bisect.bisect_left(starts, first + _BLOCK_ROWS)
        cuts = [0, *(start - first for start in starts[begun:end])]
        high, low, scratch = _hashes(name, [column[first : first + _BLOCK_ROWS] for column in columns])
        parts = (np.add.reduceat(words, cuts).tolist() for words in (high, low, np.right_shift(low, _32, scratch)))
        for run, (highs, lows, upper) in enumerate(zip(*parts, strict=True), begun - 1):
            # The sum of `low` wraps. That of its upper halves does not, and so tells what was carried.
            sums[run] += (highs << 64) + (upper << 32) + (lows - (upper << 32)) % 2**64
    return sums


def _hashes(name: str, columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The high and the low half of each row's hash, and a spare array like them."""
    high, low, scratch = _aligned(3, len(columns[0]))
    high[:], low[:] = divmod(xxhash.xxh3_128_intdigest(name.encode()), 2**64)
    for word in (*(word for column in columns for word in _words(column)), None, None):
        if word is not None:
            high ^= word
        # SplitMix64's finaliser, in place.
        high ^= np.right_shift(high, _30, scratch)
        high *= _FIRST_FACTOR
        high ^= np.right_shift(high, _27, scratch)
        high *= _SECOND_FACTOR
        high ^= np.right_shift(high, _31, scratch)
        low += high
        high, low = low, high
    return high, low, scratch


def _aligned(count: int, rows: int) -> np.ndarray:
    """Arrays of words that each begin a cache line, so that no vector instruction straddles two."""
    step = rows + -rows % _LINE_WORDS
    words = np.empty(count * step + _LINE_WORDS, np.uint64)
    first = -(words.ctypes.data // 8) % _LINE_WORDS
    return words[first : first + count * step].reshape(count, step)[:, :rows]


def label_words(labels: np.ndarray) -> np.ndarray:
    """Two for each."""
    hashes = b"".join([xxhash.xxh3_128_digest(label.encode()) for label in labels.tolist()])
    return np.frombuffer(hashes, ">u8").astype(np.uint64)


def _words(column: np.ndarray) -> np.ndarray:
    """A field as arrays of one 64-bit word for each agent."""
    if column.dtype == object:
        words = label_words(column)
    elif column.dtype.kind == "f":
        words = column.astype(np.float64, copy=False).view(np.uint64)
        if math.isnan(column.min()):
            words = np.where(np.isnan(column), _NAN, words)
    else:
        words = column.astype(np.int64, copy=False).view(np.uint64)
    return words.reshape(len(column), -1).T
