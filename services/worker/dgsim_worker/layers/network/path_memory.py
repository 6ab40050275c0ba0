"""The arrays behind `routes`: a network's graph, its costs, its bounded memory of paths, and each thread's scratch."""

import copy
import math
import threading

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_stdb.layer_format import vectors
from dgsim_worker.kernels.packed_arrays import Packed
from dgsim_worker.layers.network import routes
from dgsim_worker.layers.network.kernels import View, hash_of
from dgsim_worker.layers.network.landmarks import BOUNDS, SECTORS
from dgsim_worker.layers.network.searching import FAR, FIRST_EDGE, Graph, Scratch

TREE_BYTES = 1 << 30
RECENT_WORDS = 1 << 25
_RECENT_WORDS_PER_NODE = 128
_REFILLS_BEFORE_FORGETTING = 4
_REFRESHES_OF_GRACE = 16
"""A goal that has earned a tree gets one at once under so many later costs, for as long as it is asked for."""
_LINE_BYTES = 64


def finite_of(costs: np.ndarray) -> np.ndarray:
    return costs if costs.max() < np.inf else costs[costs < np.inf]


def cost_unit(costs: np.ndarray) -> float:
    """The finest unit, a power of two, in which all of these finite costs together stay well below `FAR`."""
    total = float(costs.sum())
    if not 0.5 + 1e-9 < math.frexp(total)[0] < 1 - 1e-9:  # only here could the order of the sum change the unit
        total = math.fsum(costs.tolist())
    return math.ldexp(1.0, max(math.frexp(total)[1] - 60, -1000))


class Junctions:
    """How a network's edges, sorted by `start`, join its nodes: all that searches need and that costs don't change."""

    def __init__(
        self, name: str, points: np.ndarray, outskirts: tuple[np.ndarray, ...], start: np.ndarray, end: np.ndarray
    ) -> None:
        self.nodes, self.outskirts, self._points, self._end = len(points), outskirts, points, end.astype(np.int32)
        self._first_edge, self._first_arrival = (vectors.starts(n, self.nodes).astype(np.int32) for n in (start, end))
        steps = np.arange(len(start)) - self._first_edge[start] + FIRST_EDGE
        if steps.max() > routes.MAX_STEP:
            most = routes.MAX_STEP - FIRST_EDGE + 1
            raise InputError(
                f"Network {name!r} has a node where over {most:,} lines meet, which is the most there may be."
            )
        self.is_wide, self._order = bool(steps.max() > 255), np.argsort(end, kind="stable")
        self._from, self._steps = start[self._order].astype(np.int32), steps[self._order].astype(np.uint16)
        with np.errstate(divide="ignore"):
            self._nearness = 1 / np.linalg.norm(points[start] - points[end], axis=1)
        self._own = threading.local()

    def graph(self, costs: np.ndarray) -> Graph:
        """With no sets of goals, and no room for landmarks, as yet. An infinite cost closes its edge."""
        unit = cost_unit(finite_of(costs))
        np.rint(scaled := costs * (1 / unit), out=scaled)
        whole = np.minimum(scaled, FAR, out=scaled).astype(np.int64)
        with np.errstate(invalid="ignore"):
            least = np.fmin.reduce(np.multiply(scaled, self._nearness, out=scaled), initial=2.0**100)
        arriving, has_free_edges = whole.take(self._order, mode="wrap"), whole.min() == 0
        return Graph(
            nodes=self.nodes,
            node_points=self._points,
            least_cost=least * (1 - 1e-6),  # rounding must never let it overstate what is left
            first_edge=self._first_edge,
            edge_end=self._end,
            edge_cost=whole,
            cost_unit=unit,
            has_free_edges=has_free_edges,
            first_arrival=self._first_arrival,
            arrival_from=self._from,
            arrival_cost=np.maximum(arriving, 1) if has_free_edges else arriving,
            arrival_step=self._steps,
            sets=0,
            first_member=[0],
            members=[],
            bounds=[],
        )

    def scratch(self) -> Packed:
        """This thread's."""
        if not hasattr(self._own, "scratch"):
            n = self.nodes
            self._own.scratch = Packed(
                Scratch(
                    cost=np.full(n, FAR),
                    step=np.zeros(n, np.uint16),
                    place=np.zeros(n, np.int32),
                    heap_keys=np.zeros(n + 2, np.int64),
                    heap_nodes=np.zeros(n + 2, np.int32),
                    touched=np.zeros(n, np.int32),
                    source_bounds=np.zeros(BOUNDS, np.float32),
                )
            )
        return self._own.scratch


