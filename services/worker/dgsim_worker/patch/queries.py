"""Lays out a query in a patch: its index over some tables, the steps that keep that fresh, and its finders."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dgsim_shared.modeling.conditions import Term, conjunction, conjuncts, names_in
from dgsim_shared.records.kinds import RANK, ZERO
from dgsim_shared.records.spec import Spec
from dgsim_stdb.layer_format import raster_grid as geo
from dgsim_worker.kernels.ops import entry_of
from dgsim_worker.kernels.spaces import shape_of
from dgsim_worker.kernels.structs import place_of
from dgsim_worker.patch.agents import Agents, Needs
from dgsim_worker.patch.program import Step
from dgsim_worker.rules.rule import Rule, Search
from dgsim_worker.search import adjacent, indexes, keyed, near, nearest
from dgsim_worker.search.finders import Bound, Finder
from dgsim_worker.search.indexes import Copy, Index, Source
from dgsim_worker.tables.columns import Column
from dgsim_worker.tables.filters import EQUAL, GREATER, LESS, OUTCOMES
from dgsim_worker.tables.sorting import Sorter

KEY = "@key"
"""The column in which a shuffle brings `Sample`'s ranks."""

Origins = Sequence[Column | None]


def copy_of(origins: Origins) -> Copy:
    return Copy(origins=list(origins), width=next((origin.width for origin in origins if origin), 1))


def index_of(sources: list[Agents], term: Term | None, inputs: list[Origins], copies: list[Origins]) -> Index:
    """The ids come before the `inputs`, and before the `copies`."""
    ids = [each.table.ids for each in sources]
    tested = [column for each in sources for column in each.tested_by(term)]
    return Index(
        sources=[Source(table=each.table, test=each.filter(term)) for each in sources],
        is_plain=len(sources) == 1 and not term,
        watched=[*ids, *tested, *(origin for origins in inputs for origin in origins)],
        inputs=list(map(copy_of, (ids, *inputs))),
        copies=list(map(copy_of, (ids, *copies))),
        stamp=-1,
        sorter=Sorter(),
    )


def sorting_steps(index: Index, part: str, *keying: Any) -> list[Step]:
    ops = indexes.open_index, *keying, indexes.bin_index, indexes.order_index
    return [Step(op, index, part, op in (near.key_by_cell, indexes.order_index)) for op in ops]


def copying_steps(index: Index, part: str) -> list[Step]:
    return [Step(indexes.size_copies, index, part), Step(indexes.fill_copies, index, part, True)]


