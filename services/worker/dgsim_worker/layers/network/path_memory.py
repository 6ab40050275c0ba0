"""The arrays behind `native.routes`: a network's graph, its bounded memory of paths, and each thread's scratch."""

import math
import threading

import numpy as np

from dgsim_shared.errors import InputError
from dgsim_stdb.layer_format import vectors
from dgsim_worker.kernels.packed_arrays import Packed
from dgsim_worker.layers.network import routes
from dgsim_worker.layers.network.kernels import View, hash_of

TREE_BYTES = 1 << 30
RECENT_WORDS = 1 << 25
_RECENT_WORDS_PER_NODE = 128
_REFILLS_BEFORE_FORGETTING = 4


def whole_costs(costs: np.ndarray) -> tuple[np.ndarray, float]:
    """The costs in the finest unit, a power of two, in which all of them together stay well below `FAR`."""
    unit = math.ldexp(1.0, max(math.frexp(math.fsum(costs))[1] - 60, -1000))
    return np.rint(costs / unit).astype(np.int64), unit


def graph_of(name: str, points: np.ndarray, start: np.ndarray, end: np.ndarray, costs: np.ndarray) -> routes.Graph:
    """For edges sorted by `start`, and with no sets of goals as yet."""
    first_edge, order = vectors.starts(start, len(points)), np.argsort(end, kind="stable")
    steps = np.arange(len(start)) - first_edge[start] + routes.FIRST_EDGE
    if steps.max() > routes.MAX_STEP:
        most = routes.MAX_STEP - routes.FIRST_EDGE + 1
        raise InputError(f"Network {name!r} has a node where over {most:,} lines meet, which is the most there may be.")
    with np.errstate(divide="ignore", invalid="ignore"):
        least = np.nanmin(costs / np.linalg.norm(points[start] - points[end], axis=1), initial=2.0**100)
    return routes.Graph(
        nodes=len(points),
        node_points=points,
        least_cost=least * (1 - 1e-6),  # rounding must never let it overstate what is left
        first_edge=first_edge.astype(np.int32),
        edge_end=end,
        first_arrival=vectors.starts(end, len(points)).astype(np.int32),
        arrival_from=start[order],
        arrival_cost=np.maximum(costs[order], 1),
        arrival_step=steps[order].astype(np.uint16),
        sets=0,
        first_member=[0],
        members=[],
    )


class Router:
    """Gives each thread its view of a network. A router's sets of goals never change."""

    def __init__(self, streets: Packed, graph: routes.Graph, sets: dict[str, list[int]]) -> None:
        first_member = np.cumsum([0, *map(len, sets.values())])
        members = [node for nodes in sets.values() for node in nodes]
        self._graph = Packed(graph._replace(sets=len(sets), first_member=first_member, members=members))
        self._streets, self._names = streets, list(map(hash_of, sets))
        self._nodes, self._goals = graph.nodes, graph.nodes + len(sets)
        self._is_wide = bool(graph.arrival_step.max() > 255)
        self._room = min(self._goals, TREE_BYTES // (self._nodes << self._is_wide))
        self._own = threading.local()
        self._forget()

    def view(self) -> Packed:
        """The caller holds it for as long as it uses the address.

        Trees are never dropped one by one, since a thread may be reading any. When there is no room for more, and
        that has cost several times what all of them did, new views begin with an empty memory.
        """
        if self._counts[routes.WORK_WITHOUT_ROOM] > _REFILLS_BEFORE_FORGETTING * max(self._room, 1) * self._nodes:
            self._forget()
        if getattr(self._own, "memory", None) is not (memory := self._memory):
            n = self._nodes
            search = routes.Search(
                graph=self._graph,
                memory=memory,
                cost=np.full(n, routes.FAR),
                step=np.zeros(n, np.uint16),
                place=np.zeros(n, np.int32),
                heap_keys=np.zeros(n + 2, np.int64),
                heap_nodes=np.zeros(n + 2, np.int32),
                touched=np.zeros(n, np.int32),
            )
            self._own.memory, self._own.view = memory, Packed(View(self._streets, Packed(search), self._names))
        return self._own.view

    def _forget(self) -> None:
        """The system backs a page of these arrays only once it is written."""
        trees = np.empty(self._room * self._nodes << self._is_wide, np.uint8)
        words = min(RECENT_WORDS, 1 << (self._nodes * _RECENT_WORDS_PER_NODE).bit_length())
        self._counts = counts = np.zeros(2, np.int64)
        work, claims, tree_of = np.zeros((3, self._goals), np.int64)
        self._memory = Packed(
            routes.Memory(
                counts=counts,
                work=work,
                claims=claims,
                tree_of=tree_of,
                room=self._room,
                is_wide=self._is_wide,
                narrow_trees=trees,
                wide_trees=trees.view(np.uint16) if self._is_wide else [],
                recent=np.zeros(words, np.int64),
                buckets=words // routes.BUCKET,
            )
        )
