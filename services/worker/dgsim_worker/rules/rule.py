"""One behaviour or handler made ready to call: its layout, its queries and, unless it is interpreted, its loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.spec import AgentType, Event, Query, Spec
from dgsim_shared.records.tasks import Lookup, topic_of
from dgsim_stdb.state.pending_events import BEHAVIOR_SERIALS
from dgsim_worker.rules.compiler.build import Loop
from dgsim_worker.rules.frame_layout import Block, Layout


@dataclass(frozen=True, eq=False)
class Search:
    query: Query
    type: AgentType
    block: Block
    where: Condition | None
    names: frozenset[str]
    """The fields to read of the agents that may be found."""
    my_names: frozenset[str]
    """The fields to read of the callers."""
    lookup: Lookup
    link_names: frozenset[str] = frozenset()
    """The fields to read of the links."""

    @property
    def topic(self) -> str:
        return topic_of(self.lookup)


class Rule:
    def __init__(
        self, spec: Spec, rank: int, function: FunctionType, compiled: bool, values: Mapping[str, Any]
    ) -> None:
        self.behavior = behavior = spec.rules[rank]
        self.name, self.rank, self.function = behavior.name, rank, function
        turn = sum((other.stage, place) < (behavior.stage, rank) for place, other in enumerate(spec.rules))
        self.first_serial = BEHAVIOR_SERIALS + (turn << 32)
        """Of the events that a behaviour schedules, which follows from its place in an interval."""
        self.title = f"{'Handler' if isinstance(behavior, Event) else 'Behaviour'} {self.name}"
        self.is_compiled = compiled and behavior.compiled
        self.layout = Layout(spec, behavior, function, self.is_compiled, values)
        self.loop: Loop | None = None
        self.where = Condition(behavior.where, spec, spec.types[behavior.type]) if behavior.where else None
        self.searches = [
            self._search(spec, query, block, Lookup(rank, place))
            for place, (query, block) in enumerate(zip(self.layout.queries, self.layout.seen, strict=True))
        ]
        self.populations = [
            (kind, Condition(query.where, spec, kind) if query.where else None)
            for query in (behavior.queries if behavior.together else ())
            for kind in [spec.types[query.type]]
        ]
        """What a `together` behaviour sees."""
        self.names = frozenset(self.layout.me.read).union(
            self.where.names if self.where else (), *(search.my_names for search in self.searches)
        )
        """The fields to read of the callers."""

    def _search(self, spec: Spec, query: Query, block: Block, lookup: Lookup) -> Search:
        link = block.link.type if block.link else None
        where = Condition(query.where, spec, block.type, self.layout.me.type, link) if query.where else None
        axes = spec.space.axes if query.is_spatial else ()
        my_key, their_key = (key if key == query.field else None for key in query.keys)
        theirs, mine = {*block.read, *axes, query.order_by, their_key}, {"id", *axes, query.order_by, my_key}
        if where:
            theirs, mine = theirs | where.names, mine | where.my_names
        names = frozenset(filter(None, theirs)), frozenset(filter(None, mine))
        of_links = frozenset(block.link.read if block.link else ()).union(where.link_names if where else ())
        return Search(query, block.type, block, where, *names, lookup, of_links)
