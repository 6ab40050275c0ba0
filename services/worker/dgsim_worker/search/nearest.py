"""`Nearest`: a k-d tree proposes candidates, and the space's own distance, with ties by id, decides among them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dgsim_shared.caching import recent
from dgsim_shared.records import tasks
from dgsim_shared.records.geometry import gap
from dgsim_shared.records.kinds import SPACES
from dgsim_shared.records.spec import Space
from dgsim_shared.records.tasks import Span
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.tables import concatenate, take
from dgsim_worker.frozen_state import POINTS, State
from dgsim_worker.kernels.spaces import EQUATOR_RADIUS_M, read_only, shape_of
from dgsim_worker.search.choosing import closest_chooser
from dgsim_worker.search.found import BATCH_PAIRS, Found, Search

_MOST_VIEWPOINTS = 8
_SLACK = 1 + 1e-9


def find_nearest(search: Search, state: State, span: Span, callers: Table) -> Iterator[Found]:
    chunks = state.chunks_of(search.type)
    population = state.rows_in(chunks)
    k = min(1 if search.query.k is None else search.query.k, population)
    batch = max(8 * BATCH_PAIRS // (k + 1), 1)
    for first in range(0, len(callers["id"]), batch):
        some = take(callers, slice(first, first + batch))
        if population <= tasks.SMALL_ROWS:
            index = search.index(state, lambda table: _Index(search, state.spec.space, table))
            table, rows = index.table, index.closest(some, k)[0]
        else:
            table, rows = _widening(search, state, span, chunks, some, k)
        ends = np.concatenate(([0], np.cumsum((rows >= 0).sum(axis=1))))
        yield Found(table, first, ends, rows[rows >= 0].astype(np.int32))


def _widening(
    search: Search, state: State, span: Span, chunks: np.ndarray, callers: Table, k: int
) -> tuple[Table, np.ndarray]:
    """Reads the closest chunks, then more for as long as an unread one could hold someone closer."""
    space, within = state.spec.space, search.query.radius
    gaps = state.gaps(span, chunks)
    unread = chunks[np.argsort(gaps, kind="stable")][: np.count_nonzero(gaps <= within)]
    spots = np.zeros((len(callers["id"]), 4))
    spots[:, 0], spots[:, 1] = (callers[axis] for axis in space.axes)
    rows, reach = np.full((len(spots), k), -1), np.full(len(spots), within)
    unsure, tables, count = np.arange(len(spots)), [], int(np.count_nonzero(gaps == 0)) or 1
    while True:
        tables.append(search.read(state, unread[:count]))
        index, unread = _Index(search, space, concatenate(tables)), unread[count:]
        rows[unsure], reach[unsure] = index.closest(take(callers, unsure), k)
        candidates, unsure = unsure, unsure[:0]
        wanted = np.zeros(len(unread), bool)
        if len(unread):
            doubts = np.zeros(len(candidates), bool)
            for place in np.flatnonzero(state.gaps(span, unread) <= reach[candidates].max()):
                doubt = gap(space, spots[candidates], state.boxes[unread[place]]) <= reach[candidates]
                doubts, wanted[place] = doubts | doubt, doubt.any()
                if wanted.sum() >= 4 * count + 8:
                    doubts[:], wanted[place:] = True, True
                    break
            unsure = candidates[doubts]
        if not len(unsure):
            return index.table, rows
        unread, count = unread[wanted], 4 * count + 8


class _Index:
    """Trees over a table: one, or one for each way that a personal `where` can view it."""

    def __init__(self, search: Search, space: Space, table: Table) -> None:
        self.table, self._search, self._space = table, search, space
        self._points = _points(table)
        self._trees = recent(_MOST_VIEWPOINTS + 1)

    def closest(self, callers: Table, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each caller's rows, padded with -1, and the distance beyond which nobody can matter to it."""
        rows, distances = np.full((len(callers["id"]), k), -1), np.full((len(callers["id"]), k), np.inf)
        if k:
            for group, viewpoint in self._viewpoints(callers):
                rows[group], distances[group] = self._closest(take(callers, group), k, viewpoint)
        return rows, np.minimum(distances.max(axis=1, initial=0.0), self._search.query.radius)

    def _viewpoints(self, callers: Table) -> list[tuple[Any, Table | None]]:
        """Callers who agree on all that `where` reads of them, such as their side, share a tree of those who pass."""
        if not (self._search.where and self._search.is_personal):
            return [(slice(None), None)]
        mine = {name: callers[name] for name in sorted(self._search.where.my_names)}
        groups: list[tuple[Any, Table | None]] = []
        left = np.ones(len(callers["id"]), bool)
        while left.any():
            if len(groups) == _MOST_VIEWPOINTS:
                return [*groups, (left, None)]
            first = int(left.argmax())
            alike = left & np.logical_and.reduce([values == values[first] for values in mine.values()])
            alike[first] = True
            groups.append((alike, take(mine, slice(first, first + 1))))
            left = left & ~alike
        return groups

    def _tree(self, viewpoint: Table | None) -> tuple[Any, np.ndarray]:
        key = repr(viewpoint and [values.tolist() for values in viewpoint.values()])
        return self._trees(key, lambda: self._grow(viewpoint))

    def _grow(self, viewpoint: Table | None) -> tuple[Any, np.ndarray]:
        from scipy.spatial import KDTree

        members = np.arange(len(self._points))
        if viewpoint and (where := self._search.where):
            members = members[np.broadcast_to(where.holds(len(members), self.table, viewpoint), members.shape)]
        box = (self._space.width, self._space.height) if self._space.wrap else None
        tree = KDTree(self._in_tree(self._points[members]), boxsize=box, balanced_tree=False, compact_nodes=False)
        return tree, np.append(members, -1)  # the tree gives its own size for "nobody"

    def _in_tree(self, points: np.ndarray) -> np.ndarray:
        return points if self._space.on_earth else points[:, :2]

    def _closest(self, callers: Table, k: int, viewpoint: Table | None) -> tuple[np.ndarray, np.ndarray]:
        search, space, within = self._search, self._space, self._search.query.radius
        (tree, members), points, ids = self._tree(viewpoint), _points(callers), read_only(self.table["id"])
        rows, distances = np.full((len(points), k), -1), np.full((len(points), k), np.inf)
        unsure, wanted = np.arange(len(points) if tree.n else 0), k + 2
        while len(unsure):
            wanted = min(wanted, tree.n)
            parts = np.array_split(unsure, min(len(unsure) * wanted // BATCH_PAIRS + 1, len(unsure)))
            for place, some in enumerate(parts):
                apart, found = tree.query(
                    self._in_tree(points[some]),
                    range(1, wanted + 1),
                    p=SPACES[space.kind].norm,
                    distance_upper_bound=within * _SLACK + 1e-6,
                )
                candidates = members[found]
                allowed = ids[candidates] != callers["id"][some, None]
                if search.is_personal and viewpoint is None:
                    pairs = search.passes(self.table, candidates.ravel(), callers, some.repeat(wanted))
                    allowed &= pairs.reshape(allowed.shape)
                chosen = rows[some], distances[some]
                choose = closest_chooser(space.kind)
                choose(
                    points[some], self._points, ids, np.where(allowed, candidates, -1), within, shape_of(space), *chosen
                )
                rows[some], distances[some] = chosen
                beyond = _least_distance(space, apart[:, -1])
                parts[place] = some[(beyond <= chosen[1][:, -1] * _SLACK) & (beyond < np.inf) & (wanted < tree.n)]
            unsure, wanted = np.concatenate(parts), 4 * wanted
        return rows, distances


def _points(table: Table) -> np.ndarray:
    return np.column_stack([table[name] for name in POINTS])


def _least_distance(space: Space, in_tree: np.ndarray) -> np.ndarray:
    """The tree measures Earth by chords, which fall ever farther short of the distance."""
    if not space.on_earth:
        return in_tree
    arc = 2 * EQUATOR_RADIUS_M * np.arcsin(np.minimum(in_tree / (2 * EQUATOR_RADIUS_M), 1.0))
    return np.maximum(in_tree, 0.995 * arc)
