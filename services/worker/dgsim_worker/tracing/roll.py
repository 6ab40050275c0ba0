"""Finds agents in a patch by their ids, wherever the ops have moved them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from dgsim_shared.records.spec import Field
from dgsim_shared.records.stories import Fields
from dgsim_stdb.state.pending_events import EVENT_WORDS, NO_EVENTS
from dgsim_worker.engine.event_heaps import list_events
from dgsim_worker.kernels.memory import Buffer
from dgsim_worker.patch.agents import Agents, taken
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Step, run_once
from dgsim_worker.tables.columns import Column, Table


class Spot(NamedTuple):
    """It holds until the stage ends."""

    agents: Agents
    row: int

    def value(self, name: str, buffer: Buffer | None = None) -> Any:
        (value,) = self.agents.read(name, buffer, slice(self.row, self.row + 1)).tolist()
        return as_held(self.agents.kind.fields[name], value)

    def fields(self, names: Iterable[str] | None = None) -> Fields:
        """In the order of the type's, and without the id."""
        _, *known = self.agents.kind.fields
        wanted = set(known if names is None else names)
        return {name: self.value(name) for name in known if name in wanted}

    def pending_events(self) -> np.ndarray:
        """Its calendar, from a table that has only its heap. Listing the events changes none."""
        if not (heaps := self.agents.table.heaps):
            return NO_EVENTS
        alone = Table(rows=1, heaps=Column(width=heaps.width))
        alone.heaps.values.assign(heaps.values.view().reshape(-1, heaps.width)[self.row])
        run_once([Step(list_events, alone)])
        return taken(alone.arrivals, EVENT_WORDS)


class Roll:
    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self.types: dict[int, str] = {}
        """Of all that have been found."""

    def find(self, ids: Iterable[int]) -> dict[int, Spot]:
        """Those that live."""
        wanted, found = np.array(sorted(set(ids)), np.int64), dict[int, Spot]()
        for name, agents in self._patch.agents.items():
            if len(found) < len(wanted) and agents.table.rows:
                held = agents.read("id")
                for row in np.flatnonzero(np.isin(held, wanted)).tolist():
                    found[int(held[row])], self.types[int(held[row])] = Spot(agents, row), name
        return found

    def spot(self, agent: int) -> Spot | None:
        return self.find([agent]).get(agent)


def as_held(field: Field, value: Any) -> Any:
    """A number as a field of that kind takes it."""
    if field.kind == "bool":
        return bool(value)
    if field.kind == "float":
        return float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
