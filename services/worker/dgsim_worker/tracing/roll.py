"""Finds agents in a patch by their ids, wherever the ops have moved them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from dgsim_shared.records.spec import Field
from dgsim_shared.records.stories import Fields
from dgsim_worker.kernels.memory import Buffer
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.patch import Patch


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
