"""Shortest paths, and the memory of them that a worker's threads share.

One answer holds because nothing here is a matter of chance. Costs are whole numbers, so sums are exact in any order.
Of the edges that begin a cheapest path, the step from a node is the first. Every search finds that same step, so what
is remembered, by whom and when, changes only the time taken.

A goal that is seldom asked for gets an A* search, and only the steps along the path are remembered. Once its searches
have cost a fair part of a whole one, it gets a tree: a byte or two for each node, holding that node's step.
"""

import math
from typing import NamedTuple

from dgsim_worker.kernels import packed_arrays as packed
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Bytes, Floats, Ints, Longs, Packed, Shorts, reader, widened

UNKNOWN, NO_ROUTE, ARRIVED, FIRST_EDGE = range(4)
"""A step. From `FIRST_EDGE` on, it counts the edges that leave the node."""
TREES_MADE, WORK_WITHOUT_ROOM = range(2)
FAR = 2**62
BUCKET = 8
_STEP_BITS, _NODE_BITS = 16, 24
MAX_STEP = 2**_STEP_BITS - 1
_SEARCHES_PER_TREE = 4


class Graph(NamedTuple):
    nodes: int
    node_points: Floats
    least_cost: float
    """That of a unit of straight distance, over any edge."""
    first_edge: Ints
    """Edges are sorted by the node that they leave."""
    edge_end: Ints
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


class Memory(NamedTuple):
    """Shared by threads. Each word is whole in itself, and a tree is never changed once `tree_of` leads to it."""

    counts: Longs
    work: Longs
    claims: Longs
    tree_of: Longs
    """For each goal, 1 + its tree's place, or 0."""
    room: int
    is_wide: int
    narrow_trees: Bytes
    wide_trees: Shorts
    recent: Longs
    """Buckets of words, the newest first, each a node, a goal and the step."""
    buckets: int


class Search(NamedTuple):
    """One thread's own. Between searches every `cost` is `FAR` and every `place` 0."""

    graph: Packed
    memory: Packed
    cost: Longs
    step: Shorts
    place: Ints
    """In the heap, whose first place is 1."""
    heap_keys: Longs
    heap_nodes: Ints
    touched: Ints


graph_at, _memory_at, search_at = reader(Graph), reader(Memory), reader(Search)


@kernel
def step_from(search: int, node: int, goal: int) -> int:
    """For a node and a goal that exist."""
    s = search_at(search)
    memory = _memory_at(s.memory)
    tree = packed.load(memory.tree_of, goal)
    if tree:
        at = (tree - 1) * graph_at(s.graph).nodes + node
        return widened(memory.wide_trees[at]) if memory.is_wide else widened(memory.narrow_trees[at])
    key, bucket = _key_and_bucket(memory, node, goal)
    for place in range(bucket, bucket + BUCKET):
        step = packed.load(memory.recent, place) ^ key
        if UNKNOWN < step <= MAX_STEP:
            return step
    return _find_step(search, node, goal)


@inlined
def _key_and_bucket(memory: Memory, node: int, goal: int) -> tuple[int, int]:
    pair = (node << _NODE_BITS) | goal
    return pair << _STEP_BITS, (((pair * 0x1E3779B97F4A7C15) >> 32) & (memory.buckets - 1)) * BUCKET


