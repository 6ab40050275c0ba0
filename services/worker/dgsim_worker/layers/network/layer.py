"""A network layer as Python sees it: `world.layers.NAME` in setup, and `ctx.layers.NAME` in interpreted behaviours."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dgsim_shared.caching import recent
from dgsim_shared.errors import InputError, suggest
from dgsim_shared.records.spec import Layer, Space
from dgsim_stdb.layer_format import vectors
from dgsim_stdb.state.blobs import Table
from dgsim_worker.kernels.box_tree import segments_of
from dgsim_worker.kernels.packed_arrays import Packed
from dgsim_worker.kernels.spaces import points_of
from dgsim_worker.layers.layer_columns import Columns
from dgsim_worker.layers.methods import method
from dgsim_worker.layers.network import kernels as native
from dgsim_worker.layers.network.landmarks import outskirts_of
from dgsim_worker.layers.network.path_memory import Junctions, Router
from dgsim_worker.layers.random_points import checked_rng, deal, weights_of

MAX_NAMED_GOALS = 10_000


class Network:
    """`nodes` and `edges` have columns by name. Each method takes numbers, or arrays that broadcast together.

    A goal is a node, or a set of nodes from `goal`, by its name or number, which stands for the nearest of them.
    """

    _rng: np.random.Generator | None = None

    def __init__(self, name: str, table: Table, space: Space, layer: Layer) -> None:
        self._name, self._space, self._positions = name, space, table["points"]
        self._costs_change = layer.costs is not None
        pieces, ends, positions = table["pieces"], table["piece_nodes"], table["points"]
        piece, is_backward = vectors.edge_pieces(table)
        edge_of = np.full(ends.shape, -1, np.int32)
        edge_of[piece, is_backward] = np.arange(len(piece))
        self._edges = edges = {
            "start": ends[piece, is_backward],
            "end": ends[piece, 1 - is_backward],
            "length": table["along"][pieces[1:] - 1][piece],
            "cost": table["piece_cost"][piece],
            "row": table["piece_row"][piece],
            "reverse": edge_of[piece, 1 - is_backward],
        }
        node_point = np.empty(ends.max() + 1, np.int64)
        node_point[ends] = np.column_stack([pieces[:-1], pieces[1:] - 1])
        points = np.column_stack(points_of(space, *positions.T)) * [1, 1, space.on_earth]
        node_points, outskirts = points[node_point], outskirts_of(positions[node_point], space.on_earth)
        streets = Packed(
            native.Streets(
                on_earth=space.on_earth,
                costs_change=self._costs_change,
                edges=len(piece),
                start=edges["start"],
                end=edges["end"],
                length=edges["length"],
                reverse=edges["reverse"],
                piece=piece,
                is_backward=is_backward,
                piece_edge=np.where(edge_of[:, 0] >= 0, *edge_of.T),
                first_point=pieces,
                point_piece=vectors.owners(pieces),
                positions=positions,
                points=points,
                along=table["along"],
                node_index=segments_of(node_points, positions[node_point], np.arange(len(node_point)), 0),
                segment_index=segments_of(points, positions, np.delete(np.arange(len(points)), pieces[1:] - 1), 1),
            )
        )
        junctions = Junctions(name, node_points, outskirts, edges["start"], edges["end"])
        self._router = Router(streets, junctions, edges["cost"])
        self._aim(dict(layer.goals))
        self._nodes = dict(zip(space.axes, np.array(positions[node_point].T, order="C"), strict=True))
        self._nodes["component"] = vectors.components(len(node_point), edges["start"], edges["end"])
        self._attributes = vectors.attributes(table)
        if (backward := table.get(vectors.BACKWARD_SPEED)) is not None:
            forward = self._attributes.pop("maxspeed")
            edges["maxspeed"] = np.where(is_backward, backward[edges["row"]], forward[edges["row"]])
        self.nodes = Columns(f"{name}.nodes", len(node_point), _makers(self._nodes))
        self.edges = self._edge_columns()

    nearest = method(native.nearest)
    snap = method(native.snap)
    point = method(native.point)
    edge = method(native.edge)
    distance = method(native.distance)
    travel = method(native.travel)
    _STORED, _GROUPS = ("address",), ("nodes", "edges")

    def goal(self, name: str, nodes: Sequence[int] | np.ndarray) -> int:
        """Name a set of nodes, in setup. Its name or the returned number is then a goal, meaning the nearest."""
        if self._rng is None:
            raise InputError("Goals are named in setup. In a behaviour, pass the name itself as the goal.")
        if not isinstance(name, str) or name in self._sets:
            raise InputError(f'.goal("shelters", nodes) takes a name that no other goal has, not {name!r:.60}.')
        if len(self._sets) == MAX_NAMED_GOALS:
            raise InputError(f"A network may have {MAX_NAMED_GOALS:,} named goals. A single node needs no name.")
        members = np.unique(nodes)
        if members.dtype.kind not in "iu" or not len(members) or members[0] < 0 or members[-1] >= len(self.nodes):
            raise InputError(f"Goal {name!r} needs one or more nodes of {self._name!r}, such as .nearest() gives.")
        self._aim(self._sets | {name: members.tolist()})
        return self._goal(name)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north. Across the antimeridian, east is above 180."""
        return vectors.bounds_of(self._positions, self._space.on_earth)

    def random_points(self, n: int, weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of `n` points on the lines, evenly by length.

        `weight` is a column of `edges`, by name or as an array. It multiplies each edge's length, and may be a mask.
        """
        rng, lengths = checked_rng(self._rng, n), self._edges["length"]
        shares = lengths / (1 + (self._edges["reverse"] >= 0))
        edges = deal(rng, n, shares if weight is None else shares * weights_of(weight, self.edges, "edge"))
        return self.point(edges, rng.random(n) * lengths[edges])

    def _with_goals(self, goals: Mapping[str, list[int]]) -> "Network":
        if not (goals or self._sets or self._costs_change):
            return self
        (other := copy.copy(self))._aim(dict(goals))
        return other

    def _aim(self, goals: dict[str, list[int]]) -> None:
        """Nothing is changed in place, as copies share it."""
        self._sets, self._router, self._latest = goals, self._router.aimed(goals), recent(1)

    def _with_costs(self, checksum: str, costs: Callable[[], np.ndarray]) -> "Network":
        """The latest is kept, with the paths that it has found, for the tasks that have the same costs."""

        def priced() -> Network:
            other = copy.copy(self)
            del other._latest  # or the two would keep each other's memory alive
            other._edges = self._edges | {"cost": costs()}
            other._router = self._router.priced(other._edges["cost"])
            other.edges = other._edge_columns()
            return other

        return self._latest(checksum, priced)

    def _edge_columns(self) -> Columns:
        by_edge = {column: partial(values.take, self._edges["row"]) for column, values in self._attributes.items()}
        return Columns(f"{self._name}.edges", len(self._edges["row"]), _makers(self._edges) | by_edge)

    def _compiled_values(self) -> dict[str, Any]:
        """What compiled code reads on this thread, by path. `view` is there only to keep the address alive."""
        view = self._router.view()
        groups = {"nodes": self._nodes, "edges": self._edges, "rows": self._attributes}
        columns = {f"{group}.{name}": values for group, table in groups.items() for name, values in table.items()}
        return {"address": view.address, "view": view, "nodes": len(self.nodes), "edges": len(self.edges), **columns}

    def _stored(self) -> tuple[tuple[Any, ...], object]:
        """What its kernels take first, and what must be held while they run."""
        return ((view := self._router.view()).address,), view

    def _goal(self, goal: Any) -> Any:
        if not isinstance(goal, str):
            return goal
        if goal not in self._sets:
            raise InputError(
                f"Network {self._name!r} has no goal {goal!r}. {suggest(goal, self._sets)} "
                f"Setup names one with world.layers.{self._name}.goal(name, nodes)."
            )
        return len(self.nodes) + list(self._sets).index(goal)


def _makers(table: Table) -> dict[str, Any]:
    return {name: partial(np.asarray, values) for name, values in table.items()}
