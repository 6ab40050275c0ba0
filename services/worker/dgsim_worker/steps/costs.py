"""Reads a network's costs anew from its edges' agents, at the start of an interval, and refuses those that aren't."""

from collections.abc import Callable

import numpy as np

from dgsim_shared.errors import InputError, RunError
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Reprice
from dgsim_stdb.state.blobs import Table, key_for
from dgsim_stdb.state.costs import MAX_COST, are_costs
from dgsim_worker.layers.network.path_memory import cost_unit, finite_of
from dgsim_worker.patch.patch import Patch
from dgsim_worker.steps.job import Job

_FEWEST_UNITS, _MOST_BLURRED = 256, 0.1
"""A cost of fewer units is rounded by over 0.2%. That may befall only this share of the costs."""


def reprice(job: Job, step: Reprice) -> None:
    state, name = job.state, step.network
    kind, field = job.spec.types[job.spec.costs[name].type], job.spec.costs[name].field
    table = state.stored(kind, state.own_chunks(kind.name), {"id", field})
    costs = _costs_of(job.spec, name, job.task.interval, table.__getitem__)
    job.result.costs[name] = job.writer.blob(costs.tobytes(), state.manifest.costs.get(name))


def reprice_patch(patch: Patch, interval: int) -> dict[str, bytes]:
    """Puts those that are due in force, in a patch that holds the whole world, and gives them as blobs."""
    model = patch.inputs.model
    due = model.spec.costs_due(interval)
    blobs = {
        name: _costs_of(model.spec, name, interval, patch.agents[model.spec.costs[name].type].read).tobytes()
        for name in due
    }
    if blobs:
        keys = {name: key_for(data, interval) for name, data in blobs.items()}
        patch.inputs.model = model.with_costs(keys, lambda name, _: np.frombuffer(blobs[name]))
        patch.set_values(0)
    return blobs


def check_set_costs(spec: Spec, type_name: str, ids: np.ndarray, changes: Table) -> None:
    """So that a slip in an intervention is declined, and does not end the run at the next refresh."""
    for name, costs in spec.costs.items():
        if costs.type == type_name and costs.field in changes:
            edges, values = _of_edges(spec, name, ids, changes[costs.field])
            if fault := _fault(spec, name, edges, values):
                raise InputError(fault)


def _costs_of(spec: Spec, network: str, interval: int, read: Callable[[str], np.ndarray]) -> np.ndarray:
    """By edge. One whose agent is gone is closed."""
    declared = spec.costs[network]
    costs = np.full(spec.features[declared.type].count, np.inf)
    edges, values = _of_edges(spec, network, read("id"), read(declared.field))
    costs[edges] = values
    costs += 0.0  # so that -0.0 has the bits of 0.0
    if fault := _fault(spec, network, range(len(costs)), costs) or _blur(spec, network, costs):
        raise RunError(f"At the start of interval {interval}: {fault}")
    return costs


def _of_edges(spec: Spec, network: str, ids: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    made = spec.features[spec.costs[network].type]
    edges = ids - made.first_id
    if len(edges) and not 0 <= edges.min() <= edges.max() < made.count:
        is_edge = (edges >= 0) & (edges < made.count)
        edges, values = edges[is_edge], values[is_edge]
    return edges, values.astype(np.float64, copy=False)


def _fault(spec: Spec, network: str, edges: np.ndarray | range, values: np.ndarray) -> str | None:
    if (is_fine := are_costs(values)).all():
        return None
    place = int(is_fine.argmin())
    return (
        f"{_cost_named(spec, network, int(edges[place]))} can't be {values[place]:g}. "
        f"A cost is 0 or more{f', and below {MAX_COST:g}' * bool(values[place] > 0)}, or inf to close the edge."
    )


def _blur(spec: Spec, network: str, costs: np.ndarray) -> str | None:
    """Paths are found in whole units, so costs that dwarf the others would make all of those look alike."""
    finite = finite_of(costs)
    if finite.min(initial=np.inf) >= (least := _FEWEST_UNITS * cost_unit(finite)):
        return None
    is_positive = finite > 0
    blurred = np.count_nonzero(is_positive & (finite < least))
    if blurred <= _MOST_BLURRED * np.count_nonzero(is_positive):
        return None
    return (
        f"{_cost_named(spec, network, int((costs == finite.max()).argmax()))} is {finite.max():g}, beside which "
        f"{blurred:,} other costs are too small to tell apart. To close an edge, give it math.inf."
    )


def _cost_named(spec: Spec, network: str, edge: int) -> str:
    costs = spec.costs[network]
    agent = spec.features[costs.type].first_id + edge
    return f"{costs.type}.{costs.field} of agent {agent}, the cost of edge {edge} of network {network!r},"
