"""A patch that holds one area of the world and, while a stage looks at others, the ghosts of those who are near it.

It runs the whole world's ops. An effect can come from beyond the border, so ghosts that could send one are called
too, and whatever becomes of a ghost is dropped. Its own tile works out the same calls, as nothing varies.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dgsim_shared.records.geometry import box_around, gap
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.tasks import Area
from dgsim_shared.records.tiles import box_of, core_of, inside, legs_of, near, reach_of
from dgsim_shared.records.versions import Chunk
from dgsim_stdb.state.blobs import Table
from dgsim_stdb.state.chunks import ChunkWriter
from dgsim_stdb.state.digest import digest_of
from dgsim_stdb.state.pending_events import NO_EVENTS
from dgsim_worker.engine import merging
from dgsim_worker.engine.effects import AGENT, LOG_WORDS
from dgsim_worker.engine.world import Barrier
from dgsim_worker.patch.agents import Agents
from dgsim_worker.patch.digesting import Digester
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.patch import Patch
from dgsim_worker.patch.program import Program, Step
from dgsim_worker.patch.whole_world import SAVED_ROWS, stage_steps
from dgsim_worker.rules.loaded_model import LoadedModel

_ON_OTHERS = {"add", "set", "remove", "claim"}


class NotLocalError(Exception):
    """What becomes of an area can't be told from what is near it."""


class _Leg:
    def __init__(self, spec: Spec, patch: Patch, stages: list[int], adopted: set[Agents]) -> None:
        self.drafts = [each for stage in stages for each in patch.stages[stage]]
        self.leading = patch.stages[stages[0]]
        first, *later = (stage_steps(patch, patch.stages[stage], stage, adopted) for stage in stages)
        calls = first.index(self.leading[0].calling)
        dropping = [Step(merging.apply_removals, Barrier(world=patch.world, table=each)) for each in patch.world.tables]
        self.choosing = Program(first[:calls])
        self.calling = Program([*first[calls:], *dropping, *(step for steps in later for step in steps)])

        acting = [each for each in self.leading if each.effects & _ON_OTHERS]
        reaches = [reach_of(spec, query.search.query) for each in acting for query in each.queries]
        self.acting = acting if reaches else []
        # Whether a neighbour's effect stands depends on its rivals, who may be on the far side of what both claim.
        self.depth = max(reaches, default=0.0) * (3 if any("claim" in each.effects for each in acting) else 1)
        """Ghosts so near to the area are called by the behaviours that are `acting`."""
        if self.depth == math.inf or any("spawn" in each.effects for each in self.drafts):
            raise NotLocalError
        self.halos = defaultdict[str, float](float, {each.agents.kind.name: self.depth for each in self.acting})
        """How far from the area each type's ghosts are needed."""
        for each in self.leading:
            for search in (query.search for query in each.queries):
                halo = reach_of(spec, search.query) + self.depth * (each in self.acting)
                self.halos.update({name: max(self.halos[name], halo) for name in search.type.covers})


class Tile:
    def __init__(self, model: LoadedModel) -> None:
        self.patch = patch = Patch(model, is_whole=True, threads=1)
        self._space, adopted = model.spec.space, set[Agents]()
        self.legs = [_Leg(model.spec, patch, stages, adopted) for stages in legs_of(model.spec)]
        self._placed = {name: each for name, each in patch.agents.items() if each.kind.spatial}
        self._measuring = Program(patch.measuring())
        self._digester = Digester()
        self.chunks: dict[str, list[Chunk]] = {}
        """As it was last saved."""
        self.store_s = 0.0

    @property
    def words(self) -> int:
        return sum(
            each.table.rows * column.width for each in self.patch.agents.values() for column in each.columns.values()
        )

    def run(self, number: int, area: Area) -> int:
        """Take those in the area through a leg, and drop the others. Gives how many that were."""
        leg, patch, ghosts, called = self.legs[number], self.patch, 0, list[np.ndarray]()
        patch.texts.update_ranks()
        leg.choosing.run()  # it may move the rows
        for agents in self._placed.values():
            is_own = inside(area, *self._position(agents))
            if len(others := np.flatnonzero(~is_own)):
                agents.table.removals.assign(others)
                ghosts += len(others)
                for each in (each for each in leg.leading if each.agents is agents):
                    self._restrict(each, is_own, area, leg.depth if each in leg.acting else None)
                called += [agents.read("id", rows=others)] if leg.acting else []
        leg.calling.run()
        for program in (leg.choosing, leg.calling):
            program.account()
        if any(each.draft.is_unsure for each in leg.drafts):  # a `Ref` may name anyone
            raise NotLocalError
        if called and patch.world.log.used:
            entries = patch.world.log.view().reshape(-1, LOG_WORDS)
            patch.world.log.assign(entries[~np.isin(entries[:, AGENT], np.concatenate(called))])
        return ghosts

    def measure(self) -> None:
        self._measuring.run()
        self._measuring.account()

    def rims(self, number: int, areas: list[Area], leg: int) -> Iterator[tuple[str, int, Table]]:
        """For a type and another tile: those of its agents who are in that one's area or, in this leg, near it."""
        space, boxes = self._space, np.array([box_of(self._space, area) for area in areas])
        for name, agents in self._placed.items():
            (x, y), halo = self._position(agents), self.legs[leg].halos[name]
            rows = np.flatnonzero(~inside(core_of(space, areas[number], halo, y), x, y))
            if not len(rows):
                continue
            x, y = x[rows], y[rows]
            for other in np.flatnonzero(gap(space, box_around(space, x, y), boxes) <= halo).tolist():
                if other != number and len(sent := rows[near(space, areas[other], halo, x, y)]):
                    yield name, other, agents.stored(agents.kind.fields, sent)

    def save(self, writer: ChunkWriter) -> str:
        """Bring `chunks` up to date, and give their digest. A column that is as it was keeps its blob."""
        chunks, sums = dict[str, list[Chunk]](), []
        for name, agents in self.patch.agents.items():
            olds = iter(self.chunks.get(name, ()))
            chunks[name] = [
                writer.chunk(
                    agents.kind, agents.stored(agents.kind.fields, slice(first, first + SAVED_ROWS)), next(olds, None)
                )
                for first in range(0, agents.table.rows, SAVED_ROWS)
            ]
            sums.append(self._digester.hash_sum(agents, NO_EVENTS))
        self.chunks = chunks
        return digest_of(sums)

    def spots(self, most: int) -> list[tuple[float, float]]:
        step, spots = max(self.patch.rows / most, 1), list[tuple[float, float]]()
        for x, y in map(self._position, self._placed.values()):
            rows = np.arange(0, len(x) - 0.5, step).astype(np.int64)
            spots += zip(x[rows].astype(float).tolist(), y[rows].astype(float).tolist(), strict=True)
        return spots

    def _position(self, agents: Agents) -> tuple[np.ndarray, np.ndarray]:
        return agents.read(self._space.axes[0]), agents.read(self._space.axes[1])

    def _restrict(self, drafting: Drafting, is_own: np.ndarray, area: Area, depth: float | None) -> None:
        """Of the callers that have been chosen, leave the tile's own, and any ghosts within `depth`."""
        draft, rows = drafting.draft, drafting.draft.rows.view()
        is_called = is_own if depth is None else near(self._space, area, depth, *self._position(drafting.agents))
        draft.rows.assign(np.flatnonzero(is_called) if len(rows) == len(is_called) else rows[is_called[rows]])
        draft.known_rows = 0
