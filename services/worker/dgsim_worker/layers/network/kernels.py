"""What a network layer answers, for compiled behaviours and for Python alike. Each checks its arguments first."""

import math
from typing import NamedTuple

from dgsim_worker.kernels.box_tree import closest
from dgsim_worker.kernels.jit import inlined, kernel
from dgsim_worker.kernels.packed_arrays import Bytes, Floats, Ints, Longs, Packed, reader, widened
from dgsim_worker.kernels.spaces import earth_place, earth_position
from dgsim_worker.layers.network.routes import cost_from, edge_of, search_at, step_from
from dgsim_worker.layers.network.searching import ARRIVED, FAR, NO_ROUTE, graph_at


class Streets(NamedTuple):
    on_earth: int
    costs_change: int
    edges: int
    start: Ints
    end: Ints
    length: Floats
    reverse: Ints
    piece: Ints
    is_backward: Bytes
    piece_edge: Ints
    first_point: Longs
    point_piece: Ints
    positions: Floats
    points: Floats
    along: Floats
    node_index: Packed
    segment_index: Packed


class View(NamedTuple):
    """A network as one thread sees it."""

    streets: Packed
    search: Packed
    set_names: Longs


_streets_at, _view_at = reader(Streets), reader(View)


@kernel
def nearest(layer: int, x: float, y: float) -> int:
    """The node that is closest in a straight line."""
    streets = _streets_at(_view_at(layer).streets)
    return closest(streets.node_index, *_point(streets, x, y))[0]


@kernel
def snap(layer: int, x: float, y: float) -> tuple[int, float]:
    """The edge and the offset along it of the closest spot on the network."""
    streets = _streets_at(_view_at(layer).streets)
    at, part = closest(streets.segment_index, *_point(streets, x, y))
    along = (
        streets.along[at + 1] if part == 1 else streets.along[at] + part * (streets.along[at + 1] - streets.along[at])
    )
    edge = widened(streets.piece_edge[streets.point_piece[at]])
    return edge, streets.length[edge] - along if streets.is_backward[edge] else along


@kernel
def point(layer: int, edge: int, offset: float) -> tuple[float, float]:
    """The position at an offset along an edge."""
    streets = _streets_at(_view_at(layer).streets)
    along = _checked_offset(streets, edge, offset)
    along = streets.length[edge] - along if streets.is_backward[edge] else along
    low, high = streets.first_point[streets.piece[edge]], streets.first_point[streets.piece[edge] + 1] - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if streets.along[middle] <= along else (low, middle)
    if along == streets.along[low] or along == streets.along[high]:
        at = low if along == streets.along[low] else high
        return streets.positions[2 * at], streets.positions[2 * at + 1]
    part, p, a = (along - streets.along[low]) / (streets.along[high] - streets.along[low]), streets.points, 3 * low
    x, y = p[a] + part * (p[a + 3] - p[a]), p[a + 1] + part * (p[a + 4] - p[a + 1])
    return earth_position(x, y, p[a + 2] + part * (p[a + 5] - p[a + 2])) if streets.on_earth else (x, y)


@kernel
def edge(layer: int, node: int, goal: int) -> int:
    """The first edge of the cheapest path: -1 at the goal, or if there is no path."""
    search = _view_at(layer).search
    _check(search, node, goal)
    return _edge_of(search, node, step_from(search, node, goal))


@kernel
def distance(layer: int, node: int, goal: int) -> float:
    """The cost of the cheapest path: infinite if there is none."""
    view = _view_at(layer)
    _check(view.search, node, goal)
    total = cost_from(view.search, node, goal)
    return total * graph_at(search_at(view.search).graph).cost_unit if total < FAR else math.inf