@kernel
def _find_step(search: int, node: int, goal: int) -> int:
    s = search_at(search)
    graph, memory, tree = graph_at(s.graph), _memory_at(s.memory), -1
    deserves_tree = packed.load(memory.work, goal) * _SEARCHES_PER_TREE >= graph.nodes
    if deserves_tree and packed.add(memory.claims, goal, 1) == 0:
        tree = packed.add(memory.counts, TREES_MADE, 1)
    is_whole = 0 <= tree < memory.room
    touched = _explore(search, goal, -1 if is_whole else node)
    if is_whole:
        for other in range(graph.nodes):
            if memory.is_wide:
                memory.wide_trees[tree * graph.nodes + other] = _found(s, other)
            else:
                memory.narrow_trees[tree * graph.nodes + other] = _found(s, other)
        packed.store(memory.tree_of, goal, tree + 1)
    else:
        packed.add(memory.work, goal, touched)
        if deserves_tree and packed.load(memory.counts, TREES_MADE) > memory.room:
            packed.add(memory.counts, WORK_WITHOUT_ROOM, touched)
        on_path = node
        while True:
            step = _found(s, on_path)
            _remember(memory, on_path, goal, step)
            if step < FIRST_EDGE:
                break
            on_path = widened(graph.edge_end[graph.first_edge[on_path] + step - FIRST_EDGE])
    step = _found(s, node)
    for place in range(touched):
        s.cost[s.touched[place]], s.place[s.touched[place]] = FAR, 0
    return step


@inlined
def _found(s: Search, node: int) -> int:
    return widened(s.step[node]) if s.cost[node] < FAR else NO_ROUTE


@inlined
def _remember(memory: Memory, node: int, goal: int, step: int) -> None:
    key, bucket = _key_and_bucket(memory, node, goal)
    word = newer = key | step
    for place in range(bucket, bucket + BUCKET):
        older = packed.load(memory.recent, place)
        packed.store(memory.recent, place, newer)
        if older == word:
            break
        newer = older


@kernel
def _explore(search: int, goal: int, source: int) -> int:
    """Searches backwards from the goal, and counts the nodes touched. With a `source` of -1 it searches them all.

    Otherwise it stops only when every node on any cheapest path from the source is done, so ties fall as in a tree.
    """
    s = search_at(search)
    graph, size = graph_at(s.graph), 0
    is_set = goal >= graph.nodes
    first = graph.first_member[goal - graph.nodes] if is_set else 0
    for member in range(first, graph.first_member[goal - graph.nodes + 1] if is_set else 1):
        node = widened(graph.members[member]) if is_set else goal
        s.cost[node], s.step[node], s.touched[size] = 0, ARRIVED, node
        size += 1
        _rise(s, size, node, _least_left(graph, node, source))
    touched = size
    while size and (source < 0 or s.heap_keys[1] <= s.cost[source]):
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
                _rise(s, place, other, cost + _least_left(graph, other, source))
            elif cost == s.cost[other] and graph.arrival_step[arrival] < s.step[other]:
                s.step[other] = graph.arrival_step[arrival]
    return touched


@inlined
def _least_left(graph: Graph, node: int, source: int) -> int:
    if source < 0:
        return 0
    p, a, b = graph.node_points, 3 * node, 3 * source
    x, y, z = p[a] - p[b], p[a + 1] - p[b + 1], p[a + 2] - p[b + 2]
    least = math.sqrt(x * x + y * y + z * z) * graph.least_cost
    return int(least) if least < FAR // 2 else FAR // 2


@inlined
def _rise(s: Search, place: int, node: int, key: int) -> None:
    while place > 1 and s.heap_keys[place >> 1] > key:
        _put(s, place, s.heap_nodes[place >> 1], s.heap_keys[place >> 1])
        place >>= 1
    _put(s, place, node, key)


@inlined
def _drop_first(s: Search, size: int) -> None:
    """The gap sinks to the bottom, and the last node rises from there, which takes the fewest comparisons."""
    place = size - size + 1  # numba would compile the helpers again for a literal
    while 2 * place <= size:
        child = 2 * place + (s.heap_keys[2 * place + 1] < s.heap_keys[2 * place] and 2 * place < size)
        _put(s, place, s.heap_nodes[child], s.heap_keys[child])
        place = child
    _rise(s, place, widened(s.heap_nodes[size + 1]), s.heap_keys[size + 1])


@inlined
def _put(s: Search, place: int, node: int, key: int) -> None:
    s.heap_nodes[place], s.heap_keys[place], s.place[node] = node, key, place
