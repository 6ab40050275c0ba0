"""The digest of a state: the sum of a 128-bit hash for each agent, so that neither chunks nor row order matter.

It tells runs apart and is no defence against forgery. It is part of the run-file format; docs/run-file.md defines it.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import xxhash

from dgsim_shared.records.spec import AgentType
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.pending_events import OWNER

_BLOCK_ROWS = 16384  # the hash's four working arrays then stay in the processor's cache
_NAN = np.uint64(0x7FF8000000000000)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)


def digest_of(sums: Iterable[int]) -> str:
    """From the `hash_sum` of each part of a state."""
    return f"{sum(sums) % 2**128:032x}"


def hash_sum(agent_type: AgentType, table: Table) -> int:
    """The sum of the hashes of the agents in `table`, which has every field."""
    return sum(
        _block_sum(agent_type.name, [table[name][first : first + _BLOCK_ROWS] for name in agent_type.fields])
        for first in range(0, len(table["id"]), _BLOCK_ROWS)
    )


def calendar_hash_sum(events: np.ndarray, ids: np.ndarray) -> int:
    """The same for the events of a calendar, whose owners are rows of `ids`."""
    blocks = (events[first : first + _BLOCK_ROWS] for first in range(0, len(events), _BLOCK_ROWS))
    return sum(_block_sum("@event", [ids[block[:, OWNER]], block[:, OWNER + 1 :]]) for block in blocks)


def _block_sum(type_name: str, columns: list[np.ndarray]) -> int:
    rows = len(columns[0])
    high, low = (
        np.full(rows, half, np.uint64) for half in divmod(xxhash.xxh3_128_intdigest(type_name.encode()), 2**64)
    )
    scratch = np.empty(rows, np.uint64)
    padding = np.zeros(rows, np.uint64)
    for word in (*(word for column in columns for word in _words(column)), padding, padding):
        high ^= word
        _mix(high, scratch)
        low += high
        high, low = low, high
    halves = low.view("<u4").reshape(rows, 2)
    return (
        (int(high.sum()) << 64)
        + (int(halves[:, 1].sum(dtype=np.uint64)) << 32)
        + int(halves[:, 0].sum(dtype=np.uint64))
    )


def _mix(values: np.ndarray, scratch: np.ndarray) -> None:
    """SplitMix64's finaliser, in place."""
    values ^= np.right_shift(values, _SHIFTS[0], scratch)
    values *= _MULTIPLIERS[0]
    values ^= np.right_shift(values, _SHIFTS[1], scratch)
    values *= _MULTIPLIERS[1]
    values ^= np.right_shift(values, _SHIFTS[2], scratch)


def _words(column: np.ndarray) -> Iterator[np.ndarray]:
    """A field as arrays of one 64-bit word for each agent."""
    if column.dtype == object:
        hashes = b"".join([xxhash.xxh3_128_digest(label.encode()) for label in column.tolist()])
        words = np.frombuffer(hashes, ">u8").astype(np.uint64)
    elif column.dtype.kind == "f":
        words = column.astype(np.float64, copy=False).view(np.uint64)
        if (nan := np.isnan(column)).any():
            words = np.where(nan, _NAN, words)
    else:
        words = column.astype(np.int64, copy=False).view(np.uint64)
    yield from words.reshape(len(column), -1).T
