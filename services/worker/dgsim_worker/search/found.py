"""What every search starts from and gives: a query with its loaded model's details, and batches of agents found."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import xxhash

from dgsim_shared.caching import recent
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.spec import AgentType, Query
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import take
from dgsim_worker.frozen_state import State
from dgsim_worker.kernels.spaces import read_only
from dgsim_worker.search.choosing import take_others

T = TypeVar("T")

BATCH_PAIRS = 1 << 17
"""A batch's list of agents fits the processor's cache, unless one caller alone sees more."""


@dataclass(frozen=True)
class Found:
    """Caller `first + i` sees the rows `rows[ends[i] : ends[i + 1]]` of `table`."""

    table: Table
    first: int
    ends: np.ndarray
    rows: np.ndarray

    @property
    def last(self) -> int:
        return self.first + len(self.ends) - 1

    def rows_of(self, caller: int) -> np.ndarray:
        return self.rows[self.ends[caller - self.first] : self.ends[caller - self.first + 1]]


@dataclass(frozen=True, eq=False)
class Search:
    query: Query
    type: AgentType
    where: Condition | None
    names: frozenset[str]
    """The fields to read of the agents that may be found."""
    my_names: frozenset[str]
    """The fields to read of the callers."""
    has_points: bool
    topic: str
    """Names this query among the run's."""
    is_addressed: bool
    """Whether the rule may aim an effect at whom it finds."""
    _latest: Callable[..., Any] = field(default_factory=lambda: recent(1))

    @property
    def is_personal(self) -> bool:
        """Whether `where` depends on the caller, and so must be put to each pair."""
        return bool(self.where and self.where.my_names)

    def eligible(self, table: Table) -> Table:
        """Those who meet a `where` that is the same for every caller."""
        if self.where is None or self.is_personal:
            return table
        return take(table, np.flatnonzero(self.where.holds(len(table["id"]), table)))

    def located(self, state: State, table: Table) -> Table:
        return state.with_points(table) if self.has_points else table

    def read(self, state: State, chunks: np.ndarray) -> Table:
        return self.located(state, self.eligible(state.table(self.type, chunks, self.names, self.is_addressed)))

    def read_all(self, state: State) -> Table:
        return state.shared((self, "all"), lambda: self.read(state, state.chunks_of(self.type)))

    def index(self, state: State, make: Callable[[Table], T], window: Hashable = None) -> T:
        """`make` of a whole small population. It is kept while the fields that are read stay as they are."""
        key = state.shared((self, "version"), lambda: self._version(state)), window
        return self._latest(key, lambda: make(self.read_all(state)))

    def _version(self, state: State) -> int:
        numbers = state.chunks_of(self.type).tolist()
        blobs = [state.chunks[number].columns[name] for name in self.names for number in numbers]
        addresses = [state.starts[number] for number in numbers if self.is_addressed]
        return xxhash.xxh3_128_intdigest(repr((blobs, addresses)).encode())

    def passes(self, table: Table, rows: np.ndarray, callers: Table, caller_of: np.ndarray) -> np.ndarray:
        assert self.where is not None
        others = {name: table[name][rows] for name in self.where.names}
        return self.where.holds(len(rows), others, {name: callers[name][caller_of] for name in self.where.my_names})

    def personal(self, found: Found, callers: Table) -> Found:
        """`found` without the pairs that fail a personal `where`, and then cut to `k` a caller."""
        if not self.is_personal:
            return found
        caller_of = np.repeat(np.arange(found.first, found.last), np.diff(found.ends))
        rows = found.rows[: found.ends[-1]]
        keep = self.passes(found.table, rows, callers, caller_of)
        kept = np.concatenate(([0], np.cumsum(keep)))
        if self.query.k is not None:
            keep = keep & (kept[1:] - kept[found.ends[caller_of - found.first]] <= self.query.k)
            kept = np.concatenate(([0], np.cumsum(keep)))
        return Found(found.table, found.first, kept[found.ends], rows[keep])


def from_ranges(
    table: Table,
    rows: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    my_ids: np.ndarray,
    most: int | None,
    first: int = 0,
) -> Iterator[Found]:
    """Each caller sees the first `most` of `rows[low:high]`, leaving itself out."""
    most = len(rows) if most is None else min(most, len(rows))
    sizes = np.concatenate(([0], np.cumsum(np.minimum(highs - lows, most))))
    begin = 0
    while begin < len(my_ids):
        end = max(int(sizes.searchsorted(sizes[begin] + BATCH_PAIRS, side="right")) - 1, begin + 1)
        ends, found = np.zeros(end - begin + 1, np.int64), np.empty(sizes[end] - sizes[begin] + 1, np.int32)
        inputs = (lows[begin:end], highs[begin:end], rows, table["id"], my_ids[begin:end])
        take_others(*map(read_only, inputs), most, ends, found)  # type: ignore[call-arg, arg-type]
        yield Found(table, first + begin, ends, found)
        begin = end
