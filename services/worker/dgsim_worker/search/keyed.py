"""`All`, `Via`, `Members`, `Same` and `Sample`: queries that match a caller's key with other agents' keys.

The table that is matched is the whole population when that is small, and else what a shuffle brought to this task.
"""

from collections.abc import Iterator

import numpy as np

from dgsim_shared.records.kinds import RANK, ZERO
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import take
from dgsim_worker.kernels.hashing import ranks, slots_of
from dgsim_worker.kernels.random_draws import distinct
from dgsim_worker.kernels.spaces import read_only
from dgsim_worker.search.choosing import skip_through
from dgsim_worker.search.found import BATCH_PAIRS, Found, Search, from_ranges
from dgsim_worker.search.key_ranges import ranges_of

KEY = "@key"


def offered_keys(search: Search, table: Table) -> np.ndarray:
    """The key under which each agent can be found. `Sample` turns these into ranks, in `sorted_by_key`."""
    return _keys(table, search.query.keys[1])


def _keys(table: Table, key: str | None) -> np.ndarray:
    return 0 * table["id"] if key == ZERO else table["id" if key == RANK else str(key)].astype(np.int64, copy=False)


def sorted_by_key(search: Search, table: Table, counts: list[int] | None) -> Table:
    """The table with its keys, in the order in which a caller sees agents. `counts` is None for a whole population."""
    if KEY not in table:
        keys = offered_keys(search, table)
        table = table | {KEY: ranks(slots_of(keys), [keys], counts or []) if RANK in search.query.keys else keys}
    order_by = [table[search.query.order_by]] if search.query.order_by else []
    return take(table, np.lexsort((table["id"], *order_by, table[KEY])))


def wanted_keys(search: Search, callers: Table, stream: int, population: int) -> np.ndarray:
    """A row of keys for each caller. `Sample` draws one more than `k`, in case one is the caller's own."""
    if RANK in search.query.keys:
        ids = callers["id"]
        drawn = np.empty((len(ids), min((search.query.k or 0) + 1, population)), np.int64)
        distinct(stream, read_only(ids), population, drawn)
        return drawn
    return _keys(callers, search.query.keys[0])[:, None]


def find_keyed(search: Search, table: Table, callers: Table, stream: int, population: int) -> Iterator[Found]:
    if RANK in search.query.keys:
        yield from _sampled(search, table, callers, stream, population)
        return
    keys = wanted_keys(search, callers, stream, population)[:, 0]
    lows, highs = ranges_of(table[KEY], keys)
    if order_by := search.query.order_by:
        inputs = (table[order_by], table["id"], callers[order_by], callers["id"], highs)
        skip_through(*map(read_only, inputs), lows)  # type: ignore[call-arg]
    most = None if search.is_personal else search.query.k
    for found in from_ranges(
        table, np.arange(len(table[KEY])), np.where(keys < 0, highs, lows), highs, callers["id"], most
    ):
        yield search.personal(found, callers)


def _sampled(search: Search, table: Table, callers: Table, stream: int, population: int) -> Iterator[Found]:
    batch = max(BATCH_PAIRS // min((search.query.k or 0) + 1, population + 1), 1)
    for first in range(0, len(callers["id"]), batch):
        some = {"id": callers["id"][first : first + batch]}
        drawn = wanted_keys(search, some, stream, population)
        lows = np.arange(len(drawn)) * drawn.shape[1]
        rows = drawn.ravel() if len(table[KEY]) == population else ranges_of(table[KEY], drawn.ravel())[0]
        yield from from_ranges(table, rows, lows, lows + drawn.shape[1], some["id"], search.query.k, first)