class Router:
    """Gives each thread its view of a network. A router's costs and its sets of goals never change."""

    _last_priced: tuple[np.ndarray, dict[int, int]]
    """Of the latest router that `priced` made: its trees, and the grace that its goals had left."""

    def __init__(self, streets: Packed, junctions: Junctions, costs: np.ndarray) -> None:
        self._streets, self._junctions, self._graph = streets, junctions, junctions.graph(costs)
        self._names = np.zeros(0, np.int64)
        self._begin()

    def aimed(self, sets: dict[str, list[int]]) -> "Router":
        other, members = copy.copy(self), np.array([node for nodes in sets.values() for node in nodes], np.int32)
        first_member = np.cumsum([0, *map(len, sets.values())])
        other._graph = self._graph._replace(sets=len(sets), first_member=first_member, members=members)
        other._names = np.array(list(map(hash_of, sets)), np.int64)
        other._begin()
        return other

    def priced(self, costs: np.ndarray) -> "Router":
        other, old = copy.copy(self), self._graph
        graph = self._junctions.graph(costs)
        other._graph = graph._replace(sets=old.sets, first_member=old.first_member, members=old.members)
        other._begin()
        tree_of, grace = self._last_priced
        grace = {goal: grace.get(goal, _REFRESHES_OF_GRACE + 1) for goal in np.flatnonzero(tree_of).tolist()}
        grace = {goal: left - 1 for goal, left in grace.items() if left > 1}
        other._work[list(grace)], self._last_priced = graph.nodes, (other._tree_of, grace)
        return other

    def view(self) -> Packed:
        """The caller holds it for as long as it uses the address.

        Trees are never dropped one by one, since a thread may be reading any. When there is no room for more, and
        that has cost several times what all of them did, new views begin with an empty memory.
        """
        if self._counts[routes.WORK_WITHOUT_ROOM] > _REFILLS_BEFORE_FORGETTING * max(self._room, 1) * self._graph.nodes:
            self._forget()
        if getattr(self._own, "shared", None) is not (shared := self._shared):
            sector, remoteness = self._junctions.outskirts
            scratch, landmarks = self._junctions.scratch(), np.zeros(SECTORS, np.int64)
            search = Packed(routes.Search(*shared, scratch, sector, remoteness, landmarks))
            self._own.shared, self._own.view = shared, Packed(View(self._streets, search, self._names))
        return self._own.view

    def _begin(self) -> None:
        nodes = self._graph.nodes
        self._room = min(nodes + self._graph.sets, TREE_BYTES // (nodes << self._junctions.is_wide))
        self._own = threading.local()
        self._last_priced = np.zeros(0, np.int64), {}
        self._forget()

    def _forget(self) -> None:
        """The system backs a page of these arrays only once it is written."""
        nodes, is_wide = self._graph.nodes, self._junctions.is_wide
        trees = np.empty(self._room * nodes << is_wide, np.uint8)
        words = min(RECENT_WORDS, 1 << (nodes * _RECENT_WORDS_PER_NODE).bit_length())
        self._counts = counts = np.zeros(len(routes.COUNTS), np.int64)
        self._work, claims, self._tree_of = np.zeros((3, nodes + self._graph.sets), np.int64)
        memory = routes.Memory(
            counts=counts,
            work=self._work,
            claims=claims,
            tree_of=self._tree_of,
            room=self._room,
            is_wide=is_wide,
            narrow_trees=trees,
            wide_trees=trees.view(np.uint16) if is_wide else [],
            totals=np.empty(routes.TOTALLED_TREES * nodes, np.int64),
            recent=np.zeros(words, np.int64),
            buckets=words // routes.BUCKET,
        )
        bounds = np.empty(BOUNDS * nodes + _LINE_BYTES, np.float32)
        graph = self._graph._replace(bounds=bounds[-bounds.ctypes.data % _LINE_BYTES // bounds.itemsize :])
        mirror = graph._replace(
            first_arrival=graph.first_edge, arrival_from=graph.edge_end, arrival_cost=graph.edge_cost
        )
        self._shared = Packed(graph), Packed(mirror), Packed(memory)
