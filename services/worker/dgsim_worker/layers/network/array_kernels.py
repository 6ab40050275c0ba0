"""A network's answers for many at once. Each takes an array for every argument, then one for every result."""

import numpy as np

from dgsim_worker.kernels.jit import kernel
from dgsim_worker.layers.network import kernels as networks

_Array = np.ndarray


@kernel
def nearest(layer: int, x: _Array, y: _Array, nodes: _Array) -> None:
    for i in range(len(x)):
        nodes[i] = networks.nearest(layer, x[i], y[i])


@kernel
def snap(layer: int, x: _Array, y: _Array, edges: _Array, offsets: _Array) -> None:
    for i in range(len(x)):
        edges[i], offsets[i] = networks.snap(layer, x[i], y[i])


@kernel
def point(layer: int, edges: _Array, offsets: _Array, x: _Array, y: _Array) -> None:
    for i in range(len(x)):
        x[i], y[i] = networks.point(layer, edges[i], offsets[i])


@kernel
def edge(layer: int, nodes: _Array, goals: _Array, edges: _Array) -> None:
    for i in range(len(nodes)):
        edges[i] = networks.edge(layer, nodes[i], goals[i])


@kernel
def distance(layer: int, nodes: _Array, goals: _Array, costs: _Array) -> None:
    for i in range(len(nodes)):
        costs[i] = networks.distance(layer, nodes[i], goals[i])


@kernel
def travel(
    layer: int, edges: _Array, offsets: _Array, goals: _Array, metres: _Array, to: _Array, at: _Array, arrived: _Array
) -> None:
    for i in range(len(edges)):
        to[i], at[i], arrived[i] = networks.travel(layer, edges[i], offsets[i], goals[i], metres[i])
