"""Checks what a network says of its costs: when it is declared, and against the agents that setup has made."""

import warnings
from collections.abc import Mapping
from typing import Any

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.agents import Agent
from dgsim_shared.modeling.error_lines import blaming
from dgsim_shared.modeling.model import Model
from dgsim_shared.number_checks import whole
from dgsim_shared.records.spec import Costs, Spec
from dgsim_stdb.state.blobs import Table


def declared_costs(spec: Spec, network: str, cost: Any, every: Any) -> Costs | None:
    """None for costs that a column fixes."""
    every = whole(every, f"Network {network!r}: `every`", 1)
    if isinstance(cost, str):
        if every != 1:
            raise InputError(
                f"Network {network!r}: every= says how often costs are read from agents, and cost={cost!r} is a "
                'column, which never changes. Give cost=(Street, "seconds"), or drop every=.'
            )
        return None
    match cost:
        case (type() as cls, str(name)) if issubclass(cls, Agent) and cls is not Agent:
            if cls.__name__ not in spec.types:
                raise InputError(_without_edges(spec, network, cls.__name__))
            field = spec.types[cls.__name__].field(name)
        case _:
            raise InputError(
                f"Network {network!r}: cost= takes a column's name, or an agent type and the name of its field, as in "
                f'cost=(Street, "seconds"), and not {cost!r:.80}.'
            )
    if field.kind not in ("float", "int"):
        raise InputError(
            f"Network {network!r}: {cls.__name__}.{name} is of kind {field.kind}, and a cost is a number. "
            "Give it a float field, which is math.inf for an edge that is closed."
        )
    return Costs(cls.__name__, name, every)


def check_costs(model: Model, spec: Spec, tables: Mapping[str, Table]) -> None:
    for network, costs in spec.costs.items():
        if costs.type not in spec.features or spec.features[costs.type].layer != network:
            with blaming(fallback=model._layers[network].place):
                raise InputError(_without_edges(spec, network, costs.type))
        if not tables[costs.type][costs.field].any():
            warnings.warn(
                f"Network {network!r}: setup leaves {costs.type}.{costs.field} at 0 for every edge. Costs are first "
                "read before any behaviour runs, so paths begin with no regard to length. Fill it in setup, as in "
                f'world.edges({costs.type}, "{network}", columns={{"{costs.field}": "length"}}).',
                stacklevel=2,
            )


def _without_edges(spec: Spec, network: str, type_name: str) -> str:
    others = [name for name, made in spec.features.items() if made.layer == network]
    found = f"the agents of its edges are of type {others[0]}" if others else "its edges have no agents of that type"
    return (
        f"Network {network!r} takes its costs from {type_name}, but {found}. "
        f'Call world.edges({type_name}, "{network}") in setup{", or name that type in cost=" * bool(others)}.'
    )