class Indexed:
    """`needs`, `sorting` and `copying` are its steps, in that order. Each kind of query has a method here."""

    def __init__(self, spec: Spec, layers: dict[str, Any], rule: Rule, search: Search, sources: list[Agents]) -> None:
        self.search, self.sources, self.needs, self._spec = search, sources, Needs(), spec
        self._part, query = f"search:{rule.name}", search.query
        terms = conjuncts(search.where.term) if search.where else []
        self._common = conjunction([term for term in terms if not names_in(term, "mine")])
        self._personal = conjunction([term for term in terms if names_in(term, "mine")])
        self._raster = layers[made.layer] if (made := spec.cells_of(query.type)) else None
        self._areas = [(layers[made.layer], made.first_id) for made in spec.features_of(query.type)]
        self._bounds = sorted(filter(None, map(self._bound, terms)), key=lambda bound: bound[1] != EQUAL)
        is_own_cell = query.kind == "near" and spec.space.is_lattice and query.radius < 1
        self.way = "own_cell" if is_own_cell else query.kind if query.is_spatial else "keyed"
        has_points = search.block.has_points or self.way in ("near", "nearest")
        points = list(zip(*(each.points(self.needs) for each in sources), strict=True)) if has_points else []
        fields = sorted({*search.block.read, *names_in(self._personal, "theirs")} - {"id"})
        addresses = [[each.addresses(self.needs) for each in sources]] if rule.layout.aims else []
        self._copied: list[Origins] = list(dict.fromkeys(map(tuple, [*points, *map(self._field, fields), *addresses])))
        self._points, self._addresses = points, addresses
        self._settings: dict[str, Any] = dict(zip(("width", "height", "wrap"), shape_of(spec.space), strict=True))
        self._settings |= {"k": 2**62 if query.k is None else query.k, "limit": query.radius, "population": -1}
        getattr(self, f"_lay_out_{self.way}")()
        self.copying = copying_steps(self.index, self._part)
        self.index.is_ranked = KEY not in sources[0].columns and not query.is_spatial and query.keys[1] == RANK

    def adoption(self) -> list[Step]:
        """Steps that go after `sorting`, and before those of `needs`."""
        self.index.may_adopt = True
        ops = indexes.begin_adopting, indexes.adopt, indexes.end_adopting
        return [Step(op, self.index, self._part, op is indexes.adopt) for op in ops]

    def eligible(self, run: Callable[[list[Step]], None]) -> np.ndarray | slice:
        """The rows of its one source that meet the part of `where` that is the same for every caller."""
        self.index.is_wanted = True
        run(self.sorting[:1])
        return slice(None) if self.index.is_plain else self.index.picks.view().copy()

    def word_of(self, name: str) -> int:
        """The word that holds the address of a field's sorted values."""
        return self._word(self._field(name))

    def point_words(self) -> list[int]:
        return list(map(self._word, self._points))

    def address_word(self) -> int:
        return self._word(self._addresses[0])

    def finder(self, callers: Agents, needs: Needs, stream: int) -> Finder:
        query, mine = self.search.query, [callers.table.ids]
        if self.way == "under" and not self._raster:
            mine.append(callers.area_ids(*self._areas[0], needs))
        elif self.way in ("adjacent", "own_cell", "under"):
            mine.append(callers.cell_keys(None if self.way == "own_cell" else self._raster, needs))
        elif query.is_spatial:
            mine += (callers.position(needs) if self.way == "near" else []) + callers.points(needs)
        elif query.keys[0] not in (ZERO, RANK):
            mine += [callers.columns[name] for name in (query.keys[0], query.order_by) if name]
        bounds = [
            Bound(value=callers.filter(term, kind=float), outcomes=outcomes) for _, outcomes, term in self._bounds
        ]
        test = callers.filter(self._personal, self.word_of, of=self.search.type)
        return Finder(
            index=self.index,
            word=self.search.block.word,
            mine=mine,
            test=test,
            bounds=bounds,
            stream=stream,
            sees_callers=callers.kind.name in self.search.type.covers,
            **self._settings,
        )

    def _make_index(self, find: Any, inputs: list[Origins], *keying: Any) -> None:
        self.index = index_of(self.sources, self._common, inputs, self._copied)
        ids, *copies = self.index.copies
        self._copies = dict(zip(self._copied, copies, strict=True)) | {tuple(ids.origins): ids}
        self.sorting, self._settings["find"] = sorting_steps(self.index, self._part, *keying), entry_of(find)

    def _lay_out_near(self) -> None:
        space, radius = self._spec.space, self.search.query.radius
        find, self._settings["limit"] = near.finding(space, radius)
        self._make_index(find, list(map(self._field, space.axes)), near.choose_window, near.key_by_cell)
        self.index.across, self.index.up = near.lattice(space, radius)

    def _lay_out_own_cell(self) -> None:
        """On a grid, a radius below 1 only matches the cell's key."""
        self._make_index(
            keyed.find_by_key, [[each.cell_keys(None, self.needs) for each in self.sources]], keyed.key_by_field
        )

    def _lay_out_nearest(self) -> None:
        inputs = [*self._points, *(self._field(name) for name, _, _ in self._bounds)]
        self._make_index(nearest.FINDERS[self._spec.space.kind], inputs)
        self.index.equalities = sum(outcomes == EQUAL for _, outcomes, _ in self._bounds)
        self.sorting[1:] = [Step(nearest.grow_tree, self.index, self._part)]
        self._settings["k"] = 1 if self.search.query.k is None else self.search.query.k

    def _lay_out_adjacent(self) -> None:
        raster, wraps = self._raster, self._spec.space.wrap
        self._make_index(
            adjacent.find_adjacent, [[each.cell_keys(raster, self.needs) for each in self.sources]], keyed.key_by_field
        )
        self._settings |= {"diagonal": self.search.query.diagonal, "columns_wrap": wraps, "rows_wrap": wraps}
        if raster:
            self._settings |= dict(zip(("height", "width"), raster.cells.shape, strict=True))
            self._settings |= {
                "columns_wrap": int(raster._grid[geo.COLUMNS_WRAP]),
                "rows_wrap": int(raster._grid[geo.ROWS_WRAP]),
            }

    def _lay_out_under(self) -> None:
        raster = self._raster
        keys = [each.cell_keys(raster, self.needs) for each in self.sources] if raster else self._field("id")
        self._make_index(keyed.find_by_key, [keys], keyed.key_by_field)
        self._settings["k"] = 1

    def _lay_out_keyed(self) -> None:
        query = self.search.query
        if query.keys[1] == RANK:
            self._make_index(
                keyed.find_sample, [self._field(KEY)] if KEY in self.sources[0].columns else [], keyed.key_by_rank
            )
            return
        names = [name for name in (query.keys[1], query.order_by) if name and name != ZERO]
        self._make_index(keyed.find_by_key, list(map(self._field, names)), keyed.key_by_field)
        if query.order_by:
            kinds = self.search.type, self._spec.types[self._spec.rules[self.search.lookup.behavior].type]
            self.index.orders_as_floats = any(kind.fields[query.order_by].kind == "float" for kind in kinds)

    def _field(self, name: str) -> Origins:
        return [each.columns[name] for each in self.sources]

    def _word(self, origins: Origins) -> int:
        return place_of(self._copies[tuple(origins)], "data")

    def _bound(self, term: Term) -> tuple[str, int, Term] | None:
        """A field, the outcomes that pass, and what of the caller's it is compared with."""
        if self.search.query.kind != "nearest" or term[0] not in OUTCOMES:
            return None
        outcomes, (field, other) = OUTCOMES[term[0]], term[1:]
        if field[0] != "theirs":
            field, other = other, field
            outcomes = outcomes & ~(LESS | GREATER) | bool(outcomes & LESS) * GREATER | bool(outcomes & GREATER) * LESS
        if field[0] != "theirs" or names_in(other, "theirs") or not names_in(other, "mine"):
            return None
        is_ordered_text = self.search.type.fields[field[1]].kind == "label" and term[0] not in ("equal", "not_equal")
        return None if is_ordered_text else (field[1], outcomes, other)
