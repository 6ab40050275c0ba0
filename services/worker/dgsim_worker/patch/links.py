"""Lays out links in a patch: their adjacencies, the query `Linked`, and the removal of those that lose an end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from dgsim_shared.modeling.conditions import OF_LINK, conjunction, conjuncts, names_in
from dgsim_shared.records.spec import ENDS, Spec
from dgsim_worker.engine import loose_links, merging
from dgsim_worker.engine.world import Barrier, World
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.kernels.ops import entry_of
from dgsim_worker.kernels.structs import address_of, place_of
from dgsim_worker.patch.agents import Agents, Needs
from dgsim_worker.patch.program import Step
from dgsim_worker.patch.queries import Indexed, index_of, sorting_steps
from dgsim_worker.rules.rule import Rule, Search
from dgsim_worker.search import adjacency, indexes, keyed, linked
from dgsim_worker.search.finders import Finder
from dgsim_worker.search.indexes import Index
from dgsim_worker.tables.sorting import Sorter


class Links:
    """What a patch's queries and barriers share: an index by id for each kind of end, and the adjacencies."""

    def __init__(self, spec: Spec, may_change: bool) -> None:
        """`may_change` says whether agents may be born or removed without the tables being loaded again."""
        self._spec, self._may_change = spec, may_change
        self._rosters: dict[tuple[Agents, ...], Index] = {}
        self._adjacencies: dict[tuple[Any, ...], adjacency.Adjacency] = {}

    def adjacency(
        self, search: Search, near: Sequence[Agents], far: Sequence[Agents], links: Sequence[Agents], part: str
    ) -> tuple[adjacency.Adjacency, list[Step]]:
        """With the steps that bring it up to date."""
        if (key := (search.query.direction, *links)) not in self._adjacencies:
            self._adjacencies[key] = adjacency.Adjacency(
                near=self._roster(near),
                far=self._roster(far),
                links=_unsorted(links, [[each.columns[end] for each in links] for end in search.query.sides[0]]),
                is_mutual=search.query.direction == "both",
                may_change=self._may_change,
                sorter=Sorter(),
            )
        made = self._adjacencies[key]
        return made, [
            Step(adjacency.open_adjacency, made, part),
            *_sorting([made.near, made.far], part),
            Step(indexes.open_index, made.links, part),
            Step(adjacency.mend, made, part),
        ]

    def untying(self, world: World, agents: dict[str, Agents]) -> tuple[list[Step], list[Step]]:
        """The steps that go before a stage's removals, and those that go after its births."""
        before, after = list[Step](), list[Step]()
        for kind in self._spec.link_types:
            links = agents[kind.name]
            sources, targets = ([agents[name] for name in self._spec.types[end].covers] for end in kind.ends.values())
            untying = loose_links.Untying(
                world=world,
                table=links.table,
                sources=self._roster(sources),
                targets=self._roster(targets),
                ends=[each.table for each in dict.fromkeys([*sources, *targets])],
                **{end: links.columns[end] for end in ENDS},
            )
            before.append(Step(loose_links.note_deaths, untying))
            after += [
                Step(loose_links.suspect_links, untying),
                *_sorting([untying.sources, untying.targets], "effects"),
                Step(loose_links.list_loose, untying),
                Step(merging.apply_removals, Barrier(world=world, table=links.table)),
            ]
        return before, after

    def _roster(self, sources: Sequence[Agents]) -> Index:
        if (key := tuple(sources)) not in self._rosters:
            self._rosters[key] = index_of(list(sources), None, [], [])
        return self._rosters[key]


def _sorting(rosters: list[Index], part: str) -> list[Step]:
    return [step for roster in dict.fromkeys(rosters) for step in sorting_steps(roster, part, keyed.key_by_field)]


def _unsorted(sources: Sequence[Agents], inputs: list[Any]) -> Index:
    """`open_index` alone lays its inputs end to end, and copies nothing if there is one table."""
    return index_of(list(sources), None, inputs, [])


class LinkIndexed(Indexed):
    """Its own index has the far agents by id. `near` are those that may be callers, and `links` the links' tables."""

    def __init__(
        self,
        spec: Spec,
        rule: Rule,
        search: Search,
        shared: Links,
        tables: tuple[list[Agents], list[Agents], list[Agents]],
        layers: dict[str, Any],
    ) -> None:
        (self.near, far, self.links), block, link = tables, search.block, search.block.link
        assert link is not None
        terms = conjuncts(search.where.term) if search.where else []
        are_own = [not names_in(term, "mine") and names_in(term, "theirs") <= search.names for term in terms]
        tested = search.where.names if search.where else ()
        plain = replace(search, where=None, block=replace(block, read=(*block.read, *tested)))
        super().__init__(spec, layers, rule, plain, far)
        self.search, self._settings["find"] = search, entry_of(linked.find_linked)
        self._rest = conjunction([term for term, is_own in zip(terms, are_own, strict=True) if not is_own])
        columns = {name: [each.columns[name] for each in self.links] for name in sorted(search.link_names - {"id"})}
        columns |= {ADDRESS: [each.addresses(self.needs) for each in self.links]} if rule.layout.aims else {}
        links = _unsorted(self.links, list(columns.values()))
        self._of_links = dict(zip(("id", *columns), links.inputs, strict=True))
        own = conjunction([term for term, is_own in zip(terms, are_own, strict=True) if is_own])
        made, mending = shared.adjacency(search, self.near, far, self.links, self._part)
        self._following = linked.Following(
            adjacency=made,
            others=self.index,
            links=links,
            test=far[0].filter(own, self.word_of, of=search.type),
            read=[self._of_links[name] for name in link.read if name != "id"],
        )
        self.sorting[:0] = [
            Step(linked.open_following, self._following, self._part),
            *mending,
            Step(indexes.open_index, links, self._part),
        ]
        self.copying.append(Step(linked.sift_others, self._following, self._part))
        self.index.is_ranked = True
        fields = search.type.fields | {OF_LINK + name: field for name, field in link.type.fields.items()}
        self._pair = msgspec.structs.replace(search.type, fields=fields)

    def link_word_of(self, name: str) -> int:
        """The word that holds the address of a field of the links, or of their `ADDRESS`."""
        return place_of(self._of_links[name], "data")

    def finder(self, callers: Agents, needs: Needs, stream: int) -> Finder:
        finder, operands = super().finder(callers, needs, stream), dict[str, linked.Operand]()
        for name in names_in(self._rest, "theirs"):
            own = name.removeprefix(OF_LINK)
            origin = self._copies[tuple(self._field(name))] if own == name else self._of_links[own]
            operands[name] = linked.Operand(origin=origin, is_of_link=own != name)
        if test := callers.filter(self._rest, lambda name: address_of(operands[name].values), of=self._pair):
            finder.test = test
        finder.follower = linked.Follower(following=self._following, operands=list(operands.values()))
        return finder
