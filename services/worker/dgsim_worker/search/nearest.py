"""`Nearest`: a k-d tree, in which the space's own distance decides, with ties by id.

A row of the tree is the id, the point, each field that `where` compares with the caller's, and the row in the index,
all as floats. Node 1 is the root, node `n` halves its rows into `2n` and `2n + 1`, and each has the least and the
greatest of every column. So a search skips a node that is too far, that could only lose a tie, or where none can pass.
"""

import math

from dgsim_worker.kernels.jit import inlined
from dgsim_worker.kernels.memory import at, floats, ints, resized, subroutine
from dgsim_worker.kernels.ops import Op, op
from dgsim_worker.kernels.packed_arrays import Floats, new_stack
from dgsim_worker.kernels.spaces import EQUATOR_RADIUS_M, RULES, SHORT_CHORD_M, short_arc
from dgsim_worker.search.finders import Finder, passing, room_for
from dgsim_worker.search.indexes import Index, to_picks
from dgsim_worker.tables.columns import FLOAT
from dgsim_worker.tables.filters import EQUAL, GREATER, LESS, UNORDERED, results

_LEAF = 12
_POINT, _BOUNDS = 1, 4


@inlined
def _leaves(count: int) -> int:
    leaves = 1
    while leaves * _LEAF < count:
        leaves *= 2
    return leaves


@inlined
def _rows_of(node: int, depth: int, count: int) -> tuple[int, int]:
    place = node - (1 << depth)
    return (place * count) >> depth, ((place + 1) * count) >> depth


