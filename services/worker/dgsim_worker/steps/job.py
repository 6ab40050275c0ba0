"""A task in hand: what it reads, and what it has made so far."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgsim_shared.records.tasks import Parcel, Result, Task
from dgsim_stdb.state.blobs import Table, decode_table, encode_table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.store_contract import Blobs
from dgsim_stdb.state.tables import take
from dgsim_worker.frozen_state import State
from dgsim_worker.rules.loaded_model import LoadedModel


class Crew(NamedTuple):
    """What the embedded wiring lends a task that holds the whole world."""

    pool: Executor | None = None
    threads: int = 1
    must_yield: Callable[[int], bool] = lambda interval: True
    """Is told the interval reached, every moment, and says whether anyone is waiting for the state."""
    release: Callable[[Iterable[str]], None] = lambda keys: None
    """Is told the blobs that the task now has a copy of."""


class Job:
    def __init__(
        self, task: Task, model: LoadedModel, state: Callable[[], State], store: Blobs, result: Result, crew: Crew
    ) -> None:
        self.task, self.model, self.spec, self._state, self.result = task, model, model.spec, state, result
        self.writer = ChunkWriter(model.spec.space, task.interval + 1)
        self.store, self.crew = store, crew

    @cached_property
    def state(self) -> State:
        return self._state()

    def received(self, channel: str) -> Table:
        """All that was sent here on a channel, or no columns at all. Its order must never matter."""
        keys = self.task.parcels.get(channel)
        return decode_table(self.store.get(keys)) if keys else {}

    def post(self, channel: str, to: int, table: Table) -> None:
        self.result.parcels.append(Parcel(channel, to, self.writer.blob(encode_table(table))))

    def send(self, channel: str, to: np.ndarray, table: Table) -> None:
        """Send each row to the task of a later round that `to` numbers."""
        for number, rows in groups(to):
            self.post(channel, number, take(table, rows))


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each key, with the rows that have it in their order."""
    if not len(keys):
        return
    low, high = keys[keys.argmin()], keys[keys.argmax()]
    if low == high:
        yield int(low), slice(None)
        return
    narrow = (keys - low).astype(np.min_scalar_type(high - low))  # numpy sorts up to 16 bits by radix
    order = np.argsort(narrow, kind="stable")
    narrow = narrow.take(order)
    for first, last in pairwise([0, *(np.flatnonzero(narrow[1:] != narrow[:-1]) + 1).tolist(), len(order)]):
        yield int(low) + int(narrow[first]), order[first:last]
