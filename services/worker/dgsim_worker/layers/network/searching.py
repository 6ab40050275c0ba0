"""One search of a network, backwards from a goal: of all of it, or by A* as far as one source needs."""

import math
from typing import NamedTuple

from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Floats, Ints, Longs, Shorts, Singles, reader, widened
from dgsim_worker.layers.network.landmarks import BOUNDS, largest_gap

UNKNOWN, NO_ROUTE, ARRIVED, FIRST_EDGE = range(4)
"""A step. From `FIRST_EDGE` on, it counts the edges that leave the node."""
FAR = 2**62
"""The cost of a closed edge, and of a path that there is not. Any other is below half of it."""
_ABOVE_ALL = 2**63 - 1


class Graph(NamedTuple):
    nodes: int
    node_points: Floats
    least_cost: float
    """That of a unit of straight distance, over any edge."""
    first_edge: Ints
    """Edges are sorted by the node that they leave."""
    edge_end: Ints
    edge_cost: Longs
    cost_unit: float
    has_free_edges: int
    """If not, a search's costs are those of the paths."""
    first_arrival: Ints
    """Arrivals are the edges again, sorted by the node that they reach."""
    arrival_from: Ints
    arrival_cost: Longs
    """At least 1, so that no path of steps can be a loop."""
    arrival_step: Shorts
    sets: int
    """Goal `nodes + i` is the i-th set of nodes."""
    first_member: Longs
    members: Ints
    bounds: Singles
    """The landmarks' row for each node, once they have been measured."""


class Scratch(NamedTuple):
    """One thread's own. Between searches every `cost` is `FAR` and every `place` 0."""

    cost: Longs
    step: Shorts
    place: Ints
    """In the heap, whose first place is 1."""
    heap_keys: Longs
    heap_nodes: Ints
    touched: Ints
    source_bounds: Singles


graph_at, scratch_at = reader(Graph), reader(Scratch)


@kernel
def explore(scratch: int, of_graph: int, goal: int, source: int, has_landmarks: bool) -> int:
    """Counts the nodes touched, for `tidy`. With a `source` of -1 it searches them all.

    Otherwise it stops only when every node on any cheapest path from the source is done, so ties fall as in a tree.
    That needs no more than that what is left is never overstated, since a node that gets cheaper is visited again.
    """
    s, graph, size = scratch_at(scratch), graph_at(of_graph), 0
    is_set = goal >= graph.nodes
    first = graph.first_member[goal - graph.nodes] if is_set else 0
    for member in range(first, graph.first_member[goal - graph.nodes + 1] if is_set else 1):
        node = widened(graph.members[member]) if is_set else goal
        s.cost[node], s.step[node], s.touched[size] = 0, ARRIVED, node
        size += 1
        _rise(s, size, node, _least_left(s, graph, node, source, has_landmarks))
    touched = size
    while size and (source < 0 or s.heap_keys[1] <= min(s.cost[source], FAR // 2 - 1)):
        node = widened(s.heap_nodes[1])
        size -= 1
        _drop_first(s, size)
        s.place[node] = 0
        for arrival in range(graph.first_arrival[node], graph.first_arrival[node + 1]):
            other, cost = widened(graph.arrival_from[arrival]), s.cost[node] + graph.arrival_cost[arrival]
            if cost < s.cost[other]:
                if s.cost[other] == FAR:
                    s.touched[touched] = other
                    touched += 1
                s.cost[other], s.step[other] = cost, graph.arrival_step[arrival]
                place = widened(s.place[other])
                if place == 0:
                    size += 1
                    place = size
                _rise(s, place, other, cost + _least_left(s, graph, other, source, has_landmarks))
            elif cost == s.cost[other] and graph.arrival_step[arrival] < s.step[other]:
                s.step[other] = graph.arrival_step[arrival]
    return touched


@inlined
def found(s: Scratch, node: int) -> int:
    return widened(s.step[node]) if s.cost[node] < FAR else NO_ROUTE


@inlined
def tidy(s: Scratch, touched: int) -> None:
    for place in range(touched):
        s.cost[s.touched[place]], s.place[s.touched[place]] = FAR, 0


@inlined
def _least_left(s: Scratch, graph: Graph, node: int, source: int, has_landmarks: bool) -> int:
    """From the source to the node. Half of `FAR` says that there is no path."""
    if source < 0:
        return 0
    p, a, b = graph.node_points, 3 * node, 3 * source
    x, y, z = p[a] - p[b], p[a + 1] - p[b + 1], p[a + 2] - p[b + 2]
    least = math.sqrt(x * x + y * y + z * z) * graph.least_cost
    if has_landmarks:
        least = max(least, largest_gap(graph.bounds, BOUNDS * node, s.source_bounds))
    return int(least) if least < FAR // 2 else FAR // 2


@inlined
def _rise(s: Scratch, place: int, node: int, key: int) -> None:
    while place > 1 and s.heap_keys[place >> 1] > key:
        _put(s, place, s.heap_nodes[place >> 1], s.heap_keys[place >> 1])
        place >>= 1
    _put(s, place, node, key)


@inlined
def _drop_first(s: Scratch, size: int) -> None:
    """The gap sinks to the bottom, and the last node rises from there, which takes the fewest comparisons."""
    node, key, s.heap_keys[size + 1] = widened(s.heap_nodes[size + 1]), s.heap_keys[size + 1], _ABOVE_ALL
    place = size - size + 1  # numba would compile the helpers again for a literal
    while 2 * place <= size:
        child = 2 * place + (s.heap_keys[2 * place + 1] < s.heap_keys[2 * place])
        _put(s, place, s.heap_nodes[child], s.heap_keys[child])
        place = child
    _rise(s, place, node, key)


@inlined
def _put(s: Scratch, place: int, node: int, key: int) -> None:
    s.heap_nodes[place], s.heap_keys[place], s.place[node] = node, key, place
