"""The integer hash behind random streams, lots and buckets. Changing it changes every result."""

from typing import Any

import numpy as np

from dgsim_shared.records.tasks import SLOTS
from dgsim_worker.kernels.jit import inlined

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mixed(bits: Any) -> Any:
    """SplitMix64's finaliser, a bijection of unsigned 64-bit words."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def keyed(key: Any, number: Any) -> Any:
    """A signed word that is unrelated to that of any other key or number. In Python, `number` is an array."""
    return np.int64(mixed(mixed(np.uint64(number) + GOLDEN) ^ np.uint64(key)))


@inlined
def spread(number: Any) -> Any:
    """A word of its own for each number, such that numbers that lie close together are spread evenly."""
    return np.int64(np.uint64(number) * GOLDEN)


def slots_of(keys: np.ndarray) -> np.ndarray:
    return keyed(0, keys) & (SLOTS - 1)


def buckets_of(keys: np.ndarray, buckets: int) -> np.ndarray:
    return slots_of(keys) * buckets // SLOTS if buckets > 1 else np.zeros(len(keys), np.int64)
