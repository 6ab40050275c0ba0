"""One behaviour made ready to call: its layout, its searches and, unless it is interpreted, its compiled loop."""

import copy
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np
import xxhash

from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.spec import Event, Query, Spec
from dgsim_shared.records.tasks import Lookup, topic_of
from dgsim_stdb.state.blobs import Table
from dgsim_worker.profiling import meter
from dgsim_worker.rules.compiler.build import Loop
from dgsim_worker.rules.frame_layout import Block, Layout
from dgsim_worker.search.found import Search


class Rule:
    def __init__(
        self,
        spec: Spec,
        rank: int,
        function: FunctionType,
        compiled: bool,
        values: Mapping[str, Any],
    ) -> None:
        behavior = spec.rules[rank]
        self.name, self.rank, self.function = behavior.name, rank, function
        self.stage = behavior.stage
        self.turn = sum((other.stage, place) < (self.stage, rank) for place, other in enumerate(spec.rules))
        """Its place in an interval."""
        self.title = f"{'Handler' if isinstance(behavior, Event) else 'Behaviour'} {self.name}"
        self.is_compiled = compiled and behavior.compiled
        self.layout = Layout(spec, behavior, function, self.is_compiled, values)
        self.loop: Loop | None = None
        self._spec, self._me = spec, spec.types[behavior.type]
        self._where = Condition(behavior.where, spec, self._me) if behavior.where else None
        self.searches = [
            self._search(query, block, Lookup(rank, place))
            for place, (query, block) in enumerate(zip(behavior.queries, self.layout.seen, strict=True))
        ]
        self.names = frozenset(self.layout.me.read).union(
            self._where.names if self._where else (), *(search.my_names for search in self.searches)
        )
        """The fields to read of the callers."""
        self.has_points = self.layout.me.has_points or any(query.is_spatial for query in behavior.queries)

    def for_run(self, spec: Spec) -> "Rule":
        other = copy.copy(self)
        other._spec = spec
        return other

    def callers(self, table: Table) -> np.ndarray:
        """The rows that meet `where`."""
        count, before = len(table["id"]), meter.switch(f"rule:{self.name}")
        rows = np.flatnonzero(self._where.holds(count, table)) if self._where else np.arange(count)
        meter.switch(before)
        return rows

    def stream(self, interval: int | None, purpose: str) -> int:
        """The key that, with an agent's id, fixes a call's random numbers. Other behaviours have no bearing on it."""
        return xxhash.xxh3_64_intdigest(f"{self._spec.seed} {interval} {purpose} {self.name}".encode()) >> 1

    def _search(self, query: Query, block: Block, lookup: Lookup) -> Search:
        where = Condition(query.where, self._spec, block.type, self._me) if query.where else None
        axes = self._spec.space.axes if query.is_spatial else ()
        my_key, their_key = (key if key == query.field else None for key in query.keys)
        theirs, mine = {*block.read, *axes, query.order_by, their_key}, {"id", *axes, query.order_by, my_key}
        if where:
            theirs, mine = theirs | where.names, mine | where.my_names
        names = frozenset(filter(None, theirs)), frozenset(filter(None, mine))
        has_points, is_addressed = block.has_points or query.is_spatial, self.layout.aims or not query.is_spatial
        return Search(query, block.type, where, *names, has_points, topic_of(lookup), is_addressed)
