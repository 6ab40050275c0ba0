"""What a call had to go on: the agents that it saw, and the inputs that its rule names."""

import re

import numpy as np

from dgsim_shared.records.clock import DATES, HOURS
from dgsim_shared.records.spec import Query
from dgsim_shared.records.stories import Effect, Fields, Sight, Sighting
from dgsim_worker.kernels.spaces import RULES, shape_of
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.rules.frame_layout import mentions
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tracing.roll import Roll, Spot

_SIGHTINGS = 10


def sight_of(roll: Roll, me: Spot, rule: Rule, query: Query, ids: list[np.ndarray], effects: list[Effect]) -> Sight:
    """`ids` are those of the agents and, for `Linked`, of their links."""
    space, found = me.agents.space, np.column_stack(ids)
    targets = [effect.target for effect in effects if effect.target is not None]
    shown = found[(np.arange(len(found)) < _SIGHTINGS) | np.isin(found, targets).any(axis=1)].tolist()
    named, spots = mentions(rule.function)[0] | _words(query.where), roll.find(each for row in shown for each in row)
    known, sightings = rule.layout.spec.types[query.type].fields, list[Sighting]()
    for agent, *links in shown:
        sightings.append(sighting := Sighting(agent, spots[agent].fields(named & known.keys())))
        for link in links:
            sighting.link = Sighting(link, spots[link].fields(named))
        if query.is_spatial:
            x, y, other_x, other_y = (float(spot.value(axis)) for spot in (me, spots[agent]) for axis in space.axes)
            sighting.distance = RULES[space.kind].distance_to(x, y, other_x, other_y, shape_of(space))
    return Sight(query, ids[0].tolist(), sightings)


def inputs_of(inputs: Inputs, rule: Rule, is_called: bool) -> Fields:
    """Those that its function names or, if it is not called, its `where`. A handler's clock is its event's time."""
    given, named = inputs.for_interpreter()[1], mentions(rule.function)[0] if is_called else _words(rule.behavior.where)
    clock = () if rule.layout.is_event else (*HOURS, *DATES) if is_called else (*HOURS, *DATES, "interval", "time")
    groups = {
        "params": inputs.model.spec.params if "params" in named else {},
        "metrics": vars(given["metrics"]) if "metrics" in named else {},
        "ctx": {name: given[name] for name in clock if name in given and (is_called or "ctx" in named)},
    }
    return {f"{group}.{name}": value for group in groups for name, value in groups[group].items() if name in named}


def _words(condition: str | None) -> set[str]:
    return set(re.findall(r"\w+", condition or ""))
