"""What a call had to go on: the agents that it saw, and the inputs that its rule names."""

import ast
import re
from itertools import pairwise
from types import FunctionType

import numpy as np

from dgsim_shared.modeling.bytecode_references import code_in, reached, steps_of
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.clock import DATES, HOURS
from dgsim_shared.records.spec import Query
from dgsim_shared.records.stories import Effect, Fields, Sight, Sighting
from dgsim_worker.kernels.spaces import RULES, shape_of
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.rules.rule import Rule
from dgsim_worker.tracing.roll import Roll, Spot

_SIGHTINGS = 10


def sight_of(roll: Roll, me: Spot, rule: Rule, query: Query, ids: list[np.ndarray], effects: list[Effect]) -> Sight:
    """`ids` are those of the agents and, for `Linked`, of their links."""
    space, found = me.agents.space, np.column_stack(ids)
    targets = [effect.target for effect in effects if effect.target is not None]
    shown = found[(np.arange(len(found)) < _SIGHTINGS) | np.isin(found, targets).any(axis=1)].tolist()
    pairs = _attributes(rule.function) | set(re.findall(r"(?:(\w+)\.)?(\w+)", query.where or ""))
    named = {name for owner, name in pairs if owner not in ("me", "params", "metrics", "layers")}
    named, spots = (
        named - {*space.position} if query.is_spatial else named,
        roll.find(each for row in shown for each in row),
    )
    known, sightings = rule.layout.spec.types[query.type].fields, list[Sighting]()
    for agent, *links in shown:
        sightings.append(sighting := Sighting(agent, spots[agent].fields(named & known.keys())))
        for link in links:
            sighting.link = Sighting(link, spots[link].fields(named))
        if query.is_spatial:
            x, y, other_x, other_y = (float(spot.value(axis)) for spot in (me, spots[agent]) for axis in space.axes)
            sighting.distance = RULES[space.kind].distance_to(x, y, other_x, other_y, shape_of(space))
    return Sight(query, ids[0].tolist(), sightings)


def inputs_of(inputs: Inputs, rule: Rule, condition: str | None = None) -> Fields:
    """Those that a condition names, or else the rule's function. A handler's clock is its event's time."""
    given, spec = inputs.for_interpreter()[1], inputs.model.spec
    pairs = set(re.findall(r"(\w+)\.(\w+)", condition)) if condition else _attributes(rule.function)
    clock = () if rule.layout.is_event else (*HOURS, *DATES, *(("interval", "time") if condition else ()))
    groups = {"params": spec.params, "metrics": vars(given["metrics"]), "ctx": {n: given.get(n) for n in clock}}
    aliased = {name for owner, name in pairs if owner not in ("me", "layers", *groups)}  # as after p = ctx.params
    return {
        f"{group}.{name}": value
        for group, values in groups.items()
        for name, value in values.items()
        if (group, name) in pairs or ((group, "") in pairs and group != "ctx" and name in aliased)
    }


def unmet_part(inputs: Inputs, rule: Rule, me: Spot) -> tuple[str, Fields]:
    """Of a `where` that the engine has found false: the parts between its `and`s that are, and the fields in them."""
    text, spec, kind = f"({rule.behavior.where}\n)", inputs.model.spec, rule.layout.me.type
    tree, unmet, names = ast.parse(text, mode="eval").body, list[str](), set[str]()
    for node in tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else ():
        part = Condition(ast.unparse(node), spec, kind)
        values = {name: me.agents.read(name, rows=slice(me.row, me.row + 1)) for name in part.names}
        if not part.holds(1, values, None, inputs.interval)[0]:
            unmet.append(f"({ast.unparse(node)})" if isinstance(node, ast.BoolOp) else ast.unparse(node))
            names |= part.names
    if unmet:
        return " and ".join(unmet), me.fields(names)
    return str(rule.behavior.where), me.fields(rule.where.names if rule.where else ())


def _attributes(function: FunctionType) -> set[tuple[str, str]]:
    """Each attribute that it or a helper reads, after the name before the dot. A name with no dot after it has ""."""
    pairs = set[tuple[str, str]]()
    for code in (code for called in reached(function) for code in code_in(called)):
        for first, second in pairwise(steps_of(code)):
            owner = first.argval[-1] if isinstance(first.argval, tuple) and first.argval else first.argval
            pairs.add((owner if isinstance(owner, str) else "", second.argval if second.opname == "LOAD_ATTR" else ""))
    return pairs
