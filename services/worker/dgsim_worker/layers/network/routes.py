"""Shortest paths, and the memory of them that a worker's threads share.

One answer holds because nothing here is a matter of chance. Costs are whole numbers, so sums are exact in any order.
Of the edges that begin a cheapest path, the step from a node is the first. Every search finds that same step, so what
is remembered, by whom and when, changes only the time taken.

A goal that is seldom asked for gets an A* search, and only the steps along the path are remembered. Once its searches
have cost a fair part of a whole one, it gets a tree: a byte or two for each node, holding that node's step. Once all
searches together have cost as much as landmarks do, those are measured, and guide the rest.
"""

from typing import NamedTuple

from dgsim_worker.kernels import packed_arrays as packed
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Bytes, Floats, Longs, Packed, Shorts, reader, widened
from dgsim_worker.layers.network.landmarks import BOUNDS, SECTORS, aim_from, rounded_down
from dgsim_worker.layers.network.searching import (
    FAR,
    FIRST_EDGE,
    NO_ROUTE,
    UNKNOWN,
    Graph,
    explore,
    found,
    graph_at,
    scratch_at,
    tidy,
)

TREES_MADE, WORK_WITHOUT_ROOM, ALL_WORK, LANDMARK_CLAIMS, HAS_LANDMARKS = COUNTS = range(5)
BUCKET = 8
TOTALLED_TREES = 16
_STEP_BITS, _NODE_BITS = 16, 24
MAX_STEP = 2**_STEP_BITS - 1
_SEARCHES_PER_TREE = 4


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
    totals: Longs
    """For each node of the first few trees, 1 + the cost of its path, or 0 while that is unknown."""
    recent: Longs
    """Buckets of words, the newest first, each a node, a goal and the step."""
    buckets: int


class Search(NamedTuple):
    """One thread's own."""

    graph: Packed
    mirror: Packed
    """The graph with its edges for arrivals, in which a search goes forwards."""
    memory: Packed
    scratch: Packed
    sector: Bytes
    remoteness: Floats
    landmarks: Longs
    """Room to choose them."""


_memory_at, search_at = reader(Memory), reader(Search)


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


@kernel
def cost_from(search: int, node: int, goal: int) -> int:
    """The sum of the whole costs along the path, or `FAR`."""
    s = search_at(search)
    graph, memory = graph_at(s.graph), _memory_at(s.memory)
    tree, total, last = packed.load(memory.tree_of, goal) - 1, 0, node
    has_totals, first = 0 <= tree < TOTALLED_TREES, tree * graph.nodes
    while True:
        known = packed.load(memory.totals, first + last) if has_totals else 0
        if known:
            total += known - 1
            break
        step = step_from(search, last, goal)
        if step == NO_ROUTE:
            return FAR
        if step < FIRST_EDGE:
            break
        edge = edge_of(graph, last, step)
        last, total = widened(graph.edge_end[edge]), total + graph.edge_cost[edge]
    left = total
    while has_totals and node != last:
        packed.store(memory.totals, first + node, left + 1)
        edge = edge_of(graph, node, step_from(search, node, goal))
        node, left = widened(graph.edge_end[edge]), left - graph.edge_cost[edge]
    return total


@inlined
def edge_of(graph: Graph, node: int, step: int) -> int:
    return graph.first_edge[node] + step - FIRST_EDGE if step >= FIRST_EDGE else -1


@inlined
def _key_and_bucket(memory: Memory, node: int, goal: int) -> tuple[int, int]:
    pair = (node << _NODE_BITS) | goal
    return pair << _STEP_BITS, (((pair * 0x1E3779B97F4A7C15) >> 32) & (memory.buckets - 1)) * BUCKET


@kernel
def _find_step(search: int, node: int, goal: int) -> int:
    own = search_at(search)
    s, graph, memory, tree = scratch_at(own.scratch), graph_at(own.graph), _memory_at(own.memory), -1
    deserves_tree = packed.load(memory.work, goal) * _SEARCHES_PER_TREE >= graph.nodes
    if deserves_tree and packed.add(memory.claims, goal, 1) == 0:
        tree = packed.add(memory.counts, TREES_MADE, 1)
    is_whole, has_landmarks = 0 <= tree < memory.room, packed.load(memory.counts, HAS_LANDMARKS) != 0
    if has_landmarks:
        aim_from(graph.bounds, node, s.source_bounds)
    touched = explore(own.scratch, own.graph, goal, -1 if is_whole else node, has_landmarks)
    if is_whole:
        for other in range(graph.nodes):
            if memory.is_wide:
                memory.wide_trees[tree * graph.nodes + other] = found(s, other)
            else:
                memory.narrow_trees[tree * graph.nodes + other] = found(s, other)
        for other in range(graph.nodes if tree < TOTALLED_TREES else 0):
            is_known = s.cost[other] < FAR and not graph.has_free_edges
            memory.totals[tree * graph.nodes + other] = s.cost[other] + 1 if is_known else 0
        packed.store(memory.tree_of, goal, tree + 1)
    else:
        packed.add(memory.work, goal, touched)
        if deserves_tree and packed.load(memory.counts, TREES_MADE) > memory.room:
            packed.add(memory.counts, WORK_WITHOUT_ROOM, touched)
        on_path = node
        while True:
            step = found(s, on_path)
            _remember(memory, on_path, goal, step)
            if step < FIRST_EDGE:
                break
            on_path = widened(graph.edge_end[edge_of(graph, on_path, step)])
    step = found(s, node)
    tidy(s, touched)
    if not (is_whole or has_landmarks):
        deserves_landmarks = packed.add(memory.counts, ALL_WORK, touched) >= BOUNDS * graph.nodes
        # The start of a path is in the part of the network that is in use, and not in a pocket that is cut off.
        if deserves_landmarks and step >= FIRST_EDGE and packed.add(memory.counts, LANDMARK_CLAIMS, 1) == 0:
            _measure_landmarks(search, node)
            packed.store(memory.counts, HAS_LANDMARKS, 1)
    return step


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
def _measure_landmarks(search: int, hub: int) -> None:
    """Paths lead from the remotest node of each sector that can reach the hub, and to the remotest that it can."""
    own = search_at(search)
    s, graph = scratch_at(own.scratch), graph_at(own.graph)
    everywhere, unguided = -1 + hub - hub, hub < 0  # numba would compile `explore` again for a literal
    for side in range(2):
        touched = explore(own.scratch, own.mirror if side else own.graph, hub, everywhere, unguided)
        for sector in range(SECTORS):
            own.landmarks[sector] = hub
        for place in range(touched):
            node = s.touched[place]
            chosen = own.landmarks[own.sector[node]]
            if chosen == hub or own.remoteness[node] > own.remoteness[chosen]:
                own.landmarks[own.sector[node]] = node
        tidy(s, touched)
        for sector in range(SECTORS):
            landmark = own.landmarks[sector]
            touched = explore(own.scratch, own.graph if side else own.mirror, landmark, everywhere, unguided)
            for other in range(graph.nodes):
                cost = float(-s.cost[other] if side else s.cost[other])
                graph.bounds[BOUNDS * other + SECTORS * side + sector] = rounded_down(cost)
            tidy(s, touched)
