"""What a link's class must declare, whom `Linked` can find, and whom a person may give as a link's ends."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import Agent, Link
from dgsim_shared.modeling.value_checks import Who
from dgsim_shared.records.spec import ENDS, NOBODY, AgentType, Field, Spec

_CHECKED_AT_ONCE = 2**18


def check_link_class(cls: type[Agent], fields: Mapping[str, Field], classes: Mapping[str, type[Agent]]) -> None:
    name = cls.__name__
    if cls._spatial:
        raise InputError(f"{name} is a link, which has no position. Drop spatial=True.")
    for base in classes.values():
        if issubclass(cls, base) and not issubclass(base, Link):
            raise InputError(f"{name} is a link, so it can extend only links, and {base.__name__} is not one.")
    for end in ENDS:
        if end not in fields or fields[end].kind != "ref":
            raise InputError(f'{name} is a link, so it must declare its {end}, as in `{end}: dg.Ref["Person"]`.')
        if issubclass(classes[str(fields[end].to)], Link):
            raise InputError(
                f"{name}.{end} names {fields[end].to}, and a link can't end at a link. Keep that id in another field."
            )


def may_be(spec: Spec, first: str, second: str) -> bool:
    """Whether an agent of the one type may be of the other."""
    return not set(spec.types[first].covers).isdisjoint(spec.types[second].covers)


def joins_places(spec: Spec, kind: AgentType) -> bool:
    """Whether it is a link with a position at both ends, and so has a line."""
    return kind.is_link and all(spec.types[name].spatial for name in kind.ends.values())


def far_type(spec: Spec, me: AgentType, link: AgentType, direction: object) -> AgentType:
    """Of the agents that `Linked` finds."""
    if not link.is_link:
        raise InputError(f"dg.Linked takes a class that extends dg.Link, and {link.name} does not.")
    if direction not in ("both", "out", "in"):
        raise InputError(f'`direction` is "both", "out" or "in", not {direction!r}.')
    source, target = link.ends.values()
    near, far = (target, source) if direction == "in" else (source, target)
    if (direction == "both" and source != target) or not may_be(spec, me.name, near):
        ways = [f'direction="{way}"' for way, end in (("out", source), ("in", target)) if may_be(spec, me.name, end)]
        advice = f"For a {me.name}, give {' or '.join(ways)}." if ways else f"A {me.name} is at neither end."
        raise InputError(f"{link.name} links a {source} to a {target}. {advice}")
    if "link" in spec.types[far].fields:
        raise InputError(f"Each agent that dg.Linked finds has `.link`, so {far}.link needs another name.")
    return spec.types[far]


def check_ends(
    spec: Spec,
    kind: AgentType,
    table: Mapping[str, np.ndarray],
    type_numbers: Callable[[np.ndarray], np.ndarray],
    who: Who,
) -> None:
    """Of new links. `type_numbers` gives the place in the spec of each id's type, or -1 if it does not live."""
    names = list(spec.types)
    for (end, wanted), first in product(kind.ends.items(), range(0, len(table["id"]), _CHECKED_AT_ONCE)):
        numbers = type_numbers(table[end][first : first + _CHECKED_AT_ONCE])
        if (fits := np.isin(numbers, list(map(names.index, spec.types[wanted].covers)))).all():
            continue
        agent, number = table[end][row := first + int(fits.argmin())], numbers[fits.argmin()]
        if agent == NOBODY:
            raise InputError(f"{who(row)}: the link has no {end}. Give the id of a {wanted}.")
        found = f"agent {agent} is a {names[number]}" if number >= 0 else f"no agent has the id {agent}"
        raise InputError(
            f"{who(row)}: {end} must be the id of a {wanted}, and {found}. Make the agents first, and use the ids that "
            "this returns. For labels of your own, give ids= to world.load."
        )