@kernel
def travel(layer: int, edge: int, offset: float, goal: int, metres: float) -> tuple[int, float, bool]:
    """The edge, the offset and whether that is the goal, this far along the cheapest path.

    With none, edge -1; or if costs can change, the same spot, from which to go on when a street opens.
    """
    view = _view_at(layer)
    streets, search = _streets_at(view.streets), view.search
    offset = _checked_offset(streets, edge, offset)
    start = widened(streets.start[edge])
    _check(search, start, goal)
    if not metres >= 0:
        raise ValueError("travel takes a distance of 0 or more.")
    step, nowhere = step_from(search, start, goal), (edge, offset, False) if streets.costs_change else (-1, 0.0, False)
    if _edge_of(search, start, step) != edge:  # only a first edge can be off the best path
        if offset == 0:
            if step == ARRIVED:
                return edge, 0.0, True
            if step == NO_ROUTE:
                return nowhere
            edge = _edge_of(search, start, step)
        elif streets.reverse[edge] >= 0 and _should_turn(layer, edge, offset, goal):
            edge, offset = widened(streets.reverse[edge]), streets.length[edge] - offset
        elif step_from(search, widened(streets.end[edge]), goal) == NO_ROUTE:
            return nowhere
    offset += metres
    while offset >= streets.length[edge] * (1 - 1e-9):  # many short moves arrive when one long one would
        end = widened(streets.end[edge])
        step = step_from(search, end, goal)
        if step == ARRIVED:
            return edge, streets.length[edge], True
        offset, edge = max(offset - streets.length[edge], 0.0), _edge_of(search, end, step)
    return edge, offset, False


@kernel
def goal_named(layer: int, name_hash: int) -> int:
    view = _view_at(layer)
    graph = graph_at(search_at(view.search).graph)
    for place in range(graph.sets):
        if view.set_names[place] == name_hash:
            return graph.nodes + place
    raise ValueError("Setup named no such goal.")


@inlined
def hash_of(name: str) -> int:
    """A goal's name as a number, the same in Python and in compiled code."""
    value = 0
    for letter in name:
        value = (value * 257 + ord(letter) + 1) % 18_014_398_509_481_951
    return value


@kernel
def _should_turn(layer: int, edge: int, offset: float, goal: int) -> bool:
    """Someone on a closed edge leaves by the end with the cheaper path onward. Nobody else turns into one."""
    view = _view_at(layer)
    streets, graph = _streets_at(view.streets), graph_at(search_at(view.search).graph)
    start, end, done = widened(streets.start[edge]), widened(streets.end[edge]), offset / streets.length[edge]
    cost, cost_back = graph.edge_cost[edge], graph.edge_cost[streets.reverse[edge]]
    if cost == FAR:
        return done < 1 and cost_from(view.search, start, goal) < cost_from(view.search, end, goal)
    if cost_back == FAR:
        return False
    back = distance(layer, start, goal) + cost_back * graph.cost_unit * done
    return back < distance(layer, end, goal) + cost * graph.cost_unit * (1 - done)


@inlined
def _edge_of(search: int, node: int, step: int) -> int:
    return edge_of(graph_at(search_at(search).graph), node, step)


@inlined
def _point(streets: Streets, x: float, y: float) -> tuple[float, float, float]:
    if not (abs(x) < math.inf and abs(y) < math.inf):
        raise ValueError("A position must be finite, and this one is not.")
    return earth_place(x, y) if streets.on_earth else (x, y, 0.0)


@inlined
def _check(search: int, node: int, goal: int) -> None:
    graph = graph_at(search_at(search).graph)
    if not 0 <= node < graph.nodes:
        raise ValueError("The network has no such node. Take one from .nearest(), .edges.start or .edges.end.")
    if not 0 <= goal < graph.nodes + graph.sets:
        raise ValueError("The network has no such goal. A goal is a node, or a set that setup named with .goal().")


@inlined
def _checked_offset(streets: Streets, edge: int, offset: float) -> float:
    if edge == -1:
        raise ValueError(
            "Edge -1 means that there is no way on: the goal can't be reached from here, or .edge() was asked at the "
            "goal itself. Test for `edge < 0` first."
        )
    if not 0 <= edge < streets.edges:
        raise ValueError("The network has no such edge. Take one from .snap(), .edge() or .travel().")
    if not 0 <= offset <= streets.length[edge] * (1 + 1e-6):  # a float32 field may round the length up
        raise ValueError("An offset lies between 0 and its edge's length.")
    return min(offset, streets.length[edge])