@subroutine
def _partition(rows: Floats, width: int, column: int, low: int, high: int, middle: int) -> None:
    """Hoare's selection: no row before `middle` is above one from there on."""
    while high - low > 1:
        a, b, c = (
            rows[low * width + column],
            rows[(low + high) // 2 * width + column],
            rows[(high - 1) * width + column],
        )
        pivot, left, right = max(min(a, b), min(max(a, b), c)), low, high - 1
        while left <= right:
            while rows[left * width + column] < pivot:
                left += 1
            while rows[right * width + column] > pivot:
                right -= 1
            if left <= right:
                one, other = at(rows, left * width), at(rows, right * width)
                for word in range(width):
                    one[word], other[word] = other[word], one[word]
                left, right = left + 1, right - 1
        if right < middle < left:
            return
        low, high = (low, right + 1) if middle <= right else (left, high)


@op
def grow_tree(index: Index, part: int, parts: int) -> None:
    if not index.is_stale:
        return
    count, columns, leaves = index.count, len(index.inputs), _leaves(index.count)
    width = columns + 1
    rows = floats(resized(index.tree, count * width + 4 * leaves * columns))
    for column in range(columns):
        values, is_float = index.inputs[column].data, index.inputs[column].origins[0].kind == FLOAT
        for row in range(count):
            value = floats(values)[row] if is_float else float(values[row])
            rows[row * width + column], rows[row * width + columns] = value if value == value else math.inf, row
    depth = 0
    for node in range(1, 2 * leaves if count else 0):
        depth += node >> (depth + 1)
        (low, high), box = _rows_of(node, depth, count), at(rows, count * width + 2 * node * columns)
        widest, most = 0, 0.0
        for column in range(columns):
            least = greatest = rows[low * width + column]
            for row in range(low + 1, high):
                value = rows[row * width + column]
                least, greatest = value if value < least else least, value if value > greatest else greatest
            box[2 * column], box[2 * column + 1] = least, greatest
            if _POINT <= column < _BOUNDS and greatest - least > most:
                widest, most = column, greatest - least
            elif _BOUNDS <= column < _BOUNDS + index.equalities and greatest > least and widest < _BOUNDS:
                widest = column
        if node < leaves:
            _partition(rows, width, widest, low, high, _rows_of(2 * node, depth + 1, count)[1])
    order = resized(index.sorter.rows, count)
    for row in range(count):
        order[row] = int(rows[row * width + columns])
    to_picks(index, 0, count)


@inlined
def _may_pass(outcomes: int, least: float, greatest: float, value: float) -> bool:
    if not abs(value) < 2.0**53:  # beyond this, whole numbers that differ can be equal as floats
        return value == value or outcomes & UNORDERED != 0
    possible = LESS * (least < value) | EQUAL * ((least <= value) & (value <= greatest)) | GREATER * (greatest > value)
    return possible & outcomes != 0


@inlined
def _gap(box: Floats, axis: int, value: float, period: float) -> float:
    below, above = box[2 * (_POINT + axis)] - value, value - box[2 * (_POINT + axis) + 1]
    gap, around = below if below > above else above, period + (below if below < above else above)
    gap = around if around < gap else gap
    return gap if gap > 0 else 0.0


def _finder(kind: str) -> Op:
    distance, earth = RULES[kind].distance, kind == "earth"

    @inlined
    def least_distance(box: Floats, me: tuple[float, float, float], width: float, height: float) -> float:
        """It rounds as the distance does, so it is never above that, and equals it for a box that is one spot."""
        gaps = _gap(box, 0, me[0], width), _gap(box, 1, me[1], height), _gap(box, 2, me[2], math.inf) if earth else 0.0
        if not earth:
            return distance((0.0, 0.0, 0.0), gaps, (0.0, 0.0, 0.0))
        squared = gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2]
        if squared < (0.99 * SHORT_CHORD_M) ** 2:
            return short_arc(squared)
        if box[2] == box[3] and box[4] == box[5] and box[6] == box[7]:
            return distance(me, (box[2], box[4], box[6]), (0.0, 0.0, 0.0))
        chord = math.sqrt(squared)
        return max(chord, 0.995 * 2 * EQUATOR_RADIUS_M * math.asin(min(chord / (2 * EQUATOR_RADIUS_M), 1.0)))

    def find(finder: Finder, first: int, last: int) -> None:
        """`mine` has the ids and the point."""
        index, mine, bounds, shape = (
            finder.index,
            finder.mine,
            finder.bounds,
            (finder.width, finder.height, finder.wrap),
        )
        width, height = (shape[0], shape[1]) if shape[2] else (math.inf, math.inf)
        count, columns, leaves, rows = index.count, len(index.inputs), _leaves(index.count), floats(index.tree.data)
        k, stride, boxes = min(finder.k, count), columns + 1, at(rows, count * (columns + 1))
        levels = 0
        while 1 << levels < leaves:
            levels += 1
        best = floats(resized(finder.state, k + len(bounds) + 2 * _LEAF))
        values, leaf = at(best, k), ints(at(best, k + len(bounds)))
        reaches, waiting, used = floats(resized(finder.answers, last - first)), new_stack(), 0
        for call in range(first, last):
            row, found = finder.callers[call], at(room_for(finder, used + k), used)
            me = floats(mine[1].values.data)[row], floats(mine[2].values.data)[row], floats(mine[3].values.data)[row]
            for place in range(len(bounds)):
                values[place] = floats(results(bounds[place].value, finder.scratch, ints(0), row, 1, row))[0]
            my_id, taken, depth = float(mine[0].values.data[row]), 0, min(k, 1)
            waiting[0], floats(waiting)[1], worst, worst_id = 1, 0.0, finder.limit, math.inf
            while depth:
                depth -= 1
                node, least = waiting[2 * depth], floats(waiting)[2 * depth + 1]
                box = at(boxes, 2 * node * columns)
                is_worth = (least < worst) | (least == worst) & (box[0] < worst_id)
                for place in range(len(bounds) if is_worth else 0):
                    span = at(box, 2 * (_BOUNDS + place))
                    is_worth &= _may_pass(bounds[place].outcomes, span[0], span[1], values[place])
                if not is_worth:
                    continue
                if node < leaves:
                    one, other = at(boxes, 4 * node * columns), at(boxes, (4 * node + 2) * columns)
                    near, far = least_distance(one, me, width, height), least_distance(other, me, width, height)
                    is_swapped = (far < near) | (far == near) & (other[0] < one[0])
                    top = at(waiting, 2 * depth)
                    top[0], floats(top)[1] = 2 * node + 1 - is_swapped, near if is_swapped else far
                    top[2], floats(top)[3] = 2 * node + is_swapped, far if is_swapped else near
                    depth += 2
                    continue
                (low, high), listed = _rows_of(node, levels, count), 0
                for place in range(low, high):
                    each = at(rows, place * stride)
                    leaf[listed] = place
                    listed += (distance(me, (each[1], each[2], each[3]), shape) <= worst) & (each[0] != my_id)
                for place in range(passing(finder, leaf, 0, listed, row)):
                    each = at(rows, leaf[place] * stride)
                    apart, to = distance(me, (each[1], each[2], each[3]), shape), min(taken, k - 1)
                    if (apart > worst) | (apart == worst) & (each[0] > worst_id):
                        continue
                    while to and (
                        apart < best[to - 1] or (apart == best[to - 1] and each[0] < rows[found[to - 1] * stride])
                    ):
                        best[to], found[to], to = best[to - 1], found[to - 1], to - 1
                    best[to], found[to], taken = apart, leaf[place], min(taken + 1, k)
                    if taken == k:
                        worst, worst_id = best[k - 1], rows[found[k - 1] * stride]
            reaches[call - first] = worst if k == finder.k else finder.limit
            finder.ends.data[call - first + 1] = used = used + taken

    find.__qualname__, least_distance.__qualname__ = f"find_nearest_on_{kind}", f"least_distance_on_{kind}"
    return op(find)


FINDERS = {kind: _finder(kind) for kind in RULES}
